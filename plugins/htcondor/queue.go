package main

import (
	"context"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
)

const statusAttributes = "ClusterId,ProcId,QDate,JobStatus,JobPrio,MaxHosts,JobRunCount,NumJobStarts," +
	yieldsAttribute + ",HoldReason,HoldReasonCode,ExitCode,ExitBySignal,ExitSignal," +
	"JobCurrentStartDate,CompletionDate,RemoteHost,LastRemoteHost,IsNoopJob," +
	"PeriodicHold,PeriodicRelease,PeriodicRemove," +
	"Managed,ManagedManager," + parkedAttribute + "," + condor.SubmitTimeAttribute + "," + attemptAttribute

// pick returns the ad of a job, or says that its id is another's now.
func pick(ads []condor.Ad, handle job.Handle) (ad condor.Ad, reused bool) {
	for _, candidate := range ads {
		switch {
		case candidate.ID() != handle.ID:
		case isAttempt(handle) && candidate.Text(attemptAttribute) != tagOf(handle.Folder),
			handle.Submitted != 0 && condor.SubmitTime(candidate) != handle.Submitted:
			reused = true
		default:
			return candidate, false
		}
	}
	return nil, reused
}

// queued returns the ads of the jobs that are in their queues, from one query of each schedd.
func queued(
	ctx context.Context, cluster backend.Cluster, groups []group, options ...string,
) (map[job.Handle]condor.Ad, map[job.Handle]bool, error) {
	commands := make([]string, len(groups))
	for i, g := range groups {
		commands[i] = at(g.schedd,
			append([]string{"condor_q", "-long", "-constraint", amongIDs(g.jobs)}, options...)...)
	}
	answers, err := ask(ctx, cluster, commands...)
	found, reused := map[job.Handle]condor.Ad{}, map[job.Handle]bool{}
	for i, answer := range answers {
		byID := map[string][]condor.Ad{}
		for _, ad := range condor.ParseAds(answer) {
			byID[ad.ID()] = append(byID[ad.ID()], ad)
		}
		for _, handle := range groups[i].jobs {
			found[handle], reused[handle] = pick(byID[handle.ID], handle)
		}
	}
	return found, reused, err
}

func (h *htcondor) Status(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	statuses, err := h.jobStatuses(ctx, cluster, slices.DeleteFunc(slices.Clone(jobs), isArray))
	for i, handle := range jobs {
		if isArray(handle) && err == nil {
			var status job.Status
			status, err = h.arrayStatus(ctx, cluster, handle)
			statuses = slices.Insert(statuses, i, status)
		}
	}
	return statuses, err
}

// jobStatuses looks for a job that has left the queue in its journal, and only then in the schedd's history.
func (h *htcondor) jobStatuses(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	groups, err := h.bySchedd(ctx, cluster, jobs)
	if err != nil {
		return nil, err
	}
	ads, reused, err := queued(ctx, cluster, groups, "-attributes", statusAttributes)
	if err != nil {
		return nil, err
	}
	ends, err := h.readJournals(ctx, cluster, slices.DeleteFunc(slices.Clone(jobs), func(handle job.Handle) bool {
		return handle.Folder == "" || ads[handle] != nil && ads[handle].Int("JobStatus") != removed
	}))
	if err != nil {
		return nil, err
	}
	past, err := history(ctx, cluster, groups, func(handle job.Handle) bool {
		return ads[handle] == nil && !reused[handle] && !ends[handle].State.Ended()
	})
	if err != nil {
		return nil, err
	}
	statuses := make([]job.Status, len(jobs))
	for i, handle := range jobs {
		switch ad := ads[handle]; {
		case ends[handle].State.Ended():
			statuses[i] = ends[handle]
		case ad != nil:
			statuses[i] = statusOf(ad)
			h.pool(cluster).noteHold(ad.Text("HoldReason"))
			if isAttempt(handle) && ad.Int("JobStatus") == removed && ends[handle].Started {
				// It is still being stopped.
				statuses[i].State = job.Running
			}
		case past[handle] != nil:
			statuses[i] = statusOf(past[handle])
		default:
			statuses[i] = job.Status{State: job.Gone, IDReused: reused[handle]}
		}
		statuses[i].Handle = handle
	}
	return statuses, land(ctx, cluster, statuses)
}

func (h *htcondor) Find(ctx context.Context, cluster backend.Cluster, folders []string) ([]job.Status, error) {
	attempts, folderOf := make([]job.Handle, len(folders)), map[string]string{}
	for i, folder := range folders {
		attempts[i].Folder, folderOf[tagOf(folder)] = folder, folder
	}
	groups, err := h.bySchedd(ctx, cluster, attempts)
	if err != nil {
		return nil, err
	}
	commands := make([]string, len(groups))
	for i, g := range groups {
		commands[i] = at(g.schedd, "condor_q", "-long", "-attributes", statusAttributes, "-constraint",
			attemptAttribute+" =!= undefined")
	}
	answers, err := ask(ctx, cluster, commands...)
	var found []job.Status
	for _, ad := range condor.ParseAds(strings.Join(answers, "\n\n")) {
		if folder, wanted := folderOf[ad.Text(attemptAttribute)]; wanted {
			status := statusOf(ad)
			status.Handle = job.Handle{ID: ad.ID(), Folder: folder}
			found = append(found, status)
		}
	}
	if err != nil {
		return nil, err
	}
	return found, land(ctx, cluster, found)
}
