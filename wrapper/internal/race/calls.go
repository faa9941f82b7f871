package race

import (
	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// Serve answers the calls of a job that has begun: the commands, such as a submission, that it wants carried out at
// home. It never ends. Fetch sees to those that are left, so none is lost with a job that was killed while it waited.
type Serve struct{ Where }

func (r Run) hasCalled() bool { return r.Signals.Start == gate.Began && r.Signals.Called != "" }

// MayHaveCalls reports whether a job that has ended may have left calls without answers. A run that was killed may
// not have been heard.
func (r Run) MayHaveCalls() bool {
	return r.hasCalled() || r.Signals.Start == gate.Began && (r.Status.State != job.Completed || r.Status.Restarts > 0)
}

// CallFacts is what is known of a call that has no answer.
type CallFacts struct {
	// Taken says that a process at home has won the right to run the command, which only one ever does.
	// Done says that its status is on record, and Silent that it has long given no sign of life.
	Taken, Done, Silent bool
	// Lasts says that the command may go on for long, with nothing left to submit.
	Lasts bool
	// JobEnded says that the caller is no more.
	JobEnded bool
}

// A CallStep is the next thing to do about a call. Each is safe to repeat, by any agent.
type CallStep int

// The steps.
const (
	// RunCall brings the job's files home, and starts a process that tries to take the call. That outlives the agent.
	RunCall CallStep = iota
	AwaitCall
	// AbandonCall puts on record that the command was cut off, unless it has a status by then.
	AbandonCall
	AnswerCall
	// LeaveCall lets the race end while the command goes on.
	LeaveCall
)

// Next decides.
func (c CallFacts) Next() CallStep {
	switch {
	case c.Done:
		return AnswerCall
	case !c.Taken:
		return RunCall
	case c.JobEnded && c.Lasts:
		return LeaveCall
	case c.Silent:
		return AbandonCall
	}
	return AwaitCall
}

// holdsChildrenBack reports whether a job that has submitted others has ended. Those that wait for word of its start
// then wait for its files instead.
func (a *Attempt) holdsChildrenBack() bool {
	return a.Signals.Called != "" && (a.Signals.Runs > a.Runner().Restarts || a.Runner().State.Ended())
}
