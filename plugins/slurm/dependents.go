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

// rewriteDependents gives every pending job the dependency that rewrite returns for it.
// An update fails when its job has just ended, so only a job that still needs one counts as a failure.
func rewriteDependents(ctx context.Context, cluster backend.Cluster, rewrite func(sbatch.Dependency) (sbatch.Dependency, bool)) error {
	const tries = 3
	for try := 1; ; try++ {
		q, err := readQueue(ctx, cluster, "")
		if err != nil {
			return err
		}
		var updates []string
		for _, r := range q.rows {
			rewritten, changed := rewrite(sbatch.ParseDependency(r.dependency))
			if state, _ := parseState(r.state); changed && state == job.Pending {
				updates = append(updates, shell.Join("scontrol", "update", "JobId="+sbatch.WithoutThrottle(r.name), "Dependency="+rewritten.String())+" || failed=1")
			}
		}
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
	}
}
