package race

import (
	"fmt"
	"time"
)

// This file is about what home would have told others of an array, had it run all of the tasks itself.

// Mail has the end of an array that has spread reported to its user. It ends with Mailed.
type Mail struct{ homeOnly }

// Mailed says that a Mail effect needs no other try.
type Mailed struct{}

func (Mailed) apply(s *State, _ time.Time) { s.Array.Mailed = true }

func (p *planner) planMail() {
	for cluster := range p.Array.Ended {
		if cluster != p.Home.Cluster && !p.Array.Mailed && !p.Rules.HomeTakesOutcome {
			p.add(Mail{})
			return
		}
	}
}

// Tally says in a few words how the tasks have ended.
func (a *Array) Tally() string {
	failed, cancelled := a.Failed.Len(), a.Cancelled.Len()
	text := fmt.Sprintf("%d of %d tasks completed", a.Over.Len()-failed-cancelled, a.All.Len())
	if failed > 0 {
		text += fmt.Sprintf(", %d failed", failed)
	}
	if cancelled > 0 {
		text += fmt.Sprintf(", %d cancelled", cancelled)
	}
	return text
}

// noteLastStart keeps the time since which no task has waited to begin, at home or on a peer.
func (a *Array) noteLastStart(now time.Time) {
	waits := func(o *Offer) bool { return o.Report.Winner == "" && o.Report.Outcome == nil && !o.Report.Settled }
	switch {
	case !a.All.Without(a.Taken).Without(a.Running).IsZero() || a.count(waits) > 0:
		a.BegunAt = time.Time{}
	case a.BegunAt.IsZero():
		a.BegunAt = now
	}
}

// planLastStart releases the jobs that wait for the array to start, for as long as placeholders may hold them back.
func (p *planner) planLastStart() {
	awaited, begun := p.Home.Status.Awaited, p.Array.BegunAt
	isQueued := p.Outcome == nil || p.lingers()
	if isQueued && awaited.Start && !begun.IsZero() && p.due(begun.Add(time.Duration(awaited.StartDelay)*time.Minute)) {
		p.add(Announce{})
	}
}

// BegunAt returns when the job began on a peer, or when the last task of an array began anywhere. It is zero if that
// has not happened.
func (s State) BegunAt() time.Time {
	if s.Array != nil {
		return s.Array.BegunAt
	}
	if winner := s.Winner(); winner != nil {
		return winner.GrantedAt
	}
	return time.Time{}
}
