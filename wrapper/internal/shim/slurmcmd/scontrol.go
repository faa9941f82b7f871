package slurmcmd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/shim/winner"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// scontrolVerbs gives how many letters of each verb scontrol needs.
var scontrolVerbs = []struct {
	name    string
	letters int
}{
	{"show", 3}, {"hold", 4}, {"uhold", 5}, {"release", 3}, {"requeue", 3}, {"requeuehold", 8}, {"suspend", 2},
	{"resume", 3}, {"update", 1},
}

func scontrol(c command) int {
	args := slurmview.ScontrolSyntax.Parse(c.args)
	if len(args.Operands) < 2 || args.Doubtful || args.Has("help", "version") || !c.aimsAtHome(args) {
		return c.execReal()
	}
	word, operands := strings.ToLower(args.Operands[0]), args.Operands[1:]
	for _, verb := range scontrolVerbs {
		switch {
		case len(word) < verb.letters || !strings.HasPrefix(verb.name, word):
		case verb.name == "show":
			return c.showJob(args, operands)
		default:
			return c.orderJobs(args, readOrder(verb.name, operands))
		}
	}
	return c.execReal()
}

func (c command) showJob(args slurmview.Args, operands []string) int {
	var ids []string
	list, _, isJob := namedJobs(operands)
	if list != "" {
		ids = slurmview.JobIDs(list)
	}
	if !isJob {
		return c.execReal()
	}
	if byID, changed := c.withJobIDs(ids); changed {
		return scontrol(byID)
	}
	if peerJobs := c.queuedPeerJobs(ids); len(peerJobs) > 0 || len(c.Store.ParkedRaces(ids)) > 0 {
		return c.show(c.view(peerJobs).ShowJob(args))
	}
	return c.execReal()
}

// orderJobs sends an order to the winners among its jobs, and leaves the others to the real command.
func (c command) orderJobs(args slurmview.Args, order jobOrder) int {
	if byID, changed := c.withJobIDs(slurmview.JobIDs(order.targets...)); changed {
		return scontrol(byID)
	}
	for _, name := range order.names {
		if len(c.Store.ActiveRaces(nil)) == 0 {
			return c.execReal()
		}
		named, err := c.matchingJobs(slurmview.ScancelSyntax.Parse([]string{"--name=" + name}))
		if err != nil {
			return c.show("", err)
		}
		order.targets = append(order.targets, named...)
	}
	ids := slurmview.JobIDs(order.targets...)
	if ids == nil {
		return c.execReal()
	}
	words, before := c.args, len(order.settings)
	order, err := c.throttleArray(order)
	switch {
	case err != nil:
		return ui.Fail(err)
	case len(order.settings) == before:
	case len(order.settings) == 0:
		return 0
	default:
		words = order.words(args, order.targets, order.settings)
	}
	if undecided := c.Store.AwaitDecisions(ids); len(undecided) > 0 && order.verb == "update" {
		return ui.Fail(fmt.Errorf("job %s may be starting on a peer, and cannot be changed until that is known; "+
			"see `jobrace status %[1]s`", undecided[0].ID()))
	}
	peerJobs := c.queuedPeerJobs(ids)
	targets := c.separateTasks(order.targets, peerJobs)
	if len(targets) == 0 {
		return ui.Fail(fmt.Errorf("job %s has already finished", order.targets[0]))
	}
	others := slices.DeleteFunc(slices.Clone(targets), func(target string) bool {
		return peerJobs[slurmview.JobID(target)].ID != ""
	})
	if slices.Equal(others, order.targets) {
		return c.orderAtHome(order, others, words)
	}
	named := slurmview.JobIDs(targets...)
	maps.DeleteFunc(peerJobs, func(id string, _ store.PeerJob) bool { return !slices.Contains(named, id) })
	status := 0
	for _, id := range slices.Sorted(maps.Keys(peerJobs)) {
		outcome := winner.Steer(peerJobs[id], job.Order{Verb: order.verb, Args: order.settings})
		// These show in the placeholder's row.
		shown := slices.DeleteFunc(slices.Clone(order.settings), func(setting string) bool {
			return !sets(setting, "name", "jobname", "comment", "timelimit")
		})
		if outcome == 0 && order.verb == "update" && len(shown) > 0 {
			outcome = c.runReal(order.words(args, []string{id}, shown))
		}
		status = max(status, outcome)
	}
	if len(others) > 0 {
		status = max(status, c.orderAtHome(order, others, order.words(args, others, order.settings)))
	}
	return status
}

// homeSettings matter only at home, so a change to them leaves the siblings on peers as good as before.
var homeSettings = []string{
	"dependency", "starttime", "eligibletime", "priority", "nice", "resetaccruetime", "account", "qos", "wckey",
	"excnodelist", "name", "jobname", "comment", "extra",
}

// orderAtHome runs the real command on jobs that no peer has won. Siblings were submitted with the
// old settings, so a job that gets others stays home.
func (c command) orderAtHome(order jobOrder, targets, words []string) int {
	ids := slurmview.JobIDs(targets...)
	races := c.Store.ActiveRaces(ids)
	if order.verb == "hold" || order.verb == "uhold" {
		if status := c.handOverHolds(ids); status != 0 {
			return status
		}
	}
	if len(races) == 0 || order.verb != "update" {
		return c.changeAtHome(ids, words)
	}
	outdating := slices.IndexFunc(order.settings, func(setting string) bool { return !sets(setting, homeSettings...) })
	unparking := slices.ContainsFunc(order.settings, func(setting string) bool {
		return sets(setting, "starttime", "eligibletime")
	})
	for _, r := range races {
		if record, _ := r.Record(); record.Rules.HomeOut && (outdating >= 0 || unparking) {
			return ui.Fail(fmt.Errorf("job %s may run only on other clusters, which would not get this change; "+
				"cancel it and submit it again", r.ID()))
		}
	}
	status := c.runReal(words)
	// A failure does not say which of several jobs were changed.
	if outdating >= 0 && (status == 0 || len(targets) > 1) {
		key, _, _ := strings.Cut(order.settings[outdating], "=")
		status = max(status, c.keepHome(races, "its "+key+" was changed with scontrol update"))
	}
	_ = c.Store.AskToLook(c.Name)
	return status
}

// keepHome withdraws the races' siblings. It fails for a job that a peer may have won in the meantime.
func (c command) keepHome(races []store.Race, reason string) (status int) {
	var ids []string
	for _, r := range races {
		if r.IsTask() {
			// Its array passes the request on.
			continue
		}
		if err := r.AskToStayHome(reason); err != nil {
			status = ui.Fail(fmt.Errorf("job %s may still run on a peer with its old settings: %w", r.ID(), err))
		}
		ids = append(ids, r.ID())
	}
	c.Store.AwaitDecisions(ids)
	for _, r := range races {
		if _, onPeer := r.PeerJob(); (onPeer || r.IsBeingDecided()) && !r.IsTask() {
			status = ui.Fail(fmt.Errorf("a peer took job %s before the change, with its old settings; "+
				"see `jobrace status %[1]s`", r.ID()))
		}
	}
	return status
}
