package intake

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

func (c *Call) makeRecord(chosen string) error {
	fed := *c.Federation
	fed.Clusters = slices.Clone(fed.Clusters)
	record := store.Record{
		SubmittedAt: time.Now().UTC(), Job: c.Request.Job, Named: c.Request.Named, StaysHome: c.Request.StaysHome,
		Home: race.Home{Cluster: c.Home.Name}, SSHAgent: os.Getenv("SSH_AUTH_SOCK"),
		Rules: race.Rules{Token: store.NewToken(), HeadStart: fed.HeadStart, GateTimeout: fed.GateTimeout, Placeholder: fed.Placeholder},
	}
	if chosen == off {
		record.StaysHome, chosen = c.whyOff(), ""
	}
	names, err := chosenNames(chosen, &fed)
	if err != nil {
		return err
	}
	for i, cluster := range fed.Clusters {
		isHome := cluster.Name == c.Home.Name
		if isHome {
			fed.Clusters[i] = c.Home
		}
		for variant := range cluster.OptionSets() {
			if !isHome || variant > 0 {
				out := c.whyOut(cluster, isHome, names, record.StaysHome)
				record.Targets = append(record.Targets, race.Target{Cluster: cluster.Name, Variant: variant, Out: out})
			}
		}
	}
	record.Federation = fed
	record.Rules.HomeOut = names != nil && !slices.Contains(names, c.Home.Name)
	c.Record = record
	if !record.Rules.HomeOut {
		return nil
	}
	return c.leaveHomeOut(names)
}

func (c *Call) whyOut(cluster federation.Cluster, isHome bool, chosen []string, staysHome string) string {
	switch {
	case staysHome != "":
		return staysHome
	case cluster.Disabled:
		return disabledInFile
	case chosen != nil && !slices.Contains(chosen, cluster.Name):
		return notChosen
	case isHome || cluster.SSH != "" || cluster.Scheduler != slurm:
		return ""
	case !c.Local || !strings.EqualFold(c.Home.Name, c.Cluster):
		return ""
	}
	return "it has no `ssh`, and this machine belongs to " + c.Home.Name
}

// leaveHomeOut has home's job submitted parked, so that it can never start.
func (c *Call) leaveHomeOut(chosen []string) error {
	i := slices.IndexFunc(c.Record.Targets, func(target race.Target) bool { return slices.Contains(chosen, target.Cluster) })
	disabled := c.Store.Disabled(time.Now())
	switch {
	case !slices.ContainsFunc(c.Record.Targets, func(target race.Target) bool { return target.Out == "" && disabled[target.Cluster] == "" }):
		return fmt.Errorf("the job cannot run on %s: %s", c.Record.Targets[i].Cluster, cmp.Or(c.Record.Targets[i].Out, disabled[c.Record.Targets[i].Cluster]))
	case c.Request.Has("begin"):
		return fmt.Errorf("--begin needs %s among the chosen clusters, because its scheduler keeps the time", c.Home.Name)
	}
	return nil
}
