# shellcheck shell=bash disable=SC2154
# Shows a sibling's processes home's id, and Slurm's commands the peer's. homeid.go writes the settings above this line.
# Global names start with jr_ so that they cannot change a variable of the job's. This one file is run as
#
#   homeid start COMMAND...   by the gate, for the script
#   homeid enter COMMAND...   by srun, for a user's hook
#   homeid prolog [PROLOG]    by Slurm, before each task
#   bin/NAME, at/PATH/NAME    in place of one of Slurm's commands
#
# What concerns other jobs than this one, such as sbatch, is carried out at home.

jr_bin=$jr_folder/bin

# Prints "taken" if another job of the user's has home's id here, or may have, and "soon" if one could get it.
rival() {
  local wanted=${jr_name%_*} answer
  if ((wanted > SLURM_JOB_ID)); then
    ((wanted > SLURM_JOB_ID + 1000000)) || echo soon
  elif [[ $jr_name != "$SLURM_JOB_ID" ]]; then
    unset "${!SQUEUE_@}"
    answer=$(JOBRACE_SHIMS=off squeue --noheader --format=%i --user="$UID" --jobs="$wanted" 2>&1)
    [[ -z $answer || $answer == *'Invalid job id'* ]] || echo taken
  fi
}

# The job has won by now, so a full disk must not fail it unrun. This repeats a command for up to ten minutes.
when_there_is_room() {
  local jr_tries=0
  until "$@" 2>/dev/null; do
    ((++jr_tries < 600)) || { "$@" || exit; return; }
    command -p sleep 1
  done
}

# Records what the peer calls the job, and what rival has said, and makes the stand-ins. A requeued job does so again.
prepare() {
  local path found programs=("$jr_bin/seff" "$jr_bin/sbatch")
  printf '%s=%q\n' jr_real "$SLURM_JOB_ID" jr_sibling "$JOBRACE_SIBLING" jr_parts "${SLURM_HET_SIZE:-1}" \
    jr_conf "${SLURM_CONF-}" jr_rival "$1" >"$jr_folder/peerid" || return
  mapfile -t found <<<"$(type -aP "${jr_commands[@]}")"
  # Where no command is found, a module may bring them.
  [[ ${found[0]} ]] || programs=("${jr_commands[@]/#/"$jr_bin/"}")
  for path in "${found[@]}" "${jr_paths[@]}"; do
    [[ $path == /* && (-x $path || $path == */sbatch) ]] || continue
    programs+=("$jr_bin/${path##*/}" "$jr_folder/at$path")
    # A bash function may have a path for its name, and so catches calls that the script does not spell out.
    [[ $path != +([[:alnum:]/_.+-]) ]] || printf 'function %s { %q "$@"; }\n' "$path" "$jr_folder/at$path" ||
      return
  done >"$jr_folder/by-path" || return
  command -p mkdir -p -- "${programs[@]%/*}" || return
  for path in "${programs[@]}"; do
    printf '#!/bin/bash -p\n. %q\n' "$jr_folder/homeid" >"$path" || return
  done
  command -p chmod u+rx -- "${programs[@]}"
}

record_variables() (
  umask 077
  command -p env -0 >"$jr_folder/start-env"
)

# Sets the variables that hold the job's id. The components of a heterogeneous job have the ids that follow.
set_ids() {
  local variable
  export SLURM_JOB_ID=$1 SLURM_JOBID=$1
  for variable in "${!SLURM_JOB_ID_HET_GROUP_@}" "${!SLURM_JOB_ID_PACK_GROUP_@}"; do
    export "$variable=$(($1 + ${variable##*_}))"
  done
}

