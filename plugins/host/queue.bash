# shellcheck shell=bash disable=SC2154
# A first-come, first-served queue with no daemon. The caller sets $root and $slots.
#
# A job is a folder jobs/ID. It holds one token file, whose name is the job's state: queued, parked,
# running, cancelled or ended. A change of state is a rename, so of two rivals only one succeeds.
# Each waiting or running job has a runner process, which holds a numbered ticket; it may start its
# job when fewer than $slots runners with earlier tickets are alive, and it has its GPUs.
#
# A job's file named request, if it has one, holds its number of GPUs, its time limit in seconds or 0, and
# maybe a signal and how many seconds before the limit to send it. A runner that needs GPUs has a file in
# gpus/, which is empty while it waits and then lists them. They are free again when the runner is dead.

kill_wait=30

# Sets $identity to a name for a live process that a later one with the same pid cannot have.
identify() {
  local stat boot
  { read -r stat <"/proc/$1/stat" && read -r boot </proc/sys/kernel/random/boot_id; } 2>/dev/null || return
  read -r -a stat <<<"${stat##*) }"
  identity=$1.${stat[19]}.$boot
  [[ ${stat[0]} != Z ]]
}

alive() { identify "${1%%.*}" && [[ $identity == "$1" ]]; }

# Sets $groups to the process groups of a job's live runners. After an unpark there may be two for a moment.
find_runners() {
  local file
  groups=()
  for file in "$root/jobs/$1"/runner.*; do
    ! alive "${file##*/runner.}" || groups+=("-${identity%%.*}")
  done
  ((${#groups[@]}))
}

move() { mv -T -- "$root/jobs/$1/$2" "$root/jobs/$1/$3" 2>/dev/null; }

# Creates the next numbered entry of a folder with the given command, and sets $number.
take() {
  local entry
  number=1
  for entry in "$root/$1"/*; do
    entry=${entry##*/}
    [[ $entry == '*' ]] || ((entry < number)) || number=$((entry + 1))
  done
  until "${@:2}" "$root/$1/$number" 2>/dev/null; do
    [[ -e $root/$1/$number || -L $root/$1/$number ]] || { echo "cannot write to $root/$1" >&2; return 1; }
    ((number += 1))
  done
}

# Sets $gpus to the GPUs that jobs may have, and $selector to the variable that picks among them.
find_gpus() {
  local file
  gpus=() selector=CUDA_VISIBLE_DEVICES
  if [[ $CUDA_VISIBLE_DEVICES ]]; then
    IFS=, read -r -a gpus <<<"$CUDA_VISIBLE_DEVICES"
  elif [[ $ROCR_VISIBLE_DEVICES ]]; then
    IFS=, read -r -a gpus <<<"$ROCR_VISIBLE_DEVICES"
    selector=ROCR_VISIBLE_DEVICES
  elif [[ -e /dev/nvidiactl ]]; then
    for file in /dev/nvidia[0-9]*; do [[ ! -e $file ]] || gpus+=("${#gpus[@]}"); done
  elif [[ -e /dev/kfd ]]; then
    for file in /sys/class/kfd/kfd/topology/nodes/*/properties; do
      ! grep -qs '^simd_count [1-9]' "$file" || gpus+=("${#gpus[@]}")
    done
    selector=ROCR_VISIBLE_DEVICES
  fi
}

count_gpus() { find_gpus; echo "${#gpus[@]}"; }

# Sets $mine to $1 free GPUs and takes them, unless a runner in $ahead still waits for its own.
take_gpus() {
  local file holder list held=, gpu free=()
  for file in "$root"/gpus/*; do
    holder=${file##*/} list=
    alive "$holder" || { rm -f -- "$file"; continue; }
    read -r list <"$file" || [[ " ${ahead[*]} " != *" $holder "* ]] || return
    held+=$list,
  done
  for gpu in "${gpus[@]}"; do [[ $held == *",$gpu,"* ]] || free+=("$gpu"); done
  ((${#free[@]} >= $1)) || return
  printf -v mine %s, "${free[@]:0:$1}"
  mine=${mine%,}
  echo "$mine" >"$root/gpus/$me"
}

# Ends the runner's process group at the job's limit. A job that outlives TERM gets Slurm's usual KillWait.
keep_time() {
  if [[ $signal ]]; then
    sleep $((limit > lead ? limit - lead : 1)) && kill -s "$signal" "$(<"$job/gate")"
    limit=$((limit > lead ? lead : limit - 1))
  fi
  sleep "$limit" && [[ -e $job/running ]] && : >"$job/timeout" || return
  printf 'jobrace: error: *** JOB %s ON %s CANCELLED AT %(%FT%T)T DUE TO TIME LIMIT ***\n' \
    "$1" "${HOSTNAME%%.*}" -1 >>"$folder/log.$1"
  trap : TERM
  kill -CONT 0
  kill 0
  sleep "$kill_wait"
  kill -KILL 0
}

# Writes a number into a file that submit has made with a blank line. That needs no new block, unless the filesystem
# copies on write, so a full disk seldom makes it wait. declare -f would drop the 1 of 1<>.
fill_in() { until echo "$2" 3<>"$job/$1" >&3; do [[ -d $job ]] && sleep 1 || return; done; }

# Takes a ticket, says so, and runs the job when its turn comes.
runner() {
  local job=$root/jobs/$1 ahead=() ticket holder i folder me mine='' wanted=0 limit=0 signal='' lead
  [[ ! -e $job/request ]] || read -r wanted limit signal lead <"$job/request"
  identify $$ && me=$identity || exit
  ((wanted == 0)) || : >"$root/gpus/$me" || exit
  take tickets ln -sT "$me" && : >"$job/runner.$me" || exit
  echo taken
  exec >/dev/null 2>&1
  while read -r ticket holder; do
    ((ticket < number)) || continue
    if alive "$holder"; then ahead+=("$holder"); else rm -f -- "$root/tickets/$ticket"; fi
  done < <(find "$root/tickets" -type l -printf '%f %l\n')
  find_gpus
  while [[ -e $job/queued ]]; do
    ((${#ahead[@]} < slots)) && { ((wanted == 0)) || take_gpus "$wanted"; } && break
    sleep 0.2
    for i in "${!ahead[@]}"; do alive "${ahead[i]}" || unset "ahead[i]"; done
  done
  trap : TERM
  move "$1" queued running || exit 0
  folder=$(<"$job/folder")
  ((limit == 0)) || keep_time "$1" &
  (
    fill_in gate "$BASHPID"
    [[ ! -e $job/request ]] || ((${#gpus[@]} == 0)) || export "$selector=$mine"
    ((wanted == 0)) || export SLURM_JOB_GPUS=$mine SLURM_GPUS_ON_NODE=$wanted
    SLURM_JOB_ID=$1 exec "$BASH" -p "$folder/gate" >>"$folder/log.$1" 2>&1
  )
  fill_in exit $? && move "$1" running ended
  # What the job has left behind must not keep a GPU that the next one gets.
  kill -KILL 0
}

# Starts a runner in a process group of its own, and waits for it to have its ticket.
launch() {
  local program
  program="$(declare -p root slots kill_wait
    declare -f identify alive move take find_gpus take_gpus keep_time fill_in runner)"
  [[ $(set -m; trap '' HUP; "$BASH" -c "$program; runner $1" jobrace-host </dev/null &) == taken ]]
}

# Takes the attempt's folder, the first token, and the words of the request.
submit() {
  (umask 077; mkdir -p -- "$root/jobs" "$root/tickets" "$root/gpus") && take jobs mkdir || return
  local id=$number
  echo >"$root/jobs/$id/gate" && echo >"$root/jobs/$id/exit" || return
  printf %s "$1" >"$root/jobs/$id/folder" && echo "${*:3}" >"$root/jobs/$id/request" && : >"$root/jobs/$id/$2" || return
  [[ $2 == parked ]] || launch "$id" || return
  echo "$id"
  find "$root/jobs" -mindepth 2 \( -name ended -o -name cancelled \) -ctime +30 -printf '%h\0' | xargs -0r rm -rf --
  return 0
}

# Prints id, state or timeout, exit status, whether the runner lives, and folder.
report() {
  local id job state status live
  for id; do
    job=$root/jobs/$id status='' live=''
    # Looking at queued again catches a token that an unpark moved backwards.
    for state in queued parked queued running cancelled ended gone; do [[ ! -e $job/$state ]] || break; done
    ! find_runners "$id" || live=1
    # A restart of the machine leaves a waiting job without its runner.
    [[ $state != queued || $live ]] || launch "$id"
    [[ ! -e $job/timeout ]] || state=timeout
    { read -r status <"$job/exit"; } 2>/dev/null
    printf '%s\0' "$id" "$state" "$status" "$live" "$(cat -- "$job/folder" 2>/dev/null)"
  done
}

find_jobs() {
  local file folder wanted
  for file in "$root"/jobs/*/folder; do
    { IFS= read -r -d '' folder <"$file"; } 2>/dev/null
    file=${file%/*}
    for wanted; do [[ $folder != "$wanted" ]] || report "${file##*/}"; done
  done
}

cancel() {
  local id
  for id; do
    move "$id" queued cancelled || move "$id" parked cancelled || move "$id" queued cancelled && continue
    move "$id" running cancelled || continue
    find_runners "$id" || continue
    kill -TERM -- "${groups[@]}"
    (
      set -m
      {
        for _ in {1..50}; do find_runners "$id" || exit 0; sleep 0.2; done
        kill -KILL -- "${groups[@]}"
      } </dev/null >/dev/null 2>&1 &
    )
  done
  return 0
}

send_signal() {
  find_runners "$1" && kill -s "$2" "$(<"$root/jobs/$1/gate")"
}

park() { move "$1" queued parked; report "$1"; }

unpark() {
  if move "$1" parked queued; then launch "$1" || return; fi
  report "$1"
}
