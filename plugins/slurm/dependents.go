package main

import (
	"context"
	"fmt"
	"math"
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
	for try := 1; ; try++ {
		updates := q.updates(rewrites)
		if len(updates) == 0 {
			return nil
		}
		result, err := run(ctx, cluster, "failed=0\n"+strings.Join(updates, "\n")+"\nexit $failed")
		if err != nil || result.Status == 0 {
			return err
		}
		if try == tries {
			return fmt.Errorf("releasing the jobs that depend on it: %s", result.Complaint())
		}
		if q, err = readQueue(ctx, cluster, ""); err != nil {
			return err
		}
	}
}

func (q queue) updates(rewrites []rewrite) (commands []string) {
	for _, r := range q.rows {
		if state, _ := parseState(r.state); state != job.Pending || r.dependency == "" {
			continue
		}
		dependency, needed := sbatch.ParseDependency(r.dependency), false
		for _, apply := range rewrites {
			var changed bool
			dependency, changed = apply(dependency)
			needed = needed || changed
		}
		if needed {
			commands = append(commands, shell.Join("scontrol", "update", "JobId="+sbatch.WithoutThrottle(r.name), "Dependency="+dependency.String())+" || failed=1")
		}
	}
	return commands
}
