package race

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

const (
	firstRetry = 5 * time.Second
	maxRetry   = 5 * time.Minute
	secondLook = 5 * time.Second
	// lateDependents is how long a success is watched for dependents that did not come through the shim.
	lateDependents = 30 * time.Second
	// saveWindow covers the five seconds for which Slurm may put off saving a change. A new placeholder
	// is looked at each saveLook within it.
	saveWindow = 8 * time.Second
	saveLook   = 3 * time.Second
	// cancelSettles is the pause between a cancel and the search that confirms it.
	cancelSettles = 500 * time.Millisecond
	// A gate that has not begun slowGate after its go is looked up. One that has still not begun
	// after its own time-out and lateLinks, for a filesystem that shows new names late, is sealed.
	slowGate  = 3 * time.Second
	lateLinks = 2 * time.Minute
	// shutKept bounds State.Shut.
	shutKept = 8
	// cleanupLimit is how long after the end a cluster that does not answer keeps the agent alive.
	cleanupLimit = 7 * 24 * time.Hour
)

// lateSearches are the pauses between searches for a job that a slow controller may yet accept.
var lateSearches = []time.Duration{10 * time.Second, 30 * time.Second, 90 * time.Second}

// Step returns the state after event, and all the effects that should then be under way.
// No effects means that the race is settled. s is left as it was.
func Step(s State, now time.Time, event Event) (State, []Effect) {
	s = s.clone()
	event.apply(&s, now)
	if s.Array != nil {
		s.concludeArray(now)
	} else {
		s.conclude(now)
	}
	effects := s.plan(now)
	maps.DeleteFunc(s.Troubles, func(text string, _ Trouble) bool {
		return !slices.ContainsFunc(effects, func(e Effect) bool { return Describe(e) == text })
	})
	return s, effects
}

// conclude draws what follows from the facts, whichever event brought them.
func (s *State) conclude(now time.Time) {
	for i := range s.Attempts {
		if a := &s.Attempts[i]; a.Missing && s.Outcome == nil {
			s.presume(a, now)
		} else if a.Missing && a.Signals.Start == "" {
			a.Signals.Start = gate.Never
		}
	}
	home, winner := s.Home.Status, s.Winner()
	if winner != nil && winner.GoneAt.IsZero() && winner.Runner().State == job.Gone {
		winner.GoneAt = now
	}
	if winner != nil && s.Outcome == nil && s.placeholderWasCancelled() {
		s.Cancelled = true
	}
	obstacle := s.obstacle()
	if !obstacle.isZero() {
		s.Home.EnterAt, s.Home.Open = time.Time{}, false
	}
	for i := range s.Attempts {
		switch a := &s.Attempts[i]; {
		case a.Withdrawn == "" && !a.began():
			s.review(a, obstacle, now)
		case a.WithdrawnFor == endedUnheard.code && a.sealed():
			s.judgeEnded(a, now)
		}
	}
	if s.Task != nil {
		s.Task.Permit = s.Task.Permit && s.usesPeer()
	}
	s.forgetOldAttempts()

	switch {
	case winner != nil || s.holder() != nil || s.endsUnclaimed():
	case s.isLeftOverSuccess():
		s.end(job.Outcome{State: job.Completed}, now)
	case home.State.Ended() && !s.needsFetchFromHome():
		s.end(s.OutcomeOf(home, gate.Signals{}), now)
	case s.hasNowhereToRun():
		s.end(job.Outcome{State: job.Failed, Reason: nowhereToRun}, now)
	}
}

func (s *State) placeholderWasCancelled() bool {
	home := &s.Home.Status
	return s.Rules.Placeholder && home.State.Ended() && !home.Started && !home.IDReused
}

func (s *State) hasNowhereToRun() bool {
	return s.Rules.HomeOut && !s.Cancelled && (!s.hasTargetLeft() || s.givenToHome())
}

// endsUnclaimed reports whether the job seems to be over without having run, and the race has yet to be claimed for
// home. Only taking the claim shows that no other agent has let a peer begin.
func (s *State) endsUnclaimed() bool {
	home := &s.Home.Status
	unclaimed := s.Outcome == nil && len(s.Targets) > 0 && !home.Started && !s.givenToHome()
	return unclaimed && (home.State.Ended() || s.hasNowhereToRun())
}

// review withdraws an attempt that can no longer win.
func (s *State) review(a *Attempt, obstacle reason, now time.Time) {
	switch {
	case !obstacle.isZero():
		a.withdraw(obstacle)
	case a.Signals.Unfit() != "":
		s.giveUp(a, quoted.about(a.Signals.Unfit()), true, now)
	case a.Signals.Verdict == gate.GaveUp:
		s.giveUp(a, gateGaveUp, false, now)
	case a.Signals.Verdict == gate.Lose || a.sealed():
		s.giveUp(a, gateShut, false, now)
	case !a.GrantedAt.IsZero() && !now.Before(a.GrantedAt.Add(s.Rules.GateTimeout+lateLinks)):
		s.giveUp(a, neverBegan, false, now)
	case len(a.Jobs) > 0 && (len(a.liveJobs()) == 0 || a.Jobs[0].Held) || a.Runner().State.Ended():
		// The links may not have been read yet. Sealing reads them, and judgeEnded then finds the cause.
		a.withdraw(endedUnheard)
	}
}

