// Command jobrace-backend-sge enters a Grid Engine cluster in races, as a peer.
package main

import (
	"context"
	"errors"
	"fmt"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
)

func main() { backend.Serve(&sge{}) }

type sge struct{ sites kit.Memo[site] }

var tools = kit.Commands{
	Scheduler:   "Grid Engine",
	Names:       "qsub|qstat|qdel|qconf|qselect",
	Prelude:     "me=$(id -un)\n",
	LostAnswers: []string{"failed receiving gdi", "got read", "got send timeout"},
	PassingRefusals: []string{
		"unable to contact qmaster", "unable to send message to qmaster", "jobs are allowed per",
	},
}

// Steer goes through the job's minder, since Grid Engine has no command that sends a signal.
func (*sge) Steer(ctx context.Context, cluster backend.Cluster, handle job.Handle, order job.Order) error {
	return kit.Signal(ctx, cluster, handle, order)
}

// Enter is always refused. qrsh -inherit starts tasks only for the job itself, and only in some parallel environments.
//
//nolint:unparam // the interface has the result
func (s *sge) Enter(ctx context.Context, cluster backend.Cluster, handle job.Handle) (backend.Entrance, error) {
	statuses, err := s.Status(ctx, cluster, []job.Handle{handle})
	if err == nil {
		err = kit.RefuseUnlessRunning(statuses[0].State)
	}
	if err == nil {
		err = backend.Refused(fmt.Errorf("%w; its node is %s, and `jobrace pull` brings its files",
			errNoWayIn, statuses[0].Nodes))
	}
	return backend.Entrance{}, err
}

var errNoWayIn = errors.New("there is no way into a running job of Grid Engine")
