# shellcheck shell=bash disable=SC2154
# Prints why this node cannot give the job what it asked for, where Grid Engine does not see to that.
# The settings above this line are in KiB, but for the remedy.

for jr_limit in "$(ulimit -Hv)" "$(ulimit -Hd)"; do
  [[ $jr_limit != unlimited ]] || continue
  if [[ $jr_remedy ]] || ((jr_limit < jr_space)); then
    echo "the node limits the job's address space to $((jr_limit / 1024)) MiB${jr_remedy:+; $jr_remedy}"
    exit
  fi
done
jr_free=$(awk '$1 == "MemAvailable:" {print $2}' /proc/meminfo)
if ((${jr_free:-jr_memory} < jr_memory)); then
  echo "the node has $((jr_free / 1024)) MiB of memory free, and the job wants $((jr_memory / 1024))"
  exit
fi
((jr_disk > 0)) || exit
jr_free=$(df -Pk -- "$TMPDIR" | awk 'NR == 2 {print $4}')
((${jr_free:-0} >= jr_disk)) ||
  echo "the node has $((jr_free / 1024)) MiB of disk free, and the job wants $((jr_disk / 1024))"
