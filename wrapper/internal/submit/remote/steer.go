package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/shim/winner"
	"jobrace/wrapper/internal/stage"
)

// steer serves package winner. It makes its own connection, so that it can report the scheduler's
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
		in, found = st.Winners(job.HTCondor)[id]
	}
	if !found {
		return fmt.Errorf("job %s is not on a peer", id)
	}
	record, err := in.Race.Record()
	if err != nil {
		return err
	}
	cluster, _ := record.Federation.Cluster(in.Cluster)
	err = stage.With(st, func(ctx context.Context, sites *stage.Stager) error {
		if order.Verb == winner.Sampling {
			sample, err := sites.For(cluster).Sample(ctx, in.Handle, order.Args)
			return cmp.Or(err, json.NewEncoder(os.Stdout).Encode(sample))
		}
		if err := sites.For(cluster).Steer(ctx, in.Handle, order); err != nil {
			return err
		}
		return st.AskToLook(in.Cluster)
	})
	if err != nil {
		return fmt.Errorf("job %s is job %s on %s: %w", in.ID, in.Handle.ID, in.Cluster, err)
	}
	return nil
}
