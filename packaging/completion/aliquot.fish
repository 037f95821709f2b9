# Completion for Aliquot's programs, each of which answers `__complete WORD...` by itself.

function __aliquot_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    for line in ($program __complete $words[2..] "$typed" 2>/dev/null)
        switch $line
            case :0
                complete -C "__aliquot_files $typed"
            case :4
            case ':command *'
                set -l first (math (string split ' ' -- $line)[2] + 2)
                complete -C (string join ' ' -- (string escape -- $words[$first..]) "$typed")
            case '*'
                printf '%s\n' $line
        end
    end
end

for program in aliquot kubectl-aliquot aliquot-agent aliquot-scheduler
    complete -c $program -e
    complete -c $program -f -a '(__aliquot_complete)'
end
