package agent

import (
	"context"
	"strings"

	"jobrace/shared/gate"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage"
)

// run describes the job that has begun in the effect's folder.
func (op *operation) run(ctx context.Context) (stage.Run, error) {
	place, err := op.place(ctx)
	run := op.state.Run(op.Where)
	return stage.Run{
		Job:     op.runner.latest().Job,
		Place:   place,
		Attempt: run.Folder,
		Signals: run.Signals,
		Status:  run.Status,
	}, err
}

// follow never returns an event: it goes on until it is no longer wanted.
func (op *operation) follow(ctx context.Context) (race.Event, error) {
	run, err := op.run(ctx)
	if err != nil {
		return nil, err
	}
	fed := op.runner.record().Federation
	if every, wanted := fed.PullPeriod(); wanted {
		go func() {
			defer op.runner.contain()
			op.site.PullGrowing(ctx, run, every, func(err error) {
				op.runner.log.Warn("cannot pull", "cluster", op.site.Name, "error", err)
			})
		}()
	}
	go func() {
		defer op.runner.contain()
		op.site.RelayStatus(ctx, op.runner.latest(), run, op.warnOfRelay)
	}()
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

func (op *operation) warnOfRelay(err error) {
	op.runner.log.Warn("cannot tell the task's engine", "cluster", op.site.Name, "error", err)
}

func (op *operation) fetch(ctx context.Context) (race.Event, error) {
	run, err := op.run(ctx)
	if err != nil {
		return nil, err
	}
	signals, err := op.site.Listener.Read(ctx, op.Folder)
	if err != nil {
		return nil, err
	}
	run.Signals = signals.Merge(run.Signals)
	fetched := race.Fetched{Folder: op.Folder, Signals: run.Signals}
	if run.Signals.Start != gate.Began {
		return fetched, nil
	}
	if record := op.runner.latest(); record.MaySubmit && op.Target == race.AtHome {
		if run, err = op.site.AdoptOffspring(ctx, record, run); err != nil {
			return nil, err
		}
		op.runner.agent.nudged.Ring()
	}
	defer op.measure(ctx)()
	if fetched.Remark, err = op.site.Fetch(ctx, run); err != nil {
		return nil, err
	}
	retries := op.state.WouldRetry(op.state.OutcomeOf(run.Status, run.Signals))
	if retries {
		op.site.KeepFailure(run)
	}
	remark, err := op.site.AfterFetch(ctx, op.runner.latest(), run, op.state.OutcomeOf(run.Status, run.Signals))
	fetched.Remark = strings.Trim(fetched.Remark+"; "+remark, "; ")
	if err == nil && op.Target != race.AtHome {
		err = op.runner.agent.stager.PassOn(ctx, op.runner.record())
	}
	if err == nil && !retries {
		err = op.site.RelayEnd(ctx, op.runner.latest(), run, op.warnOfRelay)
	}
	return fetched, err
}
