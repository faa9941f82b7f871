package race

import (
	"time"

	"jobrace/shared/job"
)

// Hold keeps a winner and its placeholder on hold together, in a race whose rules say HomeTakesOutcome.
// Whichever of them departs from what they last agreed on is followed by the other.
type Hold struct {
	Agreed bool `json:"agreed,omitempty"`
	// Home and Winner are as last seen, and Reason says why the winner is held.
	Home   bool   `json:"home,omitempty"`
	Winner bool   `json:"winner,omitempty"`
	Reason string `json:"reason,omitempty"`
	// PassedAt is when one was last made to follow the other. Only a later query counts.
	PassedAt time.Time `json:"passed_at,omitzero"`
	// Stopping says that the winner has been put on hold, and has not yet shown it.
	Stopping bool `json:"stopping,omitempty"`
}

// HoldPassed says that the scheduler took the request of a SetHold effect.
type HoldPassed struct {
	Target int
	Held   bool
}

func (e HoldPassed) apply(s *State, now time.Time) {
	s.Hold = Hold{Agreed: e.Held, Home: e.Held, Winner: e.Held, PassedAt: now, Stopping: e.Held && e.Target != AtHome}
}

func (s *State) noteHold(e Reported) {
	hold, winner := &s.Hold, s.Winner()
	switch {
	case !s.Rules.HomeTakesOutcome || winner == nil || e.AsOf.Before(hold.PassedAt):
	case e.Target == AtHome:
		hold.Home = e.Status.Held
	case e.Status.Folder != winner.Folder || e.Status.ID != winner.Signals.Granted():
	case e.Status.Held || !hold.Stopping:
		hold.Winner, hold.Stopping = e.Status.Held, false
		if hold.Winner {
			hold.Reason = e.Status.Reason
		}
	}
	if hold.Home == hold.Winner {
		hold.Agreed = hold.Home
	}
}

func (p *planner) planHold(winner *Attempt) {
	if p.Hold.Home == p.Hold.Winner || p.Cancelled || p.Home.Removed || p.Home.Status.State != job.Pending {
		return
	}
	effect := SetHold{Where: p.Home.where(), Job: p.Home.Status.ID, Held: !p.Hold.Agreed}
	if p.Hold.Home != p.Hold.Agreed {
		effect.Where, effect.Job = winner.where(), winner.Signals.Granted()
	}
	p.add(effect)
}
