#!/usr/bin/env bash
# Builds for Linux arm64, and runs the demo and then `go test` with the given arguments, under QEMU's emulation.
# The programs start one another, so the kernel must know the emulator. It is told in a namespace of this run's own,
# which needs Linux 6.7 and leaves the machine's settings alone. Other programs, such as bash, are the machine's.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if [[ ${1:-} != --inside ]]; then
  if ((EUID != 0)) || ! command -v qemu-aarch64 >/dev/null; then
    echo "arm64.sh: this needs root, and qemu-aarch64 from the package qemu-user" >&2
    exit 1
  fi
  # The tests' sshd changes user, so the namespace gets all of them. Only a process outside it can grant that.
  grant_users() {
    read -r pid
    echo 0 0 65536 | tee "/proc/$pid/uid_map" "/proc/$pid/gid_map" >/dev/null || kill "$pid"
  }
  # shellcheck disable=SC2016
  exec unshare --user --mount bash -c 'echo $$ >&3; until grep -q . /proc/self/gid_map; do sleep 0.05; done
    exec contrib/arm64.sh --inside "$@" 3>&-' - "$@" 3> >(grant_users)
fi
shift

# The start of an ELF header: 64 bits, little-endian, any ABI, a program, for machine 183.
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
# P keeps a program's own name, by which a shim knows what it stands in for.
printf '%s' ":arm64:M::$magic:$mask:$(command -v qemu-aarch64):P" >/proc/sys/fs/binfmt_misc/register

# The default processor's pointer authentication and vectors are slow to emulate.
export GOARCH=arm64 CGO_ENABLED=0 QEMU_CPU=neoverse-n1
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
./install.sh --prefix "$prefix" >/dev/null
go version -m "$prefix/bin/jobrace" | grep GOARCH=arm64
"$prefix/bin/jobrace" demo
go test "$@"
