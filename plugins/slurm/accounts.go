package main

import (
	"context"
	"errors"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

var errNoAccounts = errors.New("the cluster keeps no accounts")

// readAccounts returns sacct's rows for some jobs, by the id that sbatch printed.
func readAccounts(ctx context.Context, cluster backend.Cluster, ids []string) (map[string][]row, error) {
	result, err := run(ctx, cluster, shell.Join("sacct", "--allocations", "--federation", "--noheader", "--parsable2",
		"--format=JobID,State,ExitCode,NodeList,Start,End", "--jobs="+strings.Join(ids, ","))+` --user="$UID"`)
	switch {
	case err != nil:
		return nil, err
	case result.Status == statusNotFound || strings.Contains(string(result.Stderr), "accounting storage is disabled"):
		return nil, errNoAccounts
	case result.Status != 0:
		return nil, errors.New(result.Complaint())
	}
	byOwner := map[string][]row{}
	for line := range strings.Lines(string(result.Stdout)) {
		if f := strings.Split(strings.TrimSpace(line), "|"); len(f) == 6 {
			r := row{
				owner: f[0][:strings.IndexAny(f[0]+"_", "_+")], state: f[1], exit: f[2],
				nodes: strings.TrimPrefix(f[3], "None assigned"), started: number(f[4]), ended: number(f[5]),
			}
			_, r.tasks = sbatch.SplitTasks(f[0])
			byOwner[r.owner] = append(byOwner[r.owner], r)
		}
	}
	return byOwner, nil
}

// addAccounts fills in how Gone jobs ended, where the site keeps accounts. Without them they stay Gone.
func addAccounts(ctx context.Context, cluster backend.Cluster, statuses []job.Status) {
	isUntold := func(status job.Status) bool {
		return status.State == job.Gone && !status.Usurped || status.Native == revoked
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
		if recorded := combine(partsIn(byOwner, status.ID), 0); isUntold(status) && recorded.State.Ended() && recorded.State != job.Gone {
			recorded.Handle, recorded.Awaited = status.Handle, status.Awaited
			statuses[i] = recorded
		}
	}
}
