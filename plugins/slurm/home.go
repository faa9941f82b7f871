package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

func (s *slurm) Read(ctx context.Context, cluster backend.Cluster, submitted job.Job) (job.Job, error) {
	partitions, err := s.partitions.get(ctx, cluster)
	submitted.DefaultQueue = partitions.defaultName
	return submitted, err
}

// Park moves the job's begin time far away. Slurm accepts that only for a pending job, under the lock
// that its scheduler holds to start one. A heterogeneous job is held as well, because backfill plans its
// components first and then starts them without another look at the begin time.
func (s *slurm) Park(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return change(ctx, cluster, handle, func(q queue, status job.Status) []string {
		switch {
		case !status.Eligible():
		case len(q.rows) == 1 && !status.Parked:
			return []string{setBeginTime(handle, sbatch.ParkingTime)}
		case !status.Parked || slices.ContainsFunc(q.rows, func(r row) bool { return isTime(r.begins, heldParkingTime) && !r.held }):
			return []string{setBeginTime(handle, heldParkingTime), shell.Join("scontrol", "uhold", handle.ID)}
		}
		return nil
	})
}

func (s *slurm) Unpark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return change(ctx, cluster, handle, func(q queue, status job.Status) []string {
		switch {
		case !status.Parked:
			return nil
		case isTime(q.rows[0].begins, heldParkingTime):
			return []string{shell.Join("scontrol", "release", handle.ID), setBeginTime(handle, "now")}
		}
		return []string{setBeginTime(handle, "now")}
	})
}

func setBeginTime(handle job.Handle, when string) string {
	return shell.Join("scontrol", "update", "JobId="+handle.ID, "StartTime="+when)
}

// change runs the commands that the job needs, and checks that it needs none afterwards.
// Reading first keeps a begin time of the user's own from being overwritten.
func change(ctx context.Context, cluster backend.Cluster, handle job.Handle, needs func(queue, job.Status) []string) (job.Status, error) {
	read := func() (job.Status, []string, error) {
		q, err := readQueue(ctx, cluster, handle.ID)
		if err != nil {
			return job.Status{}, nil, err
		}
		status := q.statuses([]job.Handle{handle})[0]
		return status, needs(q, status), nil
	}
	status, commands, err := read()
	if commands == nil {
		return status, err
	}
	update, err := run(ctx, cluster, strings.Join(commands, " && "))
	if err != nil {
		return job.Status{}, err
	}
	status, commands, err = read()
	switch {
	case commands == nil:
		return status, err
	case update.Status == 0:
		return status, backend.Refused(errors.New("scontrol accepted a new StartTime, but the site did not apply it"))
	default:
		return status, fmt.Errorf("scontrol update StartTime: %w", classify(update))
	}
}

func (s *slurm) Announce(ctx context.Context, cluster backend.Cluster, handle job.Handle, running time.Duration) error {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	return rewriteDependents(ctx, cluster, func(d sbatch.Dependency) (sbatch.Dependency, bool) { return d.AfterStart(handle.ID, running) })
}

// Finish cancels the placeholder. To dependents that is a failure, so after a success they are rewritten
// first, and again afterwards for any that were submitted in between.
func (s *slurm) Finish(ctx context.Context, cluster backend.Cluster, handle job.Handle, outcome job.Outcome) error {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	afterSuccess := func(d sbatch.Dependency) (sbatch.Dependency, bool) { return d.AfterSuccess(handle.ID) }
	succeeded := outcome.State == job.Completed
	if succeeded {
		if err := rewriteDependents(ctx, cluster, afterSuccess); err != nil {
			return err
		}
	}
	silence := shell.Join("scontrol", "update", "JobId="+handle.ID, "MailType=NONE") + " 2>/dev/null\n"
	if _, err := output(ctx, cluster, silence+shell.Join("scancel", "--quiet", "--", handle.ID)); err != nil || !succeeded {
		return err
	}
	return rewriteDependents(ctx, cluster, afterSuccess)
}
