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
		if !r.isPending() {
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

// A rewrite returns a row with the dependency that it should have, and whether that is a change.
// It narrows the row's name if only some of its tasks are concerned.
type rewrite func(row) (row, bool)

func forWholeRows(apply func(sbatch.Dependency) (sbatch.Dependency, bool)) rewrite {
	return func(r row) (row, bool) {
		dependency, changed := apply(sbatch.ParseDependency(r.dependency))
		r.dependency = dependency.String()
		return r, changed
	}
}

// rewriteDependents applies the rewrites to every pending job in q.
// An update fails when its job has just ended, so only a job that still needs one counts as a failure.
func rewriteDependents(ctx context.Context, cluster backend.Cluster, q queue, rewrites []rewrite) error {
	const tries = 3
	var failure error
	for try := 0; len(rewrites) > 0; try++ {
		var commands []string
		misled := false
		for _, r := range q.rows {
			if !r.isPending() {
				continue
			}
			if updates := r.rewritten(rewrites); updates != nil {
				misled = true
				for _, update := range updates {
					commands = append(commands, shell.Join("scontrol", "update", "JobId="+update.name, "Dependency="+update.dependency))
				}
			} else if name := r.name; r.isStranded() {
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
		if q, err = readJobs(ctx, cluster, q.named); err != nil {
			return err
		}
	}
	return nil
}

// rewritten returns the row as it should be, or if only parts of it should change, those.
func (r row) rewritten(rewrites []rewrite) (parts []row) {
	wholly := false
	for _, apply := range rewrites {
		switch next, changed := apply(r); {
		case !changed:
		case next.name == r.name:
			r, wholly = next, true
		default:
			parts = append(parts, next)
		}
	}
	if wholly {
		return []row{r}
	}
	return parts
}

// isStranded reports whether Slurm has given up on a dependency that can be met. An update does not change
// its mind while the job's partition is down, and nothing does later but a hold and a release.
func (r row) isStranded() bool {
	failed := slices.ContainsFunc(sbatch.ParseDependency(r.dependency).Terms, func(term sbatch.Term) bool { return term.Failed })
	return r.reason == "DependencyNeverSatisfied" && !r.held && !failed
}
