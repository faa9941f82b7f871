package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// stillOwn drops the jobs that have left the queue. After a crash Slurm may have given their ids to others.
func stillOwn(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Handle, error) {
	canBeTold := func(handle job.Handle) bool { return handle.Submitted != 0 || handle.Folder != "" }
	if !slices.ContainsFunc(jobs, canBeTold) {
		return jobs, nil
	}
	q, err := readQueue(ctx, cluster, "")
	if err != nil {
		return nil, err
	}
	inBatch := func(handle job.Handle) bool {
		parts, _ := q.parts(handle)
		return handle.Folder != "" && len(parts) > 0 && strings.HasSuffix(parts[0].command, batchSuffix+"/"+dispatcher)
	}
	var folders []string
	for _, handle := range jobs {
		if inBatch(handle) {
			folders = append(folders, handle.Folder)
		}
	}
	var linked []job.Handle
	if folders != nil {
		if linked, err = batchedJobs(ctx, cluster, q, folders); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(handle job.Handle) bool {
		unlinked := inBatch(handle) && !slices.Contains(linked, job.Handle{ID: handle.ID, Folder: handle.Folder})
		return unlinked || q.status(handle).State == job.Gone
	}), nil
}

func (s *slurm) Cancel(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) error {
	jobs, err := stillOwn(ctx, cluster, jobs)
	if len(jobs) == 0 {
		return err
	}
	words := []string{"scancel", "--quiet", "--"}
	for _, handle := range jobs {
		words = append(words, handle.ID)
	}
	_, err = tools.Output(ctx, cluster, shell.Join(words...))
	return err
}

func (s *slurm) Steer(ctx context.Context, cluster backend.Cluster, handle job.Handle, order job.Order) error {
	var words []string
	switch order.Verb {
	case "signal":
		target := handle.ID
		if order.Step != "" {
			target += "." + order.Step
		}
		words = slices.Concat([]string{"scancel"}, order.Args, []string{"--", target})
	case "update":
		words = append([]string{"scontrol", "update", "JobId=" + handle.ID}, order.Args...)
	case "hold", "uhold", "release", "requeue", "requeuehold", "suspend", "resume":
		words = slices.Concat([]string{"scontrol", order.Verb}, order.Args, []string{handle.ID})
	default:
		return backend.Refused(fmt.Errorf("there is no order %q", order.Verb))
	}
	own, err := stillOwn(ctx, cluster, []job.Handle{handle})
	if err != nil {
		return backend.Later(err)
	}
	if len(own) == 0 {
		return backend.Refused(errors.New("it has left the queue"))
	}
	result, err := tools.Run(ctx, cluster, shell.Join(words...))
	if err == nil && result.Status != 0 {
		return backend.Refused(result.Err())
	}
	return backend.LaterIfNotRun(err)
}
