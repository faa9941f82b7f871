package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// A remark is the true result of one job or task, for its placeholder's row in the accounts.
type remark struct {
	name    string
	outcome job.Outcome
	written bool
}

// Account waits for the controller to tell the accounts of a placeholder. It does so within five seconds, and of a
// task only once that has been cancelled.
func (s *slurm) Account(ctx context.Context, cluster backend.Cluster, handle job.Handle, outcome job.Outcome) error {
	const tries, rest = 10, time.Second
	remarks := []*remark{{name: handle.ID, outcome: outcome}}
	if array, tasks := job.SplitTasks(handle.ID); !tasks.IsZero() {
		remarks = nil
		for index := range tasks.All() {
			remarks = append(remarks, &remark{name: fmt.Sprint(array, "_", index), outcome: outcome})
		}
	}
	for range tries {
		err := s.remarks.Join(clusterKey(cluster), rest, remarks, func(batch [][]*remark) error {
			// One argument may be only so long.
			for some := range slices.Chunk(slices.Concat(batch...), 5000) {
				if err := writeRemarks(ctx, cluster, some); err != nil {
					return err
				}
			}
			return nil
		})
		if errors.Is(err, errNoAccounts) {
			return nil
		}
		remarks = slices.DeleteFunc(remarks, func(r *remark) bool { return r.written })
		if err != nil || len(remarks) == 0 {
			return err
		}
	}
	return fmt.Errorf("the accounts do not show the end of job %s", remarks[0].name)
}

// writeRemarks changes the rows that the accounts have, with one command for all that get the same. A remark counts as
// written once its placeholder has ended or lingers, since on some sites a cancel puts the user's comment back.
func writeRemarks(ctx context.Context, cluster backend.Cluster, remarks []*remark) error {
	var names []string
	for _, r := range remarks {
		names = append(names, r.name)
	}
	listing, err := sacct(ctx, cluster, "--delimiter="+separator, "--format=JobID,State,Comment",
		"--jobs="+strings.Join(names, ","))
	if err != nil {
		return err
	}
	q, err := readQueue(ctx, cluster, "")
	if err != nil {
		return err
	}
	rows, namesBySettings := parseComments(listing), map[string][]string{}
	for _, r := range remarks {
		row, found := rows[r.name]
		if !found || row.state != job.Cancelled && row.state != job.Pending {
			r.written = found
			continue
		}
		settings := shell.Join(remarkSettings(row.comment, r.outcome)...)
		namesBySettings[settings] = append(namesBySettings[settings], r.name)
		r.written = row.state == job.Cancelled || len(q.pending(job.Handle{ID: r.name})) > 0
	}
	var commands []string
	for _, settings := range slices.Sorted(maps.Keys(namesBySettings)) {
		jobs := shell.Quote("JobID=" + strings.Join(namesBySettings[settings], ","))
		commands = append(commands, "sacctmgr --immediate modify job where "+jobs+" set "+settings)
	}
	if commands != nil {
		_, err = tools.Output(ctx, cluster, strings.Join(commands, " && "))
	}
	return err
}

type commented struct {
	state   job.State
	comment string
}

// parseComments reads rows of an id, a state and a comment, which may hold line breaks.
func parseComments(listing string) map[string]commented {
	rows, last := map[string]commented{}, ""
	for line := range strings.SplitSeq(strings.TrimSuffix(listing, "\n"), "\n") {
		f := strings.SplitN(line, separator, 3)
		if len(f) < 3 {
			rows[last] = commented{rows[last].state, rows[last].comment + "\n" + line}
			continue
		}
		state, _ := parseState(f[1])
		last = strings.TrimSuffix(f[0], "+0")
		rows[last] = commented{state, f[2]}
	}
	return rows
}

// remarkSettings leaves a comment alone if sacctmgr would not store it as it is.
func remarkSettings(comment string, outcome job.Outcome) []string {
	code, signal := 0, outcome.Signal
	if outcome.ExitCode != nil && signal == 0 {
		code = *outcome.ExitCode
	}
	settings := []string{fmt.Sprint("DerivedExitCode=", code<<8|signal)}
	place := "on " + cmp.Or(outcome.Cluster, "a peer")
	result := fmt.Sprintf("%s %d:%d %s", strings.ToUpper(string(outcome.State)), code, signal, place)
	comment = sbatch.WithRemark(comment, result)
	if !strings.ContainsAny(comment, `'"\`) {
		settings = append(settings, "Comment="+comment)
	}
	return settings
}
