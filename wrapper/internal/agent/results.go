package agent

import (
	"context"

	"jobrace/shared/gate"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage"
)

// run describes the job that has begun in the effect's folder.
func (t *task) run(ctx context.Context) (stage.Run, error) {
	place, err := t.place(ctx)
	run := stage.Run{Job: t.runner.latest().Job, Place: place, Attempt: t.effect.Folder, Signals: t.state.Home.Signals, Status: t.state.Home.Status}
	if t.effect.Target != race.AtHome {
		attempt := t.state.Attempt(t.effect.Folder)
		run.Signals, run.Status = attempt.Signals, attempt.Runner()
	}
	return run, err
}

// follow never returns an event: it goes on until it is no longer wanted.
func (t *task) follow(ctx context.Context) (race.Event, error) {
	run, err := t.run(ctx)
	if err != nil {
		return nil, err
	}
	var failing bool
	t.site.Follow(ctx, run, func(err error) {
		if err != nil || failing {
			t.report(race.Tick{}, err)
		}
		failing = err != nil
	})
	<-ctx.Done()
	return nil, ctx.Err()
}

func (t *task) fetch(ctx context.Context) (race.Event, error) {
	run, err := t.run(ctx)
	if err != nil {
		return nil, err
	}
	signals, err := t.site.Listener.Read(ctx, t.effect.Folder)
	if err != nil {
		return nil, err
	}
	run.Signals = signals.Merge(run.Signals)
	fetched := race.Fetched{Folder: t.effect.Folder, Signals: run.Signals}
	if run.Signals.Start != gate.Began {
		return fetched, nil
	}
	fetched.Remark, err = t.site.Fetch(ctx, run)
	return fetched, err
}
