# shellcheck shell=bash disable=SC2154
# Runs a cluster's `prepare`, or says whether it is due. The settings above this line name the job's folder, the folder
# for its notes, the hook's digest and its inputs, and give the hook and the action. links are the tree's, as in
# tree.bash, and carried are the copies of environments that the hook may change.
#
# The note that is named after a hook holds the digest of the inputs with which it last passed, and `latest` the name
# of the last hook that did. The folder counts as an input, since one that is made anew lacks what the hook made.
# So do its counterpart at home, and each of those copies.

cd -- "$folder" || exit
state=$({
  echo "$at_home"
  stat -c '%i %W' . "${carried[@]/%/.done}"
  ((${#inputs[@]} == 0)) ||
    find -L "${inputs[@]}" -name __pycache__ -prune -o -name '*.jobrace-*' -prune -o -type f -print0 2>/dev/null |
    LC_ALL=C sort -z | xargs -0r sha256sum
} | sha256sum)

if [[ $action != run ]]; then
  if [[ $(cat -- "$notes/$name" 2>/dev/null) != "$state" ]]; then
    echo changed
  elif [[ $(<"$notes/latest") != "$name" ]]; then
    echo superseded
  fi
  exit 0
fi

(umask 077 && mkdir -p -- "$notes") && exec 9>"${notes%/*}/lock" || exit
# An agent runs one at a time. This is for a second agent, where the filesystem has locks.
flock 9 2>/dev/null
rm -f -- "$notes/$name" && : >"$notes/latest" || exit
# An earlier job may have left a link to a carried environment, which other projects share, where the hook builds one.
for ((i = 0; i < ${#links[@]}; i += 3)); do
  target=$(readlink -- "${links[i]}")
  [[ $target != "$mark"/* || $target == "$mark${links[i + 1]}" ]] || rm -f -- "${links[i]}" || exit
done
(eval "$hook") </dev/null >"$notes/log" 2>&1 9>&-
status=$?
if ((status != 0)); then
  tail -c 2000 -- "$notes/log" >&2
  exit "$status"
fi
echo "$name" >"$notes/latest" && echo "$state" >"$notes/$name"
