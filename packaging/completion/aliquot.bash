# shellcheck shell=bash
# Completion for Aliquot's programs, each of which answers `__complete WORD...` by itself.

_aliquot() {
  local words=() starts=() lines line index lead
  # Bash splits words at = and :, and replaces only the last piece.
  for ((index = 1; index <= COMP_CWORD; ++index)); do
    if ((index > 1)) && [[ ${COMP_WORDS[index]} == [=:] || ${COMP_WORDS[index - 1]} == [=:] ]]; then
      words[-1]+=${COMP_WORDS[index]}
    else
      words+=("${COMP_WORDS[index]}")
      starts+=("$index")
    fi
  done
  lead=${words[-1]%"${words[-1]##*[=:]}"}

  COMPREPLY=()
  mapfile -t lines < <("${1/#\~/$HOME}" __complete "${words[@]}" 2>/dev/null)
  for line in "${lines[@]}"; do
    case $line in
      :0) compopt -o default ;;
      :4) ;;
      ":command "*)
        if declare -F _command_offset >/dev/null; then
          _command_offset "${starts[${line#* }]}"
        else
          compopt -o bashdefault -o default
        fi
        ;;
      *)
        line=${line%%$'\t'*}
        COMPREPLY+=("${line#"$lead"}")
        ;;
    esac
  done
}

complete -F _aliquot aliquot kubectl-aliquot aliquot-agent aliquot-scheduler
