package main

import (
	"context"
	"errors"
	"fmt"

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
// that its scheduler holds to start one.
func (s *slurm) Park(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return setBeginTime(ctx, cluster, handle, sbatch.ParkingTime, func(status job.Status) bool {
		return status.Eligible() && !status.Parked
	})
}

func (s *slurm) Unpark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return setBeginTime(ctx, cluster, handle, "now", func(status job.Status) bool { return status.Parked })
}

// setBeginTime reads the job first, so that a begin time of the user's own is never overwritten.
func setBeginTime(ctx context.Context, cluster backend.Cluster, handle job.Handle, when string, needed func(job.Status) bool) (job.Status, error) {
	status, err := readJob(ctx, cluster, handle)
	if err != nil || !needed(status) {
		return status, err
	}
	update, err := run(ctx, cluster, shell.Join("scontrol", "update", "JobId="+handle.ID, "StartTime="+when))
	if err != nil {
		return job.Status{}, err
	}
	status, err = readJob(ctx, cluster, handle)
	switch {
	case err != nil || !needed(status):
		return status, err
	case update.Status == 0:
		return status, backend.Refused(errors.New("scontrol accepted a new StartTime, but the site did not apply it"))
	default:
		return status, fmt.Errorf("scontrol update StartTime: %w", classify(update))
	}
}

func readJob(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	q, err := readQueue(ctx, cluster, handle.ID)
	if err != nil {
		return job.Status{}, err
	}
	return q.statuses([]job.Handle{handle})[0], nil
}

// Finish cancels the placeholder. To dependents that is a failure, so after a success they are rewritten
// first, and again afterwards for any that were submitted in between.
func (s *slurm) Finish(ctx context.Context, cluster backend.Cluster, handle job.Handle, outcome job.Outcome) error {
	s.finishing.Lock()
	defer s.finishing.Unlock()
	succeeded := outcome.State == job.Completed
	if succeeded {
		if err := satisfyDependents(ctx, cluster, handle.ID); err != nil {
			return err
		}
	}
	silence := shell.Join("scontrol", "update", "JobId="+handle.ID, "MailType=NONE") + " 2>/dev/null\n"
	if _, err := output(ctx, cluster, silence+shell.Join("scancel", "--quiet", "--", handle.ID)); err != nil || !succeeded {
		return err
	}
	return satisfyDependents(ctx, cluster, handle.ID)
}
