package main

import (
	"context"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
)

// Enter has nowhere to go: the job runs on the machine itself.
func (h host) Enter(ctx context.Context, cluster backend.Cluster, handle job.Handle) (backend.Entrance, error) {
	status, err := only(h.Status(ctx, cluster, []job.Handle{handle}))
	if err == nil {
		err = kit.RefuseUnlessRunning(status.State)
	}
	return backend.Entrance{Script: backend.OnTheSpot, Marks: backend.GateMarks(cluster, handle)}, err
}