// judgeEnded settles whether a target whose job ended by itself is worth another try.
func (s *State) judgeEnded(a *Attempt, now time.Time) {
	ended := a.Jobs[0]
	a.withdraw(reason{})
	switch {
	case a.Signals.Unfit() != "" || a.Signals.Verdict == gate.GaveUp:
		s.review(a, reason{}, now)
	case ended.Held:
		s.giveUp(a, heldThere.about(ended.Reason), true, now)
	case ended.State == job.Failed && ended.Reason != "":
		s.giveUp(a, failedThere.about(ended.Reason), true, now)
	case ended.State == job.Cancelled:
		// An attempt that is known only from its claim may have been cancelled by an earlier agent.
		s.giveUp(a, cancelledThere, a.Place != nil, now)
	case a.Signals.Ready == "" && ended.State == job.Failed:
		s.giveUp(a, failedEarly.about(cmp.Or(ended.Native, "no reason given")), true, now)
	default:
		s.giveUp(a, endedAtGate, false, now)
	}
}

func (s *State) giveUp(a *Attempt, why reason, final bool, now time.Time) {
	if a.Withdrawn == "" && !a.began() {
		a.withdraw(why)
		s.Targets[a.Target].setBack(why.text, final, now)
	}
}

func (t *Target) setBack(why string, final bool, now time.Time) {
	t.Note, t.Limited, t.Full, t.RetryAt = why, false, false, now.Add(backoff(firstRetry, t.Setbacks))
	t.Setbacks++
	if final {
		t.Out = why
	}
}

func backoff(first time.Duration, repeats int) time.Duration {
	return min(first<<min(repeats, 10), maxRetry)
}

func (s *State) forgetOldAttempts() {
	for i := 0; i < len(s.Attempts); i++ {
		a := &s.Attempts[i]
		sameTarget := func(later Attempt) bool { return later.Target == a.Target }
		if !a.Swept || s.wasClaimed(a) || a.began() || !slices.ContainsFunc(s.Attempts[i+1:], sameTarget) {
			continue
		}
		if a.sealed() && !a.Missing && a.Signals.Ready != "" {
			s.Shut = slices.Concat(s.Shut[max(len(s.Shut)+1-shutKept, 0):], []string{a.Folder})
		}
		s.Targets[a.Target].Lost = s.Targets[a.Target].Lost.Add(a.losses())
		s.Attempts = slices.Delete(s.Attempts, i, i+1)
		i--
	}
}

func (s *State) hasTargetLeft() bool {
	return slices.ContainsFunc(s.Targets, func(target Target) bool { return target.Out == "" })
}

// HidesSuccess reports whether home's scheduler shows a success as a cancelled job.
func (s State) HidesSuccess() bool {
	elsewhere := s.Winner() != nil || s.Array != nil && s.Array.Anchor != nil
	return elsewhere && s.Rules.Placeholder && !s.Rules.HomeTakesOutcome && s.FinishAs().State == job.Completed
}

func (s *State) needsFetchFromHome() bool {
	home := s.Home.Status
	return s.Home.Place != nil && (home.Started || home.State == job.Gone)
}

func (s *State) end(outcome job.Outcome, now time.Time) {
	if s.Outcome == nil {
		s.Outcome, s.EndedAt = &outcome, now
	}
}

// lastSignal is Linux's. A higher number is a scheduler's own mark, as Slurm's 125 is for lack of memory.
const lastSignal = 64

// OutcomeOf prefers the scheduler's word, and falls back on the gate's record.
func (s *State) OutcomeOf(status job.Status, record gate.Signals) job.Outcome {
	outcome := job.Outcome{State: status.State}
	if status.State == job.Gone && record.Runs <= status.Restarts {
		// The record is that of an earlier run.
		record = gate.Signals{}
	}
	switch {
	case status.Signal != 0 && status.Signal <= lastSignal && status.ExitCode == 0 && status.Started:
		outcome.ExitCode, outcome.Signal = new(128+status.Signal), status.Signal
	case status.State == job.Completed || status.ExitCode != 0:
		outcome.ExitCode = &status.ExitCode
	case record.Runs > 0:
		outcome.ExitCode = &record.ExitCode
	}
	switch {
	case status.State == job.Failed && status.Native != "FAILED":
		outcome.Reason = joinTexts(status.Native, status.Reason)
	case status.State != job.Gone:
	case record.Runs > 0 && record.ExitCode == 0:
		outcome.State = job.Completed
	case s.Cancelled:
		outcome.State = job.Cancelled
	case record.Runs > 0:
		outcome.State = job.Failed
	default:
		outcome.State, outcome.Reason = job.Failed, resultLost
	}
	return outcome
}

func joinTexts(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "; ")
}
