package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// arrayThrottle is the %N that squeue shows in a range of tasks and scontrol does not take.
var arrayThrottle = regexp.MustCompile(`%[0-9]+`)

// satisfyDependents rewrites every pending job that waits for id as if id had succeeded.
// An update fails when its job has just ended, so only a job that still needs one counts as a failure.
func satisfyDependents(ctx context.Context, cluster backend.Cluster, id string) error {
	const tries = 3
	for try := 1; ; try++ {
		q, err := readQueue(ctx, cluster, "")
		if err != nil {
			return err
		}
		var updates []string
		for _, r := range q.rows {
			rewritten, changed := sbatch.ParseDependency(r.dependency).AfterSuccess(id)
			if state, _ := parseState(r.state); changed && state == job.Pending {
				name := arrayThrottle.ReplaceAllString(r.name, "")
				updates = append(updates, shell.Join("scontrol", "update", "JobId="+name, "Dependency="+rewritten.String())+" || failed=1")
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
			return fmt.Errorf("releasing the jobs that depend on %s: %s", id, result.Complaint())
		}
	}
}
