// Command jobrace-backend-host runs jobs on a plain Linux machine, a fixed number at a time.
package main

import (
	"context"
	_ "embed" // for queue.bash
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/resources"
	"jobrace/shared/shell"
)

//go:embed queue.bash
var queueScript string

func main() { backend.Serve(host{}) }

type host struct{}

// call runs one function of queue.bash.
func call(ctx context.Context, cluster backend.Cluster, words ...string) (string, error) {
	script := fmt.Sprintf("root=%s slots=%d\n%s\n%s",
		shell.Quote(path.Join(cluster.Spool, "queues", cluster.Name)), cluster.Slots, queueScript, shell.Join(words...))
	return remote.Text(ctx, cluster.Runner, script)
}

// query runs a function of queue.bash that reports on jobs.
func query(ctx context.Context, cluster backend.Cluster, words ...string) ([]job.Status, error) {
	listing, err := call(ctx, cluster, words...)
	var statuses []job.Status
	for f := strings.Split(listing, "\x00"); len(f) > 5; f = f[5:] {
		statuses = append(statuses, statusOf(job.Handle{ID: f[0], Folder: f[4]}, f[1], f[2], f[3] != ""))
	}
	return statuses, err
}

func statusOf(handle job.Handle, token, exit string, runnerLives bool) job.Status {
	status := job.Status{Handle: handle, Started: exit != "" || token == "running" || token == "timeout"}
	status.ExitCode, _ = strconv.Atoi(exit)
	switch {
	case token == "queued":
		status.State, status.Reason = job.Pending, "all slots or GPUs are taken"
	case token == "parked":
		status.State, status.Parked = job.Pending, true
	case runnerLives && exit == "":
		status.State = job.Running
	case token == "timeout":
		status.State, status.Native, status.ExitCode = job.Failed, "TIMEOUT", 0
	case token == "cancelled":
		status.State = job.Cancelled
	case exit == "0":
		status.State = job.Completed
	case exit != "":
		status.State = job.Failed
	case token == "running":
		status.State, status.Native, status.ExitCode = job.Failed, "NODE_FAIL", 1
	default:
		status.State = job.Gone
	}
	return status
}

func (host) Check(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	_, err := checkFit(ctx, cluster, submission)
	return shell.Join("bash", gate.Path(submission.Folder)), err
}

func (host) Submit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	wanted, err := checkFit(ctx, cluster, submission)
	if err != nil {
		return "", err
	}
	submission.Job.Env = slices.DeleteFunc(slices.Clone(submission.Job.Env), picksGPUs)
	dialect := gate.Dialect{ID: "$SLURM_JOB_ID", Restarts: "0", Node: kit.ShortHostname}
	if id := job.Number(resources.HomeName(submission)); id != "" {
		submission.Job.Env = append(submission.Job.Env, "SLURM_JOB_ID="+id, "SLURM_JOBID="+id)
		submission.Setup = resources.SeffSetup(submission.Job, shell.Quote(submission.Folder)) + submission.Setup
	}
	if err := kit.Stage(ctx, cluster, submission, dialect, resources.Variables); err != nil {
		return "", err
	}
	token := "queued"
	if wanted.parked {
		token = "parked"
	}
	id, err := call(ctx, cluster, append([]string{"submit", submission.Folder, token}, wanted.words()...)...)
	return strings.TrimSpace(id), backend.LaterIfNotRun(err)
}

func (host) Find(ctx context.Context, cluster backend.Cluster, folders []string) ([]job.Status, error) {
	return query(ctx, cluster, append([]string{"find_jobs"}, folders...)...)
}

func (host) Status(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	return reportOn(ctx, cluster, "report", jobs)
}

func (host) Cancel(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) error {
	_, err := call(ctx, cluster, withIDs("cancel", jobs)...)
	return err
}

func (host) Read(_ context.Context, _ backend.Cluster, submitted job.Job) (job.Job, error) {
	return submitted, nil
}

func (host) Park(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return only(reportOn(ctx, cluster, "park", []job.Handle{handle}))
}

func (host) Unpark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return only(reportOn(ctx, cluster, "unpark", []job.Handle{handle}))
}

// Announce has nobody to tell: a plain machine has no dependencies.
func (host) Announce(context.Context, backend.Cluster, job.Handle, time.Duration) error { return nil }

// Steer sends a signal to the script. Without steps, there is nothing else to send it to.
func (host) Steer(ctx context.Context, cluster backend.Cluster, handle job.Handle, order job.Order) error {
	for _, arg := range order.Args {
		if name, found := strings.CutPrefix(arg, "--signal="); found && order.Verb == "signal" {
			_, err := call(ctx, cluster, "send_signal", handle.ID, name)
			return backend.LaterIfNotRun(err)
		}
	}
	return backend.Refused(errors.New("a job on a plain machine can only be signalled or cancelled"))
}

func (h host) Finish(ctx context.Context, cluster backend.Cluster, handle job.Handle, _ job.Outcome) error {
	return h.Cancel(ctx, cluster, []job.Handle{handle})
}

func reportOn(ctx context.Context, cluster backend.Cluster, function string, jobs []job.Handle) ([]job.Status, error) {
	statuses, err := query(ctx, cluster, withIDs(function, jobs)...)
	if err != nil {
		return nil, err
	}
	if len(statuses) != len(jobs) {
		return nil, errors.New("the queue's report is incomplete")
	}
	for i, handle := range jobs {
		if statuses[i].Handle != handle {
			statuses[i] = job.Status{Handle: handle, State: job.Gone}
		}
	}
	return statuses, nil
}

func withIDs(function string, jobs []job.Handle) []string {
	words := []string{function}
	for _, handle := range jobs {
		words = append(words, handle.ID)
	}
	return words
}

func only(statuses []job.Status, err error) (job.Status, error) {
	if err != nil {
		return job.Status{}, err
	}
	return statuses[0], nil
}
