package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/pause"
)

// edit sets attributes in one transaction, if the job meets the condition at that moment.
func (h *htcondor) edit(
	ctx context.Context,
	cluster backend.Cluster,
	handle job.Handle,
	condition string,
	settings []string,
	reached func(job.Status) bool,
) error {
	return h.command(ctx, cluster, []job.Handle{handle}, condition,
		append([]string{"condor_qedit"}, settings...), reached)
}

// ad returns a whole ad, or nil for a job that has left the queue.
func (h *htcondor) ad(ctx context.Context, cluster backend.Cluster, handle job.Handle) (condor.Ad, error) {
	groups, err := h.bySchedd(ctx, cluster, []job.Handle{handle})
	if err != nil {
		return nil, err
	}
	ads, _, err := queued(ctx, cluster, groups)
	return ads[handle], err
}

func (h *htcondor) status(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	statuses, err := h.Status(ctx, cluster, []job.Handle{handle})
	if err != nil {
		return job.Status{}, err
	}
	return statuses[0], nil
}

// Announce has nobody to tell: nothing in HTCondor waits for a job to start.
func (*htcondor) Announce(context.Context, backend.Cluster, job.Handle, time.Duration) error {
	return nil
}

// Finish makes the placeholder a no-op job, which the schedd ends with the given status and logs as any other.
// A job that has no status to show is removed.
func (h *htcondor) Finish(ctx context.Context, cluster backend.Cluster, handle job.Handle, outcome job.Outcome) error {
	if isArray(handle) {
		return h.finishArray(ctx, cluster, handle)
	}
	if outcome.State == job.Cancelled || outcome.ExitCode == nil ||
		outcome.State == job.Failed && *outcome.ExitCode == 0 {
		reason := strings.TrimSpace("jobrace: " + string(outcome.State) + " " + onCluster(outcome) + outcome.Reason)
		return h.command(ctx, cluster, []job.Handle{handle}, notEnded, []string{"condor_rm", "-reason", reason}, never)
	}
	settings := []string{
		"ExitBySignal=false",
		fmt.Sprint("ExitCode=", *outcome.ExitCode),
		fmt.Sprint("NoopJobExitCode=", *outcome.ExitCode),
	}
	if outcome.Signal != 0 {
		settings = []string{
			"ExitBySignal=true",
			fmt.Sprint("ExitSignal=", outcome.Signal),
			fmt.Sprint("NoopJobExitSignal=", outcome.Signal),
		}
	}
	settings = append(settings, "IsNoopJob=true", "NumJobStarts=1",
		fmt.Sprintf("RemoteWallClockTime=%d.0", outcome.Seconds), "JobraceWinner="+condor.Quote(outcome.Cluster))
	// On a removed job, IsNoopJob would have the schedd log an end at every pass.
	condition := isParked + " && " + neverStarted + " && " + idleOrHeld
	err := h.edit(ctx, cluster, handle, condition, append(runSettings(outcome), settings...), never)
	if errors.Is(refusedIfProtected(err), backend.ErrRefused) {
		// A site may protect the figures, and the job must still end.
		err = h.edit(ctx, cluster, handle, condition, settings, never)
	}
	if err != nil {
		return errors.Join(errors.New("cannot give the placeholder its result"), err)
	}
	h.reschedule(ctx, cluster, handle)
	return h.awaitEnd(ctx, cluster, handle)
}

// endLooks are the pauses before each look for a no-op job's end.
var endLooks = []time.Duration{time.Second / 4, time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second}

// awaitEnd fails unless the schedd ends the no-op job soon, so that Finish is called again. A schedd of version 25
// heeds IsNoopJob only if it has seen it being set, and so not after a restart.
func (h *htcondor) awaitEnd(ctx context.Context, cluster backend.Cluster, handle job.Handle) error {
	for _, delay := range endLooks {
		if !pause.For(ctx, delay) {
			return ctx.Err()
		}
		ad, err := h.ad(ctx, cluster, handle)
		if err != nil || ad == nil || ad.Int("JobStatus") == completed || ad.Int("JobStatus") == removed {
			return err
		}
	}
	return errors.New("the placeholder has its result, and the schedd has yet to end it")
}

func onCluster(outcome job.Outcome) string {
	if outcome.Cluster == "" {
		return ""
	}
	return "on " + outcome.Cluster + " "
}

// rescheduleGap is the least time between two requests to one pool.
const rescheduleGap = time.Second

// reschedule asks the schedd for the pass that it would otherwise make within five minutes. Callers share a request.
func (h *htcondor) reschedule(ctx context.Context, cluster backend.Cluster, handle job.Handle) {
	groups, err := h.bySchedd(ctx, cluster, []job.Handle{handle})
	if err != nil {
		return
	}
	command := at(groups[0].schedd, "condor_reschedule")
	_ = h.pool(cluster).reschedules.Join(command, rescheduleGap, struct{}{}, func([]struct{}) error {
		_, err := tools.Run(ctx, cluster, command)
		return err
	})
}
