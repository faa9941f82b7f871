package race

import "jobrace/shared/job"

// This file is for an array whose home got its files as a peer does. A task that begins there is not over until its
// files are back, so it too gets a race of its own, which is offered to no peer.

// mostFollowed bounds the races of tasks that run at home. Those that have ended get as many again, so that a large
// array catches up in waves.
const mostFollowed = 100

func (s *State) fetchesFromHome() bool { return s.Home.Place != nil }

// noteBegun takes in the tasks that have run at home. A cancelled one may have too, which only its folder tells.
func (a *Array) noteBegun(tasks job.Tasks, withFolders job.Indices) {
	a.Unfetched = a.Unfetched.With(tasks.Completed, tasks.Failed, withFolders).Intersect(a.All).Without(a.Taken)
}

// takeUpBegun gives races to the tasks that have begun at home.
func (a *Array) takeUpBegun() {
	a.Unfetched = a.Unfetched.Without(a.Taken)
	races := a.count(func(o *Offer) bool { return o.Assignment.BegunAtHome })
	takeUp := func(tasks job.Indices, most int) {
		for index := range tasks.All() {
			if races >= most {
				return
			}
			o := a.deal(index)
			o.revise(func(assignment *Assignment) { assignment.BegunAtHome = true })
			o.Report.Undecided = false
			races++
		}
	}
	takeUp(a.Unfetched, 2*mostFollowed)
	takeUp(a.Running.Intersect(a.All).Without(a.Taken), mostFollowed)
	a.Unfetched = a.Unfetched.Without(a.Taken)
}

// isLeftOverSuccess reports whether what home listed as a completed task is the placeholder of a success on a peer.
// Only an array that has lost its state takes such a task up again.
func (s *State) isLeftOverSuccess() bool {
	home := &s.Home.Status
	isPlaceholder := home.Parked && !home.Started && home.SubmitTime != 0
	return s.Task != nil && s.Task.BegunAtHome && isPlaceholder && len(s.Claims) == 0
}

// HasUnseenTasks reports whether a task may have begun at home that no race follows yet.
func (s State) HasUnseenTasks() bool {
	a := s.Array
	if a == nil || !s.fetchesFromHome() || s.Rules.HomeOut {
		return false
	}
	return a.Taken.Len() < a.All.Len() || a.count(func(o *Offer) bool { return o.Report.Winner == "" }) > 0
}
