package agent

import (
	"context"
	"errors"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

func (t *task) atHome(ctx context.Context) (race.Event, error) {
	home, cluster, err := t.site.AsHome(ctx)
	if err != nil {
		return nil, err
	}
	handle, outcome := t.state.Home.Status.Handle, t.outcome()
	tasks, _ := job.ParseIndices(t.effect.Tasks)
	if t.effect.Tasks != "" {
		// Only the tasks that have succeeded are left to their array.
		handle.ID, outcome = job.JoinTasks(handle.ID, tasks), job.Outcome{State: job.Completed}
	}
	if do := t.effect.Do; do == race.Park || do == race.Repark {
		if err := t.runner.files.ListAsParked(); err != nil {
			t.warn(err)
		}
	}
	switch t.effect.Do {
	case race.Park:
		status, err := home.Park(ctx, cluster, handle)
		if errors.Is(err, backend.ErrRefused) {
			return race.Parked{N: t.effect.N, Refusal: err.Error()}, nil
		}
		return race.Parked{N: t.effect.N, Status: status}, err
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
		defer t.site.Poller.PromptForDependents()
		var running time.Duration
		if winner := t.state.Winner(); winner != nil {
			running = time.Since(winner.GrantedAt)
		}
		return race.Announced{}, home.Announce(ctx, cluster, handle, running)
	case race.Account:
		if err := home.(backend.Lingering).Account(ctx, cluster, handle, outcome); err != nil && ctx.Err() == nil {
			t.warn(err)
		}
		return race.Accounted{Effect: t.effect}, ctx.Err()
	}
	defer t.site.Poller.PromptForDependents()
	var event race.Event
	switch {
	case t.effect.Do == race.Linger:
		event, err = t.linger(ctx, home.(backend.Lingering), cluster)
	case t.effect.Tasks != "":
		event, err = race.Cleared{Tasks: tasks}, home.Finish(ctx, cluster, handle, outcome)
	default:
		if kept, err := t.keepAsAnchor(ctx, cluster); kept || err != nil {
			return race.Finished{Kept: kept}, err
		}
		event, err = race.Finished{}, home.Finish(ctx, cluster, handle, outcome)
	}
	if err != nil {
		// The job may have lost its parking.
		t.site.Poller.Prompt()
	}
	return event, err
}

// linger counts from the time that the files were home, which is the end for the jobs that depend on this one.
func (t *task) linger(ctx context.Context, home backend.Lingering, cluster backend.Cluster) (e race.Lingered, err error) {
	e.Left, err = home.Linger(ctx, cluster, t.state.Home.Status.Handle, t.outcome(), max(time.Since(t.state.EndedAt), 0))
	if err == nil && e.Left > 0 && t.state.Task != nil {
		e.Anchor, err = t.runner.files.DecideAnchor()
	}
	return e, err
}

func (t *task) outcome() job.Outcome {
	outcome := t.state.FinishAs()
	if in, onPeer := t.state.PeerJob(); onPeer {
		outcome.Cluster, outcome.Seconds = in.Cluster, int64(in.Elapsed(time.Now()).Seconds())
	}
	return outcome
}
