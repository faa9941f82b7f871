package site

import (
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/mirror"
	"jobrace/wrapper/internal/placement"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// A Run is a job in the attempt that has its race's claim.
type Run struct {
	Job     job.Job
	Place   placement.Placement
	Attempt string
	Signals gate.Signals
	// Status is the scheduler's last word on it.
	Status job.Status
}

// RunOf returns the run whose files are not at home from the start, if the race has one, and its cluster's name.
func RunOf(record store.Record, state race.State) (run Run, cluster string, found bool) {
	a := state.Winner()
	if a == nil && len(state.Claims) > 0 {
		a = state.Attempt(state.Claims[len(state.Claims)-1].Folder)
	}
	if home := state.Home; a == nil || a.Signals.Start == gate.Never || a.Place == nil {
		if home.Place == nil || home.Signals.Start != gate.Began {
			return Run{}, "", false
		}
		return Run{record.Job, *home.Place, home.Status.Folder, home.Signals, home.Status}, home.Cluster, true
	}
	return Run{record.Job, *a.Place, a.Folder, a.Signals, a.Runner()}, state.Lanes[a.Lane].Cluster, true
}

type tenant struct {
	site *Site
	Run
}

// Track notes where a race's job runs, until its files are home, so that other races' transfers leave them alone.
func (s *Sites) Track(record store.Record, state race.State) {
	run, name, found := RunOf(record, state)
	if !found || state.Outcome != nil {
		s.tenants.Delete(record.Rules.Token)
		return
	}
	cluster, _ := record.Federation.Cluster(name)
	s.tenants.Store(record.Rules.Token, tenant{s.For(cluster), run})
}

func (s *Site) label(run Run) string { return s.name + "-" + run.Job.ID }

// tenantsOf lists the jobs as the filesystem with that identity sees them.
func (s *Site) tenantsOf(identity string) (tenants []mirror.Tenant) {
	for _, stored := range s.all.tenants.Range {
		t := stored.(tenant)
		seen := mirror.Tenant{Label: t.site.label(t.Run), Began: t.Signals.StartedAt, Ended: t.Signals.Runs > t.Status.Restarts}
		theirs, _ := t.site.facts.Load(identityFact + t.Place.Spool)
		for _, folder := range t.Place.Folders {
			if folder.Fetch && !folder.Shared && (t.site == s || theirs == identity) {
				seen.Folders = append(seen.Folders, folder.There)
			}
		}
		for _, output := range t.streams() {
			if output.folder >= 0 {
				seen.Streams = append(seen.Streams, output.Home)
			}
		}
		tenants = append(tenants, seen)
	}
	return tenants
}
