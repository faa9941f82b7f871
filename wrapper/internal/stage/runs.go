package stage

import (
	"iter"
	"sync"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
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
	return Run{record.Job, *a.Place, a.Folder, a.Signals, a.Runner()}, state.Targets[a.Target].Cluster, true
}

// A tenant is a run, or with atGate a sibling that may become one at any moment.
type tenant struct {
	site *Cluster
	Run
	atGate bool
}

// A tenancy is one race's tenants.
type tenancy struct {
	tenants []tenant
	uses    func() jobcode.Uses
}

// Track notes where a race's job runs, until its files are home, so that other races' transfers leave them alone.
// Once it has ended, what unfinished sends have left on the peers is removed.
func (s *Stager) Track(record store.Record, state race.State) {
	siteOf := func(name string) *Cluster {
		cluster, _ := record.Federation.Cluster(name)
		return s.For(cluster)
	}
	var now tenancy
	if run, name, found := RunOf(record, state); found {
		now.tenants = append(now.tenants, tenant{site: siteOf(name), Run: run})
	}
	for _, a := range state.Attempts {
		if a.Place != nil && a.Withdrawn == "" && a.Signals.Ready != "" && a.Signals.Start == "" {
			now.tenants = append(now.tenants, tenant{siteOf(state.Targets[a.Target].Cluster), Run{Job: record.Job, Place: *a.Place}, true})
		}
	}
	if state.Outcome != nil {
		s.mirrors.Abandon(s.ctx, func(name string) remote.Runner {
			if _, known := record.Federation.Cluster(name); !known {
				return nil
			}
			return siteOf(name)
		})
	}
	if now.tenants == nil || state.Outcome != nil {
		s.tenants.Delete(record.Rules.Token)
		return
	}
	if before, known := s.tenants.Load(record.Rules.Token); known {
		now.uses = before.(tenancy).uses
	} else {
		now.uses = sync.OnceValue(func() jobcode.Uses {
			whole, _ := s.store.RaceOf(record).WholeJob(record)
			return jobcode.UsesOf(whole)
		})
	}
	s.tenants.Store(record.Rules.Token, now)
}

func (c *Cluster) tenants() iter.Seq2[tenant, func() jobcode.Uses] {
	return func(yield func(tenant, func() jobcode.Uses) bool) {
		for _, stored := range c.all.tenants.Range {
			for _, t := range stored.(tenancy).tenants {
				if !yield(t, stored.(tenancy).uses) {
					return
				}
			}
		}
	}
}

func (c *Cluster) label(run Run) string { return c.Name + "-" + run.Job.ID }

// tenantsOf lists the jobs as the filesystem with that identity sees them.
func (c *Cluster) tenantsOf(identity string) (tenants []mirror.ActiveRun) {
	for t, uses := range c.tenants() {
		seen := mirror.ActiveRun{
			Label: t.site.label(t.Run), Began: t.Signals.StartedAt, Ended: t.Signals.Runs > t.Status.Restarts, Until: t.until(),
			AtGate: t.atGate, Uses: uses,
		}
		theirs := t.site.KnownFact(identityFact + t.Place.Spool)
		for _, folder := range t.Place.Folders {
			if folder.Fetch && !folder.Shared && (t.site == c || theirs == identity) {
				seen.Folders = append(seen.Folders, folder.There)
			}
		}
		for _, output := range t.streams() {
			if output.folder >= 0 && !t.atGate {
				seen.Streams = append(seen.Streams, output.Home)
			}
		}
		tenants = append(tenants, seen)
	}
	return tenants
}
