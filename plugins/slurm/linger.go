package main

import (
	"context"
	"regexp"
	"slices"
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
	memory, err := s.memory(ctx, cluster)
	if err != nil {
		return 0, err
	}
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

var minJobAge = regexp.MustCompile(`(?m)^MinJobAge *= *(\d{1,9})`)

type knownMemory struct {
	length time.Duration
	readAt time.Time
}

// memory returns how long the controller remembers a job that has ended.
func (s *slurm) memory(ctx context.Context, cluster backend.Cluster) (time.Duration, error) {
	stored, _ := s.memories.Load(clusterKey(cluster))
	if known, _ := stored.(knownMemory); time.Since(known.readAt) < siteLife {
		return known.length, nil
	}
	config, err := tools.Output(ctx, cluster, "scontrol show config")
	if err != nil {
		return 0, err
	}
	length := longestStay
	if match := minJobAge.FindStringSubmatch(config); match != nil && number(match[1]) > 0 {
		length = min(time.Duration(number(match[1]))*time.Second, longestStay)
	}
	s.memories.Store(clusterKey(cluster), knownMemory{length, time.Now()})
	return length, nil
}
