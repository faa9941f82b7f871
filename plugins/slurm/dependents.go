package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// awaited says, by id, what the pending jobs wait for.
func (q queue) awaited() map[string]job.Awaited {
	all := map[string]job.Awaited{}
	for _, r := range q.rows {
		if state, _ := parseState(r.state); state != job.Pending {
			continue
		}
		dependency := sbatch.ParseDependency(r.dependency)
		for _, term := range dependency.Terms {
			awaited := all[term.Job]
			_, misled := dependency.AfterSuccess(term.Job)
			awaited.Success = awaited.Success || misled
			delay := int(number(term.Delay))
			if _, waits := dependency.AfterStart(term.Job, math.MaxInt64); waits && term.Kind == "after" && (!awaited.Start || delay < awaited.StartDelay) {
				awaited.Start, awaited.StartDelay = true, delay
			}
			all[term.Job] = awaited
		}
	}
	return all
}

// A rewrite returns the dependency that a job should have, and whether that is a change.
type rewrite func(sbatch.Dependency) (sbatch.Dependency, bool)

// rewriteDependents applies the rewrites to every pending job in q.
// An update fails when its job has just ended, so only a job that still needs one counts as a failure.
func rewriteDependents(ctx context.Context, cluster backend.Cluster, q queue, rewrites []rewrite) error {
	const tries = 3
	var failure error
	for try := 0; len(rewrites) > 0; try++ {
		var commands []string
		misled := false
		for _, r := range q.rows {
			if state, _ := parseState(r.state); state != job.Pending {
				continue
			}
			name := sbatch.WithoutThrottle(r.name)
			if dependency, changed := r.rewritten(rewrites); changed {
				misled = true
				commands = append(commands, shell.Join("scontrol", "update", "JobId="+name, "Dependency="+dependency.String()))
			} else if r.isStranded() {
				// An interrupted call may have rewritten it. The trap keeps this one from leaving it held.
				commands = append(commands, "(trap '' HUP TERM; "+shell.Join("scontrol", "uhold", name)+" && "+shell.Join("scontrol", "release", name)+")")
			}
		}
		if commands == nil || try > tries && !misled {
			return nil
		}
		if try > tries {
			return fmt.Errorf("releasing the jobs that depend on it: %w", cmp.Or(failure, errors.New("scontrol did not apply the new dependency")))
		}
		result, err := run(ctx, cluster, "failed=0\n"+strings.Join(commands, " || failed=1\n")+" || failed=1\nexit $failed")
		if err != nil {
			return err
		}
		if result.Status != 0 {
			failure = errors.New(result.Complaint())
		}
		if q, err = readQueue(ctx, cluster, ""); err != nil {
			return err
		}
	}
	return nil
}

func (r row) rewritten(rewrites []rewrite) (dependency sbatch.Dependency, changed bool) {
	dependency = sbatch.ParseDependency(r.dependency)
	for _, apply := range rewrites {
		var applied bool
		dependency, applied = apply(dependency)
		changed = changed || applied
	}
	return dependency, changed
}

// isStranded reports whether Slurm has given up on a dependency that can be met. An update does not change
// its mind while the job's partition is down, and nothing does later but a hold and a release.
func (r row) isStranded() bool {
	failed := slices.ContainsFunc(sbatch.ParseDependency(r.dependency).Terms, func(term sbatch.Term) bool { return term.Failed })
	return r.reason == "DependencyNeverSatisfied" && !r.held && !failed
}
