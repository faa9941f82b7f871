# shellcheck shell=bash
# The Slurm sites, and the site "db" that keeps their accounts.

# Prints a site's default partition and its GPU partition.
partitions() {
  case $1 in
    beta) echo batch accel ;;
    *) echo main gpu ;;
  esac
}

has_accounting() { [[ $1 == alpha || $1 == beta ]]; }

slurm_conf() {
  local site=$1 cpu gpu
  read -r cpu gpu < <(partitions "$site")
  cat <<CONF
ClusterName=$site
SlurmctldHost=$site
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd-%n
SlurmctldPidFile=/var/lib/slurm/slurmctld/pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/usr/local/bin/record-mail
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0,bf_interval=1
# A requeued job may not start until its old credential has expired, by default after two minutes.
AuthInfo=cred_expire=10
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
GresTypes=gpu
NodeName=n1 NodeHostname=$site Port=7001 CPUs=4 RealMemory=16000
NodeName=n2 NodeHostname=$site Port=7002 CPUs=4 RealMemory=16000 Gres=gpu:a100:2
PartitionName=$cpu Nodes=n[1-2] Default=YES MaxTime=1-0
PartitionName=$gpu Nodes=n2 MaxTime=1-0
CONF
  case $site in
    beta) printf '%s\n' FirstJobId=50000 MaxArraySize=101 ;;
    *) echo FirstJobId=1000 ;;
  esac
  if has_accounting "$site"; then accounting_conf; fi
}

accounting_conf() { printf '%s\n' AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=db; }

configure_slurm() {
  local site=$1 root=$2
  slurm_conf "$site" >"$root/etc/slurm/slurm.conf"
  # Slurm 22.05 cannot be told to do without cgroups, but with version 1 it does not touch them.
  echo "CgroupPlugin=$([[ $site == zeta ]] && echo cgroup/v1 || echo disabled)" >"$root/etc/slurm/cgroup.conf"
  echo "NodeName=n2 Name=gpu Type=a100 File=/dev/gpu[0-1]" >"$root/etc/slurm/gres.conf"
  write_file 755 "$root/usr/local/bin/record-mail" <<<$'#!/bin/sh\necho "$*" >>/var/log/slurm/mail.log'
  if [[ $site == gamma ]]; then
    chroot "$root" usermod -s /usr/bin/tcsh ada
    echo 'echo "Welcome to gamma. Maintenance on the 1st."' >"$root/home/ada/.cshrc"
  fi
}

start_munge() {
  as_root "$1" install -d -o munge -g munge /run/munge
  as_root "$1" setpriv --reuid munge --regid munge --init-groups munged
}

start_slurm() {
  start_munge "$1"
  start_slurm_daemons "$1"
}

# The site must run no job.
restart_slurm() {
  # shellcheck disable=SC2016
  as_root "$1" bash -c 'pids=$(cat /var/lib/slurm/slurmctld/pid /run/slurmd-*.pid)
    rm /run/slurmd-*.pid
    kill $pids
    for pid in $pids; do while kill -0 "$pid"; do sleep 0.05; done; done 2>/dev/null'
  start_slurm_daemons "$1"
}

start_slurm_daemons() {
  as_root "$1" slurmctld
  await "$1's controller" as_root "$1" bash -c ": </dev/tcp/$1/6817"
  as_root "$1" bash -ec 'sinfo -hN -o %N | sort -u | xargs -n 1 slurmd -N'
  await "$1's nodes" slurm_nodes_idle "$1"
}

# A node that the controller has not heard from yet is "idle*" or "unknown", and starts no job.
slurm_nodes_idle() {
  [[ $(as_root "$1" sinfo -hN -o %T | sort -u) == idle ]]
}

# set_open_slurm SITE true|false
set_open_slurm() {
  local cpu gpu state=DOWN
  [[ $2 == false ]] || state=UP
  read -r cpu gpu < <(partitions "$1")
  printf 'update PartitionName=%s State=%s\n' "$cpu" "$state" "$gpu" "$state" | as_root "$1" scontrol >/dev/null
}

# Cancels every job, and succeeds only if there was none.
drain_slurm() {
  local owners
  owners=$(as_root "$1" squeue --all --noheader --format=%u) || return
  [[ -n $owners ]] || return 0
  sort -u <<<"$owners" | as_root "$1" xargs -n 1 scancel -u
  as_root "$1" squeue --all
  return 1
}

# The site must run no job.
add_accounting() {
  if as_root "$1" grep -q ^AccountingStorageHost /etc/slurm/slurm.conf; then return; fi
  accounting_conf | as_root "$1" tee -a /etc/slurm/slurm.conf >/dev/null
  # A controller refuses state that it saved under another cluster id than the database gives it.
  as_root "$1" rm -f /var/lib/slurm/slurmctld/clustername
  restart_slurm "$1"
}

federate_slurm() {
  local site
  as_root "$1" sacctmgr -i add federation testbed "clusters=$(IFS=,; echo "$*")" >/dev/null
  for site; do await "$site to meet its siblings" knows_siblings "$site" $(($# - 1)); done
}

knows_siblings() { (($(as_root "$1" scontrol show federation | grep -c '^Sibling:.*FedState:ACTIVE') == $2)); }

configure_db() {
  write_file 600 "$2/etc/slurm/slurmdbd.conf" <<CONF
DbdHost=db
SlurmUser=slurm
StorageType=accounting_storage/mysql
StorageUser=slurm
StoragePass=testbed
LogFile=/var/log/slurm/slurmdbd.log
PidFile=/var/lib/slurm/slurmdbd.pid
CONF
  chroot "$2" chown slurm: /etc/slurm/slurmdbd.conf
}

start_db() {
  start_munge db
  as_root db install -d -o mysql /run/mysqld
  as_root db setsid -f mariadbd --user=mysql --innodb-flush-log-at-trx-commit=0
  await MariaDB as_root db mariadb -e 'select 1'
  as_root db mariadb -e "create database slurm_acct_db;
    grant all on slurm_acct_db.* to slurm@localhost identified by 'testbed'"
  as_root db slurmdbd
  await slurmdbd as_root db bash -c ': </dev/tcp/db/6819'
}
