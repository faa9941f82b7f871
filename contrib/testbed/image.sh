# shellcheck shell=bash disable=SC2154 # the testbed script sets the shared variables
# The Debian images that the sites of every testbed boot from, and the host's own tools.

# use_image trixie|bookworm selects the image that the other functions work on.
use_image() {
  suite=$1 image=$base/image
  image_packages=(slurmctld slurmd slurm-client munge openssh-server openssh-client procps tini)
  case $suite in
    trixie) image_packages+=(slurmdbd mariadb-server condor rsync iproute2 python3 git hyperfine tcsh tmux snakemake lmod) ;;
    *) image+=.$suite image_packages+=(gridengine-master gridengine-exec gridengine-client) ;;
  esac
  [[ $suite != trixie ]] || image_packages+=(podman crun docker-cli docker-registry)
}

# Each entry is a program that the host needs and the Debian package that has it.
host_tools=(mmdebstrap:mmdebstrap ip:iproute2 ssh-keygen:openssh-client)

image_log=$base/image.log

install_host_tools() {
  local tool missing=()
  for tool in "${host_tools[@]}"; do
    command -v "${tool%:*}" >/dev/null || missing+=("${tool#*:}")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || die "install these packages first: ${missing[*]}"
  say "installing ${missing[*]}"
  : >"$image_log"
  # One unreachable source fails the update, yet the install may not need that source.
  apt-get update -qq >>"$image_log" 2>&1 || true
  build_step "installing ${missing[*]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# build_step WHAT COMMAND... runs a command into the log, and shows the log's end if it fails.
build_step() {
  "${@:2}" </dev/null >>"$image_log" 2>&1 && return
  show_log "$image_log"
  die "$1 failed; run the same command again to resume"
}

# The mounts are in a namespace of their own, so an interrupted build leaves none behind.
in_image() {
  # shellcheck disable=SC2016
  unshare -m sh -c 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" &&
    unset TMPDIR && DEBIAN_FRONTEND=noninteractive LC_ALL=C exec chroot "$0" "$@"' "$image" "$@"
}

# An interrupted bootstrap starts afresh. Only the first source is kept, as those of updates change from day to day.
bootstrap_image() {
  say "building the Debian $suite image (a few minutes, once; log: $image_log)"
  rm -rf --one-file-system "${image:?}"
  # shellcheck disable=SC2016
  build_step "bootstrapping the image" unshare -m mmdebstrap --mode=root --variant=minbase --format=directory \
    --dpkgopt=force-unsafe-io --setup-hook='sed -i 1!d "$1/etc/apt/sources.list"' "$suite" "$image"
  write_file 755 "$image/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
  touch "$image/.packages"
}

# Prints those of the named packages that no finished install has put in the image.
packages_missing() {
  local package
  for package; do
    grep -qxF -- "$package" "$image/.packages" 2>/dev/null || echo "$package"
  done
}

# An overlay's lower layer must not change while it is mounted.
require_image_unused() {
  local root users=()
  for root in "$base"/*/*/root; do
    [[ $(suite_of "$(basename "${root%/root}")") == "$suite" ]] || continue
    if mountpoint -q "$root"; then users+=("$(basename "${root%/*/root}")"); fi
  done
  ((${#users[@]} == 0)) ||
    die "cannot add $* to the image while it is in use; take down these testbeds first:" \
      "$(printf '%s\n' "${users[@]}" | uniq | xargs)"
}

install_in_image() {
  cp /etc/hosts /etc/resolv.conf "$image/etc/"
  # These two finish whatever an interrupted install left half done.
  in_image dpkg --configure -a </dev/null >>"$image_log" 2>&1 || true
  build_step "reading the image's package lists" in_image apt-get update -qq
  build_step "repairing the image" in_image apt-get install -y -qq --no-install-recommends --fix-broken
  build_step "adding $* to the image" in_image apt-get install -y -qq --no-install-recommends -- "$@"
  in_image apt-get clean
  printf '%s\n' "$@" >>"$image/.packages"
}

# prepare_image [PACKAGE...] makes sure that the image has its own packages and the named ones.
# The caller holds the lock.
prepare_image() {
  local missing
  install_host_tools
  mapfile -t missing < <(packages_missing "${image_packages[@]}" "$@")
  ((${#missing[@]})) || return 0
  require_image_unused "${missing[@]}"
  : >"$image_log"
  [[ -e $image/.packages ]] || bootstrap_image
  say "adding to the image: ${missing[*]}"
  install_in_image "${missing[@]}"
}
