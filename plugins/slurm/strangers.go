package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// A stranger is another user's pending job, with one of the terms that it waits for. Only its owner may rewrite that.
type stranger struct {
	user, id string
	term     sbatch.Term
}

// strangers returns those that wait for a job, a task, or that task's array.
// Calls that come together share one listing.
func (s *slurm) strangers(ctx context.Context, cluster backend.Cluster, name string) ([]stranger, error) {
	var all []stranger
	err := s.listings.Join(clusterKey(cluster), 0, &all, func(batch []*[]stranger) error {
		listing, err := tools.Output(ctx, cluster,
			`echo "$UID"; squeue --all --noheader --states=PENDING --format='%U %u %F %E'`)
		found := parseStrangers(listing)
		for _, answer := range batch {
			*answer = found
		}
		return err
	})
	array, _ := job.SplitTasks(name)
	return slices.DeleteFunc(slices.Clone(all), func(other stranger) bool {
		return other.term.Job != name && other.term.Job != array
	}), err
}

// parseStrangers reads the user's own number, and then a line for each job.
func parseStrangers(answer string) (strangers []stranger) {
	uid, listing, _ := strings.Cut(answer, "\n")
	for line := range strings.Lines(listing) {
		f := strings.Fields(line)
		if len(f) != 4 || f[0] == uid {
			continue
		}
		for _, term := range sbatch.ParseDependency(f[3]).Terms {
			if term.Job != "" && !term.Failed {
				strangers = append(strangers, stranger{user: f[1], id: f[2], term: term})
			}
		}
	}
	return strangers
}

// checkStrangers refuses a job whose result another user's job would have to hear.
func (s *slurm) checkStrangers(ctx context.Context, cluster backend.Cluster, name string) error {
	waiting, err := s.strangers(ctx, cluster, name)
	if err != nil || len(waiting) == 0 {
		return err
	}
	return backend.Refused(fmt.Errorf("job %s of the user %s waits for it, "+
		"and could not be told how it ended elsewhere",
		waiting[0].id, waiting[0].user))
}
