#!/usr/bin/env bash
# usage: build.sh FOLDER [OS/ARCH...]
# Puts a tarball in FOLDER for each platform, by default this one, and for Linux also a .deb and an .rpm.
# JOBRACE_VERSION replaces the version that git gives. JOBRACE_MAINTAINER names whoever publishes the packages.
set -euo pipefail
umask 022
unset CDPATH

if (($# == 0)) || [[ $1 == -* ]]; then
  sed -n '2,4s/^# //p' "${BASH_SOURCE[0]}" >&2
  exit 2
fi
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
packaging=$PWD/contrib/packaging
native=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
(($#)) || set -- "$native"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A package's version must start with a digit, and grow from each commit to the next.
package_version() {
  local tagged
  if [[ ! -e .git ]]; then
    echo 0.0.0
  elif tagged=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
    tr - . <<<"${tagged#v}"
  else
    echo "0.0.$(git rev-list --count HEAD)"
  fi
}

build_tree() {
  local tree=$1 platform=$2 target=()
  [[ $platform == "$native" ]] || target=("GOOS=${platform%/*}" "GOARCH=${platform#*/}")
  env -u GOOS -u GOARCH ${target[@]+"${target[@]}"} ./install.sh --prefix "$tree" >/dev/null
  # The package manager, or the user's rm, takes the place of install.sh --uninstall.
  rm "$tree/libexec/jobrace/manifest"
  mkdir -p "$tree/share/jobrace"
  cp -R contrib/examples contrib/service contrib/modulefile shared/federation/schema.json "$tree/share/jobrace/"
  mkdir -p "$tree/share/jobrace/slurm"
  cp contrib/slurm/{cli_filter,jobrace}.lua "$tree/share/jobrace/slurm/"
  chmod -R u+w,go-w,a+rX "$tree"
}

export JOBRACE_VERSION=${JOBRACE_VERSION:-$(package_version)} JOBRACE_MAINTAINER=${JOBRACE_MAINTAINER:-jobrace}
owner=(--owner=0 --group=0)
[[ $(tar --version) == *GNU* ]] || owner=(--uid 0 --gid 0)
for platform; do
  if [[ $platform != linux/* && $platform != darwin/* ]]; then
    echo "build.sh: '$platform' is no platform of jobrace's; write one such as linux/arm64 or darwin/arm64" >&2
    exit 2
  fi
  name=jobrace-$JOBRACE_VERSION-${platform%/*}-${platform#*/}
  build_tree "$work/$name" "$platform"
  tar -C "$work" "${owner[@]}" -czf "$out/$name.tar.gz" "$name"
  echo "created archive: $out/$name.tar.gz"
  [[ $platform == linux/* ]] || continue
  for format in deb rpm; do
    (cd "$work/$name" && JOBRACE_ARCH=${platform#*/} \
      "$packaging/nfpm" package --config "$packaging/nfpm.yaml" --packager "$format" --target "$out" | grep created)
  done
done
