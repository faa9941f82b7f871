#!/usr/bin/env bash
# Builds jobrace and installs it under a prefix, or removes it. Keep this working with bash 3.2
# and BSD tools, which is what a Mac has.
set -euo pipefail
umask 022
unset CDPATH

# The scheduler commands that jobrace stands in for. Each is a link to jobrace-shim, or to the script before it.
shims=(sbatch squeue sacct scancel scontrol condor_submit condor_submit_dag condor_rm condor_hold condor_release
  srun condor_ssh_to_job condor_tail sstat seff condor_q condor_qedit)

# The manifest lists what was installed as "FINGERPRINT PATH", with paths relative to the prefix.
# A file is ours only while it matches a line there.
libexec=libexec/jobrace
docs=share/doc/jobrace
manifest=$libexec/manifest
manifest_header='# Files installed by jobrace. install.sh replaces and removes only these.'

usage() {
  cat <<'USAGE'
usage: install.sh [--prefix DIR] [--uninstall]

Builds jobrace with Go, and puts its commands in DIR/bin, its manual, man pages and shell completions in
DIR/share, and the rest in DIR/libexec/jobrace.
It never replaces or removes a file that it did not install.

  --prefix DIR  where to install (default: ~/.local)
  --uninstall   remove the installed files; your configuration and state stay
  --help        show this text
USAGE
}

say() { echo "install.sh: $*" >&2; }

die() {
  say "$@"
  exit 1
}

usage_error() {
  say "$* (see --help)"
  exit 2
}

exists() { [[ -e $1 || -L $1 ]]; }

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

fingerprint() {
  if [[ -L $1 ]]; then
    echo "link-$(readlink "$1" | sha256)"
  elif [[ -f $1 && -r $1 ]]; then
    sha256 <"$1"
  else
    echo other
  fi
}

# Sets installed to the manifest's entries.
read_manifest() {
  installed=
  exists "$prefix/$manifest" || return 0
  [[ -f $prefix/$manifest && $(head -n 1 "$prefix/$manifest") == "$manifest_header" ]] ||
    die "$prefix/$manifest is not jobrace's own; move it away or choose another --prefix"
  installed=$(grep -E "^[^ ]+ (bin|$libexec|share(/[a-z][a-z0-9_.-]*)+)/[A-Za-z0-9_][A-Za-z0-9_.-]*\$" "$prefix/$manifest" || true)
}

installed_paths() { cut -d ' ' -f 2 <<<"$installed" | sort -u; }

is_ours() { grep -qxF -- "$(fingerprint "$prefix/$1") $1" <<<"$installed"; }

# A new file is written beside its place, so that the rename stays within one file system.
draft_of() { echo "$prefix/${1%/*}/.${1##*/}.jobrace-new"; }

# put PATH moves a file from the staging folder into place. A program running from the old one goes on.
put() {
  local draft
  draft=$(draft_of "$1")
  rm -f "$draft"
  mkdir -p "${draft%/*}"
  cp -RP "$stage/$1" "$draft"
  mv -f "$draft" "$prefix/$1"
}

write_manifest() {
  printf '%s\n' "$manifest_header" "$@" | sed '/^$/d' >"$stage/$manifest"
  put "$manifest"
}

remove_if_ours() {
  rm -f "$(draft_of "$1")"
  if is_ours "$1"; then
    rm -f "$prefix/$1"
  elif exists "$prefix/$1"; then
    say "leaving $prefix/$1, which has changed since it was installed"
  fi
}

backends() {
  local folder
  for folder in "$source_dir"/plugins/*/; do
    folder=${folder%/}
    if [[ -d $folder && ${folder##*/} != internal ]]; then echo "${folder##*/}"; fi
  done
}

