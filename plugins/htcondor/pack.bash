# shellcheck shell=bash disable=SC2154
# Packs a job's folder on the access point, for carry.bash. The settings above this line name the folders.

limit=$((1 << 30))
archive=$folder/jobrace-folder.tar
for output in "${outputs[@]}"; do mkdir -p -- "${output%/*}/" || exit; done

left_out=(--exclude='.jobrace-tmp-*' --exclude=.git --anchored)
[[ $HOME/ != "${dir%/}"/* ]] || left_out+=(--exclude='./.?*' --exclude='*/.?*')
[[ $spool != "$dir"/* ]] || left_out+=(--no-wildcards --exclude="./${spool#"$dir"/}")

umask 077
mkdir -p -- "$folder/changes" && : >>"$lock" || exit
tar -c -f - -C "$dir" --hard-dereference --ignore-failed-read "${left_out[@]}" . 2>/dev/null | head -c "$limit" >"$archive.new"
statuses=("${PIPESTATUS[@]}")
if (($(stat -c %s -- "$archive.new") >= limit)); then
  rm -f -- "$archive.new"
  echo "$dir holds over 1 GiB there, which is too much to carry to a node that shares no files" >&2
  exit "$too_large"
fi
# Status 1 of tar says that a file changed while it was read.
if ((statuses[0] > 1 || statuses[1] > 0)); then
  echo "cannot pack $dir into $archive" >&2
  exit 1
fi
mv -f -- "$archive.new" "$archive"
