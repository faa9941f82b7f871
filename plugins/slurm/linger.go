package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
)

const (
	// longestStay bounds MinJobAge, and stands in for one of 0, with which Slurm forgets no job.
	longestStay = 24 * time.Hour
	// strangerRecheck is how long a placeholder stays at a time for the sake of another user's job.
	strangerRecheck = 10 * time.Minute
)

// Linger keeps the placeholder for as long as Slurm would have remembered the job. Until then Slurm would judge a new
// dependent by a cancelled placeholder at once; one that is pending makes it wait to be rewritten.
func (s *slurm) Linger(
	ctx context.Context, cluster backend.Cluster, handle job.Handle, outcome job.Outcome, since time.Duration,
) (time.Duration, error) {
	home, err := s.sites.get(ctx, cluster)
	if err != nil {
		return 0, err
	}
	// Slurm keeps a job that has ended for so long.
	age := time.Duration(number(strings.TrimSuffix(home.config["minjobage"], "sec"))) * time.Second
	memory := min(cmp.Or(age, longestStay), longestStay)
	n := &notice{handle: handle, rewrite: afterOutcome(handle.ID, outcome), succeeded: outcome.State == job.Completed}
	if err := s.deliver(ctx, cluster, n); err != nil || !n.lingers {
		return 0, err
	}
	if since < memory || !n.succeeded {
		return max(memory-since, 0), nil
	}
	waiting, err := s.strangers(ctx, cluster, handle.ID)
	if slices.ContainsFunc(waiting, func(other stranger) bool { return other.term.Kind == "afternotok" }) {
		return strangerRecheck, nil
	}
	return 0, err
}
