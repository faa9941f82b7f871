package store

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// queueMemory is how long a controller is taken to go on listing a job that has ended. Slurm's default is five minutes.
const queueMemory = time.Hour

// A StandIn is a race whose placeholder home's commands must not show as it is.
type StandIn struct {
	race.StandIn
	Race      Race
	Home      string
	Job       job.Job
	Submitted time.Time
}

// StandIn reads the race's stand-in, if it has one. A race that cannot be read has none.
func (r Race) StandIn() (StandIn, bool) {
	record, err := r.Record()
	if err != nil {
		return StandIn{}, false
	}
	state, _ := r.State(record)
	if _, err := os.Lstat(r.marker() + cancelSuffix); err == nil {
		state.Cancelled = true
	}
	in, standsIn := state.StandIn()
	// Where there is a Slurm, a race that was sent to another home has an id that this one's commands do not mean.
	if withoutSlurm, _ := Open(""); record.Home.Place != nil && r.store != withoutSlurm {
		standsIn = false
	}
	return StandIn{StandIn: in, Race: r, Home: record.Home.Cluster, Job: record.Job, Submitted: record.SubmittedAt}, standsIn
}

func (r Race) listing() string { return filepath.Join(r.store.Dir, "standins", r.Key) }

// ListAsStandIn makes the race one of QueuedStandIns.
func (r Race) ListAsStandIn() error { return touch(r.listing()) }

// QueuedStandIns returns, by id, the stand-ins that home's queue may list. Its cost does not grow with history.
func (s Store) QueuedStandIns() map[string]StandIn {
	keys, _ := names(filepath.Join(s.Dir, "standins"))
	slices.Sort(keys)
	standIns := map[string]StandIn{}
	for _, key := range keys {
		r := s.Race(key)
		in, standsIn := r.StandIn()
		if standsIn {
			standIns[in.ID] = in
		}
		if time.Since(r.changed()) > queueMemory && !r.IsActive() {
			os.Remove(r.listing())
		}
	}
	return standIns
}

// StandIns returns, by id, the stand-ins of the given ids, or with none given, those that had not ended by since.
func (s Store) StandIns(ids []string, since time.Time) map[string]StandIn {
	latest, _ := s.Latest()
	standIns := map[string]StandIn{}
	for id, r := range latest {
		if ids != nil && !slices.Contains(ids, id) || ids == nil && r.changed().Before(since) && !r.IsActive() {
			continue
		}
		if in, standsIn := r.StandIn(); standsIn {
			standIns[id] = in
		}
	}
	return standIns
}

func (r Race) changed() time.Time {
	info, err := os.Stat(r.file("state.json"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Reopen has an agent look once more for jobs that depend on a settled race.
func (r Race) Reopen() error {
	if err := touch(r.marker()); err != nil {
		return err
	}
	return r.store.Wake()
}

// ThisCluster names, in a request to look, whichever cluster this machine belongs to.
const ThisCluster = "@"

// AskToLook has the agent query a cluster, if it has any race to follow.
func (s Store) AskToLook(cluster string) error {
	if active, err := s.Active(); len(active) == 0 {
		return err
	}
	if err := touch(filepath.Join(s.Dir, "look", cluster)); err != nil {
		return err
	}
	return s.Wake()
}

// TakeLookRequests returns the clusters that the agent has been asked to query.
func (s Store) TakeLookRequests() []string {
	clusters, _ := names(filepath.Join(s.Dir, "look"))
	for _, cluster := range clusters {
		os.Remove(filepath.Join(s.Dir, "look", cluster))
	}
	return clusters
}
