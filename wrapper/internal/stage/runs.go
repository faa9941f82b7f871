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

// An activeRun is a run whose files are not home yet, or with atGate a sibling that may become one at any moment.
type activeRun struct {
	Run
	cluster *Cluster
	atGate  bool
	// unguarded says that it waits at a remote home, whose gate lets it through unasked.
	unguarded bool
	// uses reads the job's code when it is first needed.
	uses func() jobcode.Uses
}

// Track notes where a race's job runs, until its files are home, so that other races' transfers leave them alone.
// Once it has ended, what unfinished sends have left on the peers is removed.
func (s *Stager) Track(record store.Record, state race.State) {
	if state.Outcome != nil {
		s.mirrors.Abandon(s.ctx, func(name string) remote.Runner {
			if config, known := record.Federation.Cluster(name); known {
				return s.For(config)
			}
			return nil
		})
		s.active.Delete(record.Rules.Token)
		return
	}
	var runs []activeRun
	uses := s.usesOf(record)
	add := func(cluster string, run Run, atGate bool) {
		config, _ := record.Federation.Cluster(cluster)
		runs = append(runs, activeRun{Run: run, cluster: s.For(config), atGate: atGate, uses: uses})
	}
	if run, cluster, found := RunOf(record, state); found {
		add(cluster, run, false)
	} else if home := state.Home; mayHaveRunUnheard(state) {
		// After a sleep all is heard of at once, and no fetch may take this job's files for strays.
		add(home.Cluster, Run{Job: record.Job, Place: *home.Place, Attempt: home.Status.Folder}, false)
	} else if home.Place != nil && state.Array == nil {
		add(home.Cluster, Run{Job: record.Job, Place: *home.Place, Attempt: home.Status.Folder}, true)
		runs[0].unguarded = true
	}
	for _, a := range state.Attempts {
		if a.Place != nil && a.Withdrawn == "" && a.Signals.Ready != "" && a.Signals.Start == "" {
			add(state.Targets[a.Target].Cluster, Run{Job: record.Job, Place: *a.Place}, true)
		}
	}
	if runs == nil {
		s.active.Delete(record.Rules.Token)
	} else {
		s.active.Store(record.Rules.Token, runs)
	}
}

// mayHaveRunUnheard reports whether a remote home may have begun the job, or a task, although no gate has said so yet.
func mayHaveRunUnheard(state race.State) bool {
	home := state.Home
	if state.Array != nil {
		return state.HasUnseenTasks()
	}
	return home.Place != nil && (home.Status.Started || home.Status.State == job.Gone)
}

// usesOf reads a job's code at most once while its race has an active run.
func (s *Stager) usesOf(record store.Record) func() jobcode.Uses {
	if runs, known := s.active.Load(record.Rules.Token); known {
		return runs.([]activeRun)[0].uses
	}
	return sync.OnceValue(func() jobcode.Uses {
		whole, _ := s.store.RaceOf(record).WholeJob(record)
		return jobcode.UsesOf(whole)
	})
}

func (s *Stager) activeRuns() iter.Seq[activeRun] {
	return func(yield func(activeRun) bool) {
		for _, runs := range s.active.Range {
			for _, run := range runs.([]activeRun) {
				if !yield(run) {
					return
				}
			}
		}
	}
}

func (c *Cluster) label(run Run) string { return c.Name + "-" + run.Job.ID }

// sees reports whether a run's files lie on the cluster's filesystem, which has that identity.
func (c *Cluster) sees(run activeRun, identity string) bool {
	return run.cluster == c || run.cluster.KnownFact(identityFact+run.Place.Spool) == identity
}

// runsSeenBy lists the active runs as the cluster's filesystem, which has that identity, sees them.
func (c *Cluster) runsSeenBy(identity string) (all []mirror.ActiveRun) {
	for run := range c.all.activeRuns() {
		seen := mirror.ActiveRun{
			Label:  run.cluster.label(run.Run),
			Began:  run.Signals.StartedAt,
			Ended:  run.Signals.Runs > run.Status.Restarts,
			Until:  run.until(),
			AtGate: run.atGate,
			Uses:   run.uses,
		}
		if run.unguarded {
			seen.Unguarded = run.Attempt
		}
		isHere := c.sees(run, identity)
		if isHere {
			seen.Expects = run.Place.Expects
		}
		for _, folder := range run.Place.Folders {
			if folder.Fetch && !folder.Shared && isHere {
				seen.Folders = append(seen.Folders, folder.There)
			}
		}
		for _, output := range run.streams() {
			if output.folder >= 0 && (!run.atGate || run.unguarded) {
				seen.Streams = append(seen.Streams, output.Home)
			}
		}
		all = append(all, seen)
	}
	return all
}
