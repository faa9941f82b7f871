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
	all, namesakes := map[string]job.Awaited{}, q.namesakes()
	for _, r := range q.rows {
		if !r.isPending() {
			continue
		}
		dependency := sbatch.ParseDependency(r.dependency)
		for _, term := range dependency.Terms {
			awaited := all[term.Job]
			awaited.Success = awaited.Success || q.misleads(r, dependency, term)
			delay := int(number(term.Delay))
			_, waits := dependency.AfterStart(term.Job, math.MaxInt64)
			if waits && term.Kind == "after" && (!awaited.Start || delay < awaited.StartDelay) {
				awaited.Start, awaited.StartDelay = true, delay
			}
			all[term.Job] = awaited
		}
		for _, placeholder := range namesakes.inTheWayOf(r) {
			awaited := all[placeholder.owner]
			awaited.Success = true
			all[placeholder.owner] = awaited
		}
	}
	return all
}

// misleads reports whether a term of a row would have to be rewritten if its job had ended elsewhere.
func (q queue) misleads(r row, dependency sbatch.Dependency, term sbatch.Term) bool {
	if !slices.ContainsFunc(q.byOwner[term.Job], row.outlivesItsJob) {
		_, misled := dependency.AfterSuccess(term.Job)
		return misled
	}
	// A placeholder that is still queued makes no term fail, and tasks that correspond are judged one by one.
	_, misled := dependency.AfterEnd(term.Job)
	return misled && !term.Failed && (term.Kind != "aftercorr" || r.tasks.IsZero() ||
		q.byOwner[term.Job][0].tasks.IsZero())
}

// namesakes holds the jobs that have not ended, for each name that a placeholder has kept beyond its job's end.
type namesakes map[string][]row

func (q queue) namesakes() namesakes {
	byName := namesakes{}
	for _, r := range q.rows {
		if r.outlivesItsJob() {
			byName[r.jobName] = nil
		}
	}
	for _, r := range q.rows {
		state, _ := parseState(r.state)
		if others, kept := byName[r.jobName]; kept && !state.Ended() {
			byName[r.jobName] = append(others, r)
		}
	}
	return byName
}

// inTheWayOf returns the placeholders that a singleton waits for, if it waits for nothing else of its name.
func (n namesakes) inTheWayOf(r row) (placeholders []row) {
	if _, waits := sbatch.ParseDependency(r.dependency).AfterNamesakes(); !waits {
		return nil
	}
	for _, other := range n[r.jobName] {
		switch {
		case other.owner == r.owner, other.isPending() && number(other.id) > number(r.id):
		case other.outlivesItsJob():
			placeholders = append(placeholders, other)
		default:
			return nil
		}
	}
	return placeholders
}

// release is the rewrite of such singletons.
func (n namesakes) release(r row) (row, bool) {
	if n.inTheWayOf(r) == nil {
		return r, false
	}
	return forWholeRows(sbatch.Dependency.AfterNamesakes)(r)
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
		misled, all := false, append(slices.Clip(rewrites), q.namesakes().release)
		for _, r := range q.rows {
			if !r.isPending() {
				continue
			}
			if updates := r.rewritten(all); updates != nil {
				misled = true
				for _, update := range updates {
					commands = append(commands, updateJob(update.name, "Dependency="+update.dependency))
				}
			} else if r.isStranded() {
				// An interrupted call may have rewritten it. The trap keeps this one from leaving it held.
				commands = append(commands, "(trap '' HUP TERM; "+shell.Join("scontrol", "uhold", r.name)+" && "+
					shell.Join("scontrol", "release", r.name)+")")
			}
		}
		if commands == nil || try > tries && !misled {
			return nil
		}
		if try > tries {
			return fmt.Errorf("releasing the jobs that depend on it: %w",
				cmp.Or(failure, errors.New("scontrol did not apply the new dependency")))
		}
		result, err := tools.Run(ctx, cluster,
			"failed=0\n"+strings.Join(commands, " || failed=1\n")+" || failed=1\nexit $failed")
		if err != nil {
			return err
		}
		failure = cmp.Or(result.Err(), failure)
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
	failed := slices.ContainsFunc(sbatch.ParseDependency(r.dependency).Terms,
		func(term sbatch.Term) bool { return term.Failed })
	return r.reason == "DependencyNeverSatisfied" && !r.held && !failed
}
