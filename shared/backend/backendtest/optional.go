package backendtest

import (
	"errors"
	"fmt"

	"jobrace/shared/backend"
	"jobrace/shared/job"
)

// The cases for the optional interfaces. Each holds for a backend without that interface too.

func eachOfABatchRunsItsOwnScript(t *trial) {
	var submissions []backend.Submission
	for index := range 2 {
		submission := t.submission(fmt.Sprintf("echo %d >>task%[1]d", index))
		submission.Job.Task = &job.Task{Array: "4242", Index: index}
		submissions = append(submissions, submission)
	}
	var jobs []job.Handle
	for i, result := range t.client.SubmitBatch(t.Context(), t.Cluster, submissions) {
		t.check(result.Err)
		jobs = append(jobs, t.adopt(result.ID, submissions[i]))
	}
	t.restartBackend()
	// The scheduler may start them in any order, and one at a time.
	opened := map[job.Handle]bool{}
	t.await("each at its gate", func() bool {
		for _, handle := range jobs {
			if !opened[handle] && t.signals(handle).Ready != "" {
				t.letThrough(handle)
				opened[handle] = true
			}
		}
		return len(opened) == len(submissions)
	})
	for index, handle := range jobs {
		status := t.awaitEnd(handle)
		if made := t.file(fmt.Sprint("task", index)); status.State != job.Completed || made != fmt.Sprintln(index) {
			t.Errorf("task %d is %+v, and wrote %q", index, status, made)
		}
	}
}

func aSurveyNamesTheSchedulerOrIsUnsupported(t *trial) {
	first, err := t.client.Survey(t.Context(), t.Cluster)
	if errors.Is(err, errors.ErrUnsupported) {
		return
	}
	t.check(err)
	t.restartBackend()
	second, err := t.client.Survey(t.Context(), t.Cluster)
	t.check(err)
	if first.Version == "" || first.Identity != second.Identity {
		t.Errorf("the surveys are %+v and %+v", first, second)
	}
}

func aJobThatLostItsParkingIsParkedAgain(t *trial) {
	relieve := t.congest()
	defer relieve()
	handle := t.submitAsHome("true")
	_, err := t.client.Park(t.Context(), t.Cluster, handle)
	t.check(err)
	_, err = t.client.Unpark(t.Context(), t.Cluster, handle)
	t.check(err)
	for range 2 {
		status, err := t.client.Repark(t.Context(), t.Cluster, handle)
		t.check(err)
		if !status.Parked || status.Started {
			t.Errorf("after parking again: %+v", status)
		}
	}
}

func aLingeringJobStaysParkedUntilFinished(t *trial) {
	handle := parked(t)
	success := job.Outcome{State: job.Completed, ExitCode: new(0), Cluster: "elsewhere"}
	for range 2 {
		left, err := t.client.Linger(t.Context(), t.Cluster, handle, success, 0)
		t.check(err)
		if status := t.status(handle); left > 0 && !status.Parked {
			t.Errorf("with %v to linger, the job is %+v", left, status)
		}
	}
	t.check(t.client.Finish(t.Context(), t.Cluster, handle, success))
	t.awaitEnd(handle)
	t.check(t.client.Account(t.Context(), t.Cluster, handle, success))
	if runs := t.file("runs"); runs != "" {
		t.Errorf("the script wrote %q", runs)
	}
}
