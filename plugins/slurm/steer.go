package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

func (s *slurm) Cancel(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) error {
	if slices.ContainsFunc(jobs, func(handle job.Handle) bool { return handle.Submitted != 0 }) {
		q, err := readQueue(ctx, cluster, "")
		if err != nil {
			return err
		}
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(handle job.Handle) bool { return q.status(handle).State == job.Gone })
	}
	if len(jobs) == 0 {
		return nil
	}
	words := []string{"scancel", "--quiet", "--"}
	for _, handle := range jobs {
		words = append(words, handle.ID)
	}
	_, err := output(ctx, cluster, shell.Join(words...))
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
	result, err := run(ctx, cluster, shell.Join(words...))
	if err == nil && result.Status != 0 {
		return backend.Refused(errors.New(result.Complaint()))
	}
	return backend.LaterIfNotRun(err)
}
