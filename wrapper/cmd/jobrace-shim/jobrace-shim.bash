#!/bin/bash -p
# Stands before the shim for commands that jobs call, since a node may have another processor than the one that the
# shim was built for. There it runs the real command. With -p, bash reads no start-up file and defines no function.
# Its variables have a prefix, since setting one that the job has exported would change it for the command.
set +p
jr_name=${0##*/} jr_shim=${0%/*}/../libexec/jobrace/jobrace-shim

# The ninth byte of an ELF header, not counting NULs, names the processor. A shim for this shell's needs no trial.
{
  IFS= read -rn 9 jr_own <"$jr_shim"
  IFS= read -rn 9 jr_shell <"$BASH"
} 2>/dev/null
if [[ ! -x $jr_shim || -z ${jr_own:8} || ${jr_own:8} != "${jr_shell:8}" ]]; then
  "$jr_shim" </dev/null >/dev/null 2>&1
fi
# The shell's own statuses are 126 and up.
(($? >= 126)) || exec -a "$jr_name" "$jr_shim" "$@"

while IFS= read -r jr_found; do
  [[ -n ${jr_real:-} || -e ${jr_found%/*}/../libexec/jobrace/jobrace-shim.bash ]] || jr_real=$jr_found
done < <(type -ap "$jr_name")
[[ -z ${jr_real:-} ]] || exec "$jr_real" "$@"
echo "$jr_name: error: jobrace cannot run on this machine, and there is no other $jr_name on PATH" >&2
exit 127
