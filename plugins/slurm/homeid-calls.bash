# shellcheck shell=bash disable=SC2154
# The part of homeid that has a command carried out at home. shared/gate/calls.go describes the exchange.
# Even local names start with jr_, since the variables are part of the request.

jr_calls=$jr_folder/calls
jr_out_of_reach='jobrace runs this job away from home, where the job that it names is'

give_up() {
  echo "$jr_command: error: $1" >&2
  exit 1
}

# Succeeds if the job has been given this id by sbatch.
is_child() { [[ -f $jr_calls/.ids && $'\n'$(<"$jr_calls/.ids")$'\n' == *$'\n'"${1%_*}"$'\n'* ]]; }

# Succeeds if the word $2, which follows $1, can be nothing but a list of jobs.
surely_names_jobs() {
  names_jobs "$1" "$2" || return
  case $jr_command in
    squeue | sacct) [[ $1 == @(-*([a-zA-Z])j|--job?(s)) || $2 == -* ]] ;;
    scancel) [[ $1 != -[Apquw] && $1 != --@(account|partition|qos|user|nodelist) ]] ;;
    scontrol) [[ ${1,,} != @(node|host|part|res|topo|lic|pidinfo)* ]] ;;
  esac
}

# Succeeds if the command is about other jobs than this one, which only home knows. A job that has listed the peer's
# queue may have an id from there.
concerns_home() {
  local jr_word jr_previous='' jr_item jr_named=''
  [[ $jr_command != sbatch ]] || return 0
  for jr_word in "${jr_words[@]}"; do
    surely_names_jobs "$jr_previous" "$jr_word" || { jr_previous=$jr_word; continue; }
    jr_previous=$jr_word jr_named=1
    while [[ $jr_word =~ ^[^0-9]*([0-9]+)(_\[[^]]*\]|[_.+][0-9]+)*(.*)$ ]]; do
      jr_item=$((10#${BASH_REMATCH[1]})) jr_word=${BASH_REMATCH[3]}
      is_child "$jr_item" && return
      ((jr_item >= jr_id && jr_item < jr_id + jr_parts || jr_item == ${jr_name%_*})) && continue
      ((jr_item >= jr_real && jr_item < jr_real + jr_parts || jr_item == ${jr_sibling%_*})) && continue
      [[ $jr_command != @(squeue|sacct|scancel|scontrol) || -e $jr_folder/listed ]] || return 0
    done
  done
  [[ -z $jr_named && ($jr_command == @(squeue|sacct|scancel) || $jr_command:${jr_words[*]} == scontrol:*show\ job*) &&
    " ${jr_words[*]} " != *\ @(-V|--version|--help|--usage)\ * ]] || return
  [[ $jr_command != scancel && ! -e $jr_calls/.ids ]] || return 0
  : >>"$jr_folder/listed"
  return 1
}

# Sets jr_source, and for a file jr_at and jr_file, as sbatch would find its script. Home may have one that is missing.
find_script() {
  local jr_word jr_unknown=''
  for ((jr_at = 0; jr_at < ${#jr_words[@]}; jr_at++)); do
    jr_word=${jr_words[jr_at]}
    case $jr_word in
      --wr?(a|ap)?(=*) | --help | --usage | --version | -h | -V) return ;;
      : | -- | --*=* | --no-race | --race-wait) ;;
      --*)
        jr_unknown=''
        [[ " $jr_bare " != *" ${jr_word#--} "* ]] || continue
        if [[ " $jr_valued race" == *" ${jr_word#--}"* ]]; then ((++jr_at)); else jr_unknown=1; fi
        continue
        ;;
      -?*) [[ $jr_word != -*(["$jr_bare_letters"])["$jr_valued_letters"] ]] || ((++jr_at)) ;;
      *)
        jr_file=$jr_word
        [[ -e $jr_file || $jr_file == */* ]] || jr_file=$(type -P -- "$jr_word")
        if [[ -r $jr_file && ! -d $jr_file ]]; then
          jr_source=written
          [[ ! $jr_file -ot $jr_folder/start-env ]] || jr_source='file'
          [[ ! $jr_file -ef $jr_folder/script ]] || jr_source=itself
          return
        fi
        # It may be the value of one of the site's own options.
        [[ $jr_unknown ]] || return 0
        ;;
    esac
    jr_unknown=''
  done
  jr_source=input
}

write_request() {
  local jr_source='' jr_at=0 jr_file='' jr_watches=''
  [[ $jr_command != sbatch ]] || find_script
  [[ ! -e $jr_calls/.ids ]] || ! only_reports || jr_watches=1
  case $jr_source in
    file | written) command -p cat -- "$jr_file" && jr_file=$(command -p readlink -m -- "$jr_file") ;;
    input) command -p cat ;;
  esac >"$jr_call/script" || return
  printf '%s\0' "${jr_folder##*/}" "$jr_command" "$(pwd -P)" "$PWD" "$jr_umask" \
    "$jr_source" "$jr_at" "$jr_file" "$jr_watches" "${#jr_words[@]}" "${jr_words[@]}" >"$jr_call/draft" &&
    command -p env -0 >>"$jr_call/draft" && echo "$HOSTNAME $$" >"$jr_call/caller"
}

# A job that tires of waiting may kill sbatch and call it again. The first request stands, so it is taken over.
take_over() {
  local jr_old jr_host jr_pid
  [[ $jr_command == sbatch ]] || return
  for jr_old in "$jr_calls"/*/request; do
    jr_old=${jr_old%/*}
    if read -r jr_host jr_pid <"$jr_old/caller" && [[ $jr_host == "$HOSTNAME" ]] && ! kill -0 "$jr_pid" &&
      command -p cmp -s "$jr_old/request" "$jr_call/draft" && command -p cmp -s "$jr_old/script" "$jr_call/script" &&
      command -p mkdir "$jr_old/after.$jr_pid" && command -p mv "$jr_call/caller" "$jr_old/caller"; then
      command -p rm -rf -- "$jr_call"
      jr_call=$jr_old
      return 0
    fi
  done
  return 1
} 2>/dev/null

# The agent makes the same test, and would never answer.
check_privacy() {
  [[ -d $jr_call ]] || give_up "$jr_call is gone, so the command cannot go home"
  [[ ! $(command -p find -H "$jr_folder" "$jr_calls" "$jr_call" -maxdepth 0 \( ! -uid "$UID" -o -perm /022 \)) ]] ||
    give_up "others can write in $jr_folder, so home takes no command from there"
}

# It rings again and again, since a file server may show the request later than the ring.
await_answer() {
  local jr_began=$SECONDS jr_rung=-10 jr_nap=0.05
  until : "$jr_call"/*; [[ -f $jr_call/answer/status ]]; do
    if ((SECONDS >= jr_rung + 10)); then
      jr_rung=$SECONDS
      check_privacy
      command -p ln -sfT "${jr_call##*/}.$SECONDS" "$jr_folder/called" 2>/dev/null
      echo "$jr_real.called.$RANDOM" >"${jr_folder%/*}/bell"
    fi
    ((SECONDS < jr_began + 5)) || jr_nap=0.5
    if ((SECONDS > jr_began + 300)) && [[ ! -e $jr_call/told ]]; then
      : >"$jr_call/told"
      echo "$jr_command: still waiting for jobrace's agent at home; any jobrace command there starts one" >&2
    fi
    command -p sleep "$jr_nap"
  done
}

call_home() {
  local jr_call jr_status jr_umask
  [[ $jr_command != seff ]] || { echo "$jr_no_seff" >&2; exit 0; }
  [[ $jr_command == @(sbatch|squeue|sacct|scancel|scontrol) ]] ||
    give_up "$jr_out_of_reach"
  jr_umask=$(umask)
  umask 077
  command -p mkdir -m 700 "$jr_calls" 2>/dev/null
  { jr_call=$(command -p mktemp -d "$jr_calls/XXXXXXXXXXXX") && write_request; } ||
    give_up "cannot write the request for home in $jr_calls"
  check_privacy
  take_over || command -p mv "$jr_call/draft" "$jr_call/request" || exit
  await_answer
  read -r jr_status <"$jr_call/answer/status"
  [[ $jr_command != sbatch ]] ||
    command -p sed -nE 's/^(Submitted batch job )?([0-9]+)([ ;].*)?$/\2/p' "$jr_call/answer/stdout" >>"$jr_calls/.ids"
  command -p cat "$jr_call/answer/stderr" >&2
  command -p cat "$jr_call/answer/stdout"
  command -p rm -rf -- "$jr_call"
  exit "$jr_status"
}
