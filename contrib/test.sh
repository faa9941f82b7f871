#!/usr/bin/env bash
# Runs every test that this user can: those on real schedulers need root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

go test ./...

if ((EUID == 0)); then
  # Only in the package's own folder does go test show what a passing run prints, such as that tests were skipped.
  exec go test -C contrib/e2e -count=1 -tags testbed -timeout 1h
fi

cat >&2 <<'TEXT'

Left out: the tests on real schedulers (contrib/e2e). Their testbed mounts file systems and makes
namespaces, which needs root. To include them: sudo env "PATH=$PATH" make test
TEXT
if [[ -n ${CI:-} ]]; then
  echo "CI is set, so leaving tests out is a failure." >&2
  exit 1
fi
