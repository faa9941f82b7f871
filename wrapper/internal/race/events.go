package race

import (
	"cmp"
	"slices"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// An Event is something that happened. Events may come late, twice, or after their effect was dropped.
type Event interface {
	apply(s *State, now time.Time)
}

// Tick says that time has passed.
type Tick struct{}

func (Tick) apply(*State, time.Time) {}

// Resumed is the first event that an agent gives a race. Whatever was under way before is over.
type Resumed struct{ Claims []Claim }

func (e Resumed) apply(s *State, now time.Time) {
	Claimed(e).apply(s, now)
	s.Home.Open, s.Troubles = false, nil
	if s.Home.Removed && s.Home.WatchUntil.IsZero() && s.HidesSuccess() {
		s.Home.LookAt, s.Home.WatchUntil = now, now
	}
	for i := range s.Targets {
		s.Targets[i].Full, s.Targets[i].RetryAt = false, time.Time{}
	}
	for i := range s.Attempts {
		if a := &s.Attempts[i]; a.Submitting {
			a.Submitting, a.Unsure = false, true
		}
	}
}

// CancelAsked is the user's jobrace cancel.
type CancelAsked struct{}

func (CancelAsked) apply(s *State, _ time.Time) { s.Cancelled = s.Cancelled || s.Outcome == nil }

// StayHomeAsked withdraws the peers for good. One that has its go may still begin, and is then the winner.
// It means nothing if the user left home out.
type StayHomeAsked struct{ Reason string }

func (e StayHomeAsked) apply(s *State, _ time.Time) {
	if s.KeptHome == "" && !s.Rules.HomeOut && s.Winner() == nil && !s.Home.Status.Started && s.Outcome == nil {
		s.KeptHome = e.Reason
	}
}

// Stalled says why an effect is failing.
type Stalled struct {
	Effect Effect
	Text   string
}

func (e Stalled) apply(s *State, _ time.Time) {
	if s.Troubles == nil {
		s.Troubles = map[string]Trouble{}
	}
	s.Troubles[Describe(e.Effect)] = Trouble{Target: e.Effect.On().Target, Text: e.Text}
}

// Observed is an event from an effect that goes on, and that evidently is not failing.
type Observed struct {
	Effect Effect
	Event  Event
}

func (e Observed) apply(s *State, now time.Time) {
	if len(s.Troubles) > 0 {
		delete(s.Troubles, Describe(e.Effect))
	}
	e.Event.apply(s, now)
}

// Reported is a job's status from a query that began at AsOf.
type Reported struct {
	Target int
	Status job.Status
	AsOf   time.Time
}

func (e Reported) apply(s *State, now time.Time) {
	s.noteHold(e)
	if e.Target != AtHome {
		if a := s.Attempt(e.Status.Folder); a != nil {
			a.note(e.Status)
		}
		return
	}
	home := &s.Home
	if !e.AsOf.Before(home.WatchUntil) {
		home.WatchUntil = time.Time{}
	}
	if !e.AsOf.Before(home.LookAt) {
		home.LookAt = home.WatchUntil
		if next := e.AsOf.Add(saveLook); !home.Removed && !s.lingers() && next.Before(home.LookAt) {
			home.LookAt = next
		}
	}
	live := e.Status.State == job.Pending || e.Status.State == job.Running
	if live && s.Winner() != nil && e.AsOf.After(home.OverAt) {
		// Whatever was done to end the job has not lasted.
		home.Status.State, home.Removed, home.CancelSent = e.Status.State, false, false
	}
	// A query can show the dependents as put right while Finish is only half done, so only its end counts.
	rescuing := home.Status.Awaited.Success && (home.Removed && s.HidesSuccess() || s.lingers())
	s.noteHome(e.Status, now)
	home.Status.Awaited = e.Status.Awaited
	home.Status.Awaited.Success = home.Status.Awaited.Success || rescuing
	home.Status.Tasks = nil
	if s.Array != nil {
		s.noteTasks(e)
	} else if e.Status.Eligible() && s.obstacle().isZero() {
		if home.EnterAt.IsZero() {
			home.EnterAt = e.AsOf.Add(s.Rules.HeadStart)
		}
		home.Open = home.Open || !e.AsOf.Before(home.EnterAt)
	}
}

func (s *State) noteHome(status job.Status, now time.Time) {
	known := s.Home.Status
	if known.State.Ended() {
		s.Home.Status.IDReused = known.IDReused || status.IDReused
		return
	}
	if status.State == job.Running && !known.Started {
		// Many jobs fail in their first seconds.
		s.Home.LookAt = now.Add(secondLook)
	}
	if status.State.Ended() {
		s.Home.OverAt = now
	}
	status.Handle, status.Started = known.Handle, status.Started || known.Started
	status.Submitted = cmp.Or(status.Submitted, status.SubmitTime)
	s.Home.Status = status
}

// Signalled is a reading of a folder's links.
type Signalled struct {
	Folder  string
	Signals gate.Signals
}

func (e Signalled) apply(s *State, now time.Time) {
	if e.Folder == s.Home.Status.Folder {
		if s.Array != nil && e.Signals.Turns > s.Home.Signals.Turns {
			s.Home.LookAt = now
		}
		s.Home.Signals = s.Home.Signals.Merge(e.Signals)
	}
	a := s.Attempt(e.Folder)
	if a == nil {
		return
	}
	if a.Missing && e.Signals.Start != "" && e.Signals.Verdict != "" {
		// It was read while the folder was there, and is worth more than a presumption.
		a.Missing, a.Signals.Verdict, a.Signals.Start, a.Signals.StartedAt = false, "", "", time.Time{}
	}
	s.noteSignals(a, e.Signals, now)
}

func (s *State) noteSignals(a *Attempt, seen gate.Signals, now time.Time) {
	if seen.Start == gate.Began && seen.Verdict == "" && a.Signals.Verdict == "" {
		// Links can show in any order. Until the verdict does, the winner cannot be told from its twin.
		seen.Start, seen.StartedAt = "", time.Time{}
	}
	if !a.began() && seen.Start == gate.Began {
		s.Home.LookAt, s.Home.WatchUntil = now, now.Add(saveWindow)
	}
	a.Signals = a.Signals.Merge(seen)
	a.learnOf(a.Signals.Ready)
	a.learnOf(a.Signals.Granted())
	a.Unsure = a.Unsure && len(a.Jobs) == 0
	if a.Signals.Granted() != "" && a.GrantedAt.IsZero() {
		a.GrantedAt = now
	}
}

// Refreshed says that the cluster has the latest files, or why it has not.
type Refreshed struct{ Folder, Failure string }

func (e Refreshed) apply(s *State, now time.Time) {
	switch a := s.Attempt(e.Folder); {
	case a == nil:
	case e.Failure == "":
		a.Refreshed = true
	default:
		s.giveUp(a, quoted.about(e.Failure), false, now)
	}
}

// Claimed lists the race's claims as they stand on disk, which may be another agent's work.
type Claimed struct{ Claims []Claim }

func (e Claimed) apply(s *State, _ time.Time) {
	for _, claim := range e.Claims[min(len(s.Claims), len(e.Claims)):] {
		s.Claims = append(s.Claims, claim)
		if claim.Target == AtHome {
			continue
		}
		if s.Attempt(claim.Folder) == nil {
			s.Attempts = append(s.Attempts, Attempt{Target: claim.Target, Folder: claim.Folder})
		}
		a := s.Attempt(claim.Folder)
		a.learnOf(claim.Job)
		if slices.Contains(s.Shut, claim.Folder) {
			a.Signals.Start = gate.Never
		}
	}
	for _, void := range s.Claims[:max(len(s.Claims)-1, 0)] {
		if a := s.Attempt(void.Folder); a != nil && a.Signals.Start == "" {
			a.Signals.Start = gate.Never
		}
	}
}

// Parked is home's status after parking under the claim of that number, or home's refusal to park.
type Parked struct {
	Claim   int
	Status  job.Status
	Refusal string
}

func (e Parked) apply(s *State, now time.Time) {
	if e.hasStatus() {
		s.noteHome(e.Status, now)
	}
	switch holder := s.holder(); {
	case holder == nil || e.Claim != len(s.Claims):
	case e.Refusal != "":
		s.giveUp(holder, parkingRefused.about(s.Home.Cluster, e.Refusal), true, now)
	case e.tookHold():
		s.Home.ParkedFor = e.Claim
	case holder.Withdrawn == "":
		holder.withdraw(cmp.Or(s.obstacle(), parkingFailed))
	}
}

func (e Parked) hasStatus() bool { return e.Refusal == "" }

// tookHold reports whether the job is eligible but for the parking.
func (e Parked) tookHold() bool { return e.Status.Parked && e.Status.Eligible() }

// Reparked is home's status after its placeholder was parked again. An array's may be that of some tasks only.
type Reparked struct{ Status job.Status }

func (e Reparked) apply(s *State, now time.Time) {
	if s.Array != nil {
		s.Home.Status.Loose, s.Home.Status.Parked = false, s.Home.Status.Parked || s.Rules.HomeOut
		s.Home.LookAt = now
		return
	}
	s.noteHome(e.Status, now)
	if !s.Home.Removed {
		s.Home.LookAt, s.Home.WatchUntil = now.Add(saveLook), now.Add(saveWindow)
	}
}

// Unparked is home's status after unparking.
type Unparked struct{ Status job.Status }

func (e Unparked) apply(s *State, now time.Time) {
	s.noteHome(e.Status, now)
	s.Home.Unparked = true
}

// CancelSent says that the scheduler took the request of a Cancel or CancelTasks effect.
type CancelSent struct {
	Where
	Jobs JobList
}

func (e CancelSent) apply(s *State, now time.Time) {
	if e.Target == AtHome {
		s.Home.CancelSent = true
	} else if a := s.Attempt(e.Folder); a != nil {
		a.CancelSent = append(a.CancelSent, e.Jobs.IDs()...)
		if a.SearchAt.IsZero() {
			a.SearchAt = now.Add(cancelSettles)
		}
	}
}

// Fetched says that the files are home. Signals is a reading made after the job's end.
type Fetched struct {
	Folder  string
	Signals gate.Signals
	// Remark is what the user should know about the files.
	Remark string
}

func (e Fetched) apply(s *State, now time.Time) {
	var outcome job.Outcome
	switch winner := s.Winner(); {
	case winner == nil && e.Folder == s.Home.Status.Folder:
		s.Home.Signals = s.Home.Signals.Merge(e.Signals)
		if seen := s.Home.Signals; seen.Runs > 0 || s.Task != nil && seen.Start == gate.Began {
			// A scheduler that has forgotten the job cannot say so.
			s.Home.Status.Started = true
		}
		outcome = s.OutcomeOf(s.Home.Status, s.Home.Signals)
	case winner == nil || e.Folder != winner.Folder:
		return
	case winner.Missing:
		outcome = missingOutcome(s.OutcomeOf(winner.Runner(), winner.Signals))
	default:
		s.noteSignals(winner, e.Signals, now)
		outcome = s.OutcomeOf(winner.Runner(), winner.Signals)
	}
	outcome.Reason = joinTexts(outcome.Reason, e.Remark)
	if s.WouldRetry(outcome) {
		s.retry(s.Winner(), outcome)
		return
	}
	s.end(outcome, now)
}

// Announced says that the jobs that waited for the start have been released.
type Announced struct{}

func (Announced) apply(s *State, _ time.Time) { s.Home.Status.Awaited.Start = false }

// Finished says that the placeholder has been removed, and its dependents dealt with.
// Kept says that it stays after all, as its array's anchor.
type Finished struct{ Kept bool }

func (e Finished) apply(s *State, now time.Time) {
	switch {
	case e.Kept:
		s.Task.Kept, s.Home.Status.Awaited = true, job.Awaited{}
		return
	case s.Home.Removed || s.Rules.HomeTakesOutcome:
	case s.HidesSuccess() && s.Task == nil:
		s.Home.LookAt, s.Home.WatchUntil = now.Add(secondLook), now.Add(lateDependents)
	case s.Winner() != nil:
		s.Home.LookAt, s.Home.WatchUntil = now.Add(saveWindow), now.Add(saveWindow)
	}
	if s.Array != nil && !s.Home.Removed {
		s.Array.Remains.clear(s.Array.lingering())
	}
	s.Home.Removed, s.Home.Stay.Over, s.Home.OverAt, s.Home.Status.Awaited = true, true, now, job.Awaited{}
}

// Swept says that the folder has been dealt with.
type Swept struct{ Folder string }

func (e Swept) apply(s *State, _ time.Time) {
	if e.Folder == s.Home.Status.Folder {
		s.Home.Swept = true
	} else if a := s.Attempt(e.Folder); a != nil {
		a.Swept = true
	}
}
