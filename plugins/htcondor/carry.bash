# shellcheck shell=bash disable=SC2030,SC2031,SC2034,SC2154
# Runs a job whose folder has come along in an archive. It unpacks that as work, and becomes the gate's script.
# When the job has ended, the gate runs it again, to leave what has changed in changes, which HTCondor transfers.
# It follows changes.bash.

scratch=${_CONDOR_SCRATCH_DIR:-$PWD}
cd -- "$scratch" || exit

# Prints a stamp and a name for all that is in work, parents first. The last name is the folder's own, if all went well.
# Its arguments are further actions of find.
list() (
  cd work && find . -mindepth 1 \( -type d -printf 'd %m\0%p\0' -o -printf '%y %m %s.%T@ %C@ %i\0%p\0' \) "$@" &&
    printf 'd\0.\0'
)

# Reads a listing into the arrays old_names and old, or new_names and new.
read_old() { while IFS= read -r -d '' stamp && IFS= read -r -d '' name; do old_names+=("$name") old[$name]=$stamp; done; }
read_new() { while IFS= read -r -d '' stamp && IFS= read -r -d '' name; do new_names+=("$name") new[$name]=$stamp; done; }

# Adds a record with the size and the whole seconds that a file had at first.
note_base() {
  local stamp=${old[$2]#* * }
  stamp=${stamp%% *}
  records+=("$1" "$2" "${stamp%.*}")
}

note_removals() {
  local i name
  for ((i = ${#old_names[@]} - 1; i >= 0; i--)); do
    name=${old_names[i]}
    if [[ ${old[$name]::1} == "${new[$name]::1}" ]]; then
      continue
    elif [[ ${old[$name]} == d* ]]; then
      records+=(rmdir "$name" -)
    else
      note_base removed "$name"
    fi
  done
}

# Notes what HTCondor cannot transfer, and sorts out in spare_files and spare_folders what it need not.
note_changes() {
  local i name stamp mode target
  for ((i = ${#new_names[@]} - 2; i >= 0; i--)); do
    name=${new_names[i]} stamp=${new[${new_names[i]}]}
    mode=${stamp#* } mode=${mode%% *}
    if [[ $stamp == d* ]]; then
      [[ $stamp != "${old[$name]}" ]] || spare_folders+=("$name")
      if (((8#$mode & 0700) != 0700)) || [[ ${old[$name]} == d* && ${old[$name]} != "$stamp" ]]; then
        records+=(mode "$name" "$mode")
      fi
    elif [[ $stamp == "${old[$name]}" || $stamp != [fl]* ]]; then
      spare_files+=("$name")
    elif [[ $stamp == l* ]]; then
      target=$(readlink -- "work/$name") || return
      spare_files+=("$name")
      case $target/ in
        "$scratch"/work/*) records+=(inlink "$name" "${target#"$scratch"/work}") ;;
        *) records+=(link "$name" "$target") ;;
      esac
    else
      [[ ${old[$name]} != f* ]] || note_base changed "$name"
      ((8#$mode & 0400)) || records+=(mode "$name" "$mode")
    fi
  done
}

# Nothing is copied, and nothing is written until what has not changed has made room.
collect() {
  local -A old new
  local old_names=() new_names=() records=() spare_files=() spare_folders=() batch
  chmod u+rwx work || return
  read_old <jobrace/before
  read_new < <(list \( -type d ! -perm -700 -exec chmod u+rwx {} \; -o -type f ! -perm -400 -exec chmod u+r {} \; -o -true \))
  [[ ${old[.]} && ${new[.]} ]] && note_removals && note_changes || return
  batch=("${spare_files[@]}")
  (cd work && on_batch rm -f) || return
  batch=("${spare_folders[@]}")
  (cd work && on_batch rmdir --ignore-fail-on-non-empty) || return
  rm jobrace/before
  { ((${#records[@]} == 0)) || printf '%s\0' "${records[@]}"; } >"$1/list" && mv work "$1/tree" && checksum "$1" >"$1/seal"
}

# A job that is run again finds its folder as its last run left it.
unpack() (
  export LC_ALL=C
  count_runs changes
  mkdir work jobrace-tmp && tar -x -p -o -f jobrace-folder.tar -C work && rm jobrace-folder.tar && list >before &&
    { ((whole == 0)) || (cd work && apply_changes "$scratch/changes/$whole"); }
  status=$?
  rm -rf changes
  mkdir -p "changes/$((runs + 1))" && ((status == 0)) || exit
  sed -i "s|/@JOBRACE_SCRATCH@|$scratch|g" jobrace/* && mv before jobrace/before
)

if [[ $1 == collect ]]; then
  export LC_ALL=C
  [[ ! -s jobrace/notice ]] || cat jobrace/notice >&2
  collect changes/* || echo "jobrace: cannot gather the job's files on $HOSTNAME" >&2
  exit
fi

if [[ $scratch == *[!-+./:@_[:alnum:]]* ]]; then
  echo "jobrace: the sandbox $scratch cannot be written into a script safely" >&2
  exit 1
fi
unpack || exit
find . -maxdepth 1 -type f -user "$UID" -exec chmod u+x {} +
export HOME=${HOME:-$scratch}
# A job that empties its temporary folder must not lose its own.
for name in TMPDIR TMP TEMP; do
  [[ ${!name} != "$scratch" ]] || export "$name=$scratch/jobrace-tmp"
done
exec "$BASH" -p "$scratch/jobrace/gate"
