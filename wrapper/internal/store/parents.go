package store

import (
	"slices"

	"jobrace/shared/job"
)

// A Parent is a job, or some tasks of one, whose end a job waits for. It is noted only for a home that is another
// machine, whose scheduler cannot know where the parent's files are.
type Parent struct {
	ID string `json:"id"`
	// Corresponding says that each task waits only for the one with its index, and OneOf that another parent will do.
	Corresponding bool `json:"corresponding,omitempty"`
	OneOf         bool `json:"one_of,omitempty"`
}

// activeByID lets the newest race speak for an id that has had several.
func (s Store) activeByID() map[string]Race {
	active := map[string]Race{}
	for _, r := range s.ActiveRaces(nil) {
		active[r.ID()] = r
	}
	return active
}

// Lineage returns those of the parents that have active races, and their own parents likewise.
func (s Store) Lineage(parents []Parent) (all []Parent) {
	active, seen := s.activeByID(), map[Parent]bool{}
	add := func(parent Parent) {
		id, _ := job.SplitTasks(parent.ID)
		if _, isActive := active[id]; isActive && !seen[parent] {
			all, seen[parent] = append(all, parent), true
		}
	}
	for _, parent := range parents {
		add(parent)
	}
	for _, parent := range slices.Clone(all) {
		id, _ := job.SplitTasks(parent.ID)
		record, _ := active[id].Record()
		for _, earlier := range record.Parents {
			add(Parent{earlier.ID, earlier.Corresponding && parent.Corresponding, earlier.OneOf || parent.OneOf})
		}
	}
	return all
}

// UnfetchedParent returns the id of a parent whose files this machine has yet to get, if there is one.
func (s Store) UnfetchedParent(child Record) string {
	active := s.activeByID()
	for _, parent := range child.Parents {
		id, tasks := job.SplitTasks(parent.ID)
		r, isActive := active[id]
		if !isActive {
			continue
		}
		record, err := r.Record()
		if err != nil {
			continue
		}
		state, _ := r.State(record)
		if task := child.Job.Task; parent.Corresponding && task != nil {
			tasks = job.IndicesOf(task.Index)
		}
		switch a := state.Array; {
		case state.Outcome != nil:
		case a == nil || tasks.IsZero():
			if !parent.OneOf || state.Home.Status.State.Ended() {
				return parent.ID
			}
		case parent.OneOf && !tasks.Intersect(a.Waiting.With(a.Running)).IsZero():
		case !tasks.Intersect(a.All).Without(a.Over).IsZero():
			return parent.ID
		}
	}
	return ""
}

// Children returns the records of the jobs that have this one, or its array, among their parents, and that a remote
// home may yet start.
func (s Store) Children(of job.Job) (children []Record) {
	isParent := func(parent Parent) bool { return job.Select([]string{parent.ID}).Touches(of.ID) }
	for _, r := range s.ActiveRaces(nil) {
		if r.IsTask() {
			continue
		}
		record, err := r.Record()
		if err != nil || record.Home.Place == nil || !slices.ContainsFunc(record.Parents, isParent) {
			continue
		}
		state, _ := r.State(record)
		if state.Outcome == nil && state.Winner() == nil && !state.Home.Status.State.Ended() && !record.Rules.HomeOut {
			children = append(children, record)
		}
	}
	return children
}
