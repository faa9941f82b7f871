package shim

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/slurmview"
	"jobrace/wrapper/internal/store"
)

// scancel keeps placeholders from the real command: it would not signal one, would take it for pending,
// and by removing it would start its dependents before the files are home.
func scancel(c command) int {
	args := slurmview.ScancelSyntax.Parse(slices.Concat(scancelEnvironment(), c.args))
	live := c.Store.QueuedStandIns()
	maps.DeleteFunc(live, func(_ string, in store.StandIn) bool { return !in.Ended.IsZero() })
	if len(live) == 0 || args.Doubtful || args.Has("help", "usage", "version", "interactive", "sibling") || !c.aimsAtHome(args) {
		return c.changeAtHome(c.args)
	}
	targets := strings.FieldsFunc(strings.Join(args.Operands, ","), func(r rune) bool { return r == ',' })
	matching, err := c.matchingJobs(args, targets)
	if err != nil {
		return c.show("", err)
	}
	if len(targets) == 0 {
		targets = matching
	}

	var others []string
	status := 0
	for _, target := range targets {
		id := slurmview.JobIDs(target)[0]
		in, standsIn := live[id]
		switch state := args.Get("state", "all"); {
		case !standsIn:
			others = append(others, target)
		case slices.Contains(matching, id) && slurmview.Selects(state, in.State) && hasWCKey(in.Job, args):
			_, step, _ := strings.Cut(target, ".")
			status = max(status, c.signal(in, args, step))
		}
	}
	switch len(others) {
	case len(targets):
		return c.changeAtHome(c.args)
	case 0:
		return status
	}
	return max(status, c.changeAtHome(slices.Concat(args.Without(), others)))
}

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

func (c command) aimsAtHome(args slurmview.Args) bool {
	clusters := strings.Split(strings.ToLower(cmp.Or(args.Get("clusters", os.Getenv("SLURM_CLUSTERS")), c.Cluster)), ",")
	return slices.Contains(clusters, c.Cluster) && len(clusters) == 1 || clusters[0] == "all" && len(args.Operands) > 0
}

// matchingJobs returns the unfinished jobs that the filters other than state and wckey let through.
func (c command) matchingJobs(args slurmview.Args, targets []string) ([]string, error) {
	var filters []string
	for _, name := range []string{"account", "name", "partition", "qos", "reservation", "nodelist", "user"} {
		if args.Has(name) {
			filters = append(filters, "--"+name+"="+args.Get(name, ""))
		}
	}
	switch {
	case len(filters) == 0 && len(targets) > 0:
		return slurmview.JobIDs(targets...), nil
	case len(filters) == 0 && !args.Has("me", "state", "wckey"):
		return nil, nil
	case !args.Has("user"):
		filters = append(filters, "--me")
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "SQUEUE_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("SLURM_BITSTR_LEN", "0")
	listing, err := query(c.Slurm, "squeue", append(filters, "--all", "--noheader", "--format=%i"))
	ids := strings.Fields(listing)
	for i, id := range ids {
		ids[i], _, _ = strings.Cut(sbatch.WithoutThrottle(id), "+")
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

func hasWCKey(j job.Job, args slurmview.Args) bool {
	key, _ := j.Components[0].Options.Get("wckey")
	return args.Get("wckey", key) == key
}

func (c command) signal(in store.StandIn, args slurmview.Args, step string) int {
	name := strings.TrimPrefix(strings.ToUpper(args.Get("signal", "KILL")), "SIG")
	if (name == "KILL" || name == "9") && step == "" {
		if err := errors.Join(in.Race.AskToCancel(), c.Store.Wake()); err != nil {
			return Fail(err)
		}
		return 0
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
	return steer(in, order)
}
