# shellcheck shell=bash disable=SC2154
# The part of homeid that puts the peer's name for the job in jr_words, the arguments of jr_command.

# Leaves in jr_translated a list such as 12,13.0 or afterok:12, with the peer's name for this job.
translate_list() {
  local rest=$1 item own=$jr_sibling array=${jr_name%_*}
  # The number of an array's last task stands for the whole array, so a task goes by its name where Slurm takes one.
  [[ $jr_command != @(srun|sattach|sbcast|sstat|seff) ]] || own=$jr_real
  jr_translated=''
  while [[ $rest =~ ^([^0-9]*)([0-9]+(_[0-9]+)?)(([.+][0-9]+)*)(.*)$ ]]; do
    local before=${BASH_REMATCH[1]} step=${BASH_REMATCH[4]}
    item=${BASH_REMATCH[2]} rest=${BASH_REMATCH[6]}
    if [[ $item == "$jr_id" || $item == "$jr_name" ]]; then
      item=$own
    elif [[ $jr_name == *_* && ${item%_*} == "$array" && $item != "$jr_sibling" ]]; then
      if [[ $item != "$array" || $rest == _* ]] || ! only_reports; then
        echo "$jr_command: error: jobrace runs this task away from array $array, whose other tasks it cannot reach" >&2
        exit 1
      fi
      item=$own
    elif is_child "$item"; then
      give_up "$jr_out_of_reach"
    elif [[ $item != *_* ]] && ((10#$item > jr_id && 10#$item < jr_id + jr_parts)); then
      item=$((jr_real + 10#$item - jr_id))
    fi
    jr_translated+=$before$item$step
  done
  jr_translated+=$rest
}

# Succeeds if the word $2, which follows $1, names jobs.
names_jobs() {
  local list='[0-9][][0-9a-z_+., -]*$'
  [[ ${2,,} =~ ^(-d|--dep[a-z]*=|dep[a-z]*=)?after[a-z]*:[0-9] ]] && return
  [[ $2 =~ ^(-[a-zA-Z]*j|--j(o|ob|obs|obid)?=)$list ]] && return
  case $jr_command in
    sbatch | salloc | sinfo | sacctmgr | sshare | sreport | sdiag | sgather) false ;;
    sbcast | strigger) [[ $1 == @(-*j|--jobid) ]] ;;
    scancel) [[ $1 != @(-[ns]|--name|--jobname|--signal) && $2 =~ ^$list ]] ;;
    scontrol) [[ ${2,,} =~ ^((j|jo|job|jobi|jobid|jobs|step|stepid)=)?$list ]] ;;
    *) [[ $1 != --name && $2 =~ ^(-[a-z]*s|--steps?=)?$list ]] ;;
  esac
}

translate_words() {
  local i previous=''
  for i in "${!jr_words[@]}"; do
    jr_translated=${jr_words[i]}
    ! names_jobs "$previous" "${jr_words[i]}" || translate_list "${jr_words[i]}"
    previous=${jr_words[i]}
    jr_words[i]=$jr_translated
  done
}

# Leaves in jr_translated a program that runs homeid in mode $1 on the user's hook $2. Slurm gives a hook no arguments
# of our choice.
wrap_hook() {
  jr_translated=$(command -p mktemp "$jr_folder/hook.XXXXXX") || exit
  printf '#!/bin/bash -p\nexec %q %s %q "$@"\n' "$jr_folder/homeid" "$1" "$2" >"$jr_translated" || exit
  command -p chmod u+rx "$jr_translated" || exit
}

translate_srun_option() {
  jr_translated=$2
  case $1 in
    --jobi* | -d | --dep*) translate_list "$2" ;;
    -[oei] | --ou* | --er* | --inp*) jr_translated=$(fill_job_fields "$2" "$jr_name") ;;
    --task-p*) wrap_hook prolog "$2" ;;
    --task-e* | --prol* | --ep*) [[ $2 == none ]] || wrap_hook enter "$2" ;;
    # A task prolog would be looked for inside the container.
    --container | --container-image | --container-name) in_container=1 ;;
  esac
}

# Only srun's own options are translated. The words of the command that it runs keep home's id.
translate_srun() {
  local i word option value in_command='' in_container=''
  for ((i = 0; i < ${#jr_words[@]}; i++)); do
    word=${jr_words[i]}
    if [[ $word == : ]]; then
      in_command=''
      continue
    elif [[ $in_command || $word != -?* || $word == -- ]]; then
      in_command=1
      continue
    elif [[ $word == --*=* ]]; then
      option=${word%%=*} value=${word#*=}
    elif [[ $word == --* ]]; then
      takes_no_word "$word" && continue
      option=$word value=''
    elif [[ $word =~ ^-[$jr_letters]*([^$jr_letters])(.*)$ && $word != -*([$jr_letters])[IkK]* ]]; then
      option=-${BASH_REMATCH[1]} value=${BASH_REMATCH[2]}
    else
      continue
    fi
    if [[ -z $value && $word != --*=* ]]; then
      ((++i < ${#jr_words[@]})) || break
      value=${jr_words[i]}
    fi
    translate_srun_option "$option" "$value"
    jr_words[i]=${jr_words[i]%"$value"}$jr_translated
  done
  [[ -z $in_container && ${SLURM_JOB_ID:-${SLURM_JOBID-}} == "$jr_id" ]] || return 0
  jr_translated=$jr_folder/prolog
  [[ -z ${SLURM_TASK_PROLOG-} ]] || wrap_hook prolog "$SLURM_TASK_PROLOG"
  export SLURM_TASK_PROLOG=$jr_translated
}
