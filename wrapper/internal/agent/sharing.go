package agent

import (
	"context"

	"jobrace/wrapper/internal/stage/placement"
)

// checkSharing asks again at the gate, since the job's code and its neighbours may have changed while it waited.
func (t *task) checkSharing(ctx context.Context, place placement.Placement) error {
	record := t.runner.latest()
	whole, err := t.runner.files.WholeJob(record)
	if err != nil {
		return err
	}
	return t.site.CheckSharing(ctx, record, whole, place)
}
