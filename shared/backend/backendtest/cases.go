package backendtest

import (
	"context"
	"errors"
	"slices"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

var peerCases = []testCase{
	{"CheckSubmitsNothing", checkSubmitsNothing},
	{"AnUnknownDialectIsRefused", anUnknownDialectIsRefused},
	{"AWinnerRunsItsScript", aWinnerRunsItsScript},
	{"ALoserDoesNot", aLoserDoesNot},
	{"PendingJobsAreFoundAndCancelled", pendingJobsAreFoundAndCancelled},
	{"ARunningJobIsCancelled", aRunningJobIsCancelled},
	{"ASignalReachesTheScriptOrIsRefused", aSignalReachesTheScriptOrIsRefused},
	{"UnknownJobsAreGone", unknownJobsAreGone},
	{"SilenceIsNoEnd", silenceIsNoEnd},
	{"SubmitSaysWhetherItMayHaveQueued", submitSaysWhetherItMayHaveQueued},
	{"EachOfABatchRunsItsOwnScript", eachOfABatchRunsItsOwnScript},
	{"ASurveyNamesTheSchedulerOrIsUnsupported", aSurveyNamesTheSchedulerOrIsUnsupported},
}

var homeCases = []testCase{
	{"ReadKeepsTheJob", readKeepsTheJob},
	{"AParkedJobWaitsUntilUnparked", aParkedJobWaitsUntilUnparked},
	{"AStartedJobCannotBeParked", aStartedJobCannotBeParked},
	{"FinishRemovesAParkedJob", finishRemovesAParkedJob},
	{"AJobThatLostItsParkingIsParkedAgain", aJobThatLostItsParkingIsParkedAgain},
	{"ALingeringJobStaysParkedUntilFinished", aLingeringJobStaysParkedUntilFinished},
}

func checkSubmitsNothing(t *trial) {
	submission := t.submission("true")
	command, err := t.client.Check(t.Context(), t.Cluster, submission)
	t.check(err)
	if command == "" {
		t.Error("Check names no command")
	}
	t.expectNoTrace(submission)
}

func (t *trial) expectNoTrace(submission backend.Submission) {
	found, err := t.client.Find(t.Context(), t.Cluster, []string{submission.Folder})
	t.check(err)
	if left := t.shell("ls -d " + shell.Quote(submission.Folder) + " 2>/dev/null; :"); len(found) > 0 || left != "" {
		t.Errorf("jobs %v, folder %q", found, left)
	}
}

func anUnknownDialectIsRefused(t *trial) {
	submission := t.submission("true")
	submission.Job.Dialect = "unheard-of"
	_, checkErr := t.client.Check(t.Context(), t.Cluster, submission)
	_, submitErr := t.client.Submit(t.Context(), t.Cluster, submission)
	if !errors.Is(checkErr, backend.ErrRefused) || !errors.Is(submitErr, backend.ErrRefused) {
		t.Errorf("Check gave %v and Submit %v", checkErr, submitErr)
	}
}

func aWinnerRunsItsScript(t *trial) {
	submission := t.submission(`printf '[%s]' "$@" "$VALUE" "$JOBRACE_ID" "$JOBRACE_CLUSTER"; echo made >made; exit 3`)
	submission.Job.Args = []string{"", "a b", "it's", "$HOME", ":", `"`}
	submission.Job.Env = []string{"VALUE=a,b $(c) '\xff"}
	handle := t.submit(submission)
	t.restartBackend()
	t.letThrough(handle)
	if status := t.awaitEnd(handle); status.State != job.Failed || status.ExitCode != 3 || !status.Started {
		t.Errorf("status %+v", status)
	}
	want := `[][a b][it's][$HOME][:]["][a,b $(c) '` + "\xff][4242][" + t.Cluster.Name + "]"
	if got := t.file("out.4242"); got != want || t.file("made") != "made\n" || !t.recorded(handle, 3) {
		t.Errorf("output %q, want %q; signals %+v", got, want, t.signals(handle))
	}
}

func aLoserDoesNot(t *trial) {
	t.shell("echo winner >" + shell.Quote(t.dir+"/out.4242"))
	handle := t.submit(t.submission("echo loser >made"))
	t.await("ready", func() bool { return t.signals(handle).Ready != "" })
	_, err := gate.Seal(t.Context(), t.Cluster.Runner, handle.Folder)
	t.check(err)
	// A scheduler may hold a job whose gate has failed, until it is cancelled.
	t.await("the job stop", func() bool { status := t.status(handle); return status.State.Ended() || status.Held })
	if t.file("made") != "" || t.file("out.4242") != "winner\n" {
		t.Errorf("made %q, output %q", t.file("made"), t.file("out.4242"))
	}
}

func pendingJobsAreFoundAndCancelled(t *trial) {
	relieve := t.congest()
	defer relieve()
	twice := t.submission("true")
	jobs := []job.Handle{t.submit(t.submission("true")), t.submit(twice), t.submit(twice)}
	t.restartBackend()
	found, err := t.client.Find(t.Context(), t.Cluster, []string{twice.Folder, twice.Folder + "-other"})
	t.check(err)
	isTwin := func(status job.Status) bool { return status.Eligible() && slices.Contains(jobs[1:], status.Handle) }
	if len(found) != 2 || !isTwin(found[0]) || !isTwin(found[1]) || found[0].ID == found[1].ID {
		t.Errorf("found %+v, want %v", found, jobs[1:])
	}
	for range 2 {
		t.check(t.client.Cancel(t.Context(), t.Cluster, jobs[1:]))
	}
	t.awaitEnd(jobs[2])
	slices.Reverse(jobs)
	statuses, err := t.client.Status(t.Context(), t.Cluster, jobs)
	t.check(err)
	for i, want := range []job.State{job.Cancelled, job.Cancelled, job.Pending} {
		if got := statuses[i]; got.Handle != jobs[i] || got.State != want || got.Started {
			t.Errorf("job %v is %+v, want %s", jobs[i], got, want)
		}
	}
	t.check(t.client.Cancel(t.Context(), t.Cluster, jobs))
}

func aRunningJobIsCancelled(t *trial) {
	handle := t.submit(t.submission("sleep 600"))
	t.letThrough(handle)
	if status := t.status(handle); status.State != job.Running || !status.Started {
		t.Errorf("status %+v", status)
	}
	t.check(t.client.Cancel(t.Context(), t.Cluster, []job.Handle{handle}))
	if status := t.awaitEnd(handle); status.State != job.Cancelled {
		t.Errorf("status %+v", status)
	}
}

func aSignalReachesTheScriptOrIsRefused(t *trial) {
	handle := t.submit(t.submission("trap 'exit 5' USR1; echo up; while :; do sleep 0.1; done"))
	t.letThrough(handle)
	t.await("the trap", func() bool { return t.file("out.4242") != "" })
	err := t.client.Steer(t.Context(), t.Cluster, handle, job.Order{Verb: "unheard-of"})
	if !errors.Is(err, backend.ErrRefused) {
		t.Errorf("an unknown order gave %v", err)
	}
	order := job.Order{Verb: "signal", Args: []string{"--signal=USR1", "--batch"}}
	err = t.client.Steer(t.Context(), t.Cluster, handle, order)
	if errors.Is(err, backend.ErrRefused) {
		t.Skip(err)
	}
	t.check(err)
	if status := t.awaitEnd(handle); status.ExitCode != 5 {
		t.Errorf("status %+v", status)
	}
}

func unknownJobsAreGone(t *trial) {
	handle := t.submit(t.submission("true"))
	unknown := job.Handle{ID: "9999999", Folder: handle.Folder + "-other"}
	t.check(t.client.Cancel(t.Context(), t.Cluster, []job.Handle{unknown}))
	reused := job.Handle{ID: handle.ID, Folder: unknown.Folder}
	for _, stranger := range []job.Handle{unknown, reused} {
		if status := t.status(stranger); status.State != job.Gone {
			t.Errorf("%v is %+v", stranger, status)
		}
	}
}

func silenceIsNoEnd(t *trial) {
	handle := t.submit(t.submission("true"))
	for _, connection := range []runnerFunc{
		func(context.Context, remote.Command) (remote.Result, error) { return remote.Result{}, nil },
		func(context.Context, remote.Command) (remote.Result, error) { return remote.Result{Status: 1}, nil },
		func(context.Context, remote.Command) (remote.Result, error) {
			return remote.Result{}, errors.New("cut")
		},
	} {
		statuses, err := t.client.Status(t.Context(), t.through(connection), []job.Handle{handle})
		if err == nil && statuses[0].State.Ended() {
			t.Errorf("without an answer, the job is %+v", statuses[0])
		}
	}
}

// submitSaysWhetherItMayHaveQueued loses the answer to each of Submit's commands in turn.
func submitSaysWhetherItMayHaveQueued(t *trial) {
	down := func(context.Context, remote.Command) (remote.Result, error) {
		return remote.Result{}, remote.NotRun(errors.New("no route"))
	}
	_, err := t.client.Submit(t.Context(), t.through(down), t.submission("true"))
	if !errors.Is(err, backend.ErrLater) {
		t.Errorf("with no connection, Submit gave %v", err)
	}
	recovered := false
	for lost := 1; ; lost++ {
		t.restartBackend()
		commands, submission := 0, t.submission("true")
		lossy := t.through(func(ctx context.Context, command remote.Command) (remote.Result, error) {
			result, err := t.Cluster.Runner.Run(ctx, command)
			commands++
			if commands == lost {
				return remote.Result{}, errors.New("the answer was lost")
			}
			return result, err
		})
		_, submitErr := t.client.Submit(t.Context(), lossy, submission)
		found, err := t.client.Find(t.Context(), t.Cluster, []string{submission.Folder})
		t.check(err)
		for _, status := range found {
			t.check(t.client.Cancel(t.Context(), t.Cluster, []job.Handle{status.Handle}))
		}
		if commands < lost {
			break
		}
		recovered = recovered || len(found) > 0
		if len(found) > 0 && (errors.Is(submitErr, backend.ErrLater) || errors.Is(submitErr, backend.ErrRefused)) {
			t.Errorf("Submit said that nothing was done (%v), and the queue holds %+v", submitErr, found)
		}
	}
	if !recovered {
		t.Error("Find never found a job whose id was lost")
	}
}

func readKeepsTheJob(t *trial) {
	submitted := t.submission("true").Job
	read, err := t.client.Read(t.Context(), t.Cluster, submitted)
	t.check(err)
	if string(read.Script) != string(submitted.Script) || read.ID != submitted.ID || read.Stdout != submitted.Stdout {
		t.Errorf("read %+v", read)
	}
}

// parked returns a parked job on an idle cluster that has started a later job in its stead.
func parked(t *trial) job.Handle {
	relieve := t.congest()
	handle := t.submitAsHome("echo ran >>runs")
	for range 2 {
		status, err := t.client.Park(t.Context(), t.Cluster, handle)
		t.check(err)
		if !status.Parked || !status.Eligible() {
			t.Fatalf("after parking: %+v", status)
		}
	}
	relieve()
	t.awaitEnd(t.submitAsHome("true"))
	t.restartBackend()
	if status := t.status(handle); !status.Parked || t.file("runs") != "" {
		t.Fatalf("status %+v, runs %q", status, t.file("runs"))
	}
	return handle
}

func aParkedJobWaitsUntilUnparked(t *trial) {
	handle := parked(t)
	for range 2 {
		status, err := t.client.Unpark(t.Context(), t.Cluster, handle)
		t.check(err)
		if status.Parked {
			t.Errorf("after unparking: %+v", status)
		}
	}
	if status := t.awaitEnd(handle); status.State != job.Completed || t.file("runs") != "ran\n" {
		t.Errorf("status %+v, runs %q", status, t.file("runs"))
	}
}

func aStartedJobCannotBeParked(t *trial) {
	handle := t.submitAsHome("echo ran; sleep 600")
	t.await("the script", func() bool { return t.file("out."+handle.ID) != "" })
	status, err := t.client.Park(t.Context(), t.Cluster, handle)
	t.check(err)
	if status.Parked || status.Eligible() || !status.Started {
		t.Errorf("after parking: %+v", status)
	}
}

func finishRemovesAParkedJob(t *trial) {
	handle := parked(t)
	t.check(t.client.Announce(t.Context(), t.Cluster, handle, 0))
	for range 2 {
		t.check(t.client.Finish(t.Context(), t.Cluster, handle, job.Outcome{State: job.Completed, ExitCode: new(0)}))
	}
	t.awaitEnd(handle)
	_, err := t.client.Unpark(t.Context(), t.Cluster, handle)
	if err != nil || !t.status(handle).State.Ended() || t.file("runs") != "" {
		t.Errorf("a late unpark gave %v, status %+v, runs %q", err, t.status(handle), t.file("runs"))
	}
}
