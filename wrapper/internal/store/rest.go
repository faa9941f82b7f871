package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"jobrace/wrapper/internal/atomicfile"
)

// QuickFailure is how soon a winner must fail to count against its cluster.
const QuickFailure = 10 * time.Second

const (
	// A cluster is rested after restAfter quick failures in a row.
	restAfter = 3
	// Each failure after a rest doubles the next.
	firstRest   = 10 * time.Minute
	longestRest = 6 * time.Hour
	// streakMemory is how long a failure counts.
	streakMemory = 24 * time.Hour
)

// A streak is the quick failures on one cluster since its last good run. It is a stored format.
type streak struct {
	// Jobs holds the latest ids.
	Jobs  []string      `json:"jobs"`
	Last  time.Time     `json:"last"`
	Rest  time.Duration `json:"rest,omitempty"`
	Until time.Time     `json:"until,omitzero"`
}

var streaks sync.Mutex

func (s Store) streakFile(cluster string) string { return filepath.Join(s.Dir, "rest", cluster) }

func (s Store) streak(cluster string, now time.Time) streak {
	var found streak
	if data, err := os.ReadFile(s.streakFile(cluster)); err != nil || json.Unmarshal(data, &found) != nil || now.Sub(found.Last) > streakMemory {
		return streak{}
	}
	return found
}

// NoteRun records how a job that a peer won has ended. It is safe to repeat.
func (s Store) NoteRun(cluster, id string, failedQuickly bool, now time.Time) error {
	streaks.Lock()
	defer streaks.Unlock()
	if !failedQuickly {
		if err := os.Remove(s.streakFile(cluster)); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	}
	st := s.streak(cluster, now)
	if slices.Contains(st.Jobs, id) {
		return nil
	}
	st.Jobs, st.Last = append(st.Jobs[max(len(st.Jobs)-restAfter+1, 0):], id), now
	if len(st.Jobs) >= restAfter && now.After(st.Until) {
		st.Rest = min(max(2*st.Rest, firstRest), longestRest)
		st.Until = now.Add(st.Rest)
	}
	data, err := json.Marshal(st)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(s.streakFile(cluster)), 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(s.streakFile(cluster), data)
}

// Resting says why a cluster is not to be entered at present, or nothing if it may be.
func (s Store) Resting(cluster string, now time.Time) string {
	st := s.streak(cluster, now)
	if !now.Before(st.Until) || len(st.Jobs) == 0 {
		return ""
	}
	return fmt.Sprintf("rested until %s, since %d jobs in a row failed there within seconds; see `jobrace logs %s`, and try a remedy with `sbatch --race=%s`",
		st.Until.Local().Format("15:04"), restAfter, st.Jobs[len(st.Jobs)-1], cluster)
}
