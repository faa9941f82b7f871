# shellcheck shell=bash disable=SC2154
# What runs on the login node for one session. Above this line are the backend's function jr_enter, and the settings:
# the command lines jr_run and jr_hang_up, and jr_pulse, a file that the user's side rewrites while it is there.

# A connection that is cut may stay open on this side for hours, so silence counts as an end too.
jr_is_attended() {
  local parent now
  read -r _ _ _ parent _ <"/proc/$$/stat" && ((parent == PPID)) || return
  [[ $jr_pulse ]] || return 0
  read -r now <"$jr_pulse"
  [[ $now == "$jr_heard" ]] || jr_heard=$now jr_heard_at=$SECONDS
  ((SECONDS - jr_heard_at < jr_lapse))
}

jr_heard_at=$SECONDS
(
  trap '' HUP INT QUIT
  while jr_is_attended; do sleep 1; done
  [[ -z $jr_pulse ]] || rm -f -- "$jr_pulse"
  jr_enter "$jr_hang_up"
) </dev/null >/dev/null 2>&1 &
jr_guard=$!
disown

# What the login's scripts have printed comes before these marks.
if [[ -z $jr_terminal ]]; then
  echo "$jr_token"
  echo "$jr_token" >&2
fi
trap : INT QUIT
jr_enter "$jr_run" "$jr_terminal"
jr_status=$?
kill -KILL "$jr_guard" 2>/dev/null
[[ -z $jr_pulse ]] || rm -f -- "$jr_pulse"
exit "$jr_status"
