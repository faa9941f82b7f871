package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

func tasksOf(rows []row, now int64) *job.Tasks {
	parts := make([]job.Part, len(rows))
	throttle := job.UnknownThrottle
	for i, r := range rows {
		parts[i], throttle = job.Part{Indices: r.tasks, Status: r.status(now)}, max(throttle, r.throttle)
		if r.outlivesItsJob() {
			parts[i].Status = job.Status{State: job.Completed}
		}
	}
	tasks := job.SortTasks(parts)
	tasks.Throttle = throttle
	return &tasks
}

// awaitedTasks returns the tasks of an array for whose success a pending job has not been released.
func (q queue) awaitedTasks(id string) job.Indices {
	var sets []job.Indices
	for _, r := range q.rows {
		if !r.isPending() {
			continue
		}
		dependency := sbatch.ParseDependency(r.dependency)
		for _, term := range dependency.Terms {
			array, tasks := job.SplitTasks(term.Job)
			if term.Kind == "aftercorr" && tasks.IsZero() {
				tasks = r.tasks
			}
			if _, misled := dependency.AfterEnd(term.Job); array == id && misled {
				sets = append(sets, tasks)
			}
		}
	}
	return job.Indices{}.With(sets...)
}

func (s *slurm) Task(_ context.Context, _ backend.Cluster, array job.Job, index int) (job.Job, error) {
	if array.Array == nil || !array.Array.Indices.Has(index) {
		return job.Job{}, backend.Refused(fmt.Errorf("job %s has no task %d", array.ID, index))
	}
	return sbatch.Task(array, index), nil
}

// Throttle ignores scontrol's status, which is 1 if any task has ended.
func (s *slurm) Throttle(
	ctx context.Context, cluster backend.Cluster, array job.Handle, tasks int,
) (job.Status, error) {
	update, err := tools.Run(ctx, cluster,
		shell.Join("scontrol", "update", "JobId="+array.ID, "ArrayTaskThrottle="+strconv.Itoa(tasks)))
	if err != nil {
		return job.Status{}, err
	}
	q, err := readArray(ctx, cluster, array.ID)
	status := q.status(array)
	if err == nil && !status.State.Ended() && status.Tasks.Throttle != tasks {
		err = fmt.Errorf("scontrol did not apply a new ArrayTaskThrottle: %s", update.Complaint())
	}
	return status, err
}

func (s *slurm) ReleaseDependents(
	ctx context.Context, cluster backend.Cluster, array job.Handle, tasks job.Indices,
) error {
	return s.deliver(ctx, cluster, &notice{handle: array, rewrite: afterTasks(array.ID, tasks)})
}

// afterTasks treats some tasks of an array as completed, for the jobs that name them and for the tasks
// that correspond to them.
func afterTasks(id string, succeeded job.Indices) rewrite {
	return func(r row) (row, bool) {
		dependency, changed := sbatch.ParseDependency(r.dependency), false
		for _, term := range dependency.Terms {
			if array, task := job.SplitTasks(term.Job); array == id && !task.Intersect(succeeded).IsZero() {
				var applied bool
				dependency, applied = dependency.AfterEnd(term.Job)
				changed = changed || applied
			}
		}
		if tasks := r.tasks.Intersect(succeeded); !changed && !tasks.IsZero() {
			dependency, changed = dependency.AfterCorresponding(id)
			r.name = job.JoinTasks(r.owner, tasks)
		}
		r.dependency = dependency.String()
		return r, changed
	}
}

func (s *slurm) CancelTasks(ctx context.Context, cluster backend.Cluster, array job.Handle, tasks job.Indices) error {
	q, err := readArray(ctx, cluster, array.ID)
	if status := q.status(array); err == nil && status.Tasks != nil {
		// One argument may be only so long.
		for some := range slices.Chunk(slices.Collect(tasks.Intersect(status.Tasks.Live).All()), 10_000) {
			chunk := job.Handle{ID: job.JoinTasks(array.ID, job.IndicesOf(some...))}
			err = errors.Join(err, s.Cancel(ctx, cluster, []job.Handle{chunk}))
		}
	}
	return err
}

func (s *slurm) Recall(
	ctx context.Context, cluster backend.Cluster, array job.Handle, _ job.Indices,
) (job.Tasks, error) {
	rows, err := readAccounts(ctx, cluster, []string{array.ID})
	if errors.Is(err, errNoAccounts) {
		err = nil
	}
	return *tasksOf(rows[array.ID], 0), err
}
