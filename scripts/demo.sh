#!/usr/bin/env bash
# Runs two greedy tenants on one card, and shows what each asked for beside what it got.
# The build puts this beside `aliquot`, as aliquot-demo.
set -euo pipefail
export LC_ALL=C

if (($#)); then
  echo "usage: aliquot-demo (it takes no arguments, and runs two tenants on one card for 8 s)" >&2
  exit 2
fi

aliquot=$(dirname "$(readlink -f "$0")")/aliquot
names=(small large)
memory=(2GiB 4GiB)
compute=(20 50)

results=$(mktemp -d)
pids=()
finish() {
  ((${#pids[@]} == 0)) || kill "${pids[@]}" 2>/dev/null || true
  wait
  rm -rf "$results"
}
trap finish EXIT

# field RUN KEY: a value from the JSON report of that run.
field() { sed -n "s/^ *\"$2\": \"\{0,1\}\([^\",]*\).*/\1/p" "$results/$1"; }

fail() {
  cat "$results/$1.log" >&2
  exit 1
}

card=${CUDA_VISIBLE_DEVICES:-0}
export CUDA_VISIBLE_DEVICES=${card%%,*}
simulate=()
if ! "$aliquot" load --seconds 0 --rounds 1 >/dev/null 2>"$results/probe.log"; then
  echo "No usable GPU: $(sed -n '1{s/^aliquot: //;s/\. To try .*//;p}' "$results/probe.log")"
  simulate=(--simulate 1x24GiB)
  export CUDA_VISIBLE_DEVICES=0
fi

"$aliquot" load "${simulate[@]}" --warmup 0.5 --seconds 1.5 -o json \
  >"$results/bare" 2>"$results/bare.log" || fail bare
if [[ $(field bare simulated) == true ]]; then
  echo "Using a SIMULATED card: these figures are the simulator's, not a GPU's."
else
  echo "Using a real card: $(field bare card)."
fi
echo
echo "Two tenants at once, each taking all the memory and time that it can:"
for i in "${!names[@]}"; do
  grant=(--memory "${memory[i]}" --compute "${compute[i]}")
  echo "  aliquot run ${simulate[*]}${simulate[*]:+ }${grant[*]} -- aliquot load --memory all"
  "$aliquot" run "${simulate[@]}" "${grant[@]}" -- \
    "$aliquot" load --memory all --rounds "$(field bare rounds)" --warmup 1 --seconds 4 -o json \
    >"$results/${names[i]}" 2>"$results/${names[i]}.log" &
  pids+=($!)
done
for i in "${!names[@]}"; do
  wait "${pids[i]}" || fail "${names[i]}"
done
pids=()

row() { printf '%-8s %14s %10s %12s %15s %8s\n' "$@"; }
mib() { echo "$(($(field "$1" "$2") >> 20)) MiB"; }
echo
row tenant "memory asked" got "in buffers" "compute asked" got
for i in "${!names[@]}"; do
  name=${names[i]}
  share=$(awk -v got="$(field "$name" fma_per_second)" -v bare="$(field bare fma_per_second)" \
    'BEGIN { printf "%.1f%%", 100 * got / bare }')
  row "$name" "$((${memory[i]%GiB} << 10)) MiB" "$(mib "$name" memory_used_bytes)" \
    "$(mib "$name" memory_taken_bytes)" "${compute[i]}%" "$share"
done
echo
echo "Memory is buffers and the CUDA context, when the next allocation was refused."
echo "Compute is the work done, against the same load alone on the card just before."
