# shellcheck shell=bash disable=SC2154
# What a run of a carried job did to its folder, and how that is done to another copy of the folder.
# These scripts keep to bash 4.2, coreutils 8.22 and tar 1.26.
#
# Each run has a folder changes/N, which covers the earlier runs too:
#   tree  the files that are new or changed, in their folders
#   list  records of three fields, each ending in NUL:
#           changed NAME STAMP   the file was there before, with this size and time
#           removed NAME STAMP
#           rmdir   NAME -
#           link    NAME TARGET
#           inlink  NAME TARGET  an absolute link into the folder, given from there
#           mode    NAME MODE
#   seal  a checksum of the names and sizes of all that, written last

checksum() (
  set -o pipefail
  cd -- "$1" && find list tree -type f -printf '%s %p\0' | sort -z | cksum
)

# A run that has been accepted may be applied in part already.
is_whole() {
  [[ -e $1/accepted ]] || { [[ -s $1/seal && $(checksum "$1") == "$(<"$1/seal")" ]] && : >"$1/accepted"; }
}

# Leaves the number of the last run in runs, and that of the last whole one, or 0, in whole.
count_runs() {
  for ((runs = 0; ; runs++)); do [[ -d $1/$((runs + 1)) ]] || break; done
  for ((whole = runs; whole > 0; whole--)); do ! is_whole "$1/$whole" || break; done
}

# Runs a command on the names in the array batch.
on_batch() { ((${#batch[@]} == 0)) || printf '%s\0' "${batch[@]}" | xargs -0 "$@" --; }

# Moves what a folder of the tree holds into its counterpart. A file that has changed there too is left to reconcile.
merge() {
  local source name batch=()
  for source in "$tree/$1"/*; do
    name=$1/${source##*/}
    if [[ -d $source && -d $name ]]; then
      merge "$name" || return
    elif [[ -f $source && -f $name && ! -L $name && ${now[$name]-new} != "${base[$name]}" ]]; then
      reconcile "$name" || return
    else
      if [[ -d $source && (-e $name || -L $name) || -d $name && ! -L $name ]]; then
        mv -T -- "$name" "$name$aside" || return
      fi
      batch+=("$source")
    fi
  done
  on_batch mv -f -t "$1"
}

# Applies a run's changes to the working folder. If it is cut short, it can be run again.
apply_changes() (
  shopt -s dotglob nullglob
  tree=$1/tree verbs=() names=() arguments=()
  declare -A base now
  while IFS= read -r -d '' verb && IFS= read -r -d '' name && IFS= read -r -d '' argument; do
    verbs+=("$verb") names+=("$name") arguments+=("$argument")
    case $verb in
      changed | removed) base[$name]=$argument ;;
      mode | rmdir) [[ ! -d $name || -w $name ]] || chmod u+rwx -- "$name" ;;
    esac
  done <"$1/list"
  batch=("${!base[@]}")
  while IFS= read -r -d '' stamp && IFS= read -r -d '' name; do
    now[$name]=$stamp
  done < <(on_batch stat --printf '%s.%Y\0%n\0' 2>/dev/null)

  # What others have changed or added meanwhile is not removed.
  batch=()
  for i in "${!verbs[@]}"; do
    name=${names[i]}
    [[ ${verbs[i]} != removed || ${now[$name]} != "${arguments[i]}" || -d $name && ! -L $name ]] || batch+=("$name")
  done
  on_batch rm -f || exit
  batch=()
  for i in "${!verbs[@]}"; do [[ ${verbs[i]} != rmdir ]] || batch+=("${names[i]}"); done
  on_batch rmdir 2>/dev/null

  merge . || exit
  for i in "${!verbs[@]}"; do
    name=${names[i]} argument=${arguments[i]}
    [[ ${verbs[i]} != inlink ]] || argument=$PWD$argument
    case ${verbs[i]} in
      link | inlink)
        [[ ! -d $name || -L $name ]] || mv -T -- "$name" "$name$aside"
        mkdir -p -- "${name%/*}" && ln -sfT -- "$argument" "$name" || exit
        ;;
      mode) [[ ! -e $name ]] || chmod -- "$argument" "$name" || exit ;;
    esac
  done
)
