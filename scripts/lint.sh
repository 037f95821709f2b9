#!/usr/bin/env bash
# Checks the given files, or every file of the project. Needs a configured build/.
set -euo pipefail
cd "$(dirname "$0")/.."

files=("$@")
((${#files[@]})) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)

# check PATTERN XARGS_ARGUMENT...: runs a tool over the files whose names match.
check() {
  local pattern=$1
  shift
  printf '%s\n' "${files[@]}" | { grep -P "$pattern" || true; } | xargs -r -d '\n' "$@"
}

check '\.(c|cc|h)$' clang-format --dry-run --Werror
check '\.sh$|^\.ci/run$' shellcheck

tools=$(scripts/setup.sh where)
ruff=$tools/ruff/bin/ruff
if [[ -x $ruff ]]; then
  check '\.py$' "$ruff" check --quiet --no-cache
  check '\.py$' "$ruff" format --quiet --no-cache --diff
fi
check '^(bench|scripts)/.*\.py$' /usr/bin/python3 -m mypy --cache-dir build/mypy

# Replaces each source on standard input by the unit that the build compiles it in.
units() {
  local file all
  mapfile -t all < <(grep -oP '"file": "\K.*/Unity/.*(?=",?$)' build/compile_commands.json)
  while read -r file; do
    grep -lF "/$file\"" "${all[@]}" /dev/null || echo "$file"
  done | sort -u
}

# The path analyser takes most of the time. It is kept for the code that runs in other people's
# processes. Its insecureAPI checks ask for Annex K, which glibc does not have.
analysed='^src/(core|driver|tenant|pacing|parking|identity|preload)/'
clang_tidy=$tools/clang/bin/clang-tidy
if [[ -x $clang_tidy ]]; then
  tidy=(-P "$(nproc)" -n 1 "$clang_tidy" -p build --quiet)
  {
    check "$analysed.*\.cc$" "${tidy[@]}" --checks='clang-analyzer-*,-*.insecureAPI.*,-*.optin.*'
    check "^(?!$analysed).*\.cc$" -n 1 echo | units | xargs -r -d '\n' "${tidy[@]}"
  } 2>&1 | { grep -v ' generated\.$' || true; }
fi
echo "lint: clean"
