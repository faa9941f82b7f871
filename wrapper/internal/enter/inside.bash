# shellcheck shell=bash disable=SC2154
# What runs inside a job's allocation. The settings above this line describe the job and the session, and the line
# below this file calls one function. Names start with jr_ so that they cannot change a variable of the job's.

# Sets jr_pid to the oldest process that has all of these marks among its variables, and jr_parent to its parent.
jr_find() {
  local mark file stat oldest='' files=(/proc/[0-9]*/environ) pattern
  for mark; do
    [[ $mark == *=* || -z ${!mark} ]] || mark+="=${!mark}"
    if [[ $mark == *=* ]]; then pattern=(-xF "$mark"); else pattern=("^$mark="); fi
    mapfile -t files <<<"$(LC_ALL=C grep -lsz "${pattern[@]}" "${files[@]}")"
  done
  for file in "${files[@]}"; do
    file=${file%/*}
    [[ $file != /proc/$$ ]] || continue
    { read -r stat <"$file/stat"; } 2>/dev/null || continue
    read -r -a stat <<<"${stat##*) }"
    if [[ -z $oldest ]] || ((stat[19] < oldest || stat[19] == oldest && ${file##*/} < jr_pid)); then
      oldest=${stat[19]} jr_pid=${file##*/} jr_parent=${stat[1]}
    fi
  done
  [[ $oldest ]]
}

# Tells whether the job's process is still on its way to the script, and so lacks some of its variables.
jr_is_setting_up() {
  local word n=0
  while IFS= read -r -d '' word && ((n++ < 3)); do
    case $word in */attempts/*/setup | */jobrace/setup | */jobrace-setup | */attempts/*/homeid) return ;; esac
  done <"/proc/$jr_pid/cmdline"
  [[ $jr_holds && ! -p /proc/$jr_pid/fd/7 ]]
} 2>/dev/null

# Finds the job's script, and reads the variables that it began with into jr_variables.
jr_find_script() {
  # A job that has only just started may be unpacking its folder.
  local pair deadline=$((SECONDS + ${jr_holds:+170 + }10))
  while ((SECONDS < deadline)); do
    if ! jr_find "${jr_marks[@]}"; then
      :
    elif jr_is_setting_up; then
      deadline=$((SECONDS + 10))
    else
      jr_variables=()
      { while IFS= read -r -d '' pair; do jr_variables+=("$pair"); done <"/proc/$jr_pid/environ"; } 2>/dev/null
      ((${#jr_variables[@]} == 0)) || return 0
    fi
    sleep 0.2
  done
  echo "jobrace: error: the job's script is not to be found on $HOSTNAME; it has ended, or hides its variables" >&2
  return 1
}

# Takes the script's folder, umask, variables and exported functions, and runs the command. Nothing goes by way of a
# command line, where others could read it.
jr_become() {
  jr_umask=$(sed -n 's/^Umask:\s*//p' "/proc/$jr_pid/status")
  [[ -z $jr_umask ]] || umask "$jr_umask"
  for jr_name in $(compgen -e); do export -n "${jr_name?}"; done
  jr_functions=()
  for jr_pair in "${jr_variables[@]}"; do
    case $jr_pair in
      BASH_FUNC_*) jr_functions+=("${jr_pair#BASH_FUNC_}") ;;
      # Only a gate leaves the job's folder in PWD. Any other job's is where the scheduler has put this process.
      PWD=*) [[ ${jr_marks[*]} != *JOBRACE_CLUSTER=* ]] || cd -- "${jr_pair#*=}" || exit ;;
      # Bash would give up over some names of its own.
      SHELLOPTS=* | BASHOPTS=* | UID=* | EUID=* | PPID=* | BASH_VERSINFO=*) ;;
      *) export "${jr_pair?}" 2>/dev/null ;;
    esac
  done
  export PWD JOBRACE_PID=$jr_pid ${jr_term:+"TERM=$jr_term"}
  if (($# == 0)); then
    [[ -x $SHELL && $SHELL != */nologin && $SHELL != */false ]] || SHELL=$BASH
    set -- "$SHELL"
  fi
  type -P -- "$1" >/dev/null || [[ $1 == */* ]] || { echo "jobrace: error: the job has no command $1" >&2; exit 127; }
  shopt -s extglob
  for jr_pair in "${jr_functions[@]}"; do
    jr_name=${jr_pair%%[%(]*}
    builtin eval "function $jr_name ${jr_pair#*=}" 2>/dev/null && builtin export -f -- "${jr_name?}"
  done
  builtin exec -- "$@"
}

# Signals the command's process group, or the command alone if it leads none.
jr_send() { kill -s "$1" -- "-$jr_target" || kill -s "$1" "$jr_target"; } 2>/dev/null

jr_end() {
  jr_send HUP
  for _ in {1..25}; do
    [[ -d /proc/$jr_target ]] || return 0
    sleep 0.2
  done
  jr_send KILL
}

# Lives as long as the command, whose id it keeps for jr_signal. It ends the command if any of the processes named ends.
jr_watch() {
  local pid
  trap '' HUP INT QUIT TERM USR1 USR2
  while [[ -d /proc/$jr_target ]]; do
    for pid; do [[ -d /proc/$pid ]] || { jr_end; return; }; done
    sleep 1
  done
}

jr_start() {
  exec 2>&8 8>&-
  local target=$BASHPID program
  # A script's own process may hide its variables, so that one of its children has been found.
  [[ -O /proc/$jr_parent ]] || jr_parent=$jr_pid
  program="$(declare -f jr_send jr_end jr_watch); jr_watch $$ $jr_parent"
  (jr_session=$jr_token jr_target=$target "$BASH" -pc "$program" </dev/null >/dev/null 2>&1 &)
  [[ -z $jr_holds ]] || echo "$target" >"/proc/$jr_pid/fd/7"
  [[ $jr_pid ]] || exec "$@"
  jr_become "$@"
}

# Runs the session's command, with no marks as it is. Death by a signal becomes an exit status, which every scheduler
# passes on.
jr_run() {
  ((${#jr_marks[@]} == 0)) || jr_find_script || exit
  if [[ $jr_terminal ]]; then
    trap : INT QUIT
    (jr_start "$@")
  else
    set -m
    jr_start "$@" &
    set +m
    wait $!
  fi 8>&2 2>/dev/null
}

# Sets jr_target to the session's command, which may be about to start.
jr_find_command() {
  local tries=$1
  until jr_find "jr_session=$jr_token"; do
    ((--tries > 0)) && sleep 0.2 || return
  done
  jr_target=$(tr '\0' '\n' <"/proc/$jr_pid/environ" | sed -n 's/^jr_target=//p')
  [[ $jr_target ]]
}

jr_signal() { jr_find_command 15 && jr_send "$1"; }

# Ends the session's command, and lets go of a job that only holds its allocation for that.
jr_hang_up() {
  if jr_find_command 1; then jr_end; fi
  if [[ $jr_holds ]] && jr_find "${jr_marks[@]}" && [[ -p /proc/$jr_pid/fd/7 ]]; then
    echo none >"/proc/$jr_pid/fd/7"
  fi
}
