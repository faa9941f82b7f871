package store

import (
	"fmt"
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

func TestOnlyOldSettledRecordsAreRemoved(t *testing.T) {
	s := newStore(t)
	for _, id := range []string{"1", "2"} {
		r, err := s.Add(Record{
			Job:        job.Job{ID: id},
			Rules:      race.Rules{Token: NewToken()},
			Home:       race.Home{Cluster: "alpha"},
			Federation: federation.Federation{Clusters: []federation.Cluster{{Name: "alpha"}}},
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
