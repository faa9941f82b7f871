package backendtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// An OwnJob is one that the user's own command queues, with no gate.
type OwnJob struct {
	// Dir is where it works, and holds the executable own.sh. That takes the task's index, if any, as its argument.
	Dir string
	// Tasks, if it is not 0, makes it an array with the indices from 0.
	Tasks int
	// After is a task that must succeed first. MailTo is who is told of the job's end.
	After, MailTo string
}

// own queues a job each of whose runs makes the file ran.INDEX. It is cancelled when the case ends.
func (t *trial) own(wanted OwnJob) (job.Job, job.Handle) {
	wanted.Dir = t.dir
	t.shell("cd " + shell.Quote(t.dir) + ` && { [ -e own.sh ] || printf '#!/bin/sh\necho ran >>ran.$1\n' >own.sh; } &&
chmod +x own.sh`)
	j := t.QueueOwn(t.T, wanted)
	handle, client := job.Handle{ID: j.ID}, t.client
	if wanted.Tasks > 0 {
		indices, err := job.ParseIndices(fmt.Sprint("0-", wanted.Tasks-1))
		t.check(err)
		j.Array = &job.Array{Indices: indices}
	}
	if j.ID != "" {
		t.Cleanup(func() { _ = client.Cancel(context.Background(), t.Cluster, []job.Handle{handle}) })
	}
	return j, handle
}

func ownJobsAreListedByTheirFolders(t *trial) {
	defer t.congest()()
	_, own := t.own(OwnJob{})
	t.submit(t.submission("true"))
	list := func(folders ...string) []job.Status {
		found, err := t.client.ListWorkingIn(t.Context(), t.Cluster, folders)
		t.check(err)
		return found
	}
	for _, folder := range []string{t.dir, t.Cluster.Spool} {
		if found := list(folder); len(found) != 1 || found[0].ID != own.ID || found[0].SubmitTime == 0 {
			t.Errorf("in %s work %+v, want %s", folder, found, own.ID)
		}
	}
	if found := list(t.dir[:len(t.dir)-1], t.dir+"/below"); len(found) > 0 {
		t.Errorf("in other folders work %+v", found)
	}
	t.check(t.client.Cancel(t.Context(), t.Cluster, []job.Handle{own}))
	t.await("the cancelled job unlisted", func() bool { return len(list(t.dir)) == 0 })
}

func oneTaskLeavesItsArray(t *trial) {
	relieve := t.congest()
	array, handle := t.own(OwnJob{Tasks: 3})
	if tasks := t.status(handle).Tasks; tasks == nil || tasks.Waiting.String() != array.Array.Indices.String() {
		t.Errorf("the tasks are %+v", tasks)
	}
	if _, err := t.client.Task(t.Context(), t.Cluster, array, 3); !errors.Is(err, backend.ErrRefused) {
		t.Errorf("a task that the array lacks gave %v", err)
	}
	task, err := t.client.Task(t.Context(), t.Cluster, array, 1)
	t.check(err)
	if task.Array != nil || task.Task == nil || task.Task.Array != array.ID || task.Task.Index != 1 {
		t.Fatalf("the task is %+v", task)
	}
	if status, err := t.client.Park(t.Context(), t.Cluster, job.Handle{ID: task.ID}); err != nil || !status.Parked {
		t.Fatalf("parking it gave %+v, %v", status, err)
	}
	status, err := t.client.Throttle(t.Context(), t.Cluster, handle, 2)
	if !errors.Is(err, backend.ErrRefused) && (err != nil || status.Tasks.Throttle != 2) {
		t.Errorf("Throttle gave %+v, %v", status.Tasks, err)
	}
	dependent, _ := t.own(OwnJob{After: task.ID})
	relieve()
	t.await("the other tasks end", func() bool { return t.status(handle).Tasks.Live.String() == "1" })
	if t.file("ran.0") != "ran\n" || t.file("ran.1") != "" || t.file("ran.") != "" {
		t.Errorf("these ran: %s", t.shell("ls "+shell.Quote(t.dir)))
	}

	t.restartBackend()
	for range 2 {
		t.check(t.client.ReleaseDependents(t.Context(), t.Cluster, handle, job.IndicesOf(1)))
	}
	t.await("the dependent", func() bool { return dependent.ID == "" || t.file("ran.") != "" })
	for range 2 {
		t.check(t.client.CancelTasks(t.Context(), t.Cluster, handle, job.IndicesOf(1)))
	}
	t.awaitEnd(handle)
	t.await("the tasks' ends recalled", func() bool {
		tasks, err := t.client.Recall(t.Context(), t.Cluster, handle, array.Array.Indices)
		t.check(err)
		return tasks.Completed.String() == job.IndicesOf(0, 2).String() && tasks.Cancelled.String() == "1"
	})
}

func anArraysMailIsReplaced(t *trial) {
	relieve, address := t.congest(), strings.ToLower(rand.Text())
	array, handle := t.own(OwnJob{Tasks: 2, MailTo: address})
	task, err := t.client.Task(t.Context(), t.Cluster, array, 0)
	t.check(err)
	outcome := job.Outcome{State: job.Completed, Reason: "both ran elsewhere"}
	var asTask, asArray backend.Submission
	asTask.Job, asArray.Job = task, array
	for range 2 {
		t.check(t.client.Mute(t.Context(), t.Cluster, asTask))
	}
	t.check(t.client.CancelTasks(t.Context(), t.Cluster, handle, array.Array.Indices))
	t.awaitEnd(handle)
	for range 2 {
		t.restartBackend()
		t.check(t.client.Mail(t.Context(), t.Cluster, asArray, outcome))
	}
	relieve()
	var subjects []string
	t.await("the true mail", func() bool {
		subjects = t.MailTo(address)
		return slices.ContainsFunc(subjects, func(s string) bool { return strings.Contains(s, outcome.Reason) })
	})
	if len(subjects) != 1 {
		t.Errorf("the user got %q", subjects)
	}
}
