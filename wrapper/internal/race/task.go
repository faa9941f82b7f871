package race

import (
	"cmp"
	"slices"
	"time"

	"jobrace/shared/job"
)

// A Task is what the race of one task has been told by its array's. Its targets are closed until they are offered.
type Task struct {
	Assignment
	// Kept says that the placeholder stays in the queue as the array's anchor.
	Kept bool `json:"kept,omitempty"`
}

// An Assignment says where a task may be queued, and whether it may begin there.
type Assignment struct {
	// Round tells later assignments from earlier ones.
	Round int `json:"round"`
	// Targets are in the order in which they got it.
	Targets []int `json:"lanes,omitempty"`
	// Free says that it needs no permit. A Permit serves the sibling that waits at its gate, and lapses with it.
	Free   bool `json:"free,omitempty"`
	Permit bool `json:"permit,omitempty"`
	// Stranded says that no target will ever be opened to it, and that home is left out.
	Stranded bool `json:"stranded,omitempty"`
	// BegunAtHome says that a remote home has started it, and that its race only brings its files.
	BegunAtHome bool `json:"begun_at_home,omitempty"`
}

// Assigned gives a task's race a new assignment.
type Assigned struct{ Assignment Assignment }

func (e Assigned) apply(s *State, _ time.Time) {
	if s.Task == nil || e.Assignment.Round <= s.Task.Round {
		return
	}
	for _, target := range e.Assignment.Targets {
		if !s.isOpen(target) {
			s.Targets[target].Note, s.Targets[target].Limited, s.Targets[target].RetryAt = "", false, time.Time{}
		}
	}
	for i := 0; e.Assignment.Stranded && i < len(s.Targets); i++ {
		s.Targets[i].Out = cmp.Or(s.Targets[i].Out, tasksRefused)
	}
	s.Task.Assignment = e.Assignment
}

func (s State) isOpen(target int) bool {
	return s.Task == nil || slices.Contains(s.Task.Targets, target)
}

// IsSpareOn reports whether the task was dealt to another target before this one.
func (s State) IsSpareOn(target int) bool {
	return s.Task != nil && slices.Index(s.Task.Targets, target) > 0
}

func (s State) mayBegin() bool { return s.Task == nil || s.Task.Free || s.Task.Permit }

// usesPeer reports whether the task runs on a peer, or is about to.
func (s State) usesPeer() bool {
	if winner := s.Winner(); winner != nil {
		return !winner.Runner().State.Ended()
	}
	return s.holder() != nil || s.firstAttempt((*Attempt).waitsAtGate) != nil
}

// A TaskReport is what an array's race needs to know of a task's.
type TaskReport struct {
	Round int `json:"round"`
	// Contest holds the open targets, for as long as a peer may still get the task.
	Contest []Standing `json:"contest,omitempty"`
	// Undecided says that a peer may get it, and AtGate that one has started and waits.
	Undecided bool `json:"undecided,omitempty"`
	AtGate    bool `json:"at_gate,omitempty"`
	Permit    bool `json:"permit,omitempty"`
	// Winner is the cluster where it began. Target is that cluster's if the task still runs there, and else AtHome.
	Winner string `json:"winner,omitempty"`
	Target int    `json:"lane"`

	// Outcome is set once its files are home and its placeholder is dealt with.
	Outcome *job.Outcome `json:"outcome,omitempty"`
	Kept    bool         `json:"kept,omitempty"`
	Wasted  int          `json:"wasted,omitempty"`
	// LingersUntil is set if its placeholder is left for the array's race to remove.
	LingersUntil time.Time `json:"lingers_until,omitzero"`
	// Lost holds each target's losses, once it is settled.
	Lost []Losses `json:"lost,omitempty"`
	// Trouble says what holds it up, and Settled that its race needs no agent any more.
	Trouble string `json:"trouble,omitempty"`
	Settled bool   `json:"settled,omitempty"`
}

// A Standing is how a task does on one target.
type Standing struct {
	Target int `json:"lane"`
	// Queued says that the cluster has taken it. Refusal says why it has not, Final that it never will,
	// and Limited that the scheduler itself said "later".
	Queued  bool   `json:"queued,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	Final   bool   `json:"final,omitempty"`
	Limited bool   `json:"limited,omitempty"`
}

// Report describes a task's race to its array's.
func (s State) Report(settled bool) TaskReport {
	summary := s.Summary()
	report := TaskReport{
		Round:        s.Task.Round,
		Undecided:    s.claimable() && !settled,
		Permit:       s.Task.Permit,
		Winner:       summary.Winner,
		Target:       AtHome,
		Kept:         s.Task.Kept,
		Settled:      settled,
		LingersUntil: s.Home.Stay.Until,
	}
	for target := range s.Targets {
		lost := s.Losses(target)
		report.Wasted += lost.Starts
		if settled {
			report.Lost = append(report.Lost, lost)
		}
	}
	winner := s.Winner()
	if winner != nil {
		report.Trouble = s.trouble(winner.Target)
	} else if s.fetchesFromHome() {
		report.Trouble = s.trouble(AtHome)
	}
	if holder := s.holder(); holder != nil && s.usesPeer() {
		report.Target = holder.Target
	}
	if summary.Ended() {
		report.Outcome = s.Outcome
	}
	if report.Outcome != nil && s.Home.Status.State == job.Gone && summary.Winner == "" {
		// Slurm keeps no trace of a task that is cancelled before it has a record of its own.
		report.Outcome = &job.Outcome{State: job.Cancelled}
	}
	if !report.Undecided {
		return report
	}
	report.AtGate = s.firstAttempt((*Attempt).waitsAtGate) != nil
	for _, index := range s.Task.Targets {
		target, standing := s.Targets[index], Standing{Target: index}
		if a := s.firstAttempt(func(a *Attempt) bool { return a.Target == index && a.Withdrawn == "" }); a != nil {
			standing.Queued = len(a.Jobs) > 0
		} else {
			standing.Refusal, standing.Final, standing.Limited = target.Note, target.Out != "", target.Limited
			if s.hasTargetLeft() {
				// A note can be cleared, and the array must still hear that another target has to take the task.
				standing.Refusal = cmp.Or(target.Out, target.Note)
			}
		}
		report.Contest = append(report.Contest, standing)
	}
	return report
}
