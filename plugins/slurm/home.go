package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// Park moves the job's begin time far away. Slurm accepts that only for a pending job, under the lock
// that its scheduler holds to start one. A heterogeneous job is held as well, because backfill plans its
// components first and then starts them without another look at the begin time.
func (s *slurm) Park(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	array, task := sbatch.SplitTasks(handle.ID)
	if task.IsZero() {
		return park(ctx, cluster, handle, job.Status.Eligible)
	}
	p := &parking{handle: handle}
	err := atDesk(&s.parkings, clusterKey(cluster)+"\x00"+array, 0, p, func(batch []*parking) error { return parkTasks(ctx, cluster, batch) })
	return p.status, cmp.Or(err, p.err)
}

func (s *slurm) Repark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return park(ctx, cluster, handle, func(status job.Status) bool { return status.State == job.Pending })
}

func park(ctx context.Context, cluster backend.Cluster, handle job.Handle, applies func(job.Status) bool) (job.Status, error) {
	return change(ctx, cluster, handle, func(q queue, status job.Status) []string {
		switch {
		case !applies(status):
		case (len(q.rows) == 1 || !q.rows[0].tasks.IsZero()) && !status.Parked:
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
		q, err := readJob(ctx, cluster, handle.ID)
		if err != nil {
			return job.Status{}, nil, err
		}
		status := q.status(handle)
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
	if status, commands, err = read(); commands != nil {
		err = unapplied(update)
	}
	return status, err
}

func readJob(ctx context.Context, cluster backend.Cluster, name string) (queue, error) {
	if array, task := sbatch.SplitTasks(name); !task.IsZero() {
		return readArray(ctx, cluster, array)
	}
	return readQueue(ctx, cluster, name)
}

// unapplied says why a job does not have the begin time that an update gave it.
func unapplied(update remote.Result) error {
	if update.Status == 0 {
		return backend.Refused(errors.New("scontrol accepted a new StartTime, but the site did not apply it"))
	}
	return fmt.Errorf("scontrol update StartTime: %w", classify(update))
}

// A parking is one task's request to be parked.
type parking struct {
	handle job.Handle
	status job.Status
	err    error
}

// parkTasks is Park for tasks of one array, with one update for all.
func parkTasks(ctx context.Context, cluster backend.Cluster, batch []*parking) error {
	id, _ := sbatch.SplitTasks(batch[0].handle.ID)
	read := func() (unparked job.Indices, err error) {
		q, err := readArray(ctx, cluster, id)
		for _, p := range batch {
			if p.status = q.status(p.handle); p.status.Eligible() && !p.status.Parked {
				_, task := sbatch.SplitTasks(p.handle.ID)
				unparked = unparked.With(task)
			}
		}
		return unparked, err
	}
	unparked, err := read()
	if err != nil || unparked.IsZero() {
		return err
	}
	update, err := run(ctx, cluster, setBeginTime(job.Handle{ID: sbatch.JoinTasks(id, unparked)}, sbatch.ParkingTime))
	if err == nil {
		_, err = read()
	}
	for _, p := range batch {
		if p.status.Eligible() && !p.status.Parked {
			p.err = unapplied(update)
		}
	}
	return err
}
