package store

import (
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/race"
)

// A PeerJob is a race whose placeholder home's commands must not show as it is.
type PeerJob struct {
	race.PeerJob
	Race      Race
	Home      string
	Job       job.Job
	Submitted time.Time
	// Server is that of home's job, and Scheduler the winner's.
	Server, Scheduler string
}

// PeerJob reads the race's peer job, if it has one. A race that cannot be read has none.
func (r Race) PeerJob() (PeerJob, bool) {
	record, err := r.Record()
	if err != nil {
		return PeerJob{}, false
	}
	state, _ := r.State(record)
	if exists(r.marker() + cancelSuffix) {
		state.Cancelled = true
	}
	in, onPeer := state.PeerJob()
	// A race that was sent to another home has an id that the commands of this machine's cluster do not mean.
	if record.Home.Place != nil && r.store.belongsToCluster() || showsTrueResult(record.Job) {
		onPeer = false
	}
	return r.peerJob(record, in), onPeer
}

func (r Race) peerJob(record Record, in race.PeerJob) PeerJob {
	winner, _ := record.Federation.Cluster(in.Cluster)
	return PeerJob{
		PeerJob: in, Race: r, Home: record.Home.Cluster, Job: record.Job, Submitted: record.SubmittedAt,
		Server: record.Home.Status.Server, Scheduler: winner.Scheduler,
	}
}

// Winners returns, by id, the jobs of one dialect that peers have won and whose races go on. Unlike PeerJobs, it has
// those of a home that will show their true results.
func (s Store) Winners(dialect string) map[string]PeerJob {
	won := map[string]PeerJob{}
	for _, r := range s.ActiveRaces(nil) {
		if !exists(r.listing()) {
			continue
		}
		if in, _ := r.PeerJob(); in.Cluster != "" && in.Job.Dialect == dialect {
			won[in.ID] = in
		}
	}
	return won
}

func showsTrueResult(j job.Job) bool { return scheduler.Named(j.Dialect).ShowsTrueResult }

func (r Race) listing() string { return r.store.file("standins", r.Key) }

// ListAsPeerJob makes the race one of QueuedPeerJobs.
func (r Race) ListAsPeerJob() error { return touch(r.listing()) }

// QueuedPeerJobs returns, by id, the peer jobs that home's queue may list: all, or those of the given ids.
// memory is how long the queue lists a job that has ended. The cost does not grow with history.
func (s Store) QueuedPeerJobs(ids []string, memory time.Duration) map[string]PeerJob {
	return s.peerJobsAmong(s.list("standins"), ids, time.Now().Add(-memory), func(r Race) bool {
		forgotten := time.Since(r.changed()) > memory && !r.IsActive()
		if forgotten {
			os.Remove(r.listing())
		}
		return !forgotten
	})
}

// PeerJobs returns, by id, the peer jobs of the given ids, or with none given, those that had not ended by since.
func (s Store) PeerJobs(ids []string, since time.Time) map[string]PeerJob {
	keys := s.list("races")
	if ids != nil {
		since = time.Time{}
	}
	return s.peerJobsAmong(keys, ids, since, func(r Race) bool {
		return ids != nil || !r.changed().Before(since) || r.IsActive()
	})
}

// peerJobsAmong lets the newest race speak for an id that has had several.
func (s Store) peerJobsAmong(keys, ids []string, since time.Time, wanted func(Race) bool) map[string]PeerJob {
	peerJobs, named := map[string]PeerJob{}, job.Select(ids)
	for _, r := range s.racesOf(keys, ids) {
		delete(peerJobs, r.ID())
		if !wanted(r) {
			continue
		}
		if in, onPeer := r.PeerJob(); onPeer {
			peerJobs[r.ID()] = in
		}
		recent := func(index int, filed time.Time) bool { return !filed.Before(since) && named.HasTask(r.ID(), index) }
		for _, in := range r.recordedTasks(recent) {
			if !showsTrueResult(in.Job) {
				peerJobs[in.ID] = in
			}
		}
	}
	return peerJobs
}

// racesOf returns the races of the given ids, or all with none given. Those of one id come oldest first.
// An array goes with any of its tasks.
func (s Store) racesOf(keys, ids []string) (races []Race) {
	named := job.Select(ids)
	for _, key := range keys {
		if r := s.Race(key); named.Touches(r.ID()) {
			races = append(races, r)
		}
	}
	// A task comes before its array, into whose results it may move at any moment.
	slices.SortFunc(races, func(a, b Race) int { return strings.Compare(a.token()+"/", b.token()+"/") })
	return races
}

// ActiveRaces returns the races that need an agent: all, or those of the given ids.
func (s Store) ActiveRaces(ids []string) []Race {
	active, _ := s.Active()
	return s.racesOf(slices.Collect(maps.Keys(active)), ids)
}

// IsBeingDecided reports whether a peer holds the claim, and it is not yet known if its script has begun.
func (r Race) IsBeingDecided() bool {
	claims, _ := r.Claims()
	if len(claims) == 0 || claims[len(claims)-1].Target == race.AtHome || !r.IsActive() {
		return false
	}
	record, err := r.Record()
	if err != nil {
		return false
	}
	state, _ := r.State(record)
	attempt := state.Attempt(claims[len(claims)-1].Folder)
	return attempt != nil && attempt.Signals.Start == ""
}

// DecisionPatience is far longer than a decision takes, unless the peer has fallen silent.
const DecisionPatience = 10 * time.Second

// RereadEvery is how often a command that waits for the agent looks at its files.
const RereadEvery = 200 * time.Millisecond

// AwaitDecisions gives the races that a peer is just winning the time to show it, since a script begins
// a moment before the agent knows. It returns those still undecided. With no ids it takes all races.
func (s Store) AwaitDecisions(ids []string) []Race {
	races := s.ActiveRaces(ids)
	pause.Until(DecisionPatience, RereadEvery, func() bool {
		races = slices.DeleteFunc(races, func(r Race) bool { return !r.IsBeingDecided() })
		return len(races) == 0
	})
	return races
}

func (r Race) changed() time.Time { return written(r.file("state.json")) }

// Reopen has an agent look once more for jobs that depend on a settled race.
func (r Race) Reopen() error {
	if err := r.Activate(); err != nil {
		return err
	}
	return r.store.Notify()
}

// ThisCluster names, in a request to look, whichever cluster this machine belongs to.
const ThisCluster = "@"

// AskToLook has the agent query a cluster, if it has any race to follow.
func (s Store) AskToLook(cluster string) error {
	if found, err := s.hasActive(); !found {
		return err
	}
	if err := touch(s.file("look", cluster)); err != nil {
		return err
	}
	return s.Notify()
}

// TakeLookRequests returns the clusters that the agent has been asked to query.
func (s Store) TakeLookRequests() []string {
	clusters := s.list("look")
	for _, cluster := range clusters {
		os.Remove(s.file("look", cluster))
	}
	return clusters
}
