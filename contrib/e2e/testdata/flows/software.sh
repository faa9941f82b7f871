#!/usr/bin/env bash
# Makes ada's conda package ~/noarch/greet-1-0.tar.bz2, whose program needs its prefix, and her image ~/images/shell.sif.
set -euo pipefail
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT

mkdir info bin share ~/noarch
echo hello from conda >share/greeting
placeholder=/opt/anaconda1anaconda2anaconda3
printf '#!/bin/sh\ncat %s/share/greeting\n' $placeholder >bin/greet
chmod +x bin/greet
echo '{"name": "greet", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}' >info/index.json
entry() {
  printf '{"_path": "%s", "path_type": "hardlink", "size_in_bytes": %d, "sha256": "%.64s"%s}' \
    "$1" "$(wc -c <"$1")" "$(sha256sum "$1")" "${2-}"
}
printf '{"paths_version": 1, "paths": [%s, %s]}' "$(entry share/greeting)" \
  "$(entry bin/greet ", \"file_mode\": \"text\", \"prefix_placeholder\": \"$placeholder\"")" >info/paths.json
python3 -m tarfile --create ~/noarch/greet-1-0.tar.bz2 info bin share

mkdir -p image/{tmp,var/tmp,proc,dev,sys,etc} ~/images
touch image/etc/{passwd,group}
echo hello from an image >image/greeting
programs=(/bin/{sh,bash,cat,ps,grep,sed,awk,date,touch,uname,head,tr,sleep})
mapfile -t libraries < <(ldd "${programs[@]}" | grep -o '/[^ :]*\.so[^ ]*' | sort -u)
cp -L --parents "${programs[@]}" "${libraries[@]}" image
apptainer --silent build ~/images/shell.sif image
