# shellcheck shell=bash
# Stands in for srun in a job that has one task: it runs the command, with the options that concern its files.
# OneTaskSetup sets $place.

refuse() {
  echo "srun: error: $1" >&2
  exit 1
}

file_name() {
  local name=${1//%j/$SLURM_JOB_ID}
  name=${name//%J/$SLURM_JOB_ID.0}
  name=${name//%x/$SLURM_JOB_NAME}
  name=${name//%N/$SLURMD_NODENAME}
  printf %s "${name//%[tns]/0}"
}

flags=' --exclusive --exact --overlap --label --unbuffered --verbose --quiet --pty --overcommit --oversubscribe --kill-on-bad-exit --no-kill --preserve-env --disable-status --whole --resv-ports --nice --propagate '
while [[ $1 == -* ]]; do
  option=$1 value=
  shift
  case $option in
    --) break ;;
    --*=*) value=${option#*=} option=${option%%=*} ;;
    --*) [[ $flags == *" $option "* ]] || { value=$1; shift; } ;;
    -[luvQOsKkEXHZI]*) ;;
    -?) value=$1; shift ;;
    *) value=${option:2} option=${option:0:2} ;;
  esac
  case $option in
    -n | -N | --ntasks | --nodes | --ntasks-per-node)
      [[ ${value%%-*} == 1 ]] || refuse "this job runs on ${place:?}, and has only one task" ;;
    --multi-prog) refuse "this job runs on ${place:?}, and has only one task" ;;
    -D | --chdir) cd -- "$value" || exit ;;
    -i | --input) input=$value ;;
    -o | --output) output=$value ;;
    -e | --error) error=$value ;;
    --open-mode) mode=$value ;;
    --export)
      IFS=, read -r -a pairs <<<"$value"
      for pair in "${pairs[@]}"; do [[ $pair != *=* ]] || export "${pair?}"; done
      ;;
  esac
done
(($#)) || refuse "no command was given"

[[ -z $input || $input == all ]] || exec <"$(file_name "${input/#none//dev/null}")" || exit
for name in "$output" "$error"; do
  [[ -z $name || $mode == append ]] || : >"$(file_name "$name")" || exit
done
[[ -z $output ]] || exec >>"$(file_name "$output")" 2>&1 || exit
[[ -z $error ]] || exec 2>>"$(file_name "$error")" || exit
export SLURM_STEP_ID=0 SLURM_STEPID=0
# Unlike a shell, srun also finds a program in the working folder.
[[ $1 == */* || ! -f $1 || ! -x $1 ]] || set -- "./$1" "${@:2}"
exec "$@"
