package agent

import (
	"errors"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/store"
)

// noteRun counts the jobs that fail as soon as they begin on a peer. One that was cancelled says nothing either way.
func (t *task) noteRun(run site.Run) {
	if t.effect.Lane == race.AtHome || t.state.Cancelled || run.Status.State == job.Cancelled || run.Signals.EndedAt.IsZero() {
		return
	}
	quickly := run.Signals.ExitCode != 0 && run.Signals.EndedAt.Sub(run.Signals.StartedAt) < store.QuickFailure
	if err := t.runner.agent.store.NoteRun(t.runner.cluster(t.effect.Lane).Name, run.Job.ID, quickly, time.Now()); err != nil {
		t.warn(err)
	}
}

// resting returns why the lane's cluster is to be left alone for now.
func (t *task) resting() error {
	if why := t.runner.agent.store.Absence(t.runner.cluster(t.effect.Lane).Name, t.state.Rules.HomeOut, time.Now()); why != "" {
		return errors.New(why)
	}
	return nil
}
