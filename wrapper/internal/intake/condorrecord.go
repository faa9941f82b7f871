package intake

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// Record returns the race of a job whose ad has the marker's attributes. environ is what the real command ran with.
// With an error, home's job is parked and nothing else can run it.
func (c *CondorCall) Record(ad condor.Ad, environ []string) (store.Record, error) {
	call := Call{Route: c.Route}
	request := &call.Request
	request.Job, request.StaysHome = condor.JobOf(ad, c.Source.Without(c.Marker.Commands))
	request.Job.Umask, request.Job.SubmitDir = umask(), request.Job.Dir
	request.Job.Inputs = condor.WithLinkTargets(request.Job.Inputs)
	request.Named = namedVariables(request.Job.Env, ad.Text(condor.GetenvAttribute), environ)
	chosen := ad.Text(condor.ClustersAttribute)
	if _, err := chosenNames(chosen, c.Federation); err != nil {
		request.StaysHome, chosen = "race_clusters: "+err.Error(), ""
	}
	if !condor.IsTrue(ad.Text(condor.RaceAttribute)) || TurnedOff() {
		request.StaysHome, chosen = notAsked, ""
	}
	err := call.makeRecord(chosen)
	record := call.Record
	record.Rules.HomeTakesOutcome = true
	// DAGMan would take a placeholder that was removed for a node that has failed.
	record.Rules.Placeholder = record.Rules.Placeholder || ad.Has("DAGManJobId")
	record.Home.Status.Submitted, record.Home.Status.Server = condor.SubmitTime(ad), cmp.Or(ad.Schedd(), "unknown")
	for i, target := range record.Targets {
		if other, _ := c.Federation.Cluster(target.Cluster); c.Local && other.Scheduler == job.HTCondor && other.SSH == "" && other.Name != c.Home.Name {
			if listed, _ := c.Federation.Cluster(c.Home.Name); listed.SSH != "" {
				record.Targets[i].Out = cmp.Or(target.Out, "it has no `ssh`, and this machine belongs to "+c.Home.Name)
			}
		}
	}
	if log := cmp.Or(ad.Text("DAGManNodesLog"), ad.Text("UserLog")); log != "" && c.Local {
		record.EventLog.File = condor.Absolute(request.Job.Dir, log)
		if info, err := os.Stat(record.EventLog.File); err == nil {
			record.EventLog.From = info.Size()
		}
		for _, event := range []int{condor.Executing, condor.Terminated, condor.Aborted, condor.Held, condor.Released} {
			record.EventLog.Marks = append(record.EventLog.Marks, condor.EventStart(event, request.Job.ID))
		}
	}
	return record, err
}

// namedVariables returns those that the description sets or asks for by name, as against those that getenv swept in.
func namedVariables(env []string, getenv string, environ []string) (named []string) {
	listed := strings.FieldsFunc(getenv, func(r rune) bool { return r == ',' || r == ';' || r == ' ' })
	inherited := make(map[string]bool, len(environ))
	for _, pair := range environ {
		inherited[pair] = true
	}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if condor.IsFalse(getenv) || !inherited[pair] || slices.Contains(listed, name) && !placement.IsHostVariable(name) {
			named = append(named, name)
		}
	}
	return named
}

// racedWhole is how many jobs of one cluster each race on every peer. They are no more than a default window.
const racedWhole = 20

// IsLate reports whether the schedd makes the description's jobs a few at a time.
func (c *CondorCall) IsLate() bool {
	_, late := c.Source.Last("max_materialize", "max_idle", "materialize_max_idle")
	return late
}

// IsArray reports whether the jobs of these ads, which may be only some or their factory, are to be dealt to the peers in windows.
func IsArray(ads []condor.Ad) bool {
	if len(ads) == 1 {
		return !ads[0].Has("ProcId") || ads[0].Int("ProcId") < 0
	}
	return len(ads) > racedWhole && ads[0].Int("TotalSubmitProcs") >= int64(len(ads)) && !ads[0].Has("DAGManJobId") &&
		!slices.ContainsFunc(ads, func(ad condor.Ad) bool {
			return !condor.IsTrue(ad.Text(condor.RaceAttribute)) || ad.Int("ClusterId") != ads[0].Int("ClusterId") ||
				ad.Text(condor.ClustersAttribute) != ads[0].Text(condor.ClustersAttribute)
		})
}

// ArrayRecord is Record for the whole cluster of which ad, which must have no ProcId, is one job or the factory.
func (c *CondorCall) ArrayRecord(ad condor.Ad, environ []string) (store.Record, error) {
	record, err := c.Record(ad, environ)
	if err != nil {
		return record, err
	}
	record.Home.Status.Server = ad.Schedd()
	array, err := condor.ArrayOf(ad, c.Source.Without(c.Marker.Commands), ad.Schedd())
	record.Job.Array = &array
	for i, mark := range record.EventLog.Marks {
		record.EventLog.Marks[i] = mark[:strings.IndexByte(mark, '.')+1]
	}
	return record, err
}
