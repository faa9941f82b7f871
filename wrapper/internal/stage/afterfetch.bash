# shellcheck shell=bash
# Runs the hook $2 for at most $3 seconds, and leaves its output and then its status in the folder $1.
# Whoever makes that folder runs it. It needs no agent, and no more than the bash of a laptop.

mkdir "$1" || exit 0
set -m
"$BASH" -ec "$2" >"$1/log" 2>&1 &
hook=$!
{
  sleep "$3"
  ln -s late "$1/status"
  kill -TERM -- "-$hook"
  sleep 10
  kill -KILL -- "-$hook"
} &
watch=$!
wait "$hook"
if ln -s "$?" "$1/status"; then kill -- "-$watch"; fi
