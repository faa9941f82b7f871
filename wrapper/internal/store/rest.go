package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
	"unicode"

	"jobrace/shared/job"
)

const (
	// A cluster is rested after restAfter failures in a row.
	restAfter = 3
	// Each failure after a rest doubles the next.
	firstRest   = 10 * time.Minute
	longestRest = 6 * time.Hour
	// streakMemory is how long a failure counts, and mostKinds of how many kinds of job on one cluster.
	streakMemory = 24 * time.Hour
	mostKinds    = 100
)

// A Kind stands for the jobs that are expected to fare alike.
type Kind string

// anyKind has the streak of all of a cluster's jobs.
const anyKind Kind = ""

// KindOf is the same for the jobs of one folder whose scripts differ at most in their numbers.
func KindOf(whole job.Job) Kind {
	words := bytes.FieldsFunc(whole.Script, unicode.IsDigit)
	digest := sha256.Sum256(append([]byte(whole.Dir), bytes.Join(words, nil)...))
	return Kind(fmt.Sprintf("%x", digest[:8]))
}

// A streak is the failures on one cluster since its last success.
type streak struct {
	// Jobs holds the latest ids, and Kind is the last one's.
	Jobs  []string      `json:"jobs"`
	Kind  Kind          `json:"kind,omitempty"`
	Last  time.Time     `json:"last"`
	Rest  time.Duration `json:"rest,omitempty"`
	Until time.Time     `json:"until,omitzero"`
	// Better is a cluster on which such a job has succeeded meanwhile.
	Better string `json:"better,omitempty"`
}

// storedStreaks is a stored format: the streak of all of a cluster's jobs, and that of each kind.
type storedStreaks struct {
	streak
	Kinds map[Kind]streak `json:"kinds,omitempty"`
}

// failures holds the streaks that still count, by cluster.
type failures map[string]map[Kind]streak

var notingRuns sync.Mutex

func (s Store) streakFile(cluster string) string { return s.file("rest", cluster) }

func (s Store) failures(now time.Time) failures {
	all := failures{}
	for _, cluster := range s.list("rest") {
		var stored storedStreaks
		if data, err := os.ReadFile(s.streakFile(cluster)); err != nil || json.Unmarshal(data, &stored) != nil {
			continue
		}
		streaks := map[Kind]streak{}
		maps.Copy(streaks, stored.Kinds)
		streaks[anyKind] = stored.streak
		maps.DeleteFunc(streaks, func(_ Kind, st streak) bool {
			return len(st.Jobs) == 0 || now.Sub(st.Last) > streakMemory
		})
		all[cluster] = streaks
	}
	return all
}

func (s Store) saveStreaks(cluster string, streaks map[Kind]streak) error {
	if len(streaks) == 0 {
		if err := os.Remove(s.streakFile(cluster)); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	}
	stored := storedStreaks{streaks[anyKind], map[Kind]streak{}}
	newestFirst := slices.SortedFunc(maps.Keys(streaks), func(a, b Kind) int {
		return streaks[b].Last.Compare(streaks[a].Last)
	})
	for _, kind := range newestFirst {
		if kind != anyKind && len(stored.Kinds) < mostKinds {
			stored.Kinds[kind] = streaks[kind]
		}
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return s.put("rest", cluster, string(data))
}

func (f failures) failsOn(cluster string, kind Kind) bool { return len(f[cluster][kind].Jobs) > 0 }

// excuse reports whether the fault seems to be the jobs' own: they fail on another cluster too, and succeed on none.
func (f failures) excuse(cluster string, kind Kind) bool {
	if better := f[cluster][kind].Better; better != "" && !f.failsOn(better, kind) {
		return false
	}
	for other := range f {
		if other != cluster && f.failsOn(other, kind) {
			return true
		}
	}
	return false
}

// A Run is how one job has ended on a cluster.
type Run struct {
	Cluster, ID string
	Kind        Kind
	Failed      bool
	// AtHome says that it only serves for comparison, since home never rests.
	AtHome bool
}

// NoteRun records a run. It is safe to repeat.
func (s Store) NoteRun(run Run, now time.Time) error {
	notingRuns.Lock()
	defer notingRuns.Unlock()
	all := s.failures(now)
	if !run.Failed {
		return s.noteSuccess(all, run)
	}
	streaks := map[Kind]streak{}
	maps.Copy(streaks, all[run.Cluster])
	if slices.Contains(streaks[run.Kind].Jobs, run.ID) {
		return nil
	}
	streaks[run.Kind] = streaks[run.Kind].after(run, now)
	if !all.excuse(run.Cluster, run.Kind) {
		streaks[anyKind] = streaks[anyKind].after(run, now)
	}
	return s.saveStreaks(run.Cluster, streaks)
}

func (st streak) after(run Run, now time.Time) streak {
	st.Jobs = append(st.Jobs[max(len(st.Jobs)-restAfter+1, 0):], run.ID)
	st.Kind, st.Last = run.Kind, now
	if len(st.Jobs) >= restAfter && now.After(st.Until) && !run.AtHome {
		st.Rest = min(max(2*st.Rest, firstRest), longestRest)
		st.Until = now.Add(st.Rest)
	}
	return st
}

func (s Store) noteSuccess(all failures, run Run) (err error) {
	for cluster, streaks := range all {
		changed := false
		for _, kind := range []Kind{anyKind, run.Kind} {
			switch st, failing := streaks[kind]; {
			case !failing:
			case cluster == run.Cluster:
				delete(streaks, kind)
				changed = true
			case st.Better == "" || all.failsOn(st.Better, kind):
				st.Better = run.Cluster
				streaks[kind], changed = st, true
			}
		}
		if changed {
			err = errors.Join(err, s.saveStreaks(cluster, streaks))
		}
	}
	return err
}

// Resting says why a cluster is to get no job at present, or nothing if it may.
func (s Store) Resting(cluster string, now time.Time) string {
	return s.RestingFrom(cluster, anyKind, now)
}

// RestingFrom is Resting for one kind of job, which may keep failing there among others that succeed.
func (s Store) RestingFrom(cluster string, kind Kind, now time.Time) string {
	all := s.failures(now)
	st := all[cluster][kind]
	if !now.Before(st.Until) || all.excuse(cluster, kind) || all.excuse(cluster, st.Kind) {
		return ""
	}
	jobs := "jobs"
	if kind != anyKind {
		jobs = "jobs like this one"
	}
	return fmt.Sprintf("rested until %s, since %d %s failed there in a row; "+
		"see `jobrace logs %s`, and try a remedy with `sbatch --race=%s`",
		st.Until.Local().Format("15:04"), restAfter, jobs, st.Jobs[len(st.Jobs)-1], cluster)
}
