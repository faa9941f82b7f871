# shellcheck shell=bash
# The HTCondor sites.

condor_conf() {
  local site=$1
  cat <<CONF
use ROLE: CentralManager, Submit, Execute
use FEATURE: PartitionableSlot
CONDOR_HOST = $site
NETWORK_INTERFACE = $(address "$site")
UID_DOMAIN = $site
FILESYSTEM_DOMAIN = $site
TRUST_UID_DOMAIN = true
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = condor@* root@*
ALLOW_NEGOTIATOR = condor@* root@*
ALLOW_ADMINISTRATOR = condor@* root@*
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
DOCKER =
MASTER_STARTD_BACKOFF_CONSTANT = 1
MASTER_STARTD_BACKOFF_FACTOR = 1
# A schedd that is restarted again and again would otherwise stay down twice as long each time.
MASTER_SCHEDD_BACKOFF_FACTOR = 1
RUNBENCHMARKS = false
# Each start of a job runs every plugin, and those for cloud storage take half a second.
FILETRANSFER_PLUGINS = \$(LIBEXEC)/curl_plugin, \$(LIBEXEC)/data_plugin
NUM_CPUS = 4
MEMORY = 16000
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 2
PERIODIC_EXPR_INTERVAL = 2
CONF
  # As on most shared pools, epsilon's execute side does not claim the submit side's files.
  [[ $site != epsilon ]] || printf '%s = execute\n' {STARTD,STARTER}.{FILESYSTEM,UID}_DOMAIN
}

configure_condor() {
  local site=$1 root=$2
  condor_conf "$site" >"$root/etc/condor/config.d/10-testbed.config"
  [[ $site != epsilon ]] || chmod 700 "$root$(home "$site")"
}

start_condor() {
  as_root "$1" install -d -o condor -g condor /run/condor /run/lock /var/lock/condor
  as_root "$1" condor_master
  await "$1's slots" as_root "$1" sh -c 'condor_status -af Name | grep -q slot && condor_q -allusers'
}

# set_open_condor SITE true|false
set_open_condor() {
  as_root "$1" sh -ec "echo 'START = $2' >/etc/condor/config.d/20-start.config; condor_reconfig -startd >/dev/null"
  # condor_reconfig returns before the daemon has acted. The collector may keep the ad of a dynamic slot that is gone.
  await "$1's slots to show START = $2" as_root "$1" sh -c "[ \"\$(condor_status -constraint PartitionableSlot -af Start | sort -u)\" = $2 ]"
}

# Removes every job, and succeeds only if there was none.
drain_condor() {
  local jobs
  jobs=$(as_root "$1" condor_q -allusers -af ClusterId) || return
  [[ -n $jobs ]] || return 0
  as_root "$1" condor_rm -all
  # A removed job with leave_in_queue goes only by force.
  as_root "$1" condor_rm -forcex -constraint 'JobStatus == 3 && time() - EnteredCurrentStatus > 5'
  as_root "$1" condor_q -allusers -nobatch
  return 1
}
