package race

import (
	"slices"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// FolderMissing says that an attempt's folder does not exist.
type FolderMissing struct{ Folder string }

func (e FolderMissing) apply(s *State, _ time.Time) {
	if a := s.Attempt(e.Folder); a != nil && a.Signals.Start == "" {
		a.Missing = true
	}
}

// presume stands in for the start link of a missing folder, which does not prove that nobody passed its gate while
// it was there. It is judged anew at each step: another agent's claim, or home's start, may be heard of later.
func (s *State) presume(a *Attempt, now time.Time) {
	var claim Claim
	if len(s.Claims) > 0 {
		claim = s.Claims[len(s.Claims)-1]
	}
	switch {
	case !s.mayHaveBegun(a, claim):
		a.Signals.Start = gate.Never
	case !a.began():
		a.Signals.Start, a.Clear, a.Swept = "", false, false
		s.noteSignals(a, gate.Signals{Verdict: gate.Go(claim.Job), Start: gate.Began, StartedAt: now}, now)
	}
}

func (s *State) mayHaveBegun(a *Attempt, last Claim) bool {
	mayBeGranted := a.Signals.Verdict == "" || a.Signals.Granted() != ""
	return last.Folder == a.Folder && !s.Home.Status.Started && mayBeGranted
}

// missingOutcome is never a success: a sibling that loses at its gate ends with status 0 too.
func missingOutcome(told job.Outcome) job.Outcome {
	if told.State == job.Completed {
		return job.Outcome{State: job.Failed, Reason: folderDeleted}
	}
	return told
}

// awaitsRecord reports whether the winner's scheduler has forgotten it, and its gate's record of the last run
// may have yet to show. A run that a signal ended may have been requeued.
func (a *Attempt) awaitsRecord() bool {
	const bySignal = 128
	runner := a.Runner()
	mayBeOutdated := a.Signals.Runs <= runner.Restarts || a.Signals.ExitCode > bySignal
	return runner.State == job.Gone && !a.Missing && mayBeOutdated
}

// keepsFolder reports whether the attempt's folder is still the proof of what became of a claim.
// An agent that found it missing would have to presume, for as long as home's job could run.
func (s *State) keepsFolder(a *Attempt) bool {
	return s.wasClaimed(a) && (s.Outcome == nil || s.needsFinish())
}

func (s *State) wasClaimed(a *Attempt) bool {
	return slices.ContainsFunc(s.Claims, func(claim Claim) bool { return claim.Folder == a.Folder })
}
