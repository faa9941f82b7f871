package main

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// readJobs lists all of the user's jobs, with the true records of the named arrays of the user's own and of
// the arrays that depend on them. squeue folds a pending task into its array's row, whatever sets it apart.
func readJobs(ctx context.Context, cluster backend.Cluster, handles []job.Handle) (queue, error) {
	q, err := readQueue(ctx, cluster, "")
	if err != nil {
		return q, err
	}
	q.named = handles
	named, folded := map[string]bool{}, map[string]bool{}
	for _, handle := range handles {
		if handle.Folder == "" || gate.IsHomes(handle.Folder) {
			id, _ := job.SplitTasks(handle.ID)
			named[id] = true
		}
	}
	for _, r := range q.rows {
		corresponds := func(term sbatch.Term) bool { return term.Kind == "aftercorr" && named[term.Job] }
		if !r.tasks.IsZero() && r.isPending() &&
			(named[r.owner] || slices.ContainsFunc(sbatch.ParseDependency(r.dependency).Terms, corresponds)) {
			folded[r.owner] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(folded)) {
		exact, err := readArray(ctx, cluster, id)
		if err != nil {
			return q, err
		}
		for i := range exact.rows {
			exact.rows[i].jobName = q.byOwner[id][0].jobName
		}
		q.rows = append(slices.DeleteFunc(q.rows, func(r row) bool { return r.owner == id }), exact.rows...)
		q.byOwner[id] = exact.rows
	}
	return q, nil
}

var recordStart = regexp.MustCompile(
	`(?m)^JobId=(\d+) ArrayJobId=(\d+) ArrayTaskId=(\S+)(?: ArrayTaskThrottle=(\d+))? JobName=`)

// readArray lists each record of one array. None is federated: Slurm's own federation runs an array only on the
// cluster that it was submitted to.
func readArray(ctx context.Context, cluster backend.Cluster, id string) (queue, error) {
	answer, err := askWithClock(ctx, cluster, "scontrol", "--all", "--oneliner", "show", "job", id)
	switch {
	case isUnknownJob(err):
		return queue{}, nil
	case err != nil:
		return queue{}, err
	}
	clock, listing, _ := strings.Cut(answer, "\n")
	q := queue{now: number(clock)}
	starts := recordStart.FindAllStringSubmatchIndex(listing, -1)
	for _, at := range starts {
		head := func(n int) string { return listing[max(at[2*n], 0):max(at[2*n+1], 0)] }
		// The name may hold anything. Of what follows it, the settings read here come before any
		// other text of the user's.
		_, settings, _ := strings.Cut(listing[at[1]:], " UserId=")
		settings, _, _ = strings.Cut(settings, " OverSubscribe=")
		setting := func(key string) string {
			_, value, _ := strings.Cut(settings, " "+key+"=")
			value, _, _ = strings.Cut(value, " ")
			return strings.TrimPrefix(value, "(null)")
		}
		array, err := sbatch.ParseArray(head(3))
		if err != nil || head(2) != id {
			continue
		}
		q.rows = append(q.rows, row{
			id:         head(1),
			name:       job.JoinTasks(id, array.Indices),
			owner:      id,
			tasks:      array.Indices,
			throttle:   int(number(head(4))),
			state:      setting("JobState"),
			reason:     setting("Reason"),
			held:       setting("Priority") == "0",
			restarts:   int(number(setting("Restarts"))),
			dependency: setting("Dependency"),
			submitted:  number(setting("SubmitTime")),
			begins:     number(setting("EligibleTime")),
			started:    number(setting("StartTime")),
			ended:      number(setting("EndTime")),
			exit:       setting("ExitCode"),
			nodes:      setting("NodeList"),
			mark:       sbatch.ParseMark(setting("DelayBoot")),
		})
	}
	if len(starts) == 0 && !strings.HasPrefix(listing, "JobId=") {
		return queue{}, fmt.Errorf("scontrol's answer is not a job: %.100q", listing)
	}
	q.byOwner = map[string][]row{id: q.rows}
	return q, nil
}
