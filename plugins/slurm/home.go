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
	"jobrace/shared/shell"
)

// Park gives the job two locks, so that no single change frees it. The first is a begin time far away, which Slurm
// accepts only for a pending job, under the lock that its scheduler holds to start one. The second is a hold.
func (s *slurm) Park(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	if err := s.checkStrangers(ctx, cluster, handle.ID); err != nil {
		return job.Status{}, err
	}
	array, task := job.SplitTasks(handle.ID)
	if task.IsZero() {
		return changeOne(ctx, cluster, handle, lockEligible)
	}
	p := &parking{handle: handle}
	err := s.parkings.Join(clusterKey(cluster)+"\x00"+array, 0, p, func(batch []*parking) error {
		return parkTasks(ctx, cluster, batch)
	})
	return p.status, cmp.Or(err, p.err)
}

func (s *slurm) Repark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return changeOne(ctx, cluster, handle, func(q queue, handle job.Handle) []string { return lock(q.pending(handle)) })
}

func (s *slurm) Unpark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return changeOne(ctx, cluster, handle, unlocking())
}

// A plan returns the commands that a job needs, in order.
type plan func(queue, job.Handle) []string

// lockEligible judges each task of an array by itself, and a heterogeneous job as a whole.
func lockEligible(q queue, handle job.Handle) []string {
	return lock(slices.DeleteFunc(q.pending(handle), func(r row) bool {
		if r.tasks.IsZero() {
			return !q.status(handle).Eligible()
		}
		return !r.status(q.now).Eligible()
	}))
}

func changeOne(ctx context.Context, cluster backend.Cluster, handle job.Handle, needs plan) (job.Status, error) {
	q, unmet, err := change(ctx, cluster, handle, needs)
	if err != nil {
		return job.Status{}, err
	}
	return q.status(handle), unmet
}

// change runs the commands that the job needs until it needs none, and returns the queue as read afterwards.
// unmet says why it still needs some. Reading first keeps the user's own begin time and hold as they are.
func change(ctx context.Context, cluster backend.Cluster, handle job.Handle, needs plan) (q queue, unmet, err error) {
	// An update of several tasks fails if one has just started, and the others then need the rest.
	const tries = 5
	var tried []string
	var update remote.Result
	for try := 0; ; try++ {
		if q, err = readJob(ctx, cluster, handle.ID); err != nil {
			return q, nil, err
		}
		commands := needs(q, handle)
		switch {
		case commands == nil:
			return q, nil, nil
		case slices.Equal(commands, tried):
			return q, unapplied(update), nil
		case try == tries:
			return q, backend.Later(errors.New("the job keeps changing")), nil
		}
		if update, err = tools.Run(ctx, cluster, strings.Join(commands, " && ")); err != nil {
			return q, nil, err
		}
		tried = commands
	}
}

func readJob(ctx context.Context, cluster backend.Cluster, name string) (queue, error) {
	if array, task := job.SplitTasks(name); !task.IsZero() {
		return readArray(ctx, cluster, array)
	}
	q, err := readQueue(ctx, cluster, name)
	if err == nil && len(q.rows) > 0 && !q.rows[0].tasks.IsZero() {
		return readArray(ctx, cluster, name)
	}
	return q, err
}

// unapplied says why a job does not have the settings that an update gave it.
func unapplied(update remote.Result) error {
	if update.Status == 0 {
		return backend.Refused(errors.New("scontrol accepted a new StartTime and a hold, " +
			"but the site did not apply them"))
	}
	return fmt.Errorf("scontrol update StartTime: %w", tools.Classify(update))
}

func updateJob(name string, settings ...string) string {
	return shell.Join(append([]string{"scontrol", "update", "JobId=" + name}, settings...)...)
}

// A parking is one task's request to be parked.
type parking struct {
	handle job.Handle
	status job.Status
	err    error
}

// parkTasks is Park for tasks of one array, with one update for all.
func parkTasks(ctx context.Context, cluster backend.Cluster, batch []*parking) error {
	all := batch[0].handle
	id, tasks := job.SplitTasks(all.ID)
	for _, p := range batch {
		_, task := job.SplitTasks(p.handle.ID)
		tasks = tasks.With(task)
	}
	all.ID = job.JoinTasks(id, tasks)
	q, unmet, err := change(ctx, cluster, all, lockEligible)
	for _, p := range batch {
		p.status = q.status(p.handle)
		if lockEligible(q, p.handle) != nil {
			p.err = unmet
		}
	}
	return err
}
