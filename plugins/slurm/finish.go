package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

func (s *slurm) Announce(ctx context.Context, cluster backend.Cluster, handle job.Handle, running time.Duration) error {
	started := func(d sbatch.Dependency) (sbatch.Dependency, bool) { return d.AfterStart(handle.ID, running) }
	return s.deliver(ctx, cluster, &notice{handle: handle, rewrite: started})
}

// Finish cancels the placeholder. To dependents that is a failure, so after a success they are rewritten
// first, and again afterwards for any that were submitted in between.
func (s *slurm) Finish(ctx context.Context, cluster backend.Cluster, handle job.Handle, outcome job.Outcome) error {
	n := &notice{handle: handle, remove: true}
	if outcome.State == job.Completed {
		n.rewrite = func(d sbatch.Dependency) (sbatch.Dependency, bool) { return d.AfterSuccess(handle.ID) }
	}
	return s.deliver(ctx, cluster, n)
}

// A notice tells home what has become of the job behind a placeholder.
type notice struct {
	handle job.Handle
	// rewrite is nil if dependents need none.
	rewrite rewrite
	remove  bool

	served bool
	err    error
}

// deskRest is the least time between two batches, in which the next one gathers.
const deskRest = time.Second

// A desk serves one cluster's notices in batches. They share their scans of the queue, and no two
// rewrite the same dependent at once.
type desk struct {
	mu      sync.Mutex
	waiting []*notice

	// serving guards servedAt and the results in the notices.
	serving  sync.Mutex
	servedAt time.Time
}

// deliver has whichever caller is first in line serve all who wait, since a connection lasts only as long as its call.
func (s *slurm) deliver(ctx context.Context, cluster backend.Cluster, n *notice) error {
	stored, _ := s.desks.LoadOrStore(clusterKey(cluster), &desk{})
	d := stored.(*desk)
	d.mu.Lock()
	d.waiting = append(d.waiting, n)
	d.mu.Unlock()

	d.serving.Lock()
	defer d.serving.Unlock()
	if n.served {
		return n.err
	}
	time.Sleep(time.Until(d.servedAt.Add(deskRest)))
	d.mu.Lock()
	batch := d.waiting
	d.waiting = nil
	d.mu.Unlock()
	err := serve(ctx, cluster, batch)
	d.servedAt = time.Now()
	for _, each := range batch {
		if each.served = true; each.err == nil {
			each.err = err
		}
	}
	return n.err
}

// serve returns the error that concerns the whole batch.
func serve(ctx context.Context, cluster backend.Cluster, batch []*notice) error {
	q, err := readQueue(ctx, cluster, "")
	if err != nil {
		return err
	}
	var before, after []rewrite
	var placeholders []string
	for _, n := range batch {
		status := q.status(n.handle)
		removes := n.remove && !status.State.Ended()
		if status.Usurped {
			continue
		}
		if removes && !status.Parked {
			n.err = backend.Later(errors.New("its job is no longer parked"))
			continue
		}
		if removes {
			placeholders = append(placeholders, n.handle.ID)
		}
		if n.rewrite != nil {
			if before = append(before, n.rewrite); removes {
				after = append(after, n.rewrite)
			}
		}
	}
	if err := rewriteDependents(ctx, cluster, q, before); err != nil || placeholders == nil {
		return err
	}
	var script strings.Builder
	for _, id := range placeholders {
		script.WriteString(shell.Join("scontrol", "update", "JobId="+id, "MailType=NONE") + " 2>/dev/null\n")
	}
	if _, err := output(ctx, cluster, script.String()+"scancel --quiet -- "+shell.Join(placeholders...)); err != nil || after == nil {
		return err
	}
	if q, err = readQueue(ctx, cluster, ""); err != nil {
		return err
	}
	return rewriteDependents(ctx, cluster, q, after)
}
