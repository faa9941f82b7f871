package slurmcmd

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/shim/slurmview"
)

func (c command) aimsAtHome(args slurmview.Args) bool {
	named := cmp.Or(args.Get("clusters", os.Getenv("SLURM_CLUSTERS")), c.Cluster)
	clusters := strings.Split(strings.ToLower(named), ",")
	return slices.Contains(clusters, c.Cluster) && len(clusters) == 1 || clusters[0] == "all" && len(args.Operands) > 0
}

// exactFilters gives the field of squeue that each of these options of scancel must equal.
// squeue's own filters would take a list, and ignore case.
var exactFilters = [][2]string{
	{"account", "%a"}, {"name", "%j"}, {"partition", "%P"}, {"qos", "%q"}, {"reservation", "%v"}, {"wckey", "%w"},
}

// matchingJobs returns the unfinished jobs that scancel's filters let through, whatever their state.
func (c command) matchingJobs(args slurmview.Args) ([]string, error) {
	const endOfField, endOfRow = "\x1f", "\x1e"
	format, wanted := "%i %K %T", ""
	for _, filter := range exactFilters {
		if value := args.Get(filter[0], ""); args.Has(filter[0]) {
			if filter[0] == "account" || filter[0] == "qos" {
				value = strings.ToLower(value)
			}
			format, wanted = format+endOfField+filter[1], wanted+endOfField+value
		}
	}
	user := args.Get("user", strconv.Itoa(c.UID))
	words := []string{"--all", "--noheader", "--user=" + user, "--format=" + format + endOfRow}
	if args.Has("nodelist") {
		words = append(words, "--nodelist="+args.Get("nodelist", ""))
	}
	withoutPreferences()
	_ = os.Setenv("SLURM_BITSTR_LEN", "0")
	listing, err := c.Query("squeue", words)
	var ids []string
	for row := range strings.SplitSeq(listing, endOfRow+"\n") {
		head, _, _ := strings.Cut(row, endOfField)
		id, rest, _ := strings.Cut(head, " ")
		tasks, state, _ := strings.Cut(rest, " ")
		switch {
		// scancel would complain of a job that has ended, unless it is simply to cancel it.
		case id == "" || state == race.Completing && args.Has("state", "signal", "batch", "full"):
		// A star marks a wckey that the job has by default.
		case row == head+wanted,
			args.Has("wckey") && strings.Replace(row, endOfField+"*", endOfField, 1) == head+wanted:
			if array, some := job.SplitTasks(slurmview.WholeName(id, tasks)); !some.IsZero() {
				id = job.JoinTasks(array, some)
			}
			ids = append(ids, slurmview.JobID(id))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}
