# shellcheck shell=bash disable=SC2154,SC2034
# Has Apptainer give a job what Docker, or HTCondor's own call of Apptainer, gives it at home.

jr_mount() { jr_runtime+=(--mount "type=bind,\"src=${1//\"/\"\"}\",\"dst=${2//\"/\"\"}\""); }

# Apptainer's shell would keep the backslash of an escaped quote.
jr_print_export() {
  local quote="'\"'\"'"
  printf "export %s='%s'\n" "$1" "${2//\'/$quote}"
}

# Prints what Apptainer reads after the image's own variables. Its options can set no HOME.
jr_print_variables() {
  local name
  # Under Docker the image's HOME counts.
  [[ $jr_docker == false ]] || cat <<'END'
jr_home=$HOME; unset HOME
if [ -e /.singularity.d/env/10-docker2singularity.sh ]; then . /.singularity.d/env/10-docker2singularity.sh; fi
export HOME="${HOME:-$jr_home}"
END
  for name in $(compgen -e "$jr_prefix"); do
    [[ $jr_docker == false && $name == "$jr_prefix"HOME ]] || jr_print_export "${name#"$jr_prefix"}" "${!name}"
  done
  for name in _CONDOR_{SCRATCH_DIR,JOB_IWD} BATCH_SYSTEM TMPDIR TMP TEMP "${jr_threads[@]}" \
    JOBRACE_{ID,CLUSTER} {CUDA,ROCR}_VISIBLE_DEVICES GPU_DEVICE_ORDINAL; do
    [[ -z ${!name+set} ]] || jr_print_export "$name" "${!name}"
  done
}

# Leaves in jr_runtime the command for an action. The container sees the current folder and the sandbox, but none of
# the node's other files or variables.
jr_contain() {
  jr_clear "$jr_scratch/work"
  mkdir -- "$jr_scratch/work" && jr_print_variables >"$jr_scratch/variables" || return
  jr_runtime=("${jr_apptainer[@]}" --silent "$1" "${jr_options[@]}" --contain --cleanenv --no-eval
    --workdir "$jr_scratch/work" --home "$jr_sandbox" --pwd "$PWD")
  jr_mount "$jr_sandbox" "$jr_sandbox"
  [[ $jr_sandboxed ]] || jr_mount "$PWD" "$PWD"
  jr_mount "$jr_scratch/variables" /.singularity.d/env/99-zz-jobrace.sh
  [[ $jr_docker == false ]] || jr_runtime+=(--writable-tmpfs --no-umask)
  jr_runtime+=("$jr_image")
}

# Fetches the image and starts it, as HTCondor does before a job. A failure's last line says why.
jr_try_image() {
  local said pause action=test program=()
  # A folder that Apptainer has not built has no test to run.
  [[ ! -d $jr_image ]] || action=exec program=(/bin/sh -c :)
  mkdir -- "$jr_sandbox" && { [[ -z $jr_sandboxed ]] || cd -- "$jr_sandbox"; } && jr_contain "$action" || return
  # Jobs that pull at the same time can find the index of Apptainer's cache half written.
  for pause in 0 0.3 1; do
    sleep "$pause"
    said=$("${jr_runtime[@]}" "${program[@]}" 2>&1) && return
  done
  echo "the image does not start there: ${said##*$'\n'}"
  return 1
}

