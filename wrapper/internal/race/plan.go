package race

import (
	"slices"
	"strings"
	"time"

	"jobrace/shared/gate"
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
			p.add(Effect{Do: Enter, Target: target})
		}
	}
	for i := range s.Attempts {
		if a := &s.Attempts[i]; !a.Swept {
			p.planAttempt(a)
		}
	}
	if s.Outcome != nil && (len(p.effects) > 0 || !p.wake.IsZero()) && p.due(s.EndedAt.Add(cleanupLimit)) && !s.needsFinish() && !s.lingers() {
		return nil
	}
	if !p.wake.IsZero() {
		p.add(Effect{Do: Wake, At: p.wake})
	}
	return p.effects
}

func (p *planner) add(effect Effect) { p.effects = append(p.effects, effect) }

func (p *planner) atHome(do Action, n int) {
	p.add(Effect{Do: do, Target: AtHome, Folder: p.Home.Status.Folder, Job: p.Home.Status.ID, N: n})
}

func (p *planner) forTasks(do Action, tasks job.Indices) {
	p.add(Effect{Do: do, Target: AtHome, Job: p.Home.Status.ID, Tasks: tasks.String()})
}

// due reports whether the time has come, and if not, asks to be woken then.
func (p *planner) due(at time.Time) bool {
	if p.now.Before(at) && (p.wake.IsZero() || at.Before(p.wake)) {
		p.wake = at
	}
	return !p.now.Before(at)
}

// claimable reports whether a peer may take the next claim.
func (s *State) claimable() bool {
	return s.obstacle() == "" && s.holder() == nil && (len(s.Claims) == 0 || s.Rules.HomeOut)
}

func (s *State) wouldEnter(target int) bool {
	return s.Array == nil && s.isOpen(target) && s.claimable() && s.Home.Open && s.Targets[target].Out == "" && !s.Occupies(target)
}

func (s *State) mayEnter(target int, now time.Time) bool {
	return s.wouldEnter(target) && !now.Before(s.Targets[target].RetryAt)
}

func (p *planner) planClaim() {
	next := len(p.Claims) + 1
	afterVoid := next > 1 && !p.givenToHome() && !p.Rules.HomeOut
	if (afterVoid || p.endsUnclaimed()) && p.holder() == nil && p.Winner() == nil {
		p.add(Effect{Do: TakeClaim, Target: AtHome, N: next})
		return
	}
	if !p.claimable() || !p.mayBegin() {
		return
	}
	if a := p.firstAttempt(func(a *Attempt) bool { return a.waitsAtGate() && a.Refreshed }); a != nil {
		p.add(Effect{Do: TakeClaim, Target: a.Target, Folder: a.Folder, Job: a.Signals.Ready, N: next})
	}
}

func (a *Attempt) waitsAtGate() bool {
	return a.Withdrawn == "" && a.Signals.Ready != "" && a.Signals.Verdict == ""
}

// needsFinish reports whether the jobs that depend on home's have yet to hear of the end.
func (s *State) needsFinish() bool {
	if !s.Home.Stay.Until.IsZero() {
		return false
	}
	if s.Winner() != nil {
		return !s.Home.Removed && (s.Task == nil || !s.Task.Kept) && (s.Outcome != nil || !s.Rules.Placeholder)
	}
	return !s.Home.Removed && s.Outcome != nil && !s.Home.Status.State.Ended()
}

func (p *planner) planHome() {
	home, at := &p.Home, p.atHome
	watch := func() {
		if home.Status.Submitted == 0 {
			at(Poll, 0)
		} else {
			at(Poll, 1)
		}
		if !home.LookAt.IsZero() && p.due(home.LookAt) {
			at(Look, lookAgain)
		}
	}
	switch {
	case p.homeUnparked() && home.Status.Started:
		watch()
		at(Look, lookForCancel)
		if !home.CancelSent {
			at(Cancel, 0)
		}
		return
	case p.homeUnparked():
		watch()
		at(Repark, 0)
		return
	case p.needsFinish() && p.mayLinger():
		watch()
		at(Linger, 0)
		return
	case p.needsFinish():
		watch()
		at(Finish, 0)
		return
	case p.lingers():
		watch()
		p.planStay()
		return
	case p.Outcome != nil || home.Removed:
		if p.Outcome != nil && home.Place != nil && !home.Swept {
			at(Sweep, 0)
		}
		if home.Status.Awaited.Success && p.HidesSuccess() && (home.Removed || home.Stay.Until.IsZero()) {
			at(Finish, 1)
		}
		if !home.WatchUntil.IsZero() {
			watch()
		}
		return
	case home.Status.State.Ended():
		if p.Winner() == nil && p.holder() == nil && !p.endsUnclaimed() {
			at(Fetch, 0)
		}
		return
	}

	watch()
	if p.Winner() != nil {
		p.planAnnouncement()
		return
	}
	if home.Place != nil {
		at(Listen, 0)
		if home.Signals.Start == gate.Began {
			at(Follow, 0)
		}
	} else if !home.Status.Started && !home.Status.Parked {
		urgency := 0
		if p.firstAttempt(func(a *Attempt) bool { return a.Withdrawn == "" }) != nil {
			urgency = 1
		}
		at(WatchOutput, urgency)
	}
	if p.givenToHome() && !p.Rules.HomeOut && !p.Cancelled && (home.Status.Parked || !home.Unparked) {
		at(Unpark, 0)
	}
	switch {
	case p.Cancelled && !home.CancelSent:
		at(Cancel, 0)
	case p.Cancelled:
		at(Look, lookForCancel)
	case home.Signals.News() > 0:
		at(Look, lookForEnd+home.Signals.News())
	case home.Signals.Start != "" && !home.Status.Started:
		at(Look, lookForStart)
	case !home.Open && !home.EnterAt.IsZero() && p.hasTargetLeft() && p.due(home.EnterAt):
		at(Look, lookBeforeEntry)
	}
}

