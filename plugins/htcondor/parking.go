package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
)

// A job is parked by three settings. Its status is never forged.
//
//	MaxHosts = 0     The schedd starts a job only if it runs on fewer hosts than that, and checks after the match.
//	Managed          A job router ignores MaxHosts, but claims only a job that is the schedd's.
//	JobraceParked    The job's requirements are made to exclude it, so that an edit of MaxHosts alone frees nothing.
const (
	parkedAttribute = "JobraceParked"
	unlessParked    = condor.UnlessParked
	isParked        = "MaxHosts =?= 0"
	// A router that gives a job back leaves ManagedManager empty. The script may have run by then.
	neverStarted = `JobRunCount =?= undefined && Managed =!= "External" && ManagedManager =?= undefined`
	notBegun     = "(JobStatus == 1 || JobStatus == 10)"
	idleOrHeld   = "(JobStatus == 1 || JobStatus == 5)"
)

// wasRouted reports whether a job router, or the like, has ever taken the job to run it elsewhere.
func wasRouted(ad condor.Ad) bool {
	return ad.Text("Managed") == "External" || ad.Has("ManagedManager")
}

// parked is false once any part of a parking has been undone. A job that was submitted parked has only
// MaxHosts and Managed until a peer is ready.
func parked(ad condor.Ad) bool {
	whole := ad.Is(parkedAttribute) && ad.Text("Managed") == condor.Unroutable
	return ad.Expression("MaxHosts") == "0" && !wasRouted(ad) && (whole || !ad.Has(parkedAttribute))
}

func (h *htcondor) Park(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	status, ad, err := h.park(ctx, cluster, handle, notBegun, job.Status.Eligible)
	// The guard is an edit too. A job that has it was judged before it got it.
	if err == nil && status.Parked && !strings.HasPrefix(ad.Expression("Requirements"), unlessParked) &&
		condor.Edited(ad) {
		return status, backend.Refused(errors.New("it has been changed with condor_qedit, " +
			"and the peers have it as it was"))
	}
	return status, errors.Join(err, h.guard(ctx, cluster, status, ad))
}

func (h *htcondor) Repark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	waits := func(s job.Status) bool { return s.State == job.Pending && !s.Started }
	status, ad, err := h.park(ctx, cluster, handle, "("+notBegun+" || JobStatus == 5)", waits)
	return status, errors.Join(err, h.guard(ctx, cluster, status, ad))
}

// park returns the status and the ad as read afterwards.
func (h *htcondor) park(
	ctx context.Context, cluster backend.Cluster, handle job.Handle, condition string, applies func(job.Status) bool,
) (job.Status, condor.Ad, error) {
	settings := []string{"MaxHosts=0", "Managed=" + condor.Quote(condor.Unroutable), parkedAttribute + "=true"}
	reached := func(s job.Status) bool { return s.Parked || !applies(s) }
	if err := h.edit(ctx, cluster, handle, condition+" && "+neverStarted, settings, reached); err != nil {
		return job.Status{}, nil, refusedIfProtected(err)
	}
	ad, err := h.ad(ctx, cluster, handle)
	if err != nil || ad == nil {
		status, statusErr := h.status(ctx, cluster, handle)
		if status.Parked {
			// It cannot be vouched for without its ad.
			statusErr = err
		}
		return status, nil, statusErr
	}
	status := statusOf(ad)
	status.Handle = handle
	return status, ad, nil
}

// refusedIfProtected knows the schedd's words for an attribute that a site does not let users change.
func refusedIfProtected(err error) error {
	if err != nil && (strings.Contains(err.Error(), "Failed to set attribute") ||
		strings.Contains(err.Error(), "not allowed")) {
		return backend.Refused(err)
	}
	return err
}

// guard makes a parked job's requirements and periodic policy false for as long as it is parked.
// The winner has that policy.
func (h *htcondor) guard(ctx context.Context, cluster backend.Cluster, status job.Status, ad condor.Ad) error {
	var settings []string
	for _, name := range []string{"Requirements", "PeriodicHold", "PeriodicRelease", "PeriodicRemove"} {
		if own := ad.Expression(name); own != "" && own != "false" && !strings.HasPrefix(own, unlessParked) {
			settings = append(settings, fmt.Sprintf("%s=%s (%s)", name, unlessParked, own))
		}
	}
	if !status.Parked || settings == nil {
		return nil
	}
	return refusedIfProtected(h.edit(ctx, cluster, status.Handle, notEnded, settings, never))
}

// Unpark also raises the job's priority for a moment. The schedd keeps a list of the jobs that may run, and makes it
// anew for a change of priority, but not for one of MaxHosts.
func (h *htcondor) Unpark(ctx context.Context, cluster backend.Cluster, handle job.Handle) (job.Status, error) {
	ad, err := h.ad(ctx, cluster, handle)
	if err != nil {
		return job.Status{}, err
	}
	priority := ad.Int("JobPrio")
	if ad.Expression("MaxHosts") == "0" || ad.Is(parkedAttribute) {
		settings := []string{"MaxHosts=1", parkedAttribute + "=undefined", fmt.Sprint("JobPrio=", priority+1)}
		if ad.Text("Managed") == condor.Unroutable && !isAttempt(handle) {
			settings = append(settings, "Managed="+condor.Quote(condor.Routable))
		}
		condition := "(" + isParked + " || " + parkedAttribute + " =?= true) && " + notEnded
		err := h.edit(ctx, cluster, handle, condition, settings, func(s job.Status) bool { return !s.Parked })
		if err != nil {
			return job.Status{}, err
		}
		_ = h.edit(ctx, cluster, handle, fmt.Sprint("JobPrio == ", priority+1),
			[]string{fmt.Sprint("JobPrio=", priority)}, never)
		h.reschedule(ctx, cluster, handle)
	}
	return h.status(ctx, cluster, handle)
}
