#!/bin/bash -p
# Stands before the shim for commands that jobs call, since a node may have another processor than the one that the
# shim was built for. There it runs the real command. With -p, bash reads no start-up file and defines no function.
set +p
name=${0##*/} shim=${0%/*}/../libexec/jobrace/jobrace-shim

# The shell's own statuses are 126 and up.
"$shim" </dev/null >/dev/null 2>&1
(($? >= 126)) || exec -a "$name" "$shim" "$@"

while IFS= read -r found; do
  [[ -n ${real:-} || -e ${found%/*}/../libexec/jobrace/jobrace-shim.bash ]] || real=$found
done < <(type -ap "$name")
[[ -z ${real:-} ]] || exec "$real" "$@"
echo "$name: error: jobrace cannot run on this machine, and there is no other $name on PATH" >&2
exit 127