leave_path() {
  local rest=:$PATH:
  while [[ $rest == *":$jr_bin:"* ]]; do rest=${rest/":$jr_bin:"/:}; done
  rest=${rest#:}
  PATH=${rest%:}
}

as_at_home() {
  set_ids "$jr_id"
  leave_path
  export PATH=$jr_bin:$PATH
  [[ ${BASH_ENV-} == "$jr_folder/bash-env" ]] || export JOBRACE_BASH_ENV=${BASH_ENV-} BASH_ENV=$jr_folder/bash-env
  # A command that gets round its stand-in then reaches no job at all. Slurm's old PMI library needs its
  # configuration, so tasks are fenced only from a job that exists.
  [[ $jr_rival:$1 != @(taken:*|soon:start) ]] || export SLURM_CONF=$jr_folder/fence
  # The real sbatch would queue a job here, whose files nobody fetches. It fails over this value, and quotes it.
  [[ $1 != start ]] || export SBATCH_THREAD_SPEC='jobrace: call sbatch by name, since this job runs away from home'
}

as_on_the_peer() {
  # A script that has unset or changed the id does not mean this job.
  [[ ${SLURM_JOB_ID:-${SLURM_JOBID-}} != "$jr_id" ]] || set_ids "$jr_real"
  leave_path
  if [[ ${BASH_ENV-} == "$jr_folder/bash-env" ]]; then
    BASH_ENV=${JOBRACE_BASH_ENV-}
    [[ $BASH_ENV ]] || unset BASH_ENV
  fi
  if [[ ${SLURM_CONF-} == "$jr_folder/fence" ]]; then
    SLURM_CONF=$jr_conf
    [[ $jr_conf ]] || unset SLURM_CONF
  fi
}

# A task prolog changes the task's variables by printing them. Slurm may cut a line at 4096 bytes.
print_variables() {
  local variable line
  for variable in "${!SLURM_JOB_ID@}" SLURM_JOBID PATH BASH_ENV JOBRACE_BASH_ENV ${SLURM_CONF:+SLURM_CONF}; do
    line="export $variable=${!variable-}"
    ((${#line} > 4000)) || printf '%s\n' "$line"
  done
  [[ ${SLURM_TASK_PROLOG-} != "$jr_folder/prolog" ]] || echo unset SLURM_TASK_PROLOG
}

only_reports() {
  [[ $jr_command == @(squeue|sacct|sstat|sprio|seff) || $jr_command == scontrol && " ${jr_words[*]} " == *' show '* ]]
}

# Prints a command's report with home's name for the job, where that begins a line or is labelled as the job's.
# A cluster's very first ids could as well be counts.
report() {
  local before='(^ *|JobId=|Job ID: )'
  ((jr_real >= 1000)) || before='(JobId=|Job ID: )'
  "$@" | command -p sed -u -E "s/$before$jr_sibling\\b/\\1$jr_name/; t; s/$before$jr_real\\b/\\1$jr_id/"
  return "${PIPESTATUS[0]}"
}

jr_command=${0##*/}
[[ $jr_command != homeid || $1 != start ]] || when_there_is_room prepare "$(rival)"
# shellcheck source=/dev/null
. "$jr_folder/peerid" || exit
if [[ $jr_command == homeid ]]; then
  as_at_home "$1"
  [[ $1 != start ]] || when_there_is_room record_variables
  [[ $1 != prolog ]] || print_variables
  shift
  exec "$@"
  exit
fi

jr_words=("$@") jr_program=$jr_command
[[ $0 != "$jr_folder"/at/* ]] || jr_program=${0#"$jr_folder/at"}
if [[ $jr_command == srun ]]; then
  translate_srun
else
  ! concerns_home || call_home
  translate_words
fi
as_on_the_peer
# What scontrol reads from its input is not translated.
[[ $jr_command:$#:$jr_rival != scontrol:0:?* ]] || export SLURM_CONF=$jr_folder/fence
if [[ $jr_command == seff ]]; then
  # Whether this cluster has seff, and the accounts that it reads, must not decide how the job ends.
  if type -P "$jr_program" >/dev/null; then report "$jr_program" "${jr_words[@]}"; else echo "$jr_no_seff" >&2; fi
  exit 0
elif only_reports; then
  report "$jr_program" "${jr_words[@]}"
  exit
fi
exec "$jr_program" "${jr_words[@]}"
