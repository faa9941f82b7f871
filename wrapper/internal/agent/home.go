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
	handle := t.state.Home.Status.Handle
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
	default:
		defer t.site.Poller.PromptForDependents()
		if kept, err := t.keepAsAnchor(ctx, cluster); kept || err != nil {
			return race.Finished{Kept: kept}, err
		}
		if err = home.Finish(ctx, cluster, handle, t.outcome()); err != nil {
			// The job may have lost its parking.
			t.site.Poller.Prompt()
		}
		return race.Finished{}, err
	}
}

func (t *task) outcome() job.Outcome {
	outcome := t.state.FinishAs()
	if in, standsIn := t.state.StandIn(); standsIn {
		outcome.Cluster, outcome.Seconds = in.Cluster, int64(in.Elapsed(time.Now()).Seconds())
	}
	return outcome
}
