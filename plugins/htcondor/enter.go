package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// Enter tries condor_ssh_to_job once, since both the schedd and the node may forbid it, and neither says so beforehand.
func (h *htcondor) Enter(ctx context.Context, cluster backend.Cluster, handle job.Handle) (backend.Entrance, error) {
	groups, err := h.bySchedd(ctx, cluster, []job.Handle{handle})
	if err != nil {
		return backend.Entrance{}, err
	}
	ads, _, err := queued(ctx, cluster, groups, "-attributes", statusAttributes)
	if err != nil {
		return backend.Entrance{}, err
	}
	state := job.Gone
	if ad := ads[handle]; ad != nil {
		state = statusOf(ad).State
	}
	if err := kit.RefuseUnlessRunning(state); err != nil {
		return backend.Entrance{}, err
	}
	ssh, id := at(groups[0].schedd, "condor_ssh_to_job"), shell.Quote(handle.ID)
	result, err := tools.Run(ctx, cluster, ssh+" "+id+" true >&2")
	switch {
	case err != nil:
		return backend.Entrance{}, err
	case result.Status != 0 && bytes.Contains(result.Stderr, []byte("-auto-retry")):
		// A job counts as running while its inputs are still being transferred.
		return backend.Entrance{}, backend.Later(errors.New("its program has not begun yet"))
	case result.Status != 0:
		return backend.Entrance{}, backend.Refused(fmt.Errorf("the pool does not let condor_ssh_to_job in: %w",
			result.Err()))
	}
	entrance := backend.Entrance{
		Script: prelude + ssh + ` ${2:+-ssh 'ssh -t -e none -o LogLevel=ERROR'} ` + id + ` "$1"`,
		Marks:  []string{"_CONDOR_JOB_AD"},
	}
	if isAttempt(handle) {
		entrance.Marks = append(entrance.Marks, "JOBRACE_CLUSTER="+cluster.Name)
	}
	return entrance, nil
}
