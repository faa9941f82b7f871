package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// readJobs lists all of the user's jobs, with the true records of the named arrays of the user's own and of
// the arrays that depend on them. squeue folds a pending task into its array's row, whatever sets it apart.
func readJobs(ctx context.Context, cluster backend.Cluster, handles []job.Handle) (queue, error) {
	q, err := readQueue(ctx, cluster, "")
	if err != nil {
		return q, err
	}
	q.named = handles
	named, folded := map[string]bool{}, map[string]bool{}
	for _, handle := range handles {
		if id, _ := sbatch.SplitTasks(handle.ID); handle.Folder == "" {
			named[id] = true
		}
	}
	for _, r := range q.rows {
		corresponds := func(term sbatch.Term) bool { return term.Kind == "aftercorr" && named[term.Job] }
		if !r.tasks.IsZero() && r.isPending() && (named[r.owner] || slices.ContainsFunc(sbatch.ParseDependency(r.dependency).Terms, corresponds)) {
			folded[r.owner] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(folded)) {
		exact, err := readArray(ctx, cluster, id)
		if err != nil {
			return q, err
		}
		q.rows = append(slices.DeleteFunc(q.rows, func(r row) bool { return r.owner == id }), exact.rows...)
		q.byOwner[id] = exact.rows
	}
	return q, nil
}

var recordStart = regexp.MustCompile(`(?m)^JobId=(\d+) ArrayJobId=(\d+) ArrayTaskId=(\S+)(?: ArrayTaskThrottle=(\d+))? JobName=`)

// readArray lists each record of one array.
func readArray(ctx context.Context, cluster backend.Cluster, id string) (queue, error) {
	result, err := run(ctx, cluster, `printf '%(%s)T\n' -1; `+shell.Join("scontrol", "--all", "--oneliner", "show", "job", id))
	switch {
	case err != nil:
		return queue{}, err
	case result.Status != 0 && strings.Contains(string(result.Stderr)+string(result.Stdout), "Invalid job id"):
		return queue{}, nil
	case result.Status != 0:
		return queue{}, errors.New(result.Complaint())
	}
	clock, listing, _ := strings.Cut(string(result.Stdout), "\n")
	q := queue{now: number(clock)}
	starts := recordStart.FindAllStringSubmatchIndex(listing, -1)
	for _, at := range starts {
		head := func(n int) string { return listing[max(at[2*n], 0):max(at[2*n+1], 0)] }
		// The name may hold anything. Of what follows it, the settings read here come before any other text of the user's.
		_, settings, _ := strings.Cut(listing[at[1]:], " UserId=")
		settings, _, _ = strings.Cut(settings, " NumCPUs=")
		setting := func(key string) string {
			_, value, _ := strings.Cut(settings, " "+key+"=")
			value, _, _ = strings.Cut(value, " ")
			return strings.TrimPrefix(value, "(null)")
		}
		array, err := sbatch.ParseArray(head(3))
		if err != nil || head(2) != id {
			continue
		}
		q.rows = append(q.rows, row{
			id: head(1), name: sbatch.JoinTasks(id, array.Indices), owner: id, tasks: array.Indices, throttle: int(number(head(4))),
			state: setting("JobState"), reason: setting("Reason"), held: setting("Priority") == "0", restarts: int(number(setting("Restarts"))),
			dependency: setting("Dependency"), submitted: number(setting("SubmitTime")), begins: number(setting("EligibleTime")),
			started: number(setting("StartTime")), ended: number(setting("EndTime")), exit: setting("ExitCode"), nodes: setting("NodeList"),
		})
	}
	if len(starts) == 0 && !strings.HasPrefix(listing, "JobId=") {
		return queue{}, fmt.Errorf("scontrol's answer is not a job: %.100q", listing)
	}
	q.byOwner = map[string][]row{id: q.rows}
	return q, nil
}

func tasksOf(rows []row, now int64) *job.Tasks {
	parts := make([]job.Part, len(rows))
	throttle := job.UnknownThrottle
	for i, r := range rows {
		parts[i], throttle = job.Part{Indices: r.tasks, Status: r.status(now)}, max(throttle, r.throttle)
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
			array, tasks := sbatch.SplitTasks(term.Job)
			if term.Kind == "aftercorr" && tasks.IsZero() {
				tasks = r.tasks
			}
			if _, misled := dependency.AfterSuccess(term.Job); array == id && misled {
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
func (s *slurm) Throttle(ctx context.Context, cluster backend.Cluster, array job.Handle, tasks int) (job.Status, error) {
	update, err := run(ctx, cluster, shell.Join("scontrol", "update", "JobId="+array.ID, "ArrayTaskThrottle="+strconv.Itoa(tasks)))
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

func (s *slurm) Acquit(ctx context.Context, cluster backend.Cluster, array job.Handle, tasks job.Indices) error {
	return s.deliver(ctx, cluster, &notice{handle: array, rewrite: afterTasks(array.ID, tasks)})
}

// afterTasks treats some tasks of an array as completed, for the jobs that name them and for the tasks that correspond to them.
func afterTasks(id string, succeeded job.Indices) rewrite {
	return func(r row) (row, bool) {
		dependency, changed := sbatch.ParseDependency(r.dependency), false
		for _, term := range dependency.Terms {
			if array, task := sbatch.SplitTasks(term.Job); array == id && !task.Among(succeeded).IsZero() {
				var applied bool
				dependency, applied = dependency.AfterEnd(term.Job)
				changed = changed || applied
			}
		}
		if tasks := r.tasks.Among(succeeded); !changed && !tasks.IsZero() {
			dependency, changed = dependency.AfterCorresponding(id)
			r.name = sbatch.JoinTasks(r.owner, tasks)
		}
		r.dependency = dependency.String()
		return r, changed
	}
}

func (s *slurm) CancelTasks(ctx context.Context, cluster backend.Cluster, array job.Handle, tasks job.Indices) error {
	q, err := readArray(ctx, cluster, array.ID)
	if status := q.status(array); err == nil && status.Tasks != nil {
		// One argument may be only so long.
		for some := range slices.Chunk(slices.Collect(tasks.Among(status.Tasks.Live).All()), 10_000) {
			err = errors.Join(err, s.Cancel(ctx, cluster, []job.Handle{{ID: sbatch.JoinTasks(array.ID, job.IndicesOf(some...))}}))
		}
	}
	return err
}

func (s *slurm) Recall(ctx context.Context, cluster backend.Cluster, array job.Handle, _ job.Indices) (job.Tasks, error) {
	rows, err := readAccounts(ctx, cluster, []string{array.ID})
	if errors.Is(err, errNoAccounts) {
		err = nil
	}
	return *tasksOf(rows[array.ID], 0), err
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
