package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/stage"
)

// steer serves the scancel and scontrol shims. It makes its own connection, so that it can report the scheduler's
// answer and needs no agent.
func steer(id, encodedOrder string) error {
	var order job.Order
	if err := json.Unmarshal([]byte(encodedOrder), &order); err != nil {
		return err
	}
	m, err := machine.This()
	if err != nil {
		return err
	}
	st := m.Store
	in, found := st.PeerJobs([]string{id}, time.Time{})[id]
	if !found {
		return fmt.Errorf("job %s is not on a peer", id)
	}
	record, err := in.Race.Record()
	if err != nil {
		return err
	}
	cluster, _ := record.Federation.Cluster(in.Cluster)
	err = stage.With(st, func(ctx context.Context, sites *stage.Stager) error {
		return sites.For(cluster).Steer(ctx, in.Handle, order)
	})
	if err != nil {
		return fmt.Errorf("job %s is job %s on %s: %w", in.ID, in.Handle.ID, in.Cluster, err)
	}
	return st.AskToLook(in.Cluster)
}
