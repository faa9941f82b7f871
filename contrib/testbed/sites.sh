# shellcheck shell=bash disable=SC2154 # the testbed script sets the shared variables
# The sites: what each one is, and how it gets its own files, processes, name and network.

sites=(db laptop alpha beta gamma delta epsilon zeta eta)

suite_of() { if [[ $1 == zeta || $1 == eta ]]; then echo bookworm; else echo trixie; fi; }

kind() {
  case $1 in
    alpha | beta | gamma | zeta) echo slurm ;;
    delta | epsilon) echo condor ;;
    eta) echo sge ;;
    db | laptop) echo "$1" ;;
  esac
}

home() {
  case $1 in
    beta) echo /u/ada ;;
    epsilon) echo /user/ada ;;
    *) echo /home/ada ;;
  esac
}

address() {
  local i
  for i in "${!sites[@]}"; do
    [[ ${sites[i]} != "$1" ]] || echo "10.77.0.$((i + 10))"
  done
}

require_sites() {
  local site
  (($#)) || die "name a site: ${sites[*]}"
  for site; do
    [[ " ${sites[*]} " == *" $site "* && $site != *' '* ]] || die "no site '$site' (sites: ${sites[*]})"
  done
}

require_running() {
  local site
  require_sites "$@"
  for site; do
    is_running "$site" || die "$site is not up in testbed '$name' (start it with: testbed up $site)"
  done
}

# Prints the pid of a site's init, or fails. The namespace check guards against a reused pid.
init_pid() {
  local pid
  [[ -r $dir/$1/pid ]] && read -r pid <"$dir/$1/pid" &&
    [[ /proc/$pid/ns/net -ef /run/netns/$switch-$1 ]] && echo "$pid"
}

is_running() { init_pid "$1" >/dev/null; }

running_sites() {
  local site
  for site in "${sites[@]}"; do
    if is_running "$site"; then echo "$site"; fi
  done
}

# as_root SITE PROGRAM [ARGUMENT...] runs a program, or gives its words to those of the array "instead" if that is set.
# A shell's background jobs ignore SIGINT and SIGQUIT; without --default-signal the daemons would pass that on to every job and SSH session.
as_root() {
  local pid
  is_running "$1" || die "$1 is not up"
  read -r pid <"$dir/$1/pid"
  "${instead[@]}" nsenter -t "$pid" -a -r -w env -i --default-signal \
    PATH=/usr/sbin:/usr/bin HOME=/root TERM="${TERM:-dumb}" "${@:2}"
}

# as_user SITE [COMMAND] runs a login shell as ada, through the words of the array "through" if that is set.
as_user() {
  local home login=(bash -l)
  home=$(home "$1")
  (($# == 1)) || login+=(-c "${*:2}")
  as_root "$1" "${through[@]}" setpriv --reuid ada --regid ada --init-groups \
    env -C "$home" HOME="$home" USER=ada LOGNAME=ada SHELL=/bin/bash "${login[@]}"
}

# way SITE prints the words that as_user puts before a command, each ending in NUL. They check the pid anew when run.
way() {
  # shellcheck disable=SC2016
  local instead=(printf '%s\0' sh -c '[ "/proc/$3/ns/net" -ef "$0" ] && exec "$@"' "/run/netns/$switch-$1")
  as_user "$1"
}

# The second login node has a host name and a /tmp of its own, and shares all else with the first.
as_user_on_twin() {
  # shellcheck disable=SC2016
  local through=(unshare -mu sh -ec 'hostname "$0"; mkdir -p -m 1777 /var/tmp/twin; mount --bind /var/tmp/twin /tmp; exec "$@"' "$1-twin")
  as_user "$@"
}

# Makes what the sites have in common: the shared folder, the keys and the bridge. Every site's
# host keys are made now, so that a site started later is already known to the others.
create_testbed() {
  local site type
  mkdir -p "$dir/share" "$dir/host-keys"
  install -d -m 1777 "$dir/share/rw"
  ssh-keygen -q -t ed25519 -N '' -C testbed -f "$dir/id_ed25519"
  for site in "${sites[@]}"; do
    mkdir "$dir/host-keys/$site"
    for type in ed25519 ecdsa; do
      ssh-keygen -q -t "$type" -N '' -C "$site" -f "$dir/host-keys/$site/ssh_host_${type}_key"
    done
    echo "$site $(<"$dir/host-keys/$site/ssh_host_ed25519_key.pub")"
  done >"$dir/known_hosts"
  ip netns add "$switch"
  ip -n "$switch" link add br0 type bridge
  ip -n "$switch" link set br0 up
  touch "$dir/created"
}

# The namespace is gone after a reboot; the file is missing after an interrupted create_testbed.
testbed_exists() { [[ -e /run/netns/$switch && -e $dir/created ]]; }

remove_testbed() {
  local site
  for site in "${sites[@]}"; do remove_site "$site"; done
  [[ ! -e /run/netns/$switch ]] || ip netns del "$switch"
  rm -rf --one-file-system "${dir:?}"
}

configure_names() {
  local root=$1 site
  {
    echo "127.0.0.1 localhost"
    for site in "${sites[@]}"; do echo "$(address "$site") $site"; done
  } >"$root/etc/hosts"
  : >"$root/etc/resolv.conf"
  sed -i 's/^hosts:.*/hosts: files/' "$root/etc/nsswitch.conf"
}

configure_user() {
  local site=$1 root=$2 home owner=(-o 2000 -g 2000)
  home=$(home "$site")
  mkdir -p "$root${home%/*}"
  chroot "$root" useradd -m -u 2000 -d "$home" -s /bin/bash -p '*' ada
  chmod 755 "$root$home"
  install "${owner[@]}" -m 700 -d "$root$home/.ssh"
  install "${owner[@]}" -m 600 "$dir/id_ed25519" "$dir/known_hosts" "$root$home/.ssh/"
  install "${owner[@]}" -m 600 "$dir/id_ed25519.pub" "$root$home/.ssh/authorized_keys"
}

# The tests log in thousands of times, and Debian's profile starts two programs for what bash can tell by itself.
configure_profile() {
  # shellcheck disable=SC2016
  sed -i 's/$(id -u)/${EUID:-$(id -u)}/; s|$(run-parts --list .*)|/etc/profile.d/*.sh|' "$1/etc/profile"
}

# Lmod's login script starts Lua several times to compute a few variables, which was most of the cost
# of a login. This one has them ready. A bash that runs a command gets the functions through BASH_ENV.
configure_modules() {
  local root=$1 profile=/etc/profile.d/lmod.sh variables
  [[ -e $root$profile ]] || return 0
  variables=$(chroot "$root" env -i PATH=/usr/bin /bin/sh -c ". $profile; export -p" | grep -E '^export (BASH_ENV|LMOD_|MANPATH|MODULEPATH)')
  # Every bash reads this file, which would start Lua for a variable that only ksh uses.
  sed -i 's/^export FPATH=.*addto.*/:/' "$root/usr/share/lmod/lmod/init/bash"
  write_file 644 "$root$profile" <<PROFILE
if [ -z "\${MODULEPATH_ROOT:-}" ]; then
$variables
fi
if [ -z "\${BASH_EXECUTION_STRING:-}" ]; then . "/usr/share/lmod/lmod/init/\${BASH_VERSION:+ba}sh"; fi
PROFILE
}

configure_sshd() {
  local site=$1 root=$2
  mkdir -p "$root/run/sshd"
  rm -f "$root"/etc/ssh/ssh_host_*
  cp -p "$dir/host-keys/$site"/* "$root/etc/ssh/"
  cat >"$root/etc/ssh/sshd_config.d/testbed.conf" <<CONF
HostKey /etc/ssh/ssh_host_ecdsa_key
HostKey /etc/ssh/ssh_host_ed25519_key
CONF
  # With penalties, one test's refused logins would lock the next test out. Older releases have none.
  [[ $suite == bookworm ]] || echo "PerSourcePenalties no" >>"$root/etc/ssh/sshd_config.d/testbed.conf"
}

plug_in() {
  local site=$1 namespace=$switch-$1
  ip netns add "$namespace"
  ip -n "$switch" link add name "$site" type veth peer name eth0 netns "$namespace"
  ip -n "$switch" link set dev "$site" master br0 up
  ip -n "$namespace" addr add "$(address "$site")/24" dev eth0
  ip -n "$namespace" link set eth0 up
  ip -n "$namespace" link set lo up
}

# set_link SITE up|down
set_link() { ip -n "$switch" link set dev "$1" "$2"; }

start_init() {
  local site=$1 root=$dir/$1/root
  # shellcheck disable=SC2016
  setsid -f nsenter --net="/run/netns/$switch-$site" unshare -mpuif sh -ec '
    read -r pid _ </proc/self/stat
    echo "$pid" >"$2/../pid"
    hostname "$1"
    mount --bind "$2" "$2"
    cd "$2"
    mount -t proc proc proc
    mount -t sysfs -o ro sysfs sys
    mount -t tmpfs -o mode=755 dev dev
    for n in null zero full random urandom tty; do cp -a "/dev/$n" dev/; done
    cp -a /dev/null dev/gpu0 && cp -a /dev/null dev/gpu1
    mknod -m 666 dev/fuse c 10 229
    mkdir dev/pts && mkdir -m 1777 dev/shm
    mount -t devpts -o newinstance,ptmxmode=666,gid=5,mode=620 devpts dev/pts
    ln -s pts/ptmx dev/ptmx && ln -s /proc/self/fd dev/fd
    ln -s fd/0 dev/stdin && ln -s fd/1 dev/stdout && ln -s fd/2 dev/stderr
    mkdir -p opt/share
    mount --bind "$3" opt/share
    pivot_root . mnt
    umount -l /mnt
    : >/run/booted
    exec tini -- sleep infinity' init "$site" "$root" "$dir/share"
  await "$site to boot" test -e "$root/run/booted"
}

# Takes a site from nothing to ready for jobs.
start_site() {
  local site=$1 root=$dir/$1/root
  use_image "$(suite_of "$site")"
  mkdir -p "$dir/$site"/{upper,work,root}
  mount -t overlay overlay -o "lowerdir=$image,upperdir=$dir/$site/upper,workdir=$dir/$site/work" "$root"
  configure_names "$root"
  configure_user "$site" "$root"
  configure_profile "$root"
  configure_modules "$root"
  configure_sshd "$site" "$root"
  "configure_$(kind "$site")" "$site" "$root"
  plug_in "$site"
  start_init "$site"
  as_root "$site" /usr/sbin/sshd
  "start_$(kind "$site")" "$site"
  touch "$dir/$site/ready"
}

is_ready() { is_running "$1" && [[ -e $dir/$1/ready ]]; }

# Ends a site's processes and leaves its files, logs included, in its folder "upper".
stop_site() {
  local site=$1 pid
  if pid=$(init_pid "$site"); then
    kill -KILL "$pid"
    await "$site to stop" test ! -e "/proc/$pid/ns/net"
  fi
  if mountpoint -q "$dir/$site/root"; then umount -l "$dir/$site/root"; fi
  [[ -e /run/netns/$switch-$site ]] || return 0
  # The kernel would remove the link with the namespace, but too late for a start that follows.
  ip -n "$switch" link del dev "$site" 2>/dev/null || true
  ip netns del "$switch-$site"
}

remove_site() {
  stop_site "$1"
  rm -rf --one-file-system "${dir:?}/$1"
}

configure_laptop() {
  rm -f "$2"/usr/bin/{sbatch,squeue,scancel,sacct,scontrol,srun,sinfo,condor_*}
}

start_laptop() { :; }
