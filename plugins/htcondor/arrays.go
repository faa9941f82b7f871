package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
)

// An array is all the jobs of one cluster, named by that cluster's number alone.
func isArray(handle job.Handle) bool { return handle.Folder == "" && !strings.Contains(handle.ID, ".") }

func inArray(array job.Handle) string {
	cluster, _ := splitID(array.ID)
	return fmt.Sprint("ClusterId == ", cluster, andSubmitted(array))
}

const taskAttributes = "ProcId,JobStatus,MaxHosts,JobRunCount,NumJobStarts," +
	"ExitCode,ExitBySignal,ExitSignal,IsNoopJob," +
	"Managed,ManagedManager," + parkedAttribute

// A census is a listing of an array. That of a large one costs the schedd much, so it serves for censusRest times as
// long as it took.
const censusRest = 20

func censusKey(cluster backend.Cluster, array job.Handle) string {
	return cluster.Name + " " + array.Server + " " + array.ID
}

func (h *htcondor) arrayStatus(ctx context.Context, cluster backend.Cluster, array job.Handle) (job.Status, error) {
	return h.censuses.Get(censusKey(cluster, array), func() (status job.Status, life time.Duration, err error) {
		const largeArray = 1000
		began := time.Now()
		if status, err = takeCensus(ctx, cluster, array); err == nil && status.Tasks.Live.Len() > largeArray {
			life = censusRest * time.Since(began)
		}
		return status, life, err
	})
}

func takeCensus(ctx context.Context, cluster backend.Cluster, array job.Handle) (job.Status, error) {
	answers, err := ask(ctx, cluster,
		at(array.Server, "condor_q", "-factory", "-long", "-attributes",
			"ClusterId,TotalSubmitProcs,JobMaterializeNextProcId", "-constraint", inArray(array)),
		at(array.Server, "condor_q", "-long", "-attributes", taskAttributes, "-constraint", inArray(array)))
	if err != nil {
		return job.Status{}, err
	}
	tasks := tasksOf(condor.ParseAds(answers[1]))
	for _, factory := range condor.ParseAds(answers[0]) {
		next, total := factory.Int("JobMaterializeNextProcId"), factory.Int("TotalSubmitProcs")
		unmade, _ := job.ParseIndices(fmt.Sprint(next, "-", total-1))
		tasks.Live = tasks.Live.With(unmade)
	}
	status := job.Status{Handle: array, State: job.Pending, Started: !tasks.Running.IsZero(), Tasks: &tasks}
	switch {
	case tasks.Live.IsZero():
		status.State = job.Gone
	case status.Started:
		status.State = job.Running
	}
	return status, nil
}

func tasksOf(ads []condor.Ad) job.Tasks {
	parts := make([]job.Part, len(ads))
	for i, ad := range ads {
		parts[i] = job.Part{Indices: job.IndicesOf(int(ad.Int("ProcId"))), Status: statusOf(ad)}
	}
	return job.SortTasks(parts)
}

func (h *htcondor) Task(ctx context.Context, cluster backend.Cluster, array job.Job, index int) (job.Job, error) {
	if array.Array == nil || !array.Array.Indices.Has(index) {
		return job.Job{}, backend.Refused(fmt.Errorf("cluster %s has no job %d", array.ID, index))
	}
	answers, err := ask(ctx, cluster, at(condor.ScheddOf(array), "condor_q", "-long", fmt.Sprint(array.ID, ".", index)))
	if err != nil {
		return job.Job{}, err
	}
	ad := append(condor.ParseAds(answers[0]), nil)[0]
	task := condor.TaskOf(array, index, ad)
	if ad != nil && !condor.WasSeen(ad) {
		handle := job.Handle{ID: task.ID, Server: condor.ScheddOf(array), Submitted: condor.SubmitTime(ad)}
		// A site that forbids this forbids parking too, which says so.
		_ = h.edit(ctx, cluster, handle, notEnded, condor.Seen([]condor.Ad{ad}, task.Components[0].Options), never)
	}
	return h.Read(ctx, cluster, task)
}

// Throttle is never needed: max_materialize counts a placeholder as it does a job that runs.
//
//nolint:unparam // the interface has the result
func (*htcondor) Throttle(context.Context, backend.Cluster, job.Handle, int) (job.Status, error) {
	return job.Status{}, backend.Refused(errors.New("HTCondor limits a cluster of jobs by max_materialize"))
}

// ReleaseDependents has nobody to tell: a placeholder ends as its job did.
func (*htcondor) ReleaseDependents(context.Context, backend.Cluster, job.Handle, job.Indices) error {
	return nil
}

// CancelTasks removes the whole cluster by its number, since only that stops its factory.
// It first makes sure that the number is still the array's.
func (h *htcondor) CancelTasks(ctx context.Context, cluster backend.Cluster, array job.Handle, _ job.Indices) error {
	h.censuses.Forget(censusKey(cluster, array))
	if status, err := h.arrayStatus(ctx, cluster, array); err != nil || status.State.Ended() {
		return err
	}
	h.censuses.Forget(censusKey(cluster, array))
	result, err := tools.Run(ctx, cluster, at(array.Server, "condor_rm", array.ID))
	if err != nil || result.Status == 0 {
		return err
	}
	status, err := h.arrayStatus(ctx, cluster, array)
	if err == nil && !status.State.Ended() {
		err = fmt.Errorf("condor_rm: %s", result.Complaint())
	}
	return err
}

// finishArray removes the jobs that are left if no chosen cluster could run them.
func (h *htcondor) finishArray(ctx context.Context, cluster backend.Cluster, array job.Handle) error {
	h.censuses.Forget(censusKey(cluster, array))
	status, err := h.arrayStatus(ctx, cluster, array)
	if err != nil || status.Tasks.Waiting.IsZero() {
		return err
	}
	return h.CancelTasks(ctx, cluster, array, status.Tasks.Waiting)
}

// Recall reads the history from its end, and stops once it has found them all.
func (*htcondor) Recall(
	ctx context.Context, cluster backend.Cluster, array job.Handle, tasks job.Indices,
) (job.Tasks, error) {
	least, greatest := tasks.Bounds()
	among := fmt.Sprintf("%s && ProcId >= %d && ProcId <= %d", inArray(array), least, greatest)
	matches := greatest - least + 1
	if tasks.Len() <= batchSize {
		matches = tasks.Len()
		var numbers []string
		for index := range tasks.All() {
			numbers = append(numbers, strconv.Itoa(index))
		}
		among += " && member(ProcId, {" + strings.Join(numbers, ",") + "})"
	}
	answers, err := ask(ctx, cluster, searchHistory(array.Server, taskAttributes, matches, among))
	if err != nil {
		return job.Tasks{}, err
	}
	return tasksOf(condor.ParseAds(answers[0])), nil
}
