package main

import (
	"context"
	"errors"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

var errNoAccounts = errors.New("the cluster keeps no accounts")

// sacct lists the user's jobs without their steps.
func sacct(ctx context.Context, cluster backend.Cluster, options ...string) (string, error) {
	return sacctWithSteps(ctx, cluster, append([]string{"--allocations"}, options...)...)
}

func sacctWithSteps(ctx context.Context, cluster backend.Cluster, options ...string) (string, error) {
	words := []string{"sacct", "--noheader", "--parsable2"}
	listing, err := tools.Output(ctx, cluster, shell.Join(append(words, options...)...)+` --user="$UID"`)
	if failed := remote.Failure(err); failed.Status == kit.StatusNotFound ||
		strings.Contains(string(failed.Stderr), "accounting storage is disabled") {
		return "", errNoAccounts
	}
	return listing, err
}

// readAccounts returns sacct's rows for some jobs, by the id that sbatch printed.
func readAccounts(ctx context.Context, cluster backend.Cluster, ids []string) (map[string][]row, error) {
	listing, err := sacct(ctx, cluster, "--federation", "--format=JobID,State,ExitCode,NodeList,Start,End",
		"--jobs="+strings.Join(ids, ","))
	if err != nil {
		return nil, err
	}
	byOwner := map[string][]row{}
	for line := range strings.Lines(listing) {
		if f := strings.Split(strings.TrimSpace(line), "|"); len(f) == 6 {
			r := row{
				owner: f[0][:strings.IndexAny(f[0]+"_", "_+")], state: f[1], exit: f[2],
				nodes: strings.TrimPrefix(f[3], "None assigned"), started: number(f[4]), ended: number(f[5]),
			}
			_, r.tasks = job.SplitTasks(f[0])
			byOwner[r.owner] = append(byOwner[r.owner], r)
		}
	}
	return byOwner, nil
}

// addAccounts fills in how Gone jobs ended, where the site keeps accounts. Without them they stay Gone.
func addAccounts(ctx context.Context, cluster backend.Cluster, statuses []job.Status) {
	isUntold := func(status job.Status) bool {
		return status.State == job.Gone && !status.IDReused || status.Native == revoked
	}
	var ids []string
	for _, status := range statuses {
		if isUntold(status) {
			ids = append(ids, status.ID)
		}
	}
	if len(ids) == 0 {
		return
	}
	byOwner, _ := readAccounts(ctx, cluster, ids)
	for i, status := range statuses {
		recorded := combine(partsIn(byOwner, status.ID), 0)
		if isUntold(status) && recorded.State.Ended() && recorded.State != job.Gone {
			recorded.Handle, recorded.Awaited = status.Handle, status.Awaited
			statuses[i] = recorded
		}
	}
}
