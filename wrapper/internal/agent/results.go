package agent

import (
	"context"

	"jobrace/shared/gate"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage"
)

// run describes the job that has begun in the effect's folder.
func (op *operation) run(ctx context.Context) (stage.Run, error) {
	place, err := op.place(ctx)
	run := stage.Run{Job: op.runner.latest().Job, Place: place, Attempt: op.effect.Folder, Signals: op.state.Home.Signals, Status: op.state.Home.Status}
	if op.effect.Target != race.AtHome {
		attempt := op.state.Attempt(op.effect.Folder)
		run.Signals, run.Status = attempt.Signals, attempt.Runner()
	}
	return run, err
}

// follow never returns an event: it goes on until it is no longer wanted.
func (op *operation) follow(ctx context.Context) (race.Event, error) {
	run, err := op.run(ctx)
	if err != nil {
		return nil, err
	}
	var failing bool
	op.site.Follow(ctx, run, func(err error) {
		if err != nil || failing {
			op.report(race.Tick{}, err)
		}
		failing = err != nil
	})
	<-ctx.Done()
	return nil, ctx.Err()
}

func (op *operation) fetch(ctx context.Context) (race.Event, error) {
	run, err := op.run(ctx)
	if err != nil {
		return nil, err
	}
	signals, err := op.site.Listener.Read(ctx, op.effect.Folder)
	if err != nil {
		return nil, err
	}
	run.Signals = signals.Merge(run.Signals)
	fetched := race.Fetched{Folder: op.effect.Folder, Signals: run.Signals}
	if run.Signals.Start != gate.Began {
		return fetched, nil
	}
	fetched.Remark, err = op.site.Fetch(ctx, run)
	return fetched, err
}
