# shellcheck shell=bash disable=SC2154
# The minder runs beside a winner's script, in a subshell of its gate. Mind puts its settings above this line.
# Like the gate's, its clock has run since the job started.

trap '' "${jr_signals[@]}"
jr_orders=$jr_folder/orders.$jr_job jr_obeyed=0 jr_kill_at=''
((jr_seconds == 0)) || jr_end_at=$((SECONDS + jr_seconds))
((jr_granted == 0 || jr_seconds > 0 && jr_end_at < jr_granted - jr_grace)) || jr_end_at=$((jr_granted - jr_grace))

jr_stop() {
  [[ $jr_kill_at ]] || { jr_kill_at=$((SECONDS + jr_grace - 5)); kill -s TERM 0; }
}

# The gate survives only the signals that it traps.
jr_obey() {
  case $1 in
    stop) jr_stop ;;
    all) if [[ " ${jr_signals[*]} " == *" $2 "* ]]; then kill -s "$2" 0; else kill -s "$2" "$jr_child"; fi ;;
    script) kill -s "$2" "$jr_child" ;;
  esac
}

# Opening a file that exists makes an NFS client ask for its latest content.
: >>"$jr_orders"
exec {jr_pause}<> <(:)
while kill -0 $$; do
  mapfile -t -s "$jr_obeyed" jr_new <"$jr_orders"
  for jr_order in "${jr_new[@]}"; do
    jr_obey "${jr_order% *}" "${jr_order#* }"
    ((jr_obeyed++))
  done
  if [[ $jr_end_at && $jr_warning ]] && ((SECONDS >= jr_end_at - jr_lead)); then
    jr_obey script "$jr_warning"
    jr_warning=
  fi
  if [[ $jr_end_at && -z $jr_kill_at ]] && ((SECONDS >= jr_end_at)); then
    ln -sT timeout "$jr_folder/end.$jr_job"
    echo "jobrace: the job has reached its time limit on $jr_cluster" >>"$jr_folder/log.$jr_job"
    jr_stop
  fi
  if [[ $jr_kill_at ]] && ((SECONDS >= jr_kill_at)); then
    kill -s KILL "$jr_child"
    jr_signal "exit.$jr_restarts" 137
    kill -s KILL 0
  fi
  read -r -t 2 -u "$jr_pause" || (($? > 128)) || sleep 2
done
