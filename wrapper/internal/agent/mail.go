package agent

import (
	"context"
	"errors"

	"jobrace/shared/backend"
)

// asSubmitted returns the race's job with home's own options.
func (op *operation) asSubmitted() (s backend.Submission) {
	s.Job, s.Options = op.runner.latest().Job, op.cluster().OptionSets()[0]
	return s
}

// mute keeps home from reporting as cancelled a task that has run on a peer.
func (op *operation) mute(ctx context.Context, h homeJob) error {
	if op.state.Task == nil || op.state.Winner() == nil {
		return nil
	}
	return h.backend.Mute(ctx, h.cluster, op.asSubmitted())
}

// mail gives up on a home that refuses.
func (op *operation) mail(ctx context.Context, h homeJob) error {
	h.outcome.Reason = op.state.Array.Tally()
	err := h.backend.Mail(ctx, h.cluster, op.asSubmitted(), h.outcome)
	if errors.Is(err, backend.ErrRefused) {
		op.warn(err)
		return nil
	}
	return err
}
