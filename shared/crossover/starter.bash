# shellcheck shell=bash disable=SC2154
# Runs an HTCondor job where there is no HTCondor: its sandbox, its transfers and its retries.
# The settings above this line describe the job. It starts in the job's initial folder.

jr_complain() { echo "jobrace: $*" >&2; }

# Copies a file, or merges a folder, to a name whose folder may be new.
jr_copy() {
  mkdir -p -- "$(dirname -- "$2")" && cp -RLT --preserve=mode -- "$1" "$2"
}

jr_list_files() { find "$jr_sandbox" -maxdepth 1 -xtype f -printf '%s.%T@ %f\0'; }

jr_transfer_in() {
  local i entry
  for ((i = 0; i < ${#jr_inputs[@]}; i += 2)); do
    jr_copy "${jr_inputs[i]}" "$jr_sandbox/${jr_inputs[i + 1]}" || return
  done
  if [[ $jr_copy_program == true && ($jr_sandboxed || ! -x $jr_program) ]]; then
    jr_path=$jr_sandbox/${jr_program##*/}
    jr_copy "$jr_program" "$jr_path" && chmod u+x -- "$jr_path" || return
  fi
  while IFS= read -r -d '' entry; do jr_came_in[$entry]=1; done < <(jr_list_files)
}

# HTCondor would hold a job whose output finds no room. This waits ten minutes for some, and then keeps the sandbox.
jr_save() {
  local complaint
  until complaint=$(LC_ALL=C jr_copy "$1" "$2" 2>&1); do
    : "${jr_deadline:=$((SECONDS + 600))}"
    if [[ $jr_stopped || $complaint != *@('No space left'|'quota exceeded')* ]] || ((SECONDS > jr_deadline)); then
      jr_complain "$complaint; the output is still in $jr_sandbox on $HOSTNAME"
      jr_kept=1
      return 1
    fi
    sleep 1
  done
}

# Leaves in jr_target where an output lands. The first rule for its name applies, and then any for the new name.
# A name with no rule follows its folder.
jr_remap() {
  local i steps name=$1 below=
  for ((steps = 0; steps <= 128; steps++)); do
    for ((i = 0; i < ${#jr_remaps[@]}; i += 2)); do
      [[ ${jr_remaps[i]} != "$name" ]] || { name=${jr_remaps[i + 1]}; continue 2; }
    done
    [[ $name == */* ]] || { jr_target=$name$below; return; }
    below=/${name##*/}$below name=${name%/*}
  done
  jr_complain "the remaps of $1 form a cycle"
  return 1
}

jr_has_remap_within() {
  local i
  for ((i = 0; i < ${#jr_remaps[@]}; i += 2)); do
    [[ $1 != . && ${jr_remaps[i]} != "$1"/* ]] || return 0
  done
  return 1
}

# Takes a name in the sandbox, and the name under which it is sent.
jr_deliver() {
  local entry jr_target failed=0
  [[ -e $jr_sandbox/$1 ]] || { jr_complain "the job did not make its output $1"; return 1; }
  jr_remap "$2" || return
  if [[ -d $jr_sandbox/$1 ]] && jr_has_remap_within "$2"; then
    mkdir -p -- "$jr_target" || return
    while IFS= read -r -d '' entry; do
      entry=$2/$entry
      jr_deliver "$1/${entry##*/}" "${entry#./}" || failed=1
    done < <(find "$jr_sandbox/$1/" -mindepth 1 -maxdepth 1 -printf '%f\0')
    return "$failed"
  fi
  [[ $jr_target != */ || -d $jr_sandbox/$1 ]] || jr_target+=${2##*/}
  [[ $jr_target == /dev/null ]] || jr_save "$jr_sandbox/$1" "$jr_target"
}

# The folders above an output are sent too, even if it is itself remapped out of them.
jr_make_parents() {
  local jr_target
  [[ $1 != */* ]] || { jr_make_parents "${1%/*}" && jr_remap "${1%/*}" && mkdir -p -- "$jr_target"; }
}

# Without a list, the outputs are the new and changed files at the top of the sandbox.
jr_transfer_out() {
  local i entry failed=0
  for ((i = 0; i < ${#jr_outputs[@]}; i += 2)); do
    jr_make_parents "${jr_outputs[i + 1]}" && jr_deliver "${jr_outputs[i]}" "${jr_outputs[i + 1]}" || failed=1
  done
  [[ $jr_lists_outputs == true ]] || while IFS= read -r -d '' entry; do
    [[ ${jr_came_in[$entry]} ]] || jr_deliver "${entry#* }" "${entry#* }" || failed=1
  done < <(jr_list_files)
  return "$failed"
}

jr_threads=({OMP,MKL,OPENBLAS,NUMEXPR,JULIA,TF}_NUM_THREADS GOMAXPROCS CUBACORES OMP_THREAD_LIMIT PYTHON_CPU_COUNT
  ROOT_MAX_THREADS TF_LOOP_PARALLEL_ITERATIONS)

jr_launch() {
  exec 2>&7 7>&-
  [[ -z $jr_sandboxed ]] || cd -- "$jr_sandbox" || exit
  export _CONDOR_SCRATCH_DIR=$jr_sandbox _CONDOR_JOB_IWD=$PWD BATCH_SYSTEM=HTCondor TMPDIR=$jr_sandbox TMP=$jr_sandbox TEMP=$jr_sandbox
  for jr_name in "${jr_threads[@]}"; do
    [[ ${!jr_name} ]] || export "$jr_name=$jr_cpus"
  done
  # HTCondor gives a job all the stack that it may have, unless stack_size says how many bytes.
  ulimit -S -s hard
  ((jr_stack <= 0)) || ulimit -S -s $((jr_stack / 1024)) 2>/dev/null
  [[ -z $jr_action ]] || jr_contain "$jr_action" || exit
  if [[ $jr_docker == true ]]; then
    # HTCondor gives Docker no standard input, and a program's name that an ENTRYPOINT sees as relative.
    exec </dev/null
    [[ -z $jr_sandboxed ]] || jr_path=${jr_path/#"$PWD"\//./}
  fi
  exec "${jr_runtime[@]}" ${jr_path:+"$jr_path"} "$@"
}

# Leaves the status in jr_status, and in jr_signal the signal that killed the program. Only bash's notice
# tells that from a status above 128.
jr_run() {
  { (jr_launch "$@"); } 7>&2 2>"$jr_scratch/notice"
  jr_status=$? jr_signal=
  if [[ -s $jr_scratch/notice ]] && ((jr_status > 128)); then jr_signal=$((jr_status - 128)); fi
  # Docker does not tell the two apart. Higher signals might not end this script.
  if [[ $jr_docker == true ]] && ((jr_status > 128 && jr_status <= 128 + 15)); then jr_signal=$((jr_status - 128)); fi
}

# A retry reads its input and writes its output from the start.
jr_rewind() {
  [[ ! -f /dev/stdin ]] || exec </dev/stdin
  if [[ /dev/stdout -ef /dev/stderr ]]; then
    [[ ! -f /dev/stdout ]] || exec >/dev/stdout 2>&1
  else
    [[ ! -f /dev/stdout ]] || exec >/dev/stdout
    [[ ! -f /dev/stderr ]] || exec 2>/dev/stderr
  fi
}

jr_clear() { chmod -R u+rwX -- "$1" 2>/dev/null; rm -rf -- "$1"; }

jr_scratch=$(mktemp -d "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}/jobrace-job.XXXXXX") || exit
jr_sandbox=$jr_scratch/sandbox
trap '[[ $jr_kept ]] || jr_clear "$jr_scratch"' EXIT
# The scheduler signals the program too. As after an eviction, nothing is then transferred.
trap 'jr_stopped=1' TERM INT HUP
[[ -z $jr_trial ]] || { jr_try_image; exit; }

for ((jr_try = 0; ; jr_try++)); do
  declare -A jr_came_in=()
  jr_path=$jr_program
  if ! mkdir -- "$jr_sandbox" || ! jr_transfer_in; then
    jr_complain "cannot copy the job's inputs to $jr_sandbox"
    exit 1
  fi
  [[ $jr_stopped ]] || jr_run "$@"
  if [[ $jr_stopped ]]; then
    jr_signal=${jr_signal:-15}
    break
  fi
  if [[ $jr_sandboxed && ($jr_when != ON_SUCCESS || $jr_status == "$jr_success") ]] && ! jr_transfer_out; then
    [[ $jr_status != "$jr_success" ]] || jr_status=$((jr_success == 1 ? 2 : 1))
    break
  fi
  [[ $jr_status != "$jr_success" && $jr_status != "$jr_futile" && $jr_try -lt $jr_retries ]] || break
  jr_clear "$jr_sandbox"
  jr_rewind
done

if [[ $jr_signal ]]; then
  [[ $jr_kept ]] || jr_clear "$jr_scratch"
  trap - TERM INT HUP EXIT
  ulimit -c 0
  kill "-$jr_signal" $$
fi
exit "${jr_status:-1}"
