package race

import (
	"time"

	"jobrace/shared/job"
)

// A Stay is the time for which a placeholder outlives a success. Its scheduler would take a removed one for a failure,
// and judge a new dependent by that at once. One that is queued makes the dependent wait until it has been put right.
type Stay struct {
	// Until is zero until the dependents have been put right for the first time.
	Until time.Time `json:"until,omitzero"`
	Over  bool      `json:"over,omitempty"`
}

// Remains are the placeholders of an array's tasks that outlive their own races, but for its anchor.
// They are removed in generations, so that nothing is kept for each.
type Remains struct {
	// All of them may go at Until, and the Oldest among them at OldestUntil.
	All         job.Indices `json:"all,omitzero"`
	Until       time.Time   `json:"until,omitzero"`
	Oldest      job.Indices `json:"oldest,omitzero"`
	OldestUntil time.Time   `json:"oldest_until,omitzero"`
	// Unaccounted holds those that are gone, and whose results are yet to be written into home's accounts.
	Unaccounted job.Indices `json:"unaccounted,omitzero"`
}

// Lingered says that the dependents have been put right, and how much longer the placeholder should stay.
// Anchor says that a task's stays until its array has ended.
type Lingered struct {
	Left   time.Duration
	Anchor bool
}

func (e Lingered) apply(s *State, now time.Time) {
	home := &s.Home
	switch {
	case home.Stay.Over:
		return
	case e.Left <= 0:
		home.Stay.Over = true
		return
	case s.Task != nil:
		s.Task.Kept = e.Anchor
	case home.Stay.Until.IsZero():
		home.LookAt, home.WatchUntil = now.Add(secondLook), now.Add(lateDependents)
	}
	home.Stay.Until, home.Status.Awaited.Success = now.Add(e.Left), false
}

// Accounted says that an Account effect has had its try.
type Accounted struct{ Removed bool }

func (e Accounted) apply(s *State, _ time.Time) {
	s.Home.Accounted = max(s.Home.Accounted, whileLingering)
	if e.Removed {
		s.Home.Accounted = afterRemoval
	}
}

// TasksAccounted says that an AccountTasks effect has had its try.
type TasksAccounted struct{ Tasks job.Indices }

func (e TasksAccounted) apply(s *State, _ time.Time) {
	s.Array.Remains.Unaccounted = s.Array.Remains.Unaccounted.Without(e.Tasks)
}

// TasksFinished says that the placeholders of these tasks have been removed.
type TasksFinished struct{ Tasks job.Indices }

func (e TasksFinished) apply(s *State, _ time.Time) {
	s.Array.Remains.clear(e.Tasks.Intersect(s.Array.Remains.All))
}

func (r *Remains) clear(tasks job.Indices) {
	r.All, r.Oldest, r.Unaccounted = r.All.Without(tasks), r.Oldest.Without(tasks), r.Unaccounted.With(tasks)
}

func (r *Remains) add(index int, until time.Time) {
	r.All = r.All.With(job.IndicesOf(index))
	if until.After(r.Until) {
		r.Until = until
	}
}

func (r *Remains) age() {
	if r.Oldest.IsZero() {
		r.Oldest, r.OldestUntil = r.All, r.Until
	}
}

// lingering returns the tasks whose placeholders are left to the array's race.
func (a *Array) lingering() job.Indices {
	if a.Anchor == nil {
		return a.Remains.All
	}
	return a.Remains.All.With(job.IndicesOf(*a.Anchor))
}

// mayLinger reports whether a success is among what the removal of home's job would show as cancelled.
func (s *State) mayLinger() bool {
	succeeded := s.Winner() != nil && s.FinishAs().State == job.Completed || s.Array != nil && s.Array.Anchor != nil
	queued := !s.Home.Stay.Over && !s.Home.Status.State.Ended()
	return succeeded && queued && s.Rules.Placeholder && !s.Rules.HomeTakesOutcome
}

func (s *State) stayIsOver() bool { return !s.mayLinger() }

// lingers reports whether the placeholder has outlived its job, and is this race's to remove.
// A task's is its array's.
func (s *State) lingers() bool {
	return !s.Home.Stay.Until.IsZero() && !s.Home.Removed && s.Task == nil
}

func (p *planner) planStay() {
	switch awaited := p.Home.Status.Awaited; {
	case p.stayIsOver():
		p.add(Finish{})
	case p.due(p.Home.Stay.Until) || awaited.Success:
		p.add(Linger{})
	default:
		p.planAnnouncement()
	}
}

// What Home.Accounted counts. A removal may undo what was written while the placeholder lingered.
const (
	whileLingering = iota + 1
	afterRemoval
)

// planAccounts has the true result written into home's accounts, beside the placeholder's own.
func (p *planner) planAccounts() {
	home := &p.Home
	switch {
	case p.Array != nil && !p.Array.Remains.Unaccounted.IsZero():
		p.add(AccountTasks{Tasks: setOf(p.Array.Remains.Unaccounted)})
	case p.Winner() == nil || p.Outcome == nil || p.Rules.HomeTakesOutcome:
	case home.Status.Started || home.Status.IDReused:
	case home.Removed && home.Accounted < afterRemoval:
		p.add(Account{Removed: true})
	case p.lingers() && home.Accounted < whileLingering:
		p.add(Account{})
	}
}
