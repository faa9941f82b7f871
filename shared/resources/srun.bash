# shellcheck shell=bash disable=SC2154
# Stands in for srun in a job that has one task: it runs the command, with the options that concern its files.
# OneTaskSetup sets $jr_place, and puts steps.bash above. Global names start with jr_, and so are never the job's.

refuse() {
  echo "srun: error: $1" >&2
  exit 1
}

file_name() {
  local name job=$SLURM_JOB_ID
  [[ $JOBRACE_ID != *_* ]] || job=$JOBRACE_ID
  name=$(fill_job_fields "$1" "$job")
  name=${name//%x/$SLURM_JOB_NAME}
  name=${name//%N/$SLURMD_NODENAME}
  printf %s "${name//%[tns]/0}"
}

while [[ $1 == -* ]]; do
  jr_option=$1 jr_value=
  shift
  case $jr_option in
    --) break ;;
    --*=*) jr_value=${jr_option#*=} jr_option=${jr_option%%=*} ;;
    --*) takes_no_word "$jr_option" || { jr_value=$1; shift; } ;;
    -["$jr_letters"]*) ;;
    -?) jr_value=$1; shift ;;
    *) jr_value=${jr_option:2} jr_option=${jr_option:0:2} ;;
  esac
  case $jr_option in
    -n | -N | --ntasks | --nodes | --ntasks-per-node)
      [[ ${jr_value%%-*} == 1 ]] || refuse "this job runs on ${jr_place:?}, and has only one task" ;;
    --multi-prog) refuse "this job runs on ${jr_place:?}, and has only one task" ;;
    -D | --chdir) cd -- "$jr_value" || exit ;;
    -i | --input) jr_input=$jr_value ;;
    -o | --output) jr_output=$jr_value ;;
    -e | --error) jr_error=$jr_value ;;
    --open-mode) jr_mode=$jr_value ;;
    --export)
      IFS=, read -r -a jr_pairs <<<"$jr_value"
      for jr_pair in "${jr_pairs[@]}"; do [[ $jr_pair != *=* ]] || export "${jr_pair?}"; done
      ;;
  esac
done
(($#)) || refuse "no command was given"

[[ -z $jr_input || $jr_input == all ]] || exec <"$(file_name "${jr_input/#none//dev/null}")" || exit
for jr_name in "$jr_output" "$jr_error"; do
  [[ -z $jr_name || $jr_mode == append ]] || : >"$(file_name "$jr_name")" || exit
done
[[ -z $jr_output ]] || exec >>"$(file_name "$jr_output")" 2>&1 || exit
[[ -z $jr_error ]] || exec 2>>"$(file_name "$jr_error")" || exit
export SLURM_STEP_ID=0 SLURM_STEPID=0
# Unlike a shell, srun also finds a program in the working folder.
[[ $1 == */* || ! -f $1 || ! -x $1 ]] || set -- "./$1" "${@:2}"
exec "$@"
