package condorcmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/shim/winner"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

var editOptions = []option{
	{"name", 1, 1}, {"pool", 1, 1}, {"debug", 1, 0}, {"diagnostic", 4, 0}, {"dry-run", 3, 0}, {"constraint", 1, 1},
	{"owner", 1, 1}, {"jobids", 1, 1}, {"edits", 2, 1}, {"forward", 3, 0},
}

var (
	// portable attributes mean the same in a sibling's ad. Most others there are the gate's, or name the peer's paths.
	portable = strings.Fields(`RequestCpus RequestMemory RequestDisk RequestGPUs AllowedExecuteDuration
		AllowedJobDuration JobMaxRetries JobPrio`)
	// labels matter only at home.
	labels = strings.Fields("JobBatchName JobDescription LeaveJobInQueue")
)

// A change is a call of condor_qedit.
type change struct {
	// selects lists the ids of the jobs that it is for.
	selects listing
	// constraints are the positions of those expressions among the arguments.
	constraints []int
	// settings are written NAME=VALUE. hasFile says that there are more in a file.
	settings          []string
	hasFile, isDryRun bool
}

// readChange fails with errUncorrected for a call that the real command will reject.
func readChange(args []string) (c change, err error) {
	var selection []string
	ownedBy := func(owner string) []string { return []string{"-constraint", "Owner == " + condor.Quote(owner)} }
	isID := func(word string) bool { return strings.IndexAny(word, "0123456789") == 0 }
	selected := false
	for i := 0; i < len(args); i++ {
		switch word := args[i]; {
		case strings.HasPrefix(word, "-"):
			name, own := next(editOptions, args[i:])
			i += len(own) - 1
			switch name {
			case "":
				return c, errUncorrected
			case "name", "pool":
				selection = append(selection, "-"+name, own[1])
			case "constraint":
				selection, c.constraints = append(selection, "-constraint", own[1]), append(c.constraints, i)
			case "owner":
				selection = append(selection, ownedBy(own[1])...)
			case "jobids":
				selection = append(selection, strings.Fields(strings.ReplaceAll(own[1], ",", " "))...)
			}
			selected = selected || name == "constraint" || name == "owner" || name == "jobids"
			c.hasFile, c.isDryRun = c.hasFile || name == "edits", c.isDryRun || name == "dry-run"
		case isID(word):
			selection, selected = append(selection, word), true
		case !selected:
			selection, selected = append(selection, ownedBy(word)...), true
		case strings.Contains(word, "="):
			c.settings = append(c.settings, strings.TrimSpace(word))
		case i+1 == len(args):
			return c, errUncorrected
		default:
			c.settings, i = append(c.settings, word+"="+args[i+1]), i+1
		}
	}
	if !selected {
		return c, errUncorrected
	}
	c.selects, err = readListing(append(selection, "-af:j", "JobraceWinner"))
	return c, err
}

// edit changes the winners first, and home's jobs only if all of those have taken the change.
func edit(q Queue, args []string) int {
	c, err := readChange(args)
	if err != nil {
		return q.Commands.Exec("condor_qedit", args)
	}
	won := q.wonOrUndecided()
	if len(won) == 0 {
		return q.Commands.Exec("condor_qedit", args)
	}
	output, _, err := q.corrected(c.selects, won)
	if err != nil {
		return q.giveUp("condor_qedit", args, err)
	}
	var meant []string
	orders := map[string][]string{}
	for line := range strings.Lines(output) {
		id, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if in, found := won[id]; found {
			if orders[id], err = c.forWinner(in); err != nil {
				return ui.Fail(fmt.Errorf("%w; no job was changed", err))
			}
			meant = append(meant, id)
		}
	}
	for _, id := range meant {
		if orders[id] == nil || c.isDryRun {
			continue
		}
		if status := winner.Steer(won[id], job.Order{Verb: "edit", Args: orders[id]}); status != 0 {
			return status
		}
	}
	// The schedd would judge a placeholder as idle.
	words := slices.Clone(args)
	for _, i := range c.constraints {
		words[i] = fmt.Sprintf("%s ? %s : (%s)", among(slices.Sorted(maps.Keys(won))), among(meant), args[i])
	}
	return q.Commands.Exec("condor_qedit", words)
}

// wonOrUndecided adds the jobs that may be starting on a peer which has fallen silent. They have no Cluster.
func (q Queue) wonOrUndecided() map[string]store.PeerJob {
	undecided := q.Store.AwaitDecisions(nil)
	won := q.won()
	for _, r := range undecided {
		if record, err := r.Record(); err == nil && record.Job.Dialect == job.HTCondor {
			in := store.PeerJob{Server: record.Home.Status.Server}
			in.ID = record.Job.ID
			won[in.ID] = in
		}
	}
	return won
}

func among(ids []string) string {
	return `stringListMember(strcat(ClusterId, ".", ProcId), ` + condor.Quote(strings.Join(ids, ",")) + ")"
}

// forWinner returns the settings that a winner is to get, or says why it cannot have them.
func (c change) forWinner(in store.PeerJob) (settings []string, err error) {
	if in.Cluster == "" {
		return nil, fmt.Errorf("job %s may be starting on a peer, and cannot be changed until that is known", in.ID)
	}
	refuse := func(why string) error { return errors.New("job " + in.ID + " is on " + in.Cluster + ", " + why) }
	if c.hasFile {
		return nil, refuse("to which -edits cannot be passed on: give the attributes as arguments")
	}
	for _, setting := range c.settings {
		name, _, _ := strings.Cut(setting, "=")
		name = strings.TrimSpace(name)
		is := func(other string) bool { return strings.EqualFold(name, other) }
		isOwn := func(o job.Option) bool { return strings.HasPrefix(o.Name, "+") && is(o.Name[1:]) }
		switch {
		case slices.ContainsFunc(labels, is):
		case in.Scheduler != job.HTCondor:
			return nil, refuse("which is no pool, so " + name + " cannot be changed")
		case slices.ContainsFunc(portable, is) || slices.ContainsFunc(in.Job.Components[0].Options, isOwn):
			settings = append(settings, setting)
		default:
			return nil, refuse("where " + name + " cannot be changed; these can: " + strings.Join(portable, ", ") +
				" and the + attributes of its description")
		}
	}
	return settings, nil
}
