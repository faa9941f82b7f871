package race

import (
	"slices"
	"strings"
	"time"

	"jobrace/shared/job"
)

// usualEffects is room for those of a race with two peers.
const usualEffects = 7

// A planner collects the effects that one state calls for.
type planner struct {
	*State
	now     time.Time
	effects []Effect
	wake    time.Time
}

func (s *State) plan(now time.Time) []Effect {
	p := planner{State: s, now: now, effects: make([]Effect, 0, usualEffects)}
	if s.Array != nil {
		p.planArray()
	} else {
		p.planClaim()
		p.planHome()
	}
	p.planRenewal()
	p.planAccounts()
	for target := range s.Targets {
		if s.wouldEnter(target) && p.due(s.Targets[target].RetryAt) {
			p.add(Enter{Where{Target: target}})
		}
	}
	for i := range s.Attempts {
		if a := &s.Attempts[i]; !a.Swept {
			p.planAttempt(a)
		}
	}
	cleansUp := s.Outcome != nil && (len(p.effects) > 0 || !p.wake.IsZero())
	if cleansUp && p.due(s.EndedAt.Add(cleanupLimit)) && !s.needsFinish() && !s.lingers() {
		return nil
	}
	if !p.wake.IsZero() {
		p.add(Wake{At: p.wake})
	}
	return p.effects
}

func (p *planner) add(effect Effect) { p.effects = append(p.effects, effect) }

// due reports whether the time has come, and if not, asks to be woken then.
func (p *planner) due(at time.Time) bool {
	if p.now.Before(at) && (p.wake.IsZero() || at.Before(p.wake)) {
		p.wake = at
	}
	return !p.now.Before(at)
}

// claimable reports whether a peer may take the next claim.
func (s *State) claimable() bool {
	return s.obstacle().isZero() && s.noPeerHoldsClaim() && (len(s.Claims) == 0 || s.Rules.HomeOut)
}

func (s *State) noPeerHoldsClaim() bool { return s.holder() == nil }

func (s *State) wouldEnter(target int) bool {
	return s.Array == nil && s.isOpen(target) && s.claimable() && s.Home.Open &&
		s.Targets[target].Out == "" && !s.Occupies(target)
}

func (s *State) mayEnter(target int, now time.Time) bool {
	return s.wouldEnter(target) && !now.Before(s.Targets[target].RetryAt)
}

func (p *planner) planClaim() {
	next := len(p.Claims) + 1
	afterVoid := next > 1 && !p.givenToHome() && !p.Rules.HomeOut
	if (afterVoid || p.endsUnclaimed()) && p.holder() == nil && p.Winner() == nil {
		p.add(TakeClaim{Number: next, Claim: Claim{Target: AtHome}})
		return
	}
	if !p.claimable() || !p.mayBegin() {
		return
	}
	if a := p.firstAttempt(func(a *Attempt) bool { return a.waitsAtGate() && a.Refreshed }); a != nil {
		p.add(TakeClaim{Number: next, Claim: Claim{Target: a.Target, Job: a.Signals.Ready, Folder: a.Folder}})
	}
}

func (a *Attempt) waitsAtGate() bool {
	return a.Withdrawn == "" && a.Signals.Ready != "" && a.Signals.Verdict == ""
}

// needsFinish reports whether the jobs that depend on home's have yet to hear of the end.
func (s *State) needsFinish() bool {
	if !s.Home.Stay.Until.IsZero() || s.Home.Removed {
		return false
	}
	if s.Winner() != nil {
		return (s.Task == nil || !s.Task.Kept) && (s.filesAreHome() || !s.Rules.Placeholder)
	}
	return s.Outcome != nil && !s.Home.Status.State.Ended()
}

func (s *State) filesAreHome() bool { return s.Outcome != nil }

func (p *planner) lookAtHome(expected Expectation) { p.add(Look{Where: p.Home.where(), For: expected}) }

// watchHome reports whether it asks for a query at once.
func (p *planner) watchHome() bool {
	home := &p.Home
	p.add(Poll{Where: home.where(), Job: home.Status.ID, Submitted: home.Status.Submitted})
	asks := !home.LookAt.IsZero() && p.due(home.LookAt)
	if asks {
		p.lookAtHome(forConfirmation)
	}
	return asks
}

