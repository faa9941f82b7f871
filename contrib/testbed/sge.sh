# shellcheck shell=bash
# The Grid Engine site.

configure_sge() {
  local site=$1 root=$2
  configure_laptop "$site" "$root"
  echo "$site" >"$root/var/lib/gridengine/default/common/act_qmaster"
  # The master refuses a client whose address has another name than its host, as one on loopback does.
  echo "$site localhost" >"$root/var/lib/gridengine/default/common/host_aliases"
}

# Prints a script for the site. qconf changes an object only in an editor, or from a file that has all its fields.
sge_objects() {
  cat <<'SCRIPT'
edit() { EDITOR=$(mktemp); printf '#!/bin/sh\nsed -i %q "$1"; touch -d tomorrow "$1"\n' "$1" >"$EDITOR"
  chmod +x "$EDITOR"; EDITOR=$EDITOR qconf "${@:2}"; }
set_all() { edit "$(while read -r name value; do printf %s "s/^$name .*/$name $value/;"; done)" "$@"; }
qconf -as "$HOSTNAME"
set_all -msconf <<END
schedule_interval 0:0:2
flush_submit_sec 1
flush_finish_sec 1
job_load_adjustments NONE
END
edit 's/^\(mem_free .* YES\) *NO/\1 YES/' -mc
edit '$a gpu gpu INT <= YES YES 0 0\ngpu_type gpu_type RESTRING == YES NO NONE 0' -mc
printf 'hostname %s\ncomplex_values mem_free=16G\n' "$HOSTNAME" >/tmp/host
printf '%s NONE\n' load_scaling user_lists xuser_lists projects xprojects usage_scaling report_variables >>/tmp/host
qconf -Ae /tmp/host
set_all -ap mpi <<<$'slots 99\nallocation_rule $fill_up'
set_all -ap threads <<<$'slots 99\nallocation_rule $pe_slots'
queue="hostlist $HOSTNAME
slots 4
load_thresholds NONE
pe_list mpi threads"
set_all -aq all.q <<<"$queue"$'\nh_rt 24:00:00'
set_all -aq gpu.q <<<"$queue"$'\nseq_no 1\nh_rt 12:00:00\ncomplex_values gpu=2,gpu_type=a100'
SCRIPT
}

start_sge() {
  local cell=(env SGE_ROOT=/var/lib/gridengine SGE_CELL=default)
  as_root "$1" install -d -o sgeadmin -g sgeadmin /run/gridengine
  as_root "$1" "${cell[@]}" sge_qmaster
  await "$1's master" as_root "$1" qconf -sh
  as_root "$1" bash -ec "$(sge_objects)"
  as_root "$1" "${cell[@]}" sge_execd
  await "$1's queues" as_root "$1" sh -c 'qselect && ! qselect -qs u'
}

# set_open_sge SITE true|false
set_open_sge() {
  if "$2"; then as_root "$1" qmod -e '*'; else as_root "$1" qmod -d '*'; fi >/dev/null
}

# Removes every job, and succeeds only if there was none.
drain_sge() {
  local jobs
  jobs=$(as_root "$1" qstat -u '*') || return
  [[ -n $jobs ]] || return 0
  as_root "$1" qdel -u '*'
  return 1
}
