package main

import (
	"context"
	_ "embed" // for node.bash
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

//go:embed node.bash
var nodeCheck string

// saveLogin prints the login's variables and functions, but for those that the node sets.
// qsub -V would cut each function short at its first line.
const saveLogin = `unset TMP TMPDIR HOSTNAME PWD OLDPWD SHLVL JOB_ID RESTARTED XDG_RUNTIME_DIR "${!SSH_@}" \
  CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES
export -pf; export -p`

// launcher is the job's command. A job that an operator has rescheduled does not run its script again.
var launcher = `#!/bin/bash -p
[[ ${RESTARTED:-0} == 0 ]] || { ` + kit.RecordLoss("$JOB_ID") + `; exit 1; }
shopt -s extglob
. ./login 2>/dev/null
builtin exec "$PWD/gate"
`

// hideScheduler keeps a script that runs under several schedulers from taking itself to be a job of this one.
// What tells it its GPUs and cores stays. Grid Engine binds no job unasked, so OpenMP is told the job's share.
const hideScheduler = `for jr_name in "${!SGE_@}"; do
  [[ $jr_name == SGE_GPU || $jr_name == SGE_HGR_* || $jr_name == SGE_BINDING ]] || unset "$jr_name"
done
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$NSLOTS} ` + scratch + `=$TMPDIR
unset ARC ENVIRONMENT JOB_ID JOB_NAME JOB_SCRIPT NHOSTS NQUEUES NSLOTS PE PE_HOSTFILE QUEUE REQNAME REQUEST RESTARTED`

// scratch holds the job's own folder on the node, whatever the user's TMPDIR is.
const scratch = "JOBRACE_TMPDIR"

// maskStatus keeps two exit codes from Grid Engine: 99 would run the job again, and 100 would leave it in the queue.
const maskStatus = `[[ $jr_status != 99 && $jr_status != 100 ]] || exit 1`

func (s *sge) request(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (request, error) {
	here, err := s.site(ctx, cluster)
	if err != nil {
		return request{}, backend.Later(err)
	}
	r, err := translate(submission, here)
	if err != nil {
		return r, backend.Refused(err)
	}
	return r, nil
}

// qsub names all that a site's or the user's default requests could change. verify is a value of -w.
func qsub(submission backend.Submission, r request, verify string) string {
	return shell.Join(slices.Concat([]string{
		"qsub", "-terse", "-w", verify, "-N", nameOf(submission), "-b", "y", "-shell", "n", "-r", "n", "-sync", "n",
		"-now", "n", "-m", "n", "-wd", submission.Folder, "-j", "y",
		"-o", path.Base(gate.LogPrefix(submission.Folder)) + "$JOB_ID",
	}, r.options(), []string{path.Join(submission.Folder, "launch")})...)
}

func (s *sge) Check(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	r, err := s.request(ctx, cluster, submission)
	return qsub(submission, r, "e"), err
}

func (s *sge) Try(ctx context.Context, cluster backend.Cluster, submission backend.Submission) error {
	r, err := s.request(ctx, cluster, submission)
	if err == nil {
		_, err = tools.Submit(ctx, cluster, "qsub", qsub(submission, r, "v"))
	}
	return err
}

var queuedID = regexp.MustCompile(`(?m)^\d+$`)

// Submit has Grid Engine refuse a job that no queue could ever run, which would otherwise wait for ever.
func (s *sge) Submit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	r, err := s.request(ctx, cluster, submission)
	if err == nil {
		err = stage(ctx, cluster, submission, r)
	}
	if err != nil {
		return "", err
	}
	answer, err := tools.Submit(ctx, cluster, "qsub", qsub(submission, r, "e"))
	if errors.Is(err, backend.ErrRefused) {
		return "", fmt.Errorf("qsub %s: %w", shell.Join(r.options()...), err)
	}
	// A site's verifier may print notices too.
	id := queuedID.FindString(answer)
	if err == nil && id == "" {
		err = fmt.Errorf("qsub named no job: %q", answer)
	}
	return id, err
}

func stage(ctx context.Context, cluster backend.Cluster, submission backend.Submission, r request) error {
	dialect := kit.Mind(gate.Dialect{
		ID: "$JOB_ID", Restarts: "0", Node: kit.ShortHostname,
		Unfit: r.nodeSettings() + nodeCheck, OnLaunch: hideScheduler, OnEnd: maskStatus,
		Files: map[string]string{"launch": launcher},
	}, r.schedule)
	if submission.Job.Dialect == job.Slurm {
		if r.Memory == 0 {
			r.Memory = r.EnforcedMemory()
		}
		submission = r.AsOneTask(submission, cluster.Name, `"$`+scratch+`"`, "Grid Engine")
	}
	if err := kit.Stage(ctx, cluster, submission, dialect, func(job.Job) []string { return nil }); err != nil {
		return err
	}
	login := shell.Quote(path.Join(submission.Folder, "login"))
	if _, err := tools.Output(ctx, cluster, "umask 077; (\n"+saveLogin+"\n) >"+login); err != nil {
		return backend.Later(err)
	}
	return nil
}

// nodeSettings returns those of node.bash.
func (r *request) nodeSettings() string {
	memory, remedy := r.Memory, acceptAddressLimit
	if r.Defaulted.Memory || r.requests(addressSpaceNames...) {
		memory = 0
	}
	space := memory
	if r.here.counted(memoryNames).counted || r.here.counted(addressSpaceNames).counted {
		memory = 0
	}
	if r.bearsAddressLimit {
		remedy = ""
	}
	return fmt.Sprintf("jr_space=%d jr_memory=%d jr_disk=%d jr_remedy=%s\n",
		space<<10, memory<<10, r.Disk<<10, shell.Quote(remedy))
}