# Prints the tree's files, each after those that it needs.
wanted_paths() {
  local name
  for name in $(backends); do echo "$libexec/jobrace-backend-$name"; done
  echo "$libexec/jobrace-shim"
  echo "$libexec/jobrace-shim.bash"
  echo bin/jobrace
  for name in "${shims[@]}"; do echo "bin/$name"; done
  # The manuals are known only once they have been made.
  [[ -z $stage ]] || (cd "$stage" && find share -type f)
}

require_writable_folder() {
  local nearest=$1
  until exists "${nearest:-/}"; do nearest=${nearest%/*}; done
  nearest=${nearest:-/}
  [[ -d $nearest ]] || die "$nearest is not a folder; choose another --prefix"
  [[ -w $nearest ]] || die "cannot write to $nearest; choose another --prefix"
}

check_prefix() {
  local path foreign=false
  require_writable_folder "$prefix/bin"
  require_writable_folder "$prefix/$libexec"
  require_writable_folder "$prefix/share/man/man1"
  if [[ -L $prefix/bin && ! $prefix/bin/.. -ef $prefix/ && ! $prefix/bin/../libexec -ef $prefix/libexec ]]; then
    die "$prefix/bin is a link to another folder, from which the commands would not find" \
      "../$libexec; use --prefix with that folder's parent, or another --prefix"
  fi
  read_manifest
  for path in $(wanted_paths); do
    if exists "$prefix/$path" && ! is_ours "$path"; then
      say "$prefix/$path was not installed by jobrace, or has changed since"
      foreign=true
    fi
  done
  [[ $foreign == false ]] || die "nothing was changed; move that away or choose another --prefix"
}

describe_version() {
  [[ -z ${JOBRACE_VERSION:-} ]] || { echo "$JOBRACE_VERSION" && return; }
  # Without the test, an unpacked release would take the version of a repository around it.
  [[ -e $source_dir/.git ]] && git -C "$source_dir" describe --tags --always --dirty 2>/dev/null || echo dev
}

# go_build OUTPUT PACKAGE
go_build() {
  (cd "$source_dir" &&
    CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$version" -o "$1" "$2") ||
    die "building $2 failed; nothing was changed"
  chmod 755 "$1"
}

build_tree() {
  local name
  mkdir -p "$stage/bin" "$stage/$libexec"
  go_build "$stage/bin/jobrace" ./wrapper/cmd/jobrace
  go_build "$stage/$libexec/jobrace-shim" ./wrapper/cmd/jobrace-shim
  for name in $(backends); do go_build "$stage/$libexec/jobrace-backend-$name" "./plugins/$name"; done
  for name in "${shims[@]}"; do ln -s "../$libexec/jobrace-shim" "$stage/bin/$name"; done
  install -m 755 "$source_dir/wrapper/cmd/jobrace-shim/jobrace-shim.bash" "$stage/$libexec"
  for name in srun sstat seff; do ln -sf "../$libexec/jobrace-shim.bash" "$stage/bin/$name"; done
  mkdir -p "$stage/$docs/docs/guide"
  (cd "$source_dir" && for name in README.md CHANGELOG.md LICENSE docs/*.md docs/*.svg docs/guide/*.md; do
    cat "$name" >"$stage/$docs/$name"
  done)
  local writer=$stage/bin/jobrace
  # A program built for another platform cannot be run here.
  if [[ -n ${GOOS:-}${GOARCH:-} ]]; then
    writer=$stage/native-jobrace
    GOOS='' GOARCH='' go_build "$writer" ./wrapper/cmd/jobrace
  fi
  "$writer" write-manuals "$stage/share" || die "writing the manuals failed; nothing was changed"
}

place_tree() {
  local path built
  built=$(for path in $(wanted_paths); do echo "$(fingerprint "$stage/$path") $path"; done)
  mkdir -p "$prefix/bin" "$prefix/$libexec"
  # Until the end both the old and the new files are ours, so an interrupted run can be repeated.
  write_manifest "$installed" "$built"
  for path in $(wanted_paths); do put "$path"; done
  for path in $(installed_paths); do
    exists "$stage/$path" || remove_if_ours "$path"
  done
  write_manifest "$built"
}

# Prints why the commands would not be found, or nothing.
path_problem() {
  local folder name first folders on_path=false
  IFS=: read -ra folders <<<"$PATH"
  for folder in "${folders[@]}"; do
    if [[ $folder -ef $prefix/bin ]]; then on_path=true; fi
  done
  if [[ $on_path == false ]]; then
    echo "$prefix/bin is not on your PATH."
    return
  fi
  for name in "${shims[@]}" jobrace; do
    first=$(type -P "$name" || true)
    if [[ ! $first -ef $prefix/bin/$name ]]; then
      echo "$first comes before $prefix/bin/$name on your PATH."
      return
    fi
  done
}

advise_on_path() {
  local problem value="\"$prefix/bin:\$PATH\""
  problem=$(path_problem)
  [[ -n $problem ]] || return 0
  [[ $prefix != *[\"\$\`\\!]* ]] || value=$(printf '%q:"%s"' "$prefix/bin" "\$PATH")
  cat <<ADVICE

$problem
Run the line for your shell, and add it at the end of the file named:

  bash (~/.bashrc) or zsh (~/.zshrc):
    export PATH=$value
  tcsh (~/.tcshrc):
    setenv PATH $value
ADVICE
}

install_jobrace() {
  command -v go >/dev/null ||
    die "Go $(sed -n 's/^go //p' "$source_dir/go.mod") or later is needed to build jobrace, and there is no go on PATH;" \
      "try 'module load go', or see https://go.dev/doc/install"
  [[ $prefix != *:* ]] || die "a folder with a colon in its name cannot go on PATH; choose another --prefix"
  check_prefix
  version=$(describe_version)
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  stage=$(cd "$stage" && pwd)
  echo "Building jobrace $version"
  build_tree
  # A first build takes long enough for the prefix to have changed.
  check_prefix
  place_tree
  echo "Installed jobrace $version in ${prefix:-/}"
  advise_on_path
  printf '\nNext: jobrace init\nThe guide begins at %s\n' "$prefix/$docs/docs/guide/first-race.md"
}

uninstall_jobrace() {
  local path
  read_manifest
  if [[ -z $installed ]]; then
    echo "jobrace is not installed in ${prefix:-/}"
    return
  fi
  require_writable_folder "$prefix/bin"
  require_writable_folder "$prefix/$libexec"
  for path in $(installed_paths); do remove_if_ours "$path"; done
  rm -f "$(draft_of "$manifest")" "$prefix/$manifest"
  rmdir "$prefix/$libexec" 2>/dev/null || true
  echo "Removed jobrace from ${prefix:-/}; your configuration and state are untouched."
  echo "In a shell that is already open, run 'hash -r' (tcsh: 'rehash')."
}

# Prints the prefix as an absolute path with no final slash.
absolute_prefix() {
  local path=$1
  # Shells leave the ~ of --prefix=~/x as it is.
  case $path in
    \~ | \~/*) path=${HOME:?is not set; name a folder with --prefix}${path#\~} ;;
    /*) ;;
    *) path=$PWD/${path#./} ;;
  esac
  if [[ $path/ == */./* || $path/ == */../* ]] && [[ -d $path ]]; then path=$(cd -P "$path" && pwd); fi
  while [[ $path == */ ]]; do path=${path%/}; done
  echo "$path"
}

action=install_jobrace
stage=
prefix=\~/.local
while (($#)); do
  case $1 in
    --prefix)
      [[ ${2:--} != -* ]] || usage_error "--prefix needs a folder"
      prefix=$2
      shift
      ;;
    --prefix=) usage_error "--prefix needs a folder" ;;
    --prefix=*) prefix=${1#*=} ;;
    --uninstall) action=uninstall_jobrace ;;
    -h | --help) action=usage ;;
    *) usage_error "unknown argument '$1'" ;;
  esac
  shift
done
[[ $action == usage ]] || prefix=$(absolute_prefix "$prefix")
source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
"$action"
