#compdef aliquot kubectl-aliquot aliquot-agent aliquot-scheduler
# Each program answers `__complete WORD...` by itself.

local -a lines offers
local line last program=${(Q)words[1]} result=1
lines=("${(@f)$(${program/#\~/$HOME} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
last=$lines[-1]

if [[ $last == ':command '* ]]; then
  local before=$((${last#* } + 1))
  shift $before words
  ((CURRENT -= before))
  _normal
  return
fi

for line in "${(@)lines[1,-2]}"; do
  offers+=("${${line//:/\\:}/$'\t'/:}")
done
_describe argument offers && result=0
if [[ $last == :0 ]]; then
  compset -P 1 '--*='
  _files && result=0
fi
return result
