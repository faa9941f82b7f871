package race

import (
	"testing"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

func TestOnlyAKnownFailureOfAJobThatAsksIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*State, *Attempt)
		want   bool
	}{
		"it has failed":             {func(*State, *Attempt) {}, true},
		"it does not ask":           {func(s *State, _ *Attempt) { s.Rules.Retries = false }, false},
		"it has succeeded":          {func(_ *State, a *Attempt) { a.Jobs[0].State = job.Completed }, false},
		"it was cancelled there":    {func(_ *State, a *Attempt) { a.Jobs[0].State = job.Cancelled }, false},
		"its user has cancelled it": {func(s *State, _ *Attempt) { s.Cancelled = true }, false},
		"its result is lost":        {func(_ *State, a *Attempt) { a.Jobs[0].State = job.Gone }, false},
		"its gate alone knows the failure": {func(_ *State, a *Attempt) {
			a.Jobs[0].State, a.Signals.Runs, a.Signals.ExitCode = job.Gone, 1, 3
		}, true},
		"its folder has gone":   {func(_ *State, a *Attempt) { a.Missing = true }, false},
		"home has run it too":   {func(s *State, _ *Attempt) { s.Home.Status.Started = true }, false},
		"home has lost its job": {func(s *State, _ *Attempt) { s.Home.Status.State = job.Gone }, false},
	} {
		s := State{Rules: Rules{Retries: true}, Attempts: []Attempt{{
			Signals: gate.Signals{Verdict: gate.Go("50"), Start: gate.Began},
			Jobs:    []job.Status{{Handle: job.Handle{ID: "50"}, State: job.Failed}},
		}}}
		s.Home.Status.State = job.Pending
		a := &s.Attempts[0]
		if c.change(&s, a); s.WouldRetry(s.OutcomeOf(a.Runner(), a.Signals)) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
