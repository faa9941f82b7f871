package submit

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// A Request is one job as a front end has read it.
type Request struct {
	Job job.Job
	// Named lists the variables that go to peers whatever they look like.
	Named []string
	// Chosen are the clusters that may run it, or nil for all.
	Chosen    []string
	StaysHome Reason
	// Send and Fetch are the paths that the job lists, as they were written. Mistake says why some may be missing.
	Send, Fetch []string
	Mistake     error
	// Retries asks for one more run at home, if a peer's fails.
	Retries bool
	Call    store.Invocation
}

// Prepared is a job's record, which lacks its id until home has accepted the job.
type Prepared struct {
	store.Record
	// Refusal says why the job can run nowhere.
	Refusal error
	// NeedsRace says that the job is of no use without its race, even if it does not leave home out.
	NeedsRace bool

	staysHome Reason
	// broken is told even if the job stays home for another reason, since a remote home goes by the same paths.
	broken Reason
	chosen []string
	// lacksRetry says that the job has asked in vain to be run again at home.
	lacksRetry bool
}

// Prepare makes a job's record, with a target for each variant of each cluster but home's own.
func (c *Call) Prepare(request Request) Prepared {
	settings, broken := c.settings(request)
	request.StaysHome = cmp.Or(request.StaysHome, broken)
	fed := settings.Federation
	fed.Clusters = slices.Clone(fed.Clusters)
	p := Prepared{staysHome: request.StaysHome, broken: broken, chosen: request.Chosen, Record: store.Record{
		SubmittedAt: time.Now().UTC(), Federation: fed, Job: request.Job, Named: request.Named,
		Send: settings.Send, Fetch: settings.Fetch, IsDistant: !c.Local, Call: &request.Call,
		StaysHome: request.StaysHome.Text, Home: race.Home{Cluster: c.Entry.Name}, SSHAgent: os.Getenv("SSH_AUTH_SOCK"),
		Rules: race.Rules{
			Token: store.NewToken(), HeadStart: fed.HeadStart, GateTimeout: fed.GateTimeout,
			Placeholder: fed.Placeholder,
			HomeOut:     request.Chosen != nil && !slices.Contains(request.Chosen, c.Entry.Name),
		},
	}}
	// The second run is that of the placeholder, whose files must be home's own.
	p.Rules.Retries = request.Retries && c.Local && !p.Rules.HomeOut
	p.Rules.Placeholder, p.lacksRetry = p.Rules.Placeholder || p.Rules.Retries, request.Retries && !p.Rules.Retries
	for i, cluster := range fed.Clusters {
		firstVariant := 0
		if cluster.Name == c.Entry.Name {
			// A project's settings for a cluster count only while that is a peer.
			cluster, _ = c.Federation.Cluster(cluster.Name)
			fed.Clusters[i], firstVariant = c.Entry, 1
		}
		for variant := firstVariant; variant < len(cluster.OptionSets()); variant++ {
			target := race.Target{Cluster: cluster.Name, Variant: variant, Out: c.whyOut(cluster, request)}
			p.Targets = append(p.Targets, target)
		}
	}
	if p.Rules.HomeOut {
		p.Refusal = p.checkChosen(c.Store)
	}
	return p
}

func (c *Call) whyOut(cluster federation.Cluster, request Request) string {
	// Without ssh it would be taken for the scheduler on this machine, which is home's.
	isUnreachable := cluster.SSH == "" && cluster.Scheduler == c.Entry.Scheduler && cluster.Name != c.Entry.Name
	switch listed, _ := c.Federation.Cluster(c.Entry.Name); {
	case !request.StaysHome.IsZero():
		return request.StaysHome.Text
	case cluster.Disabled && !c.disables(cluster.Name):
		return disabledInProject
	case cluster.Disabled:
		return "disabled in the federation file"
	case request.Chosen != nil && !slices.Contains(request.Chosen, cluster.Name):
		return "not among the chosen clusters"
	case isUnreachable && c.Local && c.BelongsTo(listed):
		return "it has no `ssh`, and this machine belongs to " + c.Entry.Name
	}
	return ""
}

const disabledInProject = "disabled in " + project.FileName

func (c *Call) disables(name string) bool {
	cluster, _ := c.Federation.Cluster(name)
	return cluster.Disabled
}

// checkChosen refuses a job that leaves home out, if none of the chosen clusters may take it.
func (p Prepared) checkChosen(st store.Store) (refusal error) {
	disabled := st.Disabled(time.Now())
	for _, target := range slices.Backward(p.Targets) {
		why := cmp.Or(target.Out, disabled[target.Cluster])
		if why == "" {
			return nil
		}
		if slices.Contains(p.chosen, target.Cluster) {
			refusal = fmt.Errorf("the job cannot run on %s: %s", target.Cluster, why)
		}
	}
	return refusal
}

// Umask returns this process's.
func Umask() uint32 {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return uint32(mask)
}
