package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// historyDepth bounds the search for a job that the history does not have.
const historyDepth = "50000"

// journalsOf returns the log of each attempt, which is empty if there is none.
func journalsOf(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]string, error) {
	commands := make([]string, len(jobs))
	for i, handle := range jobs {
		commands[i] = fmt.Sprintf(`[ ! -e %[1]s ] || printf '%%s\n' "$(<%[1]s)"`,
			shell.Quote(gate.JournalPath(handle.Folder)))
	}
	return ask(ctx, cluster, commands...)
}

func (h *htcondor) readJournals(
	ctx context.Context, cluster backend.Cluster, jobs []job.Handle,
) (map[job.Handle]job.Status, error) {
	journals, err := journalsOf(ctx, cluster, jobs)
	ends := map[job.Handle]job.Status{}
	for i, journal := range journals {
		ends[jobs[i]] = readJournal(journal, jobs[i].ID)
		h.pool(cluster).noteHold(ends[jobs[i]].Reason)
	}
	return ends, err
}

// searchHistory returns a command that fails if condor_history does, unless that is because the pool keeps no history
// that users may read. A job that is not in its answer is taken to have been removed.
func searchHistory(schedd, attributes string, matches int, constraint string) string {
	return at(schedd, "condor_history", "-long", "-attributes", attributes, "-match", strconv.Itoa(matches),
		"-scanlimit", historyDepth, "-constraint", constraint) + " || " + shell.Join("keeps_no_history", schedd)
}

func history(
	ctx context.Context, cluster backend.Cluster, groups []group, wanted func(job.Handle) bool,
) (map[job.Handle]condor.Ad, error) {
	var commands []string
	var batches [][]job.Handle
	for _, g := range groups {
		sought := slices.DeleteFunc(slices.Clone(g.jobs), func(handle job.Handle) bool { return !wanted(handle) })
		for jobs := range slices.Chunk(sought, batchSize) {
			commands = append(commands, searchHistory(g.schedd, statusAttributes, len(jobs), constraint(jobs...)))
			batches = append(batches, jobs)
		}
	}
	answers, err := ask(ctx, cluster, commands...)
	past := map[job.Handle]condor.Ad{}
	for i, answer := range answers {
		ads := condor.ParseAds(answer)
		for _, handle := range batches[i] {
			past[handle], _ = pick(ads, handle)
		}
	}
	return past, err
}
