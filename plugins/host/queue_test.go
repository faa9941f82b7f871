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
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
)

// A machine has three slots, and the GPUs 2, 5 and 7.
type machine struct {
	*testing.T
	backend.Cluster
}

func newMachine(t *testing.T) machine {
	t.Parallel()
	pool := remote.NewLocalPool(append(os.Environ(), "CUDA_VISIBLE_DEVICES=2,5,7"))
	spool, err := os.MkdirTemp("", "jobrace-host-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pool.Close(); os.RemoveAll(spool) })
	return machine{t, backend.Cluster{Name: "box", Spool: spool, Slots: 3, Runner: pool}}
}

// submit queues a job without a gate to pass. Its output is the file of its name.
func (m machine) submit(name, options, script string) job.Handle {
	s := asking(options)
	s.AsHome, s.Folder = true, filepath.Join(m.Spool, "attempts", name)
	s.Job.Dir, s.Job.Stdout = m.Spool, job.Literal(filepath.Join(m.Spool, name))
	s.Job.Script, s.Job.Env = []byte("#!/bin/bash\n"+script), []string{"CUDA_VISIBLE_DEVICES=0"}
	id, err := host{}.Submit(m.Context(), m.Cluster, s)
	if err != nil {
		m.Fatal(err)
	}
	handle := job.Handle{ID: id, Folder: s.Folder}
	m.Cleanup(func() { _ = host{}.Cancel(context.Background(), m.Cluster, []job.Handle{handle}) })
	return handle
}

func (m machine) status(handle job.Handle) job.Status {
	status, err := only(host{}.Status(m.Context(), m.Cluster, []job.Handle{handle}))
	if err != nil {
		m.Fatal(err)
	}
	return status
}

func (m machine) await(what string, holds func() bool) {
	m.Helper()
	for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			m.Fatal("never saw", what)
		}
	}
}

func (m machine) awaitOutput(name, want string) {
	m.Helper()
	m.await(name+" print "+want, func() bool {
		output, _ := os.ReadFile(filepath.Join(m.Spool, name))
		return string(output) == want
	})
}

func (m machine) awaitEnd(handle job.Handle) (status job.Status) {
	m.Helper()
	m.await("the job's end", func() bool { status = m.status(handle); return status.State.Ended() })
	return status
}

func TestEachJobGetsGPUsOfItsOwnInTurn(t *testing.T) {
	m := newMachine(t)
	const script = `echo "[${CUDA_VISIBLE_DEVICES-all}] $SLURM_GPUS_ON_NODE"; exec sleep 600`
	m.Slots = 4
	first := m.submit("first", "gres=gpu:2", script)
	second, third := m.submit("second", "gpus=2", script), m.submit("third", "gpus=1", script)
	m.submit("none", "", script)
	m.awaitOutput("first", "[2,5] 2\n")
	m.awaitOutput("none", "[] \n")
	if m.status(second).State != job.Pending || m.status(third).State != job.Pending {
		t.Error("a job has begun out of turn")
	}
	if err := (host{}).Cancel(t.Context(), m.Cluster, []job.Handle{first}); err != nil {
		t.Fatal(err)
	}
	m.awaitOutput("second", "[2,5] 2\n")
	m.awaitOutput("third", "[7] 1\n")
	if _, err := checkFit(t.Context(), m.Cluster, asking("gpus=4")); !errors.Is(err, backend.ErrRefused) {
		t.Errorf("a job that wants four gets %v", err)
	}
}

// launchWith gives a parked job another request, or none, and releases it. Slurm's limits are whole minutes.
func (m machine) launchWith(handle job.Handle, request string) {
	file := filepath.Join(m.Spool, "queues", m.Name, "jobs", handle.ID, "request")
	err := os.Remove(file)
	if request != "" {
		err = os.WriteFile(file, []byte(request+"\n"), 0o600)
	}
	if err == nil {
		_, err = call(m.Context(), m.Cluster, "eval", "kill_wait=1; unpark "+handle.ID)
	}
	if err != nil {
		m.Fatal(err)
	}
}

const parked = "begin=" + sbatch.ParkingTime

func TestAJobIsWarnedAndEndedAtItsLimit(t *testing.T) {
	m := newMachine(t)
	deaf := m.submit("deaf", parked,
		`trap 'echo warned' USR1; trap 'echo told' TERM; while :; do sleep 0.1 & wait; done`)
	tidy := m.submit("tidy", parked, `trap 'exit 0' TERM; sleep 600 & wait`)
	quick := m.submit("quick", "time=1", "true")
	m.launchWith(deaf, "0 8 USR1 3")
	m.launchWith(tidy, "0 5")
	for _, handle := range []job.Handle{deaf, tidy} {
		if status := m.awaitEnd(handle); status.State != job.Failed || status.Native != "TIMEOUT" || !status.Started {
			t.Errorf("status %+v", status)
		}
	}
	m.awaitOutput("deaf", "warned\ntold\n")
	log, _ := os.ReadFile(gate.LogPrefix(deaf.Folder) + deaf.ID)
	if !strings.Contains(string(log), "DUE TO TIME LIMIT") {
		t.Errorf("the log is %q", log)
	}
	if status := m.awaitEnd(quick); status.State != job.Completed {
		t.Errorf("status %+v", status)
	}
}

func TestAJobThatWasQueuedWithoutARequestRunsWithAllGPUs(t *testing.T) {
	m := newMachine(t)
	handle := m.submit("old", parked, "echo $CUDA_VISIBLE_DEVICES")
	m.launchWith(handle, "")
	if status := m.awaitEnd(handle); status.State != job.Completed {
		t.Errorf("status %+v", status)
	}
	m.awaitOutput("old", "2,5,7\n")
}

func TestAJobThatFillsTheDiskEndsWithItsOwnStatus(t *testing.T) {
	m := newMachine(t)
	output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "small", m.Spool).CombinedOutput()
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("needs root, to make a small disk: %s", output)
	} else if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", m.Spool).Run() })
	status := m.awaitEnd(m.submit("filling", "", "cat /dev/zero >filler; exit 7"))
	if status.ExitCode != 7 || status.Native != "" {
		t.Errorf("status %+v", status)
	}
}

func TestAJobEndsOnlyWhenItsStatusCanBeWritten(t *testing.T) {
	m := newMachine(t)
	const script = `exit=$(echo queues/box/jobs/*/exit); rm "$exit" && mkdir "$exit" || exit
(sleep 2; rmdir "$exit") &`
	if status := m.awaitEnd(m.submit("blocked", "", script)); status.State != job.Completed {
		t.Errorf("status %+v", status)
	}
}
