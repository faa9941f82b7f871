package store

import (
	"os"
	"testing"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/placement"
)

func TestAJobWaitsForTheFilesOfJustItsParents(t *testing.T) {
	s := newStore(t)
	template, err := released(t)[0].Record()
	if err != nil {
		t.Fatal(err)
	}
	add := func(id string, array *job.Array, change func(*race.State), parents ...Parent) {
		record := template
		record.Job.ID, record.Job.Array, record.Job.Task = id, array, nil
		record.Rules.Token, record.Rules.HomeOut = NewToken(), false
		record.Home, record.Parents = race.Home{Cluster: record.Home.Cluster, Place: &placement.Placement{}}, parents
		r, err := s.Add(record)
		if err != nil {
			t.Fatal(err)
		}
		record, _ = r.Record()
		state := record.initial()
		change(&state)
		encoded, _ := EncodeState(state)
		if err := os.WriteFile(r.file("state.json"), encoded, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	add("1", nil, func(s *race.State) { s.Home.Status.State = job.Completed })
	add("2", nil, func(s *race.State) { s.Outcome = &job.Outcome{State: job.Completed} }, Parent{ID: "1"})
	add("3", &job.Array{Indices: job.IndicesOf(7, 8)}, func(s *race.State) { s.Array.Over = job.IndicesOf(7) })
	add("4", nil, func(*race.State) {}, Parent{ID: "3_8"})
	for _, c := range []struct {
		parent Parent
		want   string
	}{
		{Parent{ID: "1"}, "1"}, {Parent{ID: "2"}, "1"}, {Parent{ID: "9"}, ""},
		{Parent{ID: "3"}, "3"}, {Parent{ID: "3_7"}, ""}, {Parent{ID: "3_8"}, "3_8"},
		{Parent{ID: "3", Corresponding: true}, ""}, {Parent{ID: "1", OneOf: true}, "1"},
		{Parent{ID: "3", OneOf: true}, ""},
	} {
		child := Record{Job: job.Job{Task: &job.Task{Index: 7}}, Parents: s.Lineage([]Parent{c.parent})}
		if got := s.UnfetchedParent(child); got != c.want {
			t.Errorf("after %+v it waits for %q, not %q", c.parent, got, c.want)
		}
	}
	for id, want := range map[string]int{"3_8": 1, "3_7": 0, "1": 0} {
		if children := s.Children(job.Job{ID: id}); len(children) != want {
			t.Errorf("job %s has %d children that home may start", id, len(children))
		}
	}
}
