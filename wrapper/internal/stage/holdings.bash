# shellcheck shell=bash disable=SC2154
# Functions that list and remove what jobrace keeps on a cluster. The settings above this line give the spool, the
# software folder and the mark of jobrace's links.

shopt -s nullglob

# Prints the path, bytes and time of each tree in some stores, of work/ and of each environment. All sizes come from
# one du, which counts a file with several names once.
list() {
  local store folder size name used all=()
  for store in "$@"; do
    [[ -O $store ]] || continue
    for folder in "$store"/trees/*-????????/; do
      [[ -L ${folder%/} ]] || all+=("$(realpath -- "$folder")")
    done
  done
  [[ ! $(ls -A -- "$spool/work" 2>/dev/null) ]] || all+=("$spool/work")
  while IFS= read -r -d '' folder; do all+=("$folder"); done < <(environments)
  ((${#all[@]})) || return 0
  printf '%s\0' "${all[@]}" | sort -zu | du -0s -B1 --files0-from=- 2>/dev/null |
    while IFS=$'\t' read -r -d '' size name; do
      used=$(stat -c %Y -- "$name.done" 2>/dev/null || stat -c %Y -- "$name")
      printf '%s\0' "$name" "$size" "$used"
    done
}

environments() {
  find "$software/" -mindepth 1 -maxdepth 1 -type d -user "$UID" -regextype posix-extended \
    -regex '.*-[0-9a-f]{16}' -print0 2>/dev/null
  return 0
}

# Succeeds if an environment has not been used, nor its transfer gone on, for $2 days.
is_unused() {
  local since=(-newermt "$2 days ago")
  if [[ -e $1.done ]]; then
    [[ ! $(find "$1.done" "${since[@]}") ]]
  else
    [[ ! $(find "$1" -type d "${since[@]}" -print -quit) ]]
  fi
}

list_unused() {
  local folder
  while IFS= read -r -d '' folder; do
    if is_unused "$folder" "$1"; then printf '%s\0' "$folder"; fi
  done < <(environments)
}

# Only folders are made writable, since the files' modes are shared with other environments.
remove_folders() {
  find "$@" -type d ! -perm -u=rwx -exec chmod u+rwx {} \; && rm -rf -- "$@"
}

# Removes an environment, or with $2 only one that is still unused.
remove_environment() {
  [[ ! $2 ]] || is_unused "$1" "$2" || return 0
  rm -f -- "$1.done" && remove_folders "$1"
}

# Prints the names of the attempts whose jobs have a text in their gate or settings.
attempts_with() {
  cd -- "$spool/attempts" 2>/dev/null || return 0
  find . -mindepth 2 -maxdepth 2 -type f -size -2048k ! -name 'std*' -exec grep -lsF -e "$1" {} + | cut -d/ -f2
}

# Prints the files in some folders that are no part of a tree's frame, nor Python's caches.
strangers() {
  local top
  for top in "$@"; do
    # shellcheck disable=SC2016
    (cd -- "$top" && find . \( -name __pycache__ -o -name '.jobrace-tmp-*' \) -prune -o \
      -path ./.jobrace-links -o -path ./.jobrace-modules -o -path ./.jobrace-entrances -o \
      -type d -o -lname "$mark/*" -o \
      -type f -size -5 -exec grep -qxF 'eval "${JOBRACE_TREE-}"' {} \; -o -printf '%P\n') || echo '?'
  done
}

# Removes the parts of a tree, and the links that led there, unless it has strangers. Then it prints their number and
# the first. $1 is what each of the tree's paths holds.
remove_tree() {
  local name=$1 top link found links=()
  shift
  for top in "$@"; do
    rm -rf -- "$top/.jobrace-prepared"
    found=$(strangers "$top" | awk 'NR == 1 {first = $0} END {if (NR) print NR, first}')
    [[ ! $found ]] || echo "${found%% *} $top/${found#* }"
  done | grep . && return 0
  for top in "$@"; do
    [[ -f $top/.jobrace-entrances ]] || continue
    while IFS= read -r -d '' link; do links+=("$link"); done <"$top/.jobrace-entrances"
  done
  for link in "${links[@]}"; do
    [[ $(readlink -- "$link") != *"$name"/* ]] || rm -f -- "$link" || return
  done
  remove_folders "$@"
}
