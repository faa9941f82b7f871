package race

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"jobrace/shared/job"
)

// noteTasks takes in home's word on the whole array.
func (s *State) noteTasks(e Reported) {
	a, home := s.Array, &s.Home
	var tasks job.Tasks
	switch {
	case e.Status.Tasks != nil:
		tasks = *e.Status.Tasks
		s.noteThrottle(tasks, e.AsOf)
	case !e.Status.State.Ended():
		return
	}
	if e.Status.Started {
		a.First = cmp.Or(a.First, home.Cluster)
	}
	if s.fetchesFromHome() {
		a.noteBegun(tasks, job.Indices{})
	} else {
		s.endAtHome(tasks)
	}
	a.Waiting, a.Running, a.Blocking = tasks.Waiting, tasks.Running, tasks.Awaited.Intersect(a.Elsewhere)
	a.Forgotten = a.All.Without(a.Taken).Without(tasks.Live).Without(a.Unfetched)
	undealt := a.Waiting.Without(a.Taken)
	if e.Status.Parked && !s.Rules.HomeOut && len(a.Offers) == 0 && !undealt.IsZero() {
		// Only a task that has been dealt gets parked. This is the anchor of a state that has been lost.
		_, index := undealt.Bounds()
		a.deal(index)
	}
	switch {
	case a.Waiting.IsZero() && len(a.Offers) == 0:
		home.EnterAt, home.Open = time.Time{}, false
	case home.EnterAt.IsZero():
		home.EnterAt = e.AsOf.Add(s.Rules.HeadStart)
		fallthrough
	default:
		home.Open = home.Open || !e.AsOf.Before(home.EnterAt)
	}
}

func (s *State) endAtHome(tasks job.Tasks) {
	a := s.Array
	fresh := func(ended job.Indices) job.Indices { return ended.Intersect(a.All).Without(a.Taken) }
	if !fresh(tasks.Failed).IsZero() {
		a.ExitCode = max(a.ExitCode, tasks.ExitCode)
	}
	a.end(fresh(tasks.Completed), job.Completed, s.Home.Cluster)
	a.end(fresh(tasks.Failed), job.Failed, s.Home.Cluster)
	a.end(fresh(tasks.Cancelled), job.Cancelled, "")
}

// HistoryRead is what home's accounts know of the array. A task that has left the queue and is not in them was
// cancelled before it had a record, or its result is lost.
type HistoryRead struct {
	Asked job.Indices
	Tasks job.Tasks
	// Begun holds the tasks that have a folder on a remote home.
	Begun job.Indices
}

func (e HistoryRead) apply(s *State, _ time.Time) {
	a := s.Array
	if s.fetchesFromHome() {
		a.noteBegun(e.Tasks, e.Begun.Intersect(e.Asked))
	} else {
		s.endAtHome(e.Tasks)
	}
	a.end(e.Asked.Without(a.Taken).Without(a.Unfetched), job.Cancelled, "")
	a.Forgotten = a.Forgotten.Without(a.Taken).Without(a.Unfetched)
}

// TaskReported is the report of one task's race.
type TaskReported struct {
	Index  int
	Report TaskReport
}

func (e TaskReported) apply(s *State, now time.Time) {
	a, report := s.Array, e.Report
	o := a.Offer(e.Index)
	if o == nil && a.All.Has(e.Index) && !a.Taken.Has(e.Index) {
		// It was dealt in a state that has been lost.
		o = a.deal(e.Index)
	}
	if o == nil || o.Report.Settled {
		return
	}
	a.First, a.Wasted = cmp.Or(a.First, report.Winner), a.Wasted+max(report.Wasted-o.Report.Wasted, 0)
	for target, lost := range report.Lost {
		s.Targets[target].Lost = s.Targets[target].Lost.Add(lost)
	}
	if report.Kept {
		a.Anchor = &e.Index
	} else if !report.LingersUntil.IsZero() && o.Report.LingersUntil.IsZero() {
		a.Remains.add(e.Index, report.LingersUntil)
	}
	report.Undecided = report.Undecided && !o.Assignment.BegunAtHome
	o.Report = report
	sameTargets := slices.EqualFunc(report.Contest, o.Assignment.Targets, func(standing Standing, target int) bool {
		return standing.Target == target
	})
	if report.Round > o.Assignment.Round || report.Round == o.Assignment.Round && report.Undecided && !sameTargets {
		// The task has an assignment from such a state, and would ignore this one.
		o.Assignment.Round = report.Round + 1
	}
	if report.Target != AtHome && report.Target < len(s.Targets) {
		s.noteStanding(o, Standing{Target: report.Target, Queued: true}, now)
	}
	if report.Round == o.Assignment.Round {
		for _, standing := range report.Contest {
			s.noteStanding(o, standing, now)
		}
	}
	if report.Outcome == nil && !report.Settled || a.Over.Has(e.Index) {
		return
	}
	outcome := cmp.Or(report.Outcome, &job.Outcome{State: job.Failed, Reason: report.Trouble})
	task := job.IndicesOf(e.Index)
	a.end(task, outcome.State, report.Winner)
	if outcome.State == job.Completed && report.Winner != s.Home.Cluster && !s.Rules.HomeTakesOutcome {
		a.Elsewhere = a.Elsewhere.With(task)
	}
	if outcome.State == job.Failed && outcome.ExitCode != nil {
		a.ExitCode = max(a.ExitCode, *outcome.ExitCode)
	}
	if outcome.Reason != "" {
		a.Remark = fmt.Sprintf("task %d: %s", e.Index, outcome.Reason)
	}
}

// TaskRecorded says that a task's result is in the array's files.
type TaskRecorded struct{ Index int }

func (e TaskRecorded) apply(s *State, _ time.Time) {
	if o := s.Array.Offer(e.Index); o != nil {
		o.Recorded = true
	}
}

// TaskRemoved says that the files of a task's own race are gone.
type TaskRemoved struct{ Index int }

func (e TaskRemoved) apply(s *State, _ time.Time) {
	s.Array.Offers = slices.DeleteFunc(s.Array.Offers, func(o Offer) bool { return o.Index == e.Index })
}

// DependentsReleased says that the jobs that waited for these tasks have been released.
type DependentsReleased struct{ Tasks job.Indices }

func (e DependentsReleased) apply(s *State, _ time.Time) {
	s.Array.Blocking = s.Array.Blocking.Without(e.Tasks)
}
