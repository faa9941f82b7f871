package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

func newStore(t *testing.T) Store {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s, err := Open("alpha")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAClusterRestsAfterQuickFailuresInARow(t *testing.T) {
	s, now := newStore(t), time.Now()
	// Each step is a job's id and whether it failed quickly, or a wait. Then comes whether beta rests.
	for i, step := range strings.Split("1 bad no,2 bad no,2 bad no,3 good no,4 bad no,5 bad no,6 bad yes,9m wait yes,2m wait no,"+
		"7 bad yes,19m wait yes,2m wait no,8 bad yes,9 good no,10 bad no", ",") {
		words := strings.Fields(step)
		if wait, err := time.ParseDuration(words[0]); err == nil {
			now = now.Add(wait)
		} else if err := s.NoteRun("beta", words[0], words[1] == "bad", now); err != nil {
			t.Fatal(err)
		}
		if why := s.Resting("beta", now); (why != "") != (words[2] == "yes") || s.Resting("gamma", now) != "" {
			t.Fatalf("step %d, %s: %q", i, step, why)
		}
	}
}

func TestOnlyOldSettledRecordsAreRemoved(t *testing.T) {
	s := newStore(t)
	for _, id := range []string{"1", "2"} {
		r, err := s.Add(Record{
			Job: job.Job{ID: id}, Rules: race.Rules{Token: NewToken()},
			Home: race.Home{Cluster: "alpha"}, Federation: federation.Federation{Clusters: []federation.Cluster{{Name: "alpha"}}},
		})
		if err != nil {
			t.Fatal(err)
		}
		if id == "1" {
			r.Settle()
		}
	}
	for _, c := range []struct {
		after time.Duration
		left  string
	}{{KeepRecords - time.Hour, "[1 2]"}, {KeepRecords + time.Hour, "[2]"}} {
		s.Tidy(time.Now().Add(c.after))
		races, err := s.Races()
		var ids []string
		for _, r := range races {
			ids = append(ids, r.ID())
		}
		if fmt.Sprint(ids) != c.left || err != nil {
			t.Errorf("after %v: %v, %v", c.after, ids, err)
		}
	}
}
