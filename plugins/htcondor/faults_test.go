package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

// A scriptedPool has shell functions for HTCondor's commands. They may keep files in the working folder.
type scriptedPool struct{ dir, functions string }

func (p scriptedPool) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-c", p.functions+"\n"+command.Script)
	cmd.Dir, cmd.Stderr = p.dir, &stderr
	stdout, err := cmd.Output()
	if errors.As(err, new(*exec.ExitError)) {
		err = nil
	}
	return remote.Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout, Stderr: []byte(stderr.String())}, err
}

func TestAHistoryThatFailsIsNotAnEmptyOne(t *testing.T) {
	for setting, isError := range map[string]bool{"/spool/history": true, "": true, "Not defined: HISTORY": false} {
		cluster := backend.Cluster{Runner: scriptedPool{t.TempDir(), `condor_q() { :; }
condor_history() { echo cannot connect >&2; return 1; }
condor_config_val() { echo '` + setting + `'; }`}}
		_, statusErr := new(htcondor).Status(t.Context(), cluster, []job.Handle{{ID: "7.0"}})
		_, recallErr := new(htcondor).Recall(t.Context(), cluster, job.Handle{ID: "7"}, job.IndicesOf(0))
		if (statusErr != nil) != isError || (recallErr != nil) != isError {
			t.Errorf("with HISTORY %q: %v, %v", setting, statusErr, recallErr)
		}
	}
}

func TestAPlaceholderIsFinishedAgainIfTheScheddForgetsThatItIsANoop(t *testing.T) {
	defer func(usual []time.Duration) { endLooks = usual }(endLooks)
	endLooks = []time.Duration{0}
	// The first edit is saved, but the schedd restarts before its next pass.
	pool := scriptedPool{t.TempDir(), `condor_reschedule() { :; }
condor_qedit() { [[ ! -e edits || $2 != *IsNoopJob* ]] && echo >>edits; }
condor_q() {
  printf '%s\n' 'ClusterId = 7' 'ProcId = 0' 'IsNoopJob = true' "JobStatus = $(($(wc -l <edits) > 1 ? 4 : 1))"
}`}
	finish := func() error {
		outcome := job.Outcome{State: job.Completed, ExitCode: new(0)}
		return new(htcondor).Finish(t.Context(), backend.Cluster{Runner: pool}, job.Handle{ID: "7.0"}, outcome)
	}
	if first, second := finish(), finish(); first == nil || second != nil {
		t.Errorf("the first call gave %v, and the second %v", first, second)
	}
}

func TestAClusterWhoseNumberIsAnothersIsNotRemoved(t *testing.T) {
	pool := scriptedPool{t.TempDir(), `condor_rm() { echo "$@" >>removed; }
condor_q() { [[ $* == *-factory* || $* == *'QDate) == 100'* ]] || printf '%s\n' 'ProcId = 0' 'JobStatus = 1'; }`}
	for _, array := range []job.Handle{{ID: "7", Submitted: 100}, {ID: "8", Submitted: 200}} {
		err := new(htcondor).CancelTasks(t.Context(), backend.Cluster{Runner: pool}, array, job.Indices{})
		if err != nil {
			t.Fatal(err)
		}
	}
	if removed, _ := os.ReadFile(filepath.Join(pool.dir, "removed")); string(removed) != "8\n" {
		t.Errorf("removed %q", removed)
	}
}

func TestWhichJobsAPeerMayTake(t *testing.T) {
	for text, eligible := range map[string]bool{
		"JobStatus = 10": true,
		"JobStatus = 9":  false,
		"JobStatus = 1\nManaged = \"ScheddDone\"":                    true,
		"JobStatus = 1\nManaged = \"External\"":                      false,
		"JobStatus = 1\nManaged = \"Schedd\"\nManagedManager = \"\"": false,
	} {
		if status := statusOf(condor.ParseAds(text)[0]); status.State != job.Pending || status.Eligible() != eligible {
			t.Errorf("%s: %+v", text, status)
		}
	}
}
