package slurmcmd

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/shim/winner"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// scancelFilters are those that matchingJobs applies.
var scancelFilters = []string{"account", "name", "partition", "qos", "reservation", "wckey", "nodelist", "user", "me"}

// scancel keeps placeholders from the real command: it would not signal one, would take it for pending,
// and by removing it would start its dependents before the files are home, or tell them of a failure.
func scancel(c command) int {
	args := slurmview.ScancelSyntax.Parse(slices.Concat(scancelEnvironment(), c.args))
	targets, ids := slurmview.SplitJobLists(args.Operands...), slurmview.JobIDs(args.Operands...)
	if args.Doubtful || args.Has("help", "usage", "version", "interactive", "sibling") || !c.aimsAtHome(args) {
		return c.changeAtHome(ids, c.args)
	}
	if byID, changed := c.withJobIDs(ids); changed {
		return scancel(byID)
	}
	c.Store.AwaitDecisions(ids)
	queued := c.queuedPeerJobs(ids)
	live := maps.Clone(queued)
	maps.DeleteFunc(live, func(_ string, in store.PeerJob) bool { return !in.Ended.IsZero() })
	filtered := args.Has(scancelFilters...)
	// The real command's own filters would take in the placeholders that outlive their jobs.
	mayLinger := len(slurmview.TasksByArray(queued)) > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(queued)), lingers)
	if len(live) == 0 && !mayLinger || targets == nil && !filtered && !args.Has("state") {
		return c.changeAtHome(ids, c.args)
	}
	if filtered || targets == nil {
		var err error
		if ids, err = c.matchingJobs(args); err != nil {
			return c.show("", err)
		}
	}
	options := args.Without()
	if targets == nil {
		// The agent is removing the placeholders of ended jobs, and Slurm 22.05 rejects an id that has just gone.
		targets = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return !queued[slurmview.JobID(id)].Ended.IsZero()
		})
		options = args.Without(scancelFilters...)
	}

	var others []string
	status, matching := 0, job.Select(append([]string{}, ids...))
	for _, target := range c.separateTasks(targets, queued) {
		in, onPeer := live[slurmview.JobID(target)]
		switch {
		case lingers(queued[slurmview.JobID(target)]):
		case !onPeer:
			others = append(others, target)
		case matching.Touches(in.ID) && slurmview.Selects(args.Get("state", "all"), in.State):
			_, step, _ := strings.Cut(target, ".")
			status = max(status, c.signal(in, args, step))
		}
	}
	switch {
	case slices.Equal(others, targets) && !mayLinger:
		return c.changeAtHome(ids, c.args)
	case len(others) == 0:
		return status
	}
	return max(status, c.changeAtHome(slurmview.JobIDs(others...), slices.Concat(options, others)))
}

// lingers reports whether the placeholder may still be queued although its job has succeeded.
func lingers(in store.PeerJob) bool { return in.State == "COMPLETED" && in.Race.IsActive() }

func scancelEnvironment() (words []string) {
	for _, name := range []string{"account", "name", "partition", "qos", "state", "user", "wckey"} {
		if value := os.Getenv("SCANCEL_" + strings.ToUpper(name)); value != "" {
			words = append(words, "--"+name+"="+value)
		}
	}
	for _, name := range []string{"batch", "full", "interactive"} {
		if value := strings.ToLower(os.Getenv("SCANCEL_" + strings.ToUpper(name))); value == "true" || value == "t" {
			words = append(words, "--"+name)
		}
	}
	return words
}

// awaitFilesOfTask holds up an engine that takes the return of scancel for its task's end. One process of the engine's
// cancels its tasks in turn, and is given little time for that, so the patience counts from when it began.
func awaitFilesOfTask(r store.Race) {
	const patience = 2 * time.Minute
	record, _ := r.Record()
	whole, _ := r.WholeJob(record)
	caller, err := os.Stat(fmt.Sprint("/proc/", os.Getppid()))
	if err != nil || engine.TaskOf(whole) == nil {
		return
	}
	pause.Until(time.Until(caller.ModTime().Add(patience)), 200*time.Millisecond, func() bool {
		summary, _ := r.Summary()
		return summary.Ended() || !r.IsActive()
	})
}

func (c command) signal(in store.PeerJob, args slurmview.Args, step string) int {
	name := strings.TrimPrefix(strings.ToUpper(args.Get("signal", "KILL")), "SIG")
	if (name == "KILL" || name == "9") && step == "" {
		err := errors.Join(in.Race.AskToCancel(), c.Store.Notify())
		if err == nil {
			awaitFilesOfTask(in.Race)
		}
		return ui.Status(0, err)
	}
	order := job.Order{Verb: "signal", Step: step}
	if args.Has("signal") {
		order.Args = []string{"--signal=" + name}
	}
	for _, flag := range []string{"batch", "full"} {
		if args.Has(flag) {
			order.Args = append(order.Args, "--"+flag)
		}
	}
	return winner.Steer(in, order)
}
