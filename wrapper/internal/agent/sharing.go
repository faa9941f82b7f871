package agent

import (
	"context"

	"jobrace/wrapper/internal/stage/placement"
)

// checkSharing asks again at the gate, since the job's code and its neighbours may have changed while it waited.
func (op *operation) checkSharing(ctx context.Context, place placement.Placement) error {
	record := op.runner.latest()
	whole, err := op.runner.files.WholeJob(record)
	if err != nil {
		return err
	}
	return op.site.CheckSharing(ctx, record, whole, place)
}
