package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

func (s *slurm) Announce(ctx context.Context, cluster backend.Cluster, handle job.Handle, running time.Duration) error {
	started := func(d sbatch.Dependency) (sbatch.Dependency, bool) { return d.AfterStart(handle.ID, running) }
	return s.deliver(ctx, cluster, &notice{handle: handle, rewrite: forWholeRows(started)})
}

// Finish cancels the placeholder. To dependents that is a failure, so after a success they are rewritten
// first, and again afterwards for any that were submitted in between.
func (s *slurm) Finish(ctx context.Context, cluster backend.Cluster, handle job.Handle, outcome job.Outcome) error {
	n := &notice{handle: handle, remove: true}
	if outcome.State == job.Completed {
		n.rewrite = afterOutcome(handle.ID, outcome)
	}
	return s.deliver(ctx, cluster, n)
}

// afterOutcome tells dependents how a job, an array or some tasks have ended, whether or not the placeholder stays.
func afterOutcome(name string, outcome job.Outcome) rewrite {
	switch array, tasks := job.SplitTasks(name); {
	case outcome.State != job.Completed:
		return forWholeRows(func(d sbatch.Dependency) (sbatch.Dependency, bool) { return d.AfterFailure(name) })
	case tasks.IsZero():
		return forWholeRows(func(d sbatch.Dependency) (sbatch.Dependency, bool) { return d.AfterEnd(name) })
	default:
		return afterTasks(array, tasks)
	}
}

// A notice tells home what has become of the job behind a placeholder.
type notice struct {
	handle job.Handle
	// rewrite is nil if dependents need none.
	rewrite rewrite
	remove  bool
	// succeeded has the placeholder marked as one that outlives its job.
	succeeded bool

	// lingers says that all that is left of the job in the queue is so marked.
	lingers bool
	err     error
}

const noticeRest = 300 * time.Millisecond

// deliver lets notices share their scans of the queue, and keeps two from rewriting the same dependent at once.
func (s *slurm) deliver(ctx context.Context, cluster backend.Cluster, n *notice) error {
	err := s.notices.Join(clusterKey(cluster), noticeRest, n, func(batch []*notice) error {
		return serveNotices(ctx, cluster, batch)
	})
	return cmp.Or(n.err, err)
}

// serveNotices returns the error that concerns the whole batch.
func serveNotices(ctx context.Context, cluster backend.Cluster, batch []*notice) error {
	var handles []job.Handle
	for _, n := range batch {
		handles = append(handles, job.Handle{ID: n.handle.ID})
	}
	q, err := readJobs(ctx, cluster, handles)
	if err != nil {
		return err
	}
	var before, after []rewrite
	var placeholders, marking []string
	unmarked := map[string][]row{}
	for _, n := range batch {
		status, pending := q.status(n.handle), q.pending(n.handle)
		removes := n.remove && !status.State.Ended()
		if status.IDReused {
			continue
		}
		if (removes || n.succeeded && !status.State.Ended()) && !status.Parked {
			n.err = backend.Later(errors.New("its job is no longer parked"))
			continue
		}
		parts := slices.DeleteFunc(slices.Clone(pending), row.outlivesItsJob)
		n.lingers = len(pending) > 0 && (len(parts) == 0 || n.succeeded)
		if n.succeeded && len(parts) > 0 {
			unmarked[parts[0].owner] = append(unmarked[parts[0].owner], parts...)
		}
		if removes {
			placeholders = append(placeholders, n.handle.ID)
		}
		if n.rewrite != nil {
			before = append(before, n.rewrite)
			if removes {
				after = append(after, n.rewrite)
			}
		}
	}
	// The tasks of one array take one update.
	for _, owner := range slices.Sorted(maps.Keys(unmarked)) {
		parts := unmarked[owner]
		marking = append(marking, setMark(nameOf(parts, row.isPending), sbatch.Succeeded)+silence(parts))
	}
	if marking != nil {
		if _, err := tools.Output(ctx, cluster, strings.Join(marking, " && ")); err != nil {
			return err
		}
		if q, err = readJobs(ctx, cluster, handles); err != nil {
			return err
		}
	}
	if err := rewriteDependents(ctx, cluster, q, before); err != nil || placeholders == nil {
		return err
	}
	var script strings.Builder
	for _, id := range placeholders {
		if setting := silence(partsIn(q.byOwner, id)); setting != "" {
			script.WriteString(updateJob(id) + setting + " 2>/dev/null\n")
		}
	}
	_, err = tools.Output(ctx, cluster, script.String()+"scancel --quiet -- "+shell.Join(placeholders...))
	if err != nil || after == nil {
		return err
	}
	if q, err = readJobs(ctx, cluster, handles); err != nil {
		return err
	}
	return rewriteDependents(ctx, cluster, q, after)
}

// silence returns what an update needs in order to turn a placeholder's mail off. The last task of an array sends
// the mail about all of them.
func silence(parts []row) string {
	if parts[0].tasks.IsZero() {
		return " MailType=NONE"
	}
	return ""
}
