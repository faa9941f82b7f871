# shellcheck shell=bash disable=SC2154
# Applies what a carried job has sent back to its folder on the access point, once. It prints whole if that was all
# of the job's last run. It follows changes.bash, and settings that describe the attempt.

# Leaves in best how much of a name the job's code spells out where it does something to it, or -1 if it does not.
closest() {
  local write pattern letters
  best=-1
  for write in "${writes[@]}"; do
    pattern=${write#"$1 "} letters=${pattern//\*/}
    # shellcheck disable=SC2053
    [[ $write != "$1 "* || ${2##*/} != $pattern ]] || best=$((${#letters} > best ? ${#letters} : best))
  done
}

# Leaves in manner what the job's code does to a file: appends, overwrites, perhaps (appends) or unknown.
# It judges as a fetch does.
judge() {
  local best appends overwrites starts
  closest appends "$1" && appends=$best
  closest overwrites "$1" && overwrites=$best
  closest tests "$1" && is_tested=$((best >= 0))
  # Code that writes a header if the file is missing does both.
  starts=$((appends == overwrites && best >= appends))
  if ((appends > 0 && (appends > overwrites || starts))); then
    manner=appends
  elif ((overwrites > 0)); then
    manner=overwrites
  elif ((appends == 0 && (overwrites < 0 || starts))); then
    manner=perhaps
  else
    manner=unknown
  fi
}

holds_lines() { [[ ! -s $1 ]] || { grep -qI '' -- "$1" && [[ -z $(tail -c 1 -- "$1") ]]; }; }

# Adds the job's file, but for its first bytes, to the folder's. The note tells a later try where they were to go.
append() {
  local source=$tree/$1 size length note=$folder/appending
  size=$(stat -c %s -- "$1") && length=$(($(stat -c %s -- "$source") - $2)) || return
  if [[ -s $note && $(<"$note") == *" $1" ]] && cmp -s -n "$length" -i "$2:$(cut -d ' ' -f 1 "$note")" -- "$source" "$1"; then
    rm -f -- "$source"
    return
  fi
  printf '%s %s' "$size" "$1" >"$note" || return
  tail -c "+$(($2 + 1))" -- "$source" >>"$1" || { truncate -s "$size" -- "$1"; return 1; }
  rm -f -- "$source"
}

# Settles a file that both the job and something else have written since the folder was packed, as if they had shared it.
reconcile() {
  local source=$tree/$1 size=${base[$1]%%.*} manner is_tested header=0
  judge "$1"
  if [[ $manner == overwrites ]]; then
    mv -f -- "$source" "$1"
  elif ((size > 0)); then
    if tar -x -O -f "$folder/jobrace-folder.tar" --no-unquote -- "$1" | cmp -s -n "$size" - "$source"; then
      append "$1" "$size"
    else
      mv -f -- "$source" "$1"
    fi
  elif [[ $manner == appends ]] || { [[ $manner == perhaps || $size ]] && holds_lines "$1" && holds_lines "$source"; }; then
    if ((is_tested)) && cmp -s <(head -n 1 -- "$1") <(head -n 1 -- "$source"); then
      header=$(head -n 1 -- "$source" | wc -c)
    fi
    append "$1" "$header"
  elif cmp -s -- "$source" "$1"; then
    rm -f -- "$source"
  else
    mv -f -- "$source" "$1$aside"
  fi
}

export LC_ALL=C
# It goes on if the agent dies. The lock keeps out sends, and other jobs that end together.
trap '' HUP INT TERM PIPE
exec 9>>"$lock" && flock 9 || exit
if [[ ! -s $folder/landed ]]; then
  count_runs "$folder/changes"
  ((whole == 0)) || (mkdir -p -- "$dir" && cd -- "$dir" && apply_changes "$folder/changes/$whole") || exit
  if ((whole > 0 && whole == runs)); then echo whole; else echo partial; fi >"$folder/landed" || exit
fi
cat -- "$folder/landed"
