package agent

import (
	"context"
	"errors"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

func (op *operation) atHome(ctx context.Context) (race.Event, error) {
	home, cluster, err := op.site.AsHome(ctx)
	if err != nil {
		return nil, err
	}
	handle, outcome := op.state.Home.Status.Handle, op.outcome()
	tasks, _ := job.ParseIndices(op.effect.Tasks)
	if op.effect.Tasks != "" {
		// Only the tasks that have succeeded are left to their array.
		handle.ID, outcome = job.JoinTasks(handle.ID, tasks), job.Outcome{State: job.Completed}
	}
	if do := op.effect.Do; do == race.Park || do == race.Repark {
		if err := op.runner.files.ListAsParked(); err != nil {
			op.warn(err)
		}
	}
	switch op.effect.Do {
	case race.Park:
		status, err := home.Park(ctx, cluster, handle)
		if errors.Is(err, backend.ErrRefused) {
			return race.Parked{N: op.effect.N, Refusal: err.Error()}, nil
		}
		return race.Parked{N: op.effect.N, Status: status}, err
	case race.Repark:
		park := home.Park
		if reparking, reparks := home.(backend.Reparking); reparks {
			park = reparking.Repark
		}
		status, err := park(ctx, cluster, handle)
		if err == nil && status.State == job.Pending && !status.Parked && !status.Started {
			err = errors.New("its job has lost its parking, and cannot be parked again")
		}
		return race.Reparked{Status: status}, err
	case race.Unpark:
		status, err := home.Unpark(ctx, cluster, handle)
		return race.Unparked{Status: status}, err
	case race.Announce:
		defer op.site.Poller.PromptForDependents()
		var running time.Duration
		if winner := op.state.Winner(); winner != nil {
			running = time.Since(winner.GrantedAt)
		}
		return race.Announced{}, home.Announce(ctx, cluster, handle, running)
	case race.Account:
		if err := home.(backend.Lingering).Account(ctx, cluster, handle, outcome); err != nil && ctx.Err() == nil {
			op.warn(err)
		}
		return race.Accounted{Effect: op.effect}, ctx.Err()
	}
	defer op.site.Poller.PromptForDependents()
	var event race.Event
	switch {
	case op.effect.Do == race.Linger:
		event, err = op.linger(ctx, home.(backend.Lingering), cluster)
	case op.effect.Tasks != "":
		event, err = race.Cleared{Tasks: tasks}, home.Finish(ctx, cluster, handle, outcome)
	default:
		if kept, err := op.keepAsAnchor(ctx, cluster); kept || err != nil {
			return race.Finished{Kept: kept}, err
		}
		event, err = race.Finished{}, home.Finish(ctx, cluster, handle, outcome)
	}
	if err != nil {
		// The job may have lost its parking.
		op.site.Poller.Prompt()
	}
	return event, err
}

// linger counts from the time that the files were home, which is the end for the jobs that depend on this one.
func (op *operation) linger(ctx context.Context, home backend.Lingering, cluster backend.Cluster) (e race.Lingered, err error) {
	e.Left, err = home.Linger(ctx, cluster, op.state.Home.Status.Handle, op.outcome(), max(time.Since(op.state.EndedAt), 0))
	if err == nil && e.Left > 0 && op.state.Task != nil {
		e.Anchor, err = op.runner.files.DecideAnchor()
	}
	return e, err
}

func (op *operation) outcome() job.Outcome {
	outcome := op.state.FinishAs()
	if in, onPeer := op.state.PeerJob(); onPeer {
		outcome.Cluster, outcome.Seconds = in.Cluster, int64(in.Elapsed(time.Now()).Seconds())
	}
	return outcome
}