func (p *planner) cancelHome() { p.add(Cancel{Where: p.Home.where(), Jobs: JobList(p.Home.Status.ID)}) }

func (p *planner) planHome() {
	home := &p.Home
	switch {
	case p.homeUnparked() && home.Status.Started:
		p.watchHome()
		p.lookAtHome(forCancel)
		if !home.CancelSent {
			p.cancelHome()
		}
	case p.homeUnparked():
		p.watchHome()
		p.add(Repark{})
	case p.needsFinish() && p.mayLinger():
		p.watchHome()
		p.add(Linger{})
	case p.needsFinish():
		p.watchHome()
		p.add(Finish{})
	case p.lingers():
		p.watchHome()
		p.planStay()
	case p.Outcome != nil || home.Removed:
		p.planAfterEnd()
	case home.Status.State.Ended():
		p.planFetchFromHome()
	case p.Winner() != nil:
		p.watchHome()
		p.planAnnouncement()
	default:
		p.watchHome()
		p.planHomeAsSibling()
	}
}

func (p *planner) planFetchFromHome() {
	switch home := &p.Home; {
	case p.Winner() != nil || p.holder() != nil || p.endsUnclaimed():
	case home.awaitsStartLink() && !p.due(home.OverAt.Add(lateLinks)):
		p.add(Listen{home.where()})
	default:
		p.add(Fetch{home.where()})
	}
}

// awaitsStartLink reports whether a remote home's job has run, and the link without which no file is fetched may have
// yet to show. One that was cancelled may well never have made it.
func (h *Home) awaitsStartLink() bool {
	return h.Status.Started && h.Status.State != job.Cancelled && h.Signals.Start == "" && h.Signals.Verdict == ""
}

func (p *planner) planAfterEnd() {
	home := &p.Home
	if p.Outcome != nil && home.Place != nil && !home.Swept {
		p.add(Sweep{home.where()})
	}
	if p.needsRescue() {
		p.add(Finish{Again: true})
	}
	if !home.WatchUntil.IsZero() {
		p.watchHome()
	}
}

// needsRescue reports whether a dependent has come that home would judge by a placeholder that no longer lingers.
func (s *State) needsRescue() bool {
	return s.Home.Status.Awaited.Success && s.HidesSuccess() && (s.Home.Removed || s.Home.Stay.Until.IsZero())
}

// planHomeAsSibling is for home's job while it may win, or has.
func (p *planner) planHomeAsSibling() {
	home := &p.Home
	if home.Place != nil {
		p.add(Listen{home.where()})
	} else if !home.Status.Started && !home.Status.Parked {
		p.add(WatchOutput{Urgent: p.firstAttempt(func(a *Attempt) bool { return a.Withdrawn == "" }) != nil})
	}
	if p.mayUnpark() && !p.Rules.HomeOut && !p.Cancelled && p.mayStillBeParked() {
		p.add(Unpark{})
	}
	switch asks := p.planRun(home.run(), !p.Cancelled); {
	case p.Cancelled && !home.CancelSent && p.mayBePlaceholder():
	case p.Cancelled && !home.CancelSent:
		p.cancelHome()
	case p.Cancelled:
		p.lookAtHome(forCancel)
	case !asks && p.headStartIsOver():
		p.lookAtHome(forEligibility)
	}
}

// mayBePlaceholder reports whether a peer's script may have begun unseen. Cancelling home's job would then release
// its dependents before the files are home.
func (s *State) mayBePlaceholder() bool {
	return s.holder() != nil && (s.Home.Status.Parked || s.Home.ParkedFor == len(s.Claims))
}

func (s *State) mayUnpark() bool { return s.givenToHome() }

func (s *State) mayStillBeParked() bool { return s.Home.Status.Parked || !s.Home.Unparked }

// headStartIsOver reports whether only a query of home keeps the peers from being entered.
func (p *planner) headStartIsOver() bool {
	return !p.Home.Open && !p.Home.EnterAt.IsZero() && p.hasTargetLeft() && p.due(p.Home.EnterAt)
}

func (p *planner) planAnnouncement() {
	winner, awaited := p.Winner(), p.Home.Status.Awaited
	if winner == nil || p.Outcome == nil && winner.holdsChildrenBack() {
		return
	}
	if awaited.Start && p.due(winner.GrantedAt.Add(time.Duration(awaited.StartDelay)*time.Minute)) {
		p.add(Announce{})
	}
}

