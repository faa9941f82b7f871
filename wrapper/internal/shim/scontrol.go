package shim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/slurmview"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/tree"
)

// SteerCommand is the hidden jobrace command that passes an order to a race's winner.
const SteerCommand = "steer"

// scontrolVerbs gives how many letters of each verb scontrol needs.
var scontrolVerbs = []struct {
	name    string
	letters int
}{{"show", 3}, {"hold", 4}, {"uhold", 5}, {"release", 3}, {"requeue", 3}, {"requeuehold", 8}, {"suspend", 2}, {"resume", 3}, {"update", 1}}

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
		case verb.name == "update":
			return c.updateJob(args, operands)
		default:
			return c.orderJobs(args, verb.name, operands, nil)
		}
	}
	return c.execReal()
}

// namedJobs reads "job 12", "jobid=12" and the like from the front of operands.
func namedJobs(operands []string) (list string, rest []string, isJob bool) {
	entity, list, attached := strings.Cut(operands[0], "=")
	entity, rest = strings.ToLower(entity), operands[1:]
	if !attached && len(rest) > 0 {
		list, rest = rest[0], rest[1:]
	}
	return list, rest, entity != "" && (strings.HasPrefix("jobid", entity) || entity == "jobs")
}

func (c command) showJob(args slurmview.Args, operands []string) int {
	var ids []string
	list, _, isJob := namedJobs(operands)
	if list != "" {
		ids = slurmview.JobIDs(list)
	}
	if standIns := c.queuedStandIns(ids); isJob && len(standIns) > 0 {
		return c.show(c.view(standIns).ShowJob(args))
	}
	return c.execReal()
}

func (c command) updateJob(args slurmview.Args, operands []string) int {
	for i := range operands {
		if list, rest, isJob := namedJobs(operands[i:]); isJob && (i == 0 || strings.Contains(operands[i], "=")) {
			return c.orderJobs(args, "update", []string{list}, slices.Concat(operands[:i], rest))
		}
	}
	return c.execReal()
}

// orderJobs sends an order to the winners among the named jobs, and leaves the others to the real command.
func (c command) orderJobs(args slurmview.Args, verb string, operands, settings []string) int {
	var targets []string
	for _, operand := range operands {
		list := operand
		if named, _, isJob := namedJobs([]string{operand}); isJob {
			list = named
		}
		if list != "" && (list[0] < '0' || list[0] > '9') {
			settings = append(settings, operand)
		} else if list != "" {
			targets = append(targets, strings.Split(list, ",")...)
		}
	}
	standIns := c.queuedStandIns(targets)
	others := slices.DeleteFunc(slices.Clone(targets), func(id string) bool { return standIns[id].ID != "" })
	if len(others) == len(targets) {
		return c.changeAtHome(c.args)
	}
	atHome := func(ids, settings []string) []string {
		if verb == "update" {
			return slices.Concat(args.Without(), []string{verb, "JobId=" + strings.Join(ids, ",")}, settings)
		}
		return slices.Concat(args.Without(), []string{verb}, settings, []string{strings.Join(ids, ",")})
	}
	status := 0
	for _, id := range targets {
		in, standsIn := standIns[id]
		if !standsIn {
			continue
		}
		outcome := steer(in, job.Order{Verb: verb, Args: settings})
		// These show in the placeholder's row.
		shown := slices.DeleteFunc(slices.Clone(settings), func(setting string) bool {
			key, _, _ := strings.Cut(strings.ToLower(setting), "=")
			return !slices.Contains([]string{"name", "jobname", "comment", "timelimit"}, key)
		})
		if outcome == 0 && verb == "update" && len(shown) > 0 {
			outcome = c.runReal(atHome([]string{id}, shown))
		}
		status = max(status, outcome)
	}
	if len(others) > 0 {
		status = max(status, c.changeAtHome(atHome(others, settings)))
	}
	return status
}

// steer has the jobrace command, which can reach other clusters, pass an order to the winner.
func steer(in store.StandIn, order job.Order) int {
	if !in.Ended.IsZero() {
		return Fail(fmt.Errorf("job %s has already finished", in.ID))
	}
	program, err := tree.Find("jobrace")
	if err != nil {
		return Fail(err)
	}
	encoded, err := json.Marshal(order)
	if err != nil {
		return Fail(err)
	}
	cmd := exec.Command(program, SteerCommand, in.ID, string(encoded))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Fail(err)
	}
	return cmd.ProcessState.ExitCode()
}
