package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// step is a backend.Entrance's script. The login's own settings for srun are meant for other steps. Two of srun's
// remarks are left out: that the command has failed, and that tasks cannot be bound, which this one is not to be.
const step = `local name line
local notice='^(.*)srun: (error: [^ ]+: task 0: Exited with exit code [0-9]+|.* lacks support for cpu binding).?$'
for name in "${!SLURM_@}" "${!SRUN_@}"; do [[ $name == SLURM_CONF* || $name == SLURM_JWT ]] || unset "$name"; done
{
  JOBRACE_SHIMS=off srun ${2:+--pty} %s /bin/sh -c "$1" 2>&1 >&3 3>&- | {
    LC_ALL=C
    while IFS= read -r line; do
      if [[ $line =~ $notice ]]; then printf %%s "${BASH_REMATCH[1]}"; else printf '%%s\n' "$line"; fi
    done
    printf %%s "$line"
  } >&2
  return "${PIPESTATUS[0]}"
} 3>&1`

// Enter starts a step beside the batch script, which takes nothing away from the job's own steps.
func (s *slurm) Enter(ctx context.Context, cluster backend.Cluster, handle job.Handle) (backend.Entrance, error) {
	own, err := stillOwn(ctx, cluster, []job.Handle{handle})
	if err != nil {
		return backend.Entrance{}, err
	}
	if len(own) == 0 {
		return backend.Entrance{}, kit.RefuseUnlessRunning(job.Gone)
	}
	answer, err := tools.Output(ctx, cluster, shell.Join("squeue", "--noheader", "--states=all", "--sort=i",
		"--jobs="+handle.ID, "--format=%A %i %T %B %Z"))
	if err != nil {
		return backend.Entrance{}, err
	}
	first, _, _ := strings.Cut(answer, "\n")
	fields := strings.SplitN(first, " ", 5)
	if len(fields) < 5 {
		return backend.Entrance{}, kit.RefuseUnlessRunning(job.Gone)
	}
	id, name, native, node, dir := fields[0], fields[1], fields[2], fields[3], fields[4]
	state, _ := parseState(native)
	switch {
	case native == "COMPLETING":
		state = job.Completed
	case native == "CONFIGURING":
		return backend.Entrance{}, backend.Later(errors.New("its nodes are not ready yet"))
	case state == job.Running && native != "RUNNING":
		return backend.Entrance{}, backend.Refused(fmt.Errorf("it is %s", strings.ToLower(native)))
	}
	options := []string{
		"--jobid=" + id, "--overlap", "--nodes=1", "--ntasks=1", "--nodelist=" + node, "--chdir=" + dir,
		"--job-name=jobrace-exec", "--cpu-bind=none", "--mpi=none", "--quiet",
	}
	// The script of a heterogeneous job runs in its first component. No other job may be given this option.
	if strings.Contains(name, "+") {
		options = append(options, "--het-group=0")
	}
	entrance := backend.Entrance{Script: fmt.Sprintf(step, shell.Join(options...))}
	entrance.Marks = []string{"SLURM_JOB_ID=" + id}
	if handle.Folder != "" && !strings.HasSuffix(handle.Folder, gate.Ungated) {
		entrance.Marks = backend.GateMarks(cluster, handle)
	}
	return entrance, kit.RefuseUnlessRunning(state)
}
