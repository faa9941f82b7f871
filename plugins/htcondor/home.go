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
)

// A job is parked while its MaxHosts is 0: the schedd starts a job only if it runs on fewer hosts than that,
// and checks after the match. Its status is never forged.
const (
	neverStarted = "JobRunCount =?= undefined"
	isParked     = "MaxHosts =?= 0"
)

func (*htcondor) Read(_ context.Context, _ backend.Cluster, submitted job.Job) (job.Job, error) {
	return submitted, nil
}

// edit sets attributes in one transaction, if the job meets the condition at that moment.
func (h *htcondor) edit(ctx context.Context, cluster backend.Cluster, handle job.Handle, condition string, settings []string, reached func(job.Status) bool) error {
	return h.command(ctx, cluster, []job.Handle{handle}, condition, append([]string{"condor_qedit"}, settings...), reached)
}

// ad returns nil for a job that has left the queue.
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

func (h *htcondor) Park(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return h.park(ctx, cluster, handle, "JobStatus == 1", job.Status.Eligible)
}

func (h *htcondor) Repark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	return h.park(ctx, cluster, handle, "(JobStatus == 1 || JobStatus == 5)", func(s job.Status) bool { return s.State == job.Pending && !s.Started })
}

func (h *htcondor) park(ctx context.Context, cluster backend.Cluster, handle job.Handle, condition string, applies func(job.Status) bool) (job.Status, error) {
	err := h.edit(ctx, cluster, handle, condition+" && "+neverStarted, []string{"MaxHosts=0"}, func(s job.Status) bool { return s.Parked || !applies(s) })
	if err != nil {
		return job.Status{}, refusedIfProtected(err)
	}
	ad, err := h.ad(ctx, cluster, handle)
	if err != nil || ad == nil {
		return h.status(ctx, cluster, handle)
	}
	status := statusOf(ad)
	status.Handle = handle
	if settings := quietPolicy(ad); status.Parked && settings != nil {
		err = refusedIfProtected(h.edit(ctx, cluster, handle, notEnded, settings, never))
	}
	return status, err
}

// refusedIfProtected knows the schedd's words for an attribute that a site does not let users change.
func refusedIfProtected(err error) error {
	if err != nil && (strings.Contains(err.Error(), "Failed to set attribute") || strings.Contains(err.Error(), "not allowed")) {
		return backend.Refused(err)
	}
	return err
}

// quietPolicy returns the edits that switch the job's periodic policy off for as long as it is parked. The winner has that policy.
func quietPolicy(ad condor.Ad) (settings []string) {
	for _, name := range []string{"PeriodicHold", "PeriodicRelease", "PeriodicRemove"} {
		if policy := ad.Expression(name); policy != "" && policy != "false" && !strings.HasPrefix(policy, "MaxHosts =!= 0 &&") {
			settings = append(settings, fmt.Sprintf("%s=MaxHosts =!= 0 && (%s)", name, policy))
		}
	}
	return settings
}

// Unpark also raises the job's priority for a moment. The schedd keeps a list of the jobs that may run, and makes it
// anew for a change of priority, but not for one of MaxHosts.
func (h *htcondor) Unpark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	ad, err := h.ad(ctx, cluster, handle)
	if err != nil {
		return job.Status{}, err
	}
	if priority := ad.Int("JobPrio"); ad.Expression("MaxHosts") == "0" {
		settings := []string{"MaxHosts=1", fmt.Sprint("JobPrio=", priority+1)}
		if err := h.edit(ctx, cluster, handle, isParked+" && "+notEnded, settings, func(s job.Status) bool { return !s.Parked }); err != nil {
			return job.Status{}, err
		}
		_ = h.edit(ctx, cluster, handle, fmt.Sprint("JobPrio == ", priority+1), []string{fmt.Sprint("JobPrio=", priority)}, never)
		h.reschedule(ctx, cluster, handle)
	}
	return h.status(ctx, cluster, handle)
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
	if outcome.State == job.Cancelled || outcome.ExitCode == nil || outcome.State == job.Failed && *outcome.ExitCode == 0 {
		reason := strings.TrimSpace("jobrace: " + string(outcome.State) + " " + onCluster(outcome) + outcome.Reason)
		return h.command(ctx, cluster, []job.Handle{handle}, notEnded, []string{"condor_rm", "-reason", reason}, never)
	}
	settings := []string{"ExitBySignal=false", fmt.Sprint("ExitCode=", *outcome.ExitCode), fmt.Sprint("NoopJobExitCode=", *outcome.ExitCode)}
	if outcome.Signal != 0 {
		settings = []string{"ExitBySignal=true", fmt.Sprint("ExitSignal=", outcome.Signal), fmt.Sprint("NoopJobExitSignal=", outcome.Signal)}
	}
	settings = append(settings, "IsNoopJob=true", "NumJobStarts=1",
		fmt.Sprintf("RemoteWallClockTime=%d.0", outcome.Seconds), "JobraceWinner="+condor.Quote(outcome.Cluster))
	// On a removed job, IsNoopJob would have the schedd log an end at every pass.
	if err := h.edit(ctx, cluster, handle, isParked+" && "+neverStarted+" && "+notEnded, settings, never); err != nil {
		return errors.Join(errors.New("cannot give the placeholder its result"), err)
	}
	h.reschedule(ctx, cluster, handle)
	return nil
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
	asked := time.Now()
	groups, err := h.bySchedd(ctx, cluster, []job.Handle{handle})
	if err != nil {
		return
	}
	p, schedd := h.pool(cluster), groups[0].schedd
	p.rescheduling.Lock()
	defer p.rescheduling.Unlock()
	if last := p.rescheduled[schedd]; last.Before(asked) {
		time.Sleep(time.Until(last.Add(rescheduleGap)))
		p.rescheduled[schedd] = time.Now()
		_, _ = run(ctx, cluster, at(schedd, "condor_reschedule"))
	}
}
