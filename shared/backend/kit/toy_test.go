package kit_test

import (
	"context"
	_ "embed" // for toy.bash
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/resources"
	"jobrace/shared/shell"
)

// toyScheduler stands for the commands that a real cluster has on its PATH.
//
//go:embed testdata/toy.bash
var toyScheduler string

// toy is a whole Peer, for a scheduler that is neither Slurm nor HTCondor.
type toy struct{}

func tools(cluster backend.Cluster) kit.Commands {
	return kit.Commands{
		Scheduler: "Toy",
		Names:     "tsub|tstat|tdel",
		Prelude:   "TOY=" + shell.Quote(cluster.Spool+"/toy") + "\n" + toyScheduler,
	}
}

func (toy) Check(_ context.Context, _ backend.Cluster, submission backend.Submission) (string, error) {
	r, err := resources.Read(submission)
	if err != nil {
		return "", err
	}
	if len(r.Extras) > 0 {
		return "", r.Extras[0].Refuse("has no counterpart in Toy")
	}
	limits := fmt.Sprintf("ncpus=%d,mem=%dmb,ngpus=%d,minutes=%d", r.CPUs, r.Memory, r.GPUs, r.Minutes)
	return shell.Join("tsub", submission.Folder, gate.Path(submission.Folder), limits), nil
}

func (t toy) Submit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	command, err := t.Check(ctx, cluster, submission)
	if err != nil {
		return "", err
	}
	dialect := gate.Dialect{ID: "$TOY_ID", Restarts: "0", Node: kit.ShortHostname}
	if err := kit.Stage(ctx, cluster, submission, dialect, resources.Variables); err != nil {
		return "", err
	}
	id, err := tools(cluster).Submit(ctx, cluster, "tsub", command)
	return strings.TrimSpace(id), err
}

func (toy) Find(ctx context.Context, cluster backend.Cluster, folders []string) ([]job.Status, error) {
	all, err := list(ctx, cluster)
	return slices.DeleteFunc(all, func(s job.Status) bool { return !slices.Contains(folders, s.Folder) }), err
}

func (toy) Status(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	all, err := list(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var statuses []job.Status
	for _, handle := range jobs {
		status := job.Status{Handle: handle, State: job.Gone}
		if i := slices.IndexFunc(all, func(s job.Status) bool { return s.Handle == handle }); i >= 0 {
			status = all[i]
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func (toy) Cancel(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) error {
	var commands []string
	for _, handle := range jobs {
		commands = append(commands, shell.Join("tdel", handle.ID, handle.Folder))
	}
	_, err := tools(cluster).Output(ctx, cluster, strings.Join(commands, " && "))
	return err
}

func list(ctx context.Context, cluster backend.Cluster) (all []job.Status, err error) {
	listing, err := tools(cluster).Output(ctx, cluster, "tstat")
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(listing, "\n") {
		if line == "." {
			return all, nil
		}
		if f := strings.Split(line, "|"); len(f) == 4 {
			all = append(all, statusOf(job.Handle{ID: f[0], Folder: f[1]}, f[2], f[3]))
		}
	}
	return nil, errors.New("tstat's answer is incomplete")
}

func statusOf(handle job.Handle, start, end string) job.Status {
	status := job.Status{Handle: handle, State: job.Pending, Started: start == "started"}
	status.ExitCode, _ = strconv.Atoi(end)
	switch {
	case end == "deleted":
		status.State = job.Cancelled
	case end == "0":
		status.State = job.Completed
	case end != "":
		status.State = job.Failed
	case status.Started:
		status.State = job.Running
	}
	return status
}
