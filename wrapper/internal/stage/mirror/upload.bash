# shellcheck shell=bash disable=SC2154
# Puts one batch in place, so that a job that runs here never reads half a file. It runs in the mirrored
# folder. $staging holds the files under new/, and in replaced the names to be replaced or deleted, whose
# versions must still have the digest $expected. The caller defines $each, $format and move.
#
# It prints the new files as this filesystem keeps them, "==" and a NUL, and the names that found no place.

versions() { eval "$each" | sha256sum; }

(cd "$staging/new" && eval "find . -mindepth 1 $format") || exit
printf '==\0'
if [[ -s $staging/replaced ]]; then
  if [[ $(versions <"$staging/replaced") != "$expected "* ]]; then
    printf 'changed\0'
    exit 0
  fi
  # These links catch an edit that is made between that look and the move.
  mkdir "$staging/old" && xargs -0 cp -Pl --parents -t "$staging/old" <"$staging/replaced" 2>/dev/null && linked=1
fi
failed=0
move
if [[ $linked && $(cd "$staging/old" && versions <../replaced) != "$expected "* ]]; then
  mv -T "$staging/old" "edited.jobrace-${staging##*-}"
fi
(cd "$staging/new" && find . -mindepth 1 -printf '%p\0')
exit "$failed"
