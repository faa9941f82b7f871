#!/usr/bin/env bash
# Runs each fuzz target for FUZZTIME: those in the folders given, or all. A failing input is left in its package's testdata/fuzz.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

(($#)) || set -- shared plugins wrapper
status=0
while IFS=: read -r file declaration; do
  target=${declaration#func }
  echo "${file%/*} $target"
  go test "./${file%/*}" -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-10s}" -fuzzminimizetime 1s </dev/null || status=1
done < <(grep -rHoE --include='*_test.go' '^func Fuzz[[:alnum:]_]*' "$@" | sort)
exit "$status"
