package race

import "jobrace/shared/job"

// mustStayParked reports whether home's job would run a second time, or against the user's choice, if it started.
func (s *State) mustStayParked() bool {
	return s.Rules.HomeOut || s.Winner() != nil || s.holder() != nil && s.Home.ParkedFor == len(s.Claims)
}

// planRenewal has a lock that the parking has lost put back. All else goes on meanwhile, since the other still holds.
func (p *planner) planRenewal() {
	switch home := p.Home.Status; {
	case p.Home.Removed || home.State.Ended() || p.homeUnparked():
	case p.mustStayParked():
		if home.State == job.Pending && !home.Started && p.hasLostALock() {
			p.add(Repark{})
		}
	case p.Array != nil && home.Loose && !p.Array.lingering().IsZero():
		p.add(Repark{Tasks: setOf(p.Array.lingering())})
	}
}

func (s *State) hasLostALock() bool { return s.Home.Status.Loose || !s.Home.Status.Parked }
