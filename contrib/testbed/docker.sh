# shellcheck shell=bash
# Docker for the HTCondor sites: the real client, with podman behind its socket, and a registry on delta.

registry=delta:5000

# A site has no cgroups and no network to give away, and its root is an overlay already.
configure_docker() {
  local site=$1
  as_root "$site" tee /etc/containers/storage.conf <<CONF
[storage]
driver = "vfs"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"
CONF
  as_root "$site" tee /etc/containers/containers.conf <<CONF
[containers]
cgroups = "disabled"
cgroupns = "host"
netns = "host"
default_ulimits = []
default_sysctls = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
CONF
  as_root "$site" tee /etc/containers/registries.conf <<CONF
[[registry]]
location = "$registry"
insecure = true
CONF
  as_root "$site" install -m 755 /dev/stdin /usr/local/bin/condor-docker <<'SCRIPT'
#!/bin/bash
# Leaves out the limits and devices that a site does not have.
[[ $1 == create ]] || exec /usr/bin/docker "$@"
shift
kept=()
while (($#)); do
  case $1 in
    --user) break ;;
    --init | --cpu-shares=* | --memory=*) ;;
    --device) shift ;;
    *) kept+=("$1") ;;
  esac
  shift
done
exec /usr/bin/docker create --network=host "${kept[@]}" "$@"
SCRIPT
} >/dev/null

# start_service SITE NAME PROGRAM [ARGUMENT...] logs to /var/log/NAME.log there.
start_service() {
  # shellcheck disable=SC2016
  as_root "$1" sh -c 'setsid -f "$@" </dev/null >"/var/log/$0.log" 2>&1' "${@:2}"
}

start_registry() {
  if as_root delta test -e /var/log/registry.log; then return; fi
  as_root delta tee /etc/docker/registry/config.yml >/dev/null <<CONF
version: 0.1
storage: {filesystem: {rootdirectory: /var/lib/docker-registry}}
http: {addr: "$registry"}
CONF
  start_service delta registry docker-registry serve /etc/docker/registry/config.yml
  await "the registry" as_root delta bash -c ": </dev/tcp/${registry/://}"
}

# start_docker SITE... leaves the sites that have it as they are.
start_docker() {
  local site
  require_running delta
  require_running "$@"
  start_registry
  for site; do
    [[ $(kind "$site") == condor ]] || die "$site does not run HTCondor"
    if as_root "$site" test -S /run/docker.sock; then continue; fi
    configure_docker "$site"
    # The starter serves a Docker job's chirp on the address that dockerd gives its bridge.
    as_root "$site" ip address replace 172.17.0.1/32 dev lo
    as_root "$site" mount -t tmpfs cgroup /sys/fs/cgroup
    start_service "$site" podman podman system service --time=0 unix:///run/docker.sock
    await "$site's Docker" as_root "$site" docker version
    as_root "$site" sh -c 'chgrp condor /run/docker.sock && chmod 660 /run/docker.sock'
  done
}