func (p *planner) planAttempt(a *Attempt) {
	switch {
	case a.Clear:
		if !p.keepsFolder(a) {
			p.add(Sweep{a.where()})
		}
	case a.Submitting && a.Withdrawn == "":
		p.add(Submit{a.where()})
	case a.Submitting:
		// The submission is no longer wanted, but its answer is. Listening keeps the race unsettled till then.
		p.add(Listen{a.where()})
	case a.closing(p.State):
		p.planClosing(a)
	case a.Withdrawn != "" && !a.began():
		p.add(Seal{a.where()})
	case a.Unsure:
		p.add(Search{Where: a.where()})
		p.planQueued(a)
	case a.began() && a.Missing && p.homeUnparked():
		// If home's job turns out to have started, the presumption falls.
	case a.began() && a.awaitsRecord() && !p.due(a.GoneAt.Add(lateLinks)):
		p.add(Listen{a.where()})
	case a.began() && a.Runner().State.Ended():
		p.add(Fetch{a.where()})
	default:
		p.planQueued(a)
	}
}

// planQueued is for an attempt whose job waits or runs.
func (p *planner) planQueued(a *Attempt) {
	p.add(Listen{a.where()})
	for _, id := range a.liveJobs() {
		p.add(Poll{Where: a.where(), Job: id})
	}
	if !a.began() && a.Signals.Turns > 0 {
		p.add(Look{Where: a.where(), For: forChange, Changes: a.Signals.Turns})
	}
	switch {
	case a.began():
		p.planWinner(a)
		p.planHold(a)
	case !a.GrantedAt.IsZero():
		p.due(a.GrantedAt.Add(p.Rules.GateTimeout + lateLinks))
		if p.due(a.GrantedAt.Add(slowGate)) {
			p.add(Look{Where: a.where(), For: forStart})
		}
	case p.mayGrant(a):
		p.add(Grant{Where: a.where(), Job: p.Claims[len(p.Claims)-1].Job})
	case p.mayParkFor(a):
		p.add(Park{Claim: len(p.Claims)})
	case a.waitsAtGate() && !a.Refreshed:
		p.add(Refresh{a.where()})
	}
}

func (s *State) mayGrant(a *Attempt) bool {
	return a == s.holder() && s.Home.ParkedFor == len(s.Claims)
}

func (s *State) mayParkFor(a *Attempt) bool { return a == s.holder() }

func (p *planner) planWinner(a *Attempt) {
	if cancel := a.cancellation(p.State); cancel.Jobs != "" {
		p.add(cancel)
	}
	stopping := p.Cancelled && slices.Contains(a.CancelSent, a.Signals.Granted()) && a.Signals.News() == 0
	p.planRun(a.run(), !stopping)
	if stopping {
		p.add(Look{Where: a.where(), For: forCancel})
	}
}

// closing reports whether all that is left is to clear the attempt from its queue.
func (a *Attempt) closing(s *State) bool {
	return a.sealed() || a.began() && s.Outcome != nil
}

func (p *planner) planClosing(a *Attempt) {
	switch cancel := a.cancellation(p.State); {
	case cancel.Jobs != "":
		p.add(cancel)
	case p.due(a.SearchAt):
		p.add(a.closingSearch())
	}
}

func (a *Attempt) closingSearch() Search {
	return Search{Where: a.where(), Closing: true, Earlier: a.Searches}
}

// cancellation names the attempt's jobs that are still to be cancelled, which may be none.
func (a *Attempt) cancellation(s *State) Cancel {
	ids := slices.DeleteFunc(a.liveJobs(), func(id string) bool {
		return slices.Contains(a.CancelSent, id) || a.began() && !s.Cancelled && id == a.Signals.Granted()
	})
	return Cancel{Where: a.where(), Jobs: JobList(strings.Join(ids, " ")), Searches: a.Searches}
}

// FinishAs returns the outcome that a Finish effect gives home.
func (s State) FinishAs() job.Outcome {
	if s.Outcome == nil {
		return job.Outcome{State: job.Cancelled}
	}
	return *s.Outcome
}
