# shellcheck shell=bash disable=SC2154
# The gate. The settings above this line, and the files beside this one, describe one attempt.
# Its names start with jr_ so that they cannot change a variable that the script inherits.

jr_signal() {
  ln -sT -- "$2" "$jr_folder/$1"
  echo "$jr_job.$1.$RANDOM" >"${jr_folder%/*}/bell"
} >/dev/null 2>&1

# Listing the folder makes an NFS client forget that a name was missing.
jr_read() {
  : "$jr_folder"/*
  [[ -L $jr_folder/$1 ]] && jr_content=$(readlink -- "$jr_folder/$1")
}

# Proposes a link's content, and leaves the content that stands in jr_content.
jr_decide() {
  local deadline=$((SECONDS + 600))
  until jr_signal "$1" "$2"; jr_read "$1"; do
    [[ -d $jr_folder && -w $jr_folder ]] && ((SECONDS < deadline)) || exit 1
    sleep 1
  done
}

# Prints why the script would fail before its first line. Outputs are not opened: they may be the winner's.
jr_fault() {
  local file said
  [[ -d $jr_dir && -x $jr_dir ]] || { echo "no folder $jr_dir on the compute node"; return; }
  [[ -x ${jr_command[0]} ]] || { echo "no interpreter ${jr_command[0]} on the compute node"; return; }
  [[ -r $jr_stdin ]] || { echo "cannot read $jr_stdin"; return; }
  for file in "$jr_stdout" "${jr_stderr:-$jr_stdout}"; do
    if [[ -e $file ]]; then
      [[ -w $file && ! -d $file ]]
    else
      until file=${file%/*}; [[ -e $file/ || -e $file || -L $file ]]; do :; done
      [[ -d $file/ && -w $file/ ]]
    fi || { echo "cannot write output to ${file:-/}"; return; }
  done
  said=${jr_unfit:+$(eval "$jr_unfit")}
  [[ -z $said ]] || { echo "$said"; return; }
  [[ ! -e $jr_folder/trial ]] || said=$(jr_try 2>&1) || { said=${said##*$'\n'}; printf '%.500s\n' "${said:-its trial has failed}"; }
}

jr_try() {
  jr_command=(/bin/bash "$jr_folder/trial")
  jr_stdin=/dev/null
  jr_exec
}

jr_pass() {
  local fault pipe='' deadline looks=0 pause=0.01
  if ! jr_read verdict; then
    fault=$(jr_fault)
    if [[ $fault ]]; then jr_decide verdict "unfit:$fault"; else jr_decide ready "$jr_job"; fi
  fi
  deadline=$((SECONDS + jr_timeout))
  # Reading a pipe that stays empty is a pause that starts no process.
  until jr_read verdict; do
    [[ -d $jr_folder ]] || exit 1
    ((SECONDS <= deadline)) || jr_decide verdict gave-up
    [[ $pipe ]] || { exec {pipe}<> <(:); } 2>/dev/null
    # Most verdicts come within half a second.
    ((++looks < 50)) || pause=0.05
    read -r -t "$pause" -u "$pipe" 2>/dev/null || (($? > 128)) || sleep 0.05
  done
  [[ -z $pipe ]] || exec {pipe}>&-
  [[ $jr_content == "go:$jr_job" ]]
}

jr_leave() {
  eval "$jr_on_lose"
  exit 0
}

jr_launch() {
  exec 2>&7 7>&-
  echo "$BASHPID"
  if [[ $jr_carried ]]; then
    exec >&9 9>&-
  else
    [[ -d ${jr_stdout%/*}/ && -d ${jr_stderr%/*}/ ]] || mkdir -p -- "${jr_stdout%/*}/" "${jr_stderr%/*}/" || exit
    if [[ $jr_append ]]; then exec >>"$jr_stdout"; else exec >"$jr_stdout"; fi || exit
  fi
  if [[ -z $jr_stderr ]]; then
    exec 2>&1
  elif [[ -z $jr_carried ]]; then
    if [[ $jr_append ]]; then exec 2>>"$jr_stderr"; else exec 2>"$jr_stderr"; fi || exit
  fi
  jr_exec
}

jr_exec() {
  cd -- "$jr_dir" || exit
  unset JOBRACE
  export JOBRACE_ID=$jr_id JOBRACE_CLUSTER=$jr_cluster JOBRACE_SIBLING=$jr_job
  # shellcheck source=/dev/null
  . "$jr_folder/env" 2>/dev/null
  # The job's functions are defined by now, and one may be named exec.
  [[ ! -s $jr_folder/setup ]] || jr_command=(/bin/bash "$jr_folder/setup" "${jr_command[@]}")
  builtin exec "${jr_command[@]}" <"$jr_stdin"
}

jr_signals=(HUP INT QUIT ABRT USR1 USR2 ALRM TERM URG XCPU)

# Runs the script. It prints lines with its pid, with bash's notice if a signal killed it, and with its status.
# Only that notice tells death by a signal from exit 137. The gate cannot wait for the script itself:
# bash loses the status of a child that dies just as a trapped signal interrupts wait.
jr_keep() {
  local status
  # If the gate has died, that notice raises PIPE, and the status must still be recorded.
  trap : "${jr_signals[@]}" PIPE
  { (jr_launch); } 2>&1
  status=$?
  jr_signal "exit.$jr_restarts" "$status"
  printf %s "$status"
} 7>&2 2>/dev/null

# A scheduler signals either the batch shell alone or all of the job's processes. The canary dies in the
# second case, when the script has the signal already and must not get it twice.
jr_hatch() {
  (trap - INT QUIT; ulimit -c 0; exec sleep 2147483647) &
  jr_canary=$!
  disown
}

# shellcheck disable=SC2317
jr_forward() {
  sleep 0.1
  if kill -0 "$jr_canary"; then kill -s "$1" "$jr_child"; else jr_hatch; fi
} 2>/dev/null

# The keeper is a bash of its own, because bash gives no notice inside a substitution.
if [[ $1 == jr_keep ]]; then jr_keep; exit; fi

[[ -z $jr_gated ]] || jr_pass || jr_leave
# The ring for start serves this link too.
ln -sT -- "$jr_node" "$jr_folder/node" >/dev/null 2>&1
jr_decide start began
[[ $jr_content == began ]] || jr_leave

[[ -z $jr_carried ]] || exec 9>&1
exec 8< <(exec "$BASH" -p "$0" jr_keep)
read -r -u 8 jr_child
jr_hatch
for jr_name in "${jr_signals[@]}"; do
  # shellcheck disable=SC2064
  trap "jr_forward $jr_name" "$jr_name"
done
[[ -z $jr_on_begin ]] || (eval "$jr_on_begin") >/dev/null 2>&1
# The time-out lets traps run in the versions of bash that put them off while reading.
jr_report=
while jr_part=; IFS= read -r -d '' -t 1 -u 8 jr_part; (($? > 128)); do jr_report+=$jr_part; done
jr_report+=$jr_part
jr_status=${jr_report##*$'\n'}
kill -s KILL "$jr_canary" 2>/dev/null
eval "$jr_on_end"
if [[ $jr_status != "$jr_report" ]] && ((jr_status > 128)); then
  # The scheduler then records the signal, as it would have without a gate.
  trap - "${jr_signals[@]}"
  ulimit -c 0
  kill "-$((jr_status - 128))" $$
fi
exit "${jr_status:-1}"
