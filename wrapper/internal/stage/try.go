package stage

import (
	"context"
	"errors"

	"jobrace/shared/backend"
	"jobrace/shared/remedy"
	"jobrace/shared/scheduler"
)

// Try returns the refusal that the cluster's scheduler would give to Submit, if its backend can ask for that.
// A race does without it, since submitting costs the scheduler no more.
func (p Plan) Try(ctx context.Context) error {
	client, cluster, err := p.Backend(ctx)
	if err != nil {
		return err
	}
	submission, err := p.Submission(p.Place, p.Place.AttemptFolder("ID"))
	if err != nil {
		return err
	}
	switch err = client.Try(ctx, cluster, submission); {
	case !errors.Is(err, backend.ErrRefused) || errors.Is(err, errors.ErrUnsupported):
		return nil
	case !p.asHome && scheduler.Named(p.Scheduler).TakesArguments:
		return remedy.Error{Cause: err, Remedy: changeRequest(p.Scheduler)}
	}
	return err
}
