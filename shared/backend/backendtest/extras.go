package backendtest

import (
	"errors"
	"fmt"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// offeredCases are those of the interfaces that Suite.Offers may name.
var offeredCases = map[string]testCase{
	"Trying":        {"TryJudgesAJobAndQueuesNothing", tryJudgesAJobAndQueuesNothing},
	"TryingParking": {"ParkingCanBeTried", parkingCanBeTried},
	"Measuring":     {"AJobsUsageIsMeasured", aJobsUsageIsMeasured},
	"Entering":      {"OnlyARunningJobIsEntered", onlyARunningJobIsEntered},
	"Listing":       {"OwnJobsAreListedByTheirFolders", ownJobsAreListedByTheirFolders},
	"Spreading":     {"OneTaskLeavesItsArray", oneTaskLeavesItsArray},
	"Mailing":       {"AnArraysMailIsReplaced", anArraysMailIsReplaced},
}

func tryJudgesAJobAndQueuesNothing(t *trial) {
	submission := t.submission("true")
	t.check(t.client.Try(t.Context(), t.Cluster, submission))
	submission.Job.Components[0].Options = job.Options{{Name: "cpus-per-task", Value: "9999"}}
	err := t.client.Try(t.Context(), t.Cluster, submission)
	if !errors.Is(err, backend.ErrRefused) || errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a job that fits no node gave %v", err)
	}
	t.expectNoTrace(submission)
}

func parkingCanBeTried(t *trial) {
	t.check(t.client.TryParking(t.Context(), t.Cluster, nil))
	if t.client.TryParking(t.Context(), t.Cluster, []string{"--unheard-of"}) == nil {
		t.Error("parking is said to work with options that the scheduler cannot take")
	}
}

func aJobsUsageIsMeasured(t *trial) {
	// A scheduler may count only CPU time, or only sample memory now and then.
	handle := t.submit(t.submission("sleep 3 & (ulimit -t 1; while :; do :; done); wait\n" +
		"until [ -e done ]; do sleep 0.1; done"))
	t.letThrough(handle)
	sample, err := t.client.Sample(t.Context(), t.Cluster, handle, nil)
	if !errors.Is(err, backend.ErrRefused) && (err != nil || sample.Table == "") {
		t.Errorf("Sample gave %+v, %v", sample, err)
	}
	t.shell("touch " + shell.Quote(t.dir+"/done"))
	t.awaitEnd(handle)
	t.restartBackend()
	jobs := []job.Handle{{ID: "9999999", Folder: handle.Folder + "-other"}, handle}
	var figures []job.Figures
	t.await("the figures", func() bool {
		figures, err = t.client.Measure(t.Context(), t.Cluster, jobs)
		t.check(err)
		return figures[1].Known && !figures[1].Late
	})
	if used := figures[1].Usage; figures[0].Known || used.UserMs < 500 && used.MemoryKiB == 0 {
		t.Errorf("figures %+v", figures)
	}
}

func onlyARunningJobIsEntered(t *trial) {
	handle := t.submit(t.submission("echo up; sleep 600"))
	t.letThrough(handle)
	t.await("the script", func() bool { return t.file("out.4242") != "" })
	var entrance backend.Entrance
	var err error
	t.await("a way in", func() bool {
		entrance, err = t.client.Enter(t.Context(), t.Cluster, handle)
		return !errors.Is(err, backend.ErrLater)
	})
	t.check(err)
	script := fmt.Sprintf("enter() {\n%s\n}\necho in | enter 'cat; exit 7' ''", entrance.Script)
	result, err := t.Cluster.Runner.Run(t.Context(), remote.Command{Script: script})
	if err != nil || string(result.Stdout) != "in\n" || result.Status != 7 || len(entrance.Marks) == 0 {
		t.Errorf("the command printed %q and ended with %v, %v; marks %q", result.Stdout, result.Err(), err,
			entrance.Marks)
	}
	t.check(t.client.Cancel(t.Context(), t.Cluster, []job.Handle{handle}))
	t.awaitEnd(handle)
	if _, err := t.client.Enter(t.Context(), t.Cluster, handle); !errors.Is(err, backend.ErrRefused) {
		t.Errorf("entering a job that has ended gave %v", err)
	}
}
