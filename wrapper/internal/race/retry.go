package race

import (
	"fmt"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// WouldRetry reports whether home's job is to run after all, once the winner has ended like this. The job must have
// asked for that, and be known to have failed: one whose result is lost may have succeeded. One whose program
// never began need not ask.
func (s State) WouldRetry(outcome job.Outcome) bool {
	winner, home := s.Winner(), s.Home.Status
	if winner == nil || winner.Missing || s.Outcome != nil || s.Cancelled {
		return false
	}
	neverBegan := winner.Runner().Native == job.LaunchFailed && !s.Rules.HomeOut && s.Home.Place == nil
	if !s.Rules.Retries && !neverBegan {
		return false
	}
	hasFailed := outcome.State == job.Failed && (winner.Runner().State == job.Failed || outcome.ExitCode != nil)
	return hasFailed && home.State == job.Pending && !home.Started && !s.Home.CancelSent
}

// retry voids the claim of a winner whose files are home, as if it had never begun. The race then goes to home for
// good, so the job keeps its id, and whatever waits for it goes by the second run.
func (s *State) retry(winner *Attempt, outcome job.Outcome) {
	how := outcome.Reason
	if outcome.ExitCode != nil {
		how = joinTexts(fmt.Sprint("exit status ", *outcome.ExitCode), how)
	}
	winner.Signals.Start = gate.Never
	winner.withdraw(failedFirst.about(s.Targets[winner.Target].Cluster, how))
	s.Hold = Hold{}
}

func (a *Attempt) isRetried() bool { return a.WithdrawnFor == failedFirst.code }
