package condor

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
)

// PrepareAd returns the race of a job whose ad has the marker's attributes. environ is what the real command ran with.
func (f *Frontend) PrepareAd(ad condor.Ad, environ []string) submit.Prepared {
	j, staysHome := condor.JobOf(ad, f.Source.Without(f.Marker.Commands))
	j.Umask, j.SubmitDir, j.Inputs = submit.Umask(), j.Dir, condor.WithLinkTargets(j.Inputs)
	request := submit.Request{
		Job: j, Named: namedVariables(j.Env, ad.Text(condor.GetenvAttribute), environ),
		StaysHome: submit.Because(submit.TiedToHome, "%s", staysHome),
		Send:      condor.SplitFiles(ad.Text(condor.SendAttribute)),
		Fetch:     condor.SplitFiles(ad.Text(condor.FetchAttribute)),
		Retries:   condor.IsTrue(ad.Text(condor.RetryAttribute)),
		Call:      store.Invocation{Commands: condor.HomeCommands(ad)},
	}
	switch chosen, err := f.ChosenNames(ad.Text(condor.ClustersAttribute)); {
	case !asksToRace(ad) || submit.TurnedOff():
		request.StaysHome = notAsked
	case err != nil:
		request.StaysHome = submit.Because(submit.NotUnderstood, "race_clusters: %v", err)
	default:
		request.Chosen = chosen
	}
	p := f.Prepare(request)
	p.NeedsRace, p.Rules.HomeTakesOutcome = isParked(ad), true
	// DAGMan would take a placeholder that was removed for a node that has failed.
	p.Rules.Placeholder = p.Rules.Placeholder || ad.Has("DAGManJobId")
	p.Home.Status.Submitted, p.Home.Status.Server = condor.SubmitTime(ad), cmp.Or(ad.Schedd(), "unknown")
	if log := cmp.Or(ad.Text("DAGManNodesLog"), ad.Text("UserLog")); log != "" && f.Local {
		p.EventLog = eventLog(condor.Absolute(j.Dir, log), j.ID)
	}
	return p
}

func asksToRace(ad condor.Ad) bool { return condor.IsTrue(ad.Text(condor.RaceAttribute)) }

func isParked(ad condor.Ad) bool { return ad.Expression("MaxHosts") == "0" }

func eventLog(file, id string) store.EventLog {
	log := store.EventLog{File: file}
	if info, err := os.Stat(file); err == nil {
		log.From = info.Size()
	}
	for _, event := range []int{condor.Executing, condor.Terminated, condor.Aborted, condor.Held, condor.Released} {
		log.Marks = append(log.Marks, condor.EventStart(event, id))
	}
	return log
}

// namedVariables returns those that the description sets or asks for by name, as against those that getenv swept in.
func namedVariables(env []string, getenv string, environ []string) (named []string) {
	listed := split.At(getenv, ",; ")
	inherited := make(map[string]bool, len(environ))
	for _, pair := range environ {
		inherited[pair] = true
	}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		isListed := slices.Contains(listed, name) && !placement.IsHostVariable(name)
		if condor.IsFalse(getenv) || !inherited[pair] || isListed {
			named = append(named, name)
		}
	}
	return named
}

// racedWhole is how many jobs of one cluster each race on every peer. They are no more than a default window.
const racedWhole = 20

// isArray reports whether the jobs of these ads, which may be only some or their factory, are to be dealt in windows.
func isArray(ads []condor.Ad) bool {
	if len(ads) == 1 {
		return !ads[0].Has("ProcId") || ads[0].Int("ProcId") < 0
	}
	differs := func(ad condor.Ad) bool {
		return !asksToRace(ad) || ad.Int("ClusterId") != ads[0].Int("ClusterId") ||
			ad.Text(condor.ClustersAttribute) != ads[0].Text(condor.ClustersAttribute) ||
			condor.Listed(ad) != condor.Listed(ads[0])
	}
	return len(ads) > racedWhole && ads[0].Int("TotalSubmitProcs") >= int64(len(ads)) && !ads[0].Has("DAGManJobId") &&
		!slices.ContainsFunc(ads, differs)
}

// prepareArray is PrepareAd for the whole cluster of which ad is one job or the factory.
func (f *Frontend) prepareArray(ad condor.Ad, environ []string) submit.Prepared {
	delete(ad, "procid")
	p := f.PrepareAd(ad, environ)
	array, err := condor.ArrayOf(ad, f.Source.Without(f.Marker.Commands), ad.Schedd())
	p.Job.Array, p.Home.Status.Server, p.Refusal = &array, ad.Schedd(), cmp.Or(p.Refusal, err)
	for i, mark := range p.EventLog.Marks {
		p.EventLog.Marks[i] = mark[:strings.IndexByte(mark, '.')+1]
	}
	return p
}