func (p *planner) planAnnouncement() {
	winner, awaited := p.Winner(), p.Home.Status.Awaited
	if winner != nil && awaited.Start && p.due(winner.GrantedAt.Add(time.Duration(awaited.StartDelay)*time.Minute)) {
		p.atHome(Announce, 0)
	}
}

// Why a cluster is looked at. A new reason is a new effect, which starts without back-off.
const (
	lookBeforeEntry = iota + 1
	lookForStart
	lookAgain
	lookForCancel
	lookForEnd
)

func (p *planner) planAttempt(a *Attempt) {
	at := func(do Action, id string, n int) {
		p.add(Effect{Do: do, Target: a.Target, Folder: a.Folder, Job: id, N: n})
	}
	switch {
	case a.Clear:
		if !p.keepsFolder(a) {
			at(Sweep, "", 0)
		}
		return
	case a.Submitting && a.Withdrawn == "":
		at(Submit, "", 0)
		return
	case a.Submitting:
		// The submission is no longer wanted, but its answer is. Listening keeps the race unsettled till then.
		at(Listen, "", 0)
		return
	case a.closing(p.State):
		p.planClosing(a)
		return
	case a.Withdrawn != "" && !a.began():
		at(Seal, "", 0)
		return
	case a.Unsure:
		at(Search, "", 0)
	case a.began() && a.Missing && p.homeUnparked():
		// If home's job turns out to have started, the presumption falls.
		return
	case a.began() && a.awaitsRecord() && !p.due(a.GoneAt.Add(lateLinks)):
		at(Listen, "", 0)
		return
	case a.began() && a.Runner().State.Ended():
		at(Fetch, "", 0)
		return
	}

	at(Listen, "", 0)
	for _, id := range a.liveJobs() {
		at(Poll, id, 0)
	}
	if !a.began() && a.Signals.Turns > 0 {
		at(Look, "", lookForEnd+a.Signals.Turns)
	}
	switch n := len(p.Claims); {
	case a.began():
		at(Follow, "", 0)
		p.planWinner(a)
		p.planHold(a)
	case !a.GrantedAt.IsZero():
		p.due(a.GrantedAt.Add(p.Rules.GateTimeout + lateLinks))
		if p.due(a.GrantedAt.Add(slowGate)) {
			at(Look, "", lookForStart)
		}
	case a == p.holder() && p.Home.ParkedFor == n:
		at(Grant, p.Claims[n-1].Job, n)
	case a == p.holder():
		p.add(Effect{Do: Park, Target: AtHome, N: n})
	case a.waitsAtGate() && !a.Refreshed:
		at(Refresh, "", 0)
	}
}

func (p *planner) planWinner(a *Attempt) {
	if cancel := a.cancellation(p.State); cancel.Job != "" {
		p.add(cancel)
	}
	switch {
	case a.Signals.News() > 0:
		p.add(Effect{Do: Look, Target: a.Target, Folder: a.Folder, N: lookForEnd + a.Signals.News()})
	case p.Cancelled && slices.Contains(a.CancelSent, a.Signals.Granted()):
		p.add(Effect{Do: Look, Target: a.Target, Folder: a.Folder, N: lookForCancel})
	case !a.Runner().Started:
		p.add(Effect{Do: Look, Target: a.Target, Folder: a.Folder, N: lookForStart})
	}
}

// closing reports whether all that is left is to clear the attempt from its queue.
func (a *Attempt) closing(s *State) bool {
	return a.sealed() || a.began() && s.Outcome != nil
}

func (p *planner) planClosing(a *Attempt) {
	switch cancel := a.cancellation(p.State); {
	case cancel.Job != "":
		p.add(cancel)
	case p.due(a.SearchAt):
		p.add(Effect{Do: Search, Target: a.Target, Folder: a.Folder, N: a.Searches + 1})
	}
}

// cancellation names the attempt's jobs that are still to be cancelled. Its Job is empty if there are none.
func (a *Attempt) cancellation(s *State) Effect {
	ids := slices.DeleteFunc(a.liveJobs(), func(id string) bool {
		return slices.Contains(a.CancelSent, id) || a.began() && !s.Cancelled && id == a.Signals.Granted()
	})
	return Effect{Do: Cancel, Target: a.Target, Folder: a.Folder, Job: strings.Join(ids, " "), N: a.Searches}
}

// FinishAs returns the outcome that a Finish effect gives home.
func (s State) FinishAs() job.Outcome {
	if s.Outcome == nil {
		return job.Outcome{State: job.Cancelled}
	}
	return *s.Outcome
}
