# shellcheck shell=bash disable=SC2154
# Makes a project's tree ready for a job. The settings above this line say what it needs: links, entrances and profiles
# hold three words for each, which are where it lies, what it leads to, and whether it yields, or else "opens".
# An unchanged tree costs no process.

umask 077
shopt -s nullglob
declare -A wanted

# Makes a folder with a link to each thing in another. Jobs may be running, so a link that one wants stays all along.
open() {
  local name new=() old=() beside=${1%/*}/.jobrace-tmp-$$
  if [[ -L $1 ]]; then
    # No rename puts a folder over a link. With a backup, mv leaves the name free only between two system calls.
    open "$beside" "$2"
    mv -T --backup=simple --suffix=".jobrace-$$" -- "$beside" "$1" && rm -f -- "$1.jobrace-$$" || exit
  fi
  [[ -d $1 ]] || mkdir -p -- "$1" || exit
  if [[ ! -L $1/.jobrace-to || -e $2 && ! $1/.jobrace-to -ef $2 ]]; then
    for name in "$1"/* "$1"/.[!.]*; do [[ ${wanted[$name]} ]] || old+=("$name"); done
    ((${#old[@]} == 0)) || find "${old[@]}" -maxdepth 0 -lname "$mark/*" -delete || exit
    ln -sT -- "$mark$2" "$1/.jobrace-to" || exit
  fi
  for name in "$2"/* "$2"/.[!.]*; do [[ -e $1/${name##*/} || -L $1/${name##*/} ]] || new+=("$mark$name"); done
  ((${#new[@]} == 0)) || ln -s -t "$1" -- "${new[@]}" || exit
}

# Opens each link out of the tree that an earlier job has left above a name, so that nothing is changed behind it.
open_above() {
  local above=${1%/*} to
  [[ $above == */"${top##*/}"/* ]] || return 0
  open_above "$above"
  [[ -L $above && -d $above ]] || return 0
  to=$(readlink -- "$above")
  [[ $to != "$mark"/* || $to == */"${top##*/}"/* ]] || open "$above" "${to#"$mark"}"
}

# Makes a link, if what it leads to exists.
lead() {
  if [[ $3 == opens || -L $1/.jobrace-to && ! -L $1 ]]; then
    open_above "$1"
    open "$1" "$2"
    return
  fi
  [[ -e $2 && ! $1 -ef $2 ]] || return 0
  open_above "$1"
  if [[ -L $1 && $(readlink -- "$1") == "$mark"/* ]]; then
    ln -sfT -- "$mark$2" "$1" || exit
    return
  elif [[ -L $1 || -e $1 ]] && ! rmdir -- "$1" 2>/dev/null; then
    [[ $3 == false ]] || return 0
    if [[ $in_use ]]; then
      echo "another job still uses home's version of $2" >&2
      exit 1
    fi
    mv -T --backup=numbered -- "$1" "$1.jobrace-old" || exit
  fi
  mkdir -p -- "${1%/*}" && ln -sT -- "$mark$2" "$1" || exit
}

# Writes a start-up file that reads the first of the cluster's own with the real ~, and then leads into the tree again.
stand_in() {
  local at=$1 file
  [[ ! -f $at || -L $at ]] || return 0
  mkdir -p -- "${at%/*}" || exit
  {
    [[ ! $own ]] || printf 'HOME=%q\n' "$own"
    # shellcheck disable=SC2016
    [[ $at != */.bash_profile ]] || echo '! shopt -q login_shell 2>/dev/null || eval "${JOBRACE_PROFILE-}"'
    # shellcheck disable=SC2016
    [[ $2 != /etc/profile ]] || echo 'jobrace_before=$PATH'
    printf 'if false; then :\n'
    for file in "${@:2}"; do printf 'elif [ -r %q ]; then . %q\n' "$file" "$file"; done
    # shellcheck disable=SC2016
    printf 'fi\neval "${JOBRACE_TREE-}"\n'
    # shellcheck disable=SC2016
    [[ $2 != /etc/profile ]] || echo 'eval "${JOBRACE_PROFILE-}"'
  } >"$at.jobrace-$$" && mv -fT -- "$at.jobrace-$$" "$at" || exit
}

# The cluster's own software in ~ works without being named, unless the job needs home's folder of that name.
if [[ $home ]]; then
  for name in "$own"/*/{conda-meta,pyvenv.cfg,bin/spack} "$own"/R/*-library "$own"/{perl5,privatemodules}/.; do
    [[ -e $name ]] || continue
    name=${name#"$own"/} name=${name%%/*}
    for other in "${reserved[@]}"; do [[ $other != "$name" ]] || continue 2; done
    for ((i = 0; i < ${#links[@]}; i += 3)); do [[ ${links[i]}/ != "$home/$name"/* ]] || continue 2; done
    links+=("$home/$name" "$own/$name" true)
  done
fi

for ((i = 0; i < ${#links[@]}; i += 3)); do wanted[${links[i]}]=1; done
for name in "${kept[@]}"; do wanted[$name]=1; done
count=0 changed=
if [[ -f $top/.jobrace-links ]]; then
  while IFS= read -r -d '' name; do
    if [[ ${wanted[$name]} ]]; then
      ((++count))
    else
      changed=1
      [[ $(readlink -- "$name") != "$mark"/* ]] || rm -f -- "$name" || exit
    fi
  done <"$top/.jobrace-links"
fi
for name in "$top" "${folders[@]}"; do
  [[ -d $name ]] || mkdir -p -- "$name" || exit
  # In a folder that others can write, somebody may have got there first.
  store=${name%%/trees/*}
  if [[ ${store##*/} == .jobrace-* && (-L $store || ! -O $store) ]]; then
    echo "$store is not yours" >&2
    exit 1
  fi
done
if [[ $changed ]] || ((count != ${#wanted[@]})); then
  for name in "${!wanted[@]}"; do printf '%s\0' "$name"; done >"$top/.jobrace-links.$$" &&
    mv -f -- "$top/.jobrace-links"{".$$",} || exit
fi
for ((i = 0; i < ${#links[@]}; i += 3)); do lead "${links[@]:i:3}"; done
for ((i = 0; i < ${#profiles[@]}; i += 3)); do stand_in "${profiles[@]:i:2}"; done
# shellcheck disable=SC2016
[[ -f $top/.jobrace-modules ]] || echo '. "$JOBRACE_MODULES"; eval "$JOBRACE_TREE"' >"$top/.jobrace-modules" || exit

if [[ $home ]]; then
  stand_in "$home/.bash_profile" "$own"/.{bash_profile,bash_login,profile}
  for name in "${start_ups[@]}"; do stand_in "$home/$name" "$own/$name"; done
  new=()
  for name in "$home"/.[!.]*; do [[ -e $name ]] || rm -f -- "$name"; done
  for name in "$own"/.[!.]*; do
    [[ $name == */.git || $top == "$name"/* || ! -e $name || -e $home/${name##*/} ]] || new+=("$mark$name")
  done
  ((${#new[@]} == 0)) || ln -s -t "$home" -- "${new[@]}" || exit
fi

# An entrance is a courtesy. It takes no name that is in use, and never lies in another tree.
for ((i = 0; i < ${#entrances[@]}; i += 3)); do
  at=${entrances[i]}
  if [[ ! -e $at && ! -L $at && $(realpath -m -- "$at") != */trees/*-????????/* ]]; then
    mkdir -p -- "${at%/*}" && ln -sT -- "${entrances[i + 1]}" "$at" &&
      printf '%s\0' "$at" >>"$top/.jobrace-entrances"
  fi 2>/dev/null
done
exit 0
