# shellcheck shell=bash
# What every stand-in for srun must know of its options.

# These letters, and the long options that takes_no_word lists, are never followed by their value as a word of its own.
# shellcheck disable=SC2034
jr_letters=EhHIkKlOQsuvVXZ

takes_no_word() {
  local flags=(
    --bcast --clear-env --compress --contiguous --disable-status --exact --exclusive --external-launcher --get-user-env
    --help --hold --immediate --interactive --kill-on-bad-exit --label --multi-prog --nice --no-allocate --no-kill
    --oom-kill-step --overcommit --overlap --oversubscribe --preserve-env --propagate --pty --quiet --quit-on-interrupt
    --reboot --resv-ports --spread-job --stepmgr --test-only --unbuffered --usage --use-min-nodes --verbose --version
    --whole --x11
  )
  [[ " ${flags[*]}" == *" $1"* ]]
}

# Prints a pattern for a step's file with the fields that name the job filled in. $2 is its name, as 12 or 12_7.
fill_job_fields() {
  local rest=$1 filled='' width value array=${2%_*} index=${2#*_}
  # A backslash turns Slurm's fields off.
  while [[ $1 != *\\* && $rest =~ ^([^%]*)%([0-9]*)(.)(.*)$ ]]; do
    filled+=${BASH_REMATCH[1]} width=$((10#0${BASH_REMATCH[2]})) rest=${BASH_REMATCH[4]}
    ((width <= 10)) || width=10
    case ${BASH_REMATCH[3]}:$2 in
      A:*) printf -v value %0*d "$width" "$array" ;;
      j:*) printf -v value %0*d%s "$width" "$array" "${2#"$array"}" ;;
      J:*) printf -v value %0*d%s.%%s "$width" "$array" "${2#"$array"}" ;;
      a:*_*) printf -v value %0*d "$width" "$index" ;;
      b:*_*) printf -v value %0*d "$width" "$((index % 10))" ;;
      *) value=%${BASH_REMATCH[2]}${BASH_REMATCH[3]} ;;
    esac
    filled+=$value
  done
  printf %s "$filled$rest"
}
