package gate_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

// A rig runs real gates by hand, as a scheduler would.
type rig struct {
	*testing.T
	runner  remote.Runner
	attempt gate.Attempt
}

func newRig(t *testing.T, script string, edit ...func(*gate.Attempt)) *rig {
	t.Parallel()
	pool := remote.NewLocalPool(os.Environ())
	t.Cleanup(func() { pool.Close() })
	dir := filepath.Join(t.TempDir(), "it's a 100% $dir")
	r := &rig{T: t, runner: pool, attempt: gate.Attempt{
		Folder: filepath.Join(dir, "attempts", "a"), Timeout: time.Minute,
		Job: job.Job{ID: "42", Script: []byte(script), Dir: dir, Umask: 0o027, Stdout: job.Literal(dir) + "/out"},
	}}
	for _, apply := range edit {
		apply(&r.attempt)
	}
	dialect := gate.Dialect{ID: "$ID", Restarts: "${RESTARTS:-0}", Node: "n7"}
	if err := gate.Stage(t.Context(), pool, "beta", r.attempt, dialect); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) start(env ...string) *exec.Cmd {
	cmd := exec.Command("bash", "-p", gate.Path(r.attempt.Folder))
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), env...), &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	return cmd
}

func (r *rig) finish(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

func (r *rig) signals() gate.Signals {
	all, err := gate.Observe(r.Context(), r.runner, []string{r.attempt.Folder})
	if err != nil {
		r.Fatal(err)
	}
	return all[r.attempt.Folder]
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never saw %s; output: %q", what, r.file("out"))
		}
	}
}

func (r *rig) grant(id string) gate.Signals {
	signals, err := gate.Grant(r.Context(), r.runner, r.attempt.Folder, id)
	if err != nil {
		r.Fatal(err)
	}
	return signals
}

func (r *rig) seal() gate.Signals {
	signals, err := gate.Seal(r.Context(), r.runner, r.attempt.Folder)
	if err != nil {
		r.Fatal(err)
	}
	return signals
}

func (r *rig) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.attempt.Job.Dir, name))
	return string(content)
}

func (r *rig) expect(name, want string) {
	r.Helper()
	if got := r.file(name); got != want {
		r.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func TestTheScriptRunsAsItWouldWithoutAGate(t *testing.T) {
	r := newRig(t, "#!/bin/bash -e\nprintf '[%s]' \"$@\" \"$V\" \"$S\" $JOBRACE_ID $JOBRACE_CLUSTER $(umask) "+
		"${JOBRACE-unset}; greet; module; cat; echo oops >&2; exit 7",
		func(a *gate.Attempt) {
			a.Job.Args = []string{"", "a b", "it's", "$HOME"}
			a.Job.Env = []string{"V=x\n'y' $(z)", "BASH_FUNC_greet%%=() { echo hi\n}", "a.b=1"}
			a.Job.Stdin, a.Job.Stderr = job.Literal(a.Folder)+"/setup", job.Literal(a.Job.Dir)+"/logs/%5j/%N"
			a.Setup = "export S=set; set -- other; unset -v x"
		})
	cmd := r.start("ID=9", "JOBRACE=off", "BASH_FUNC_module%%=() { echo inherited\n}")
	r.await("ready", func() bool { return r.signals().Ready == "9" })
	r.expect("out", "")
	r.grant("9")
	status, s := r.finish(cmd), r.signals()
	if status != 7 || s.Start != gate.Began || s.Runs != 1 || s.ExitCode != 7 || s.Node != "n7" {
		t.Errorf("status %d, signals %+v", status, s)
	}
	r.expect("out",
		"[][a b][it's][$HOME][x\n'y' $(z)][set][42][beta][0027][unset]hi\ninherited\n"+r.file("attempts/a/setup"))
	r.expect("logs/00042/n7", "oops\n")
}

const noteRun = "#!/bin/sh\necho ran $ID >>runs; echo output\n"

func TestAnAwaitedGrantOpensTheGateOrReturnsWithoutIt(t *testing.T) {
	r := newRig(t, noteRun)
	s, err := gate.GrantAndAwait(t.Context(), r.runner, r.attempt.Folder, "9")
	if err != nil || s.Granted() != "9" || s.Start != "" {
		t.Fatalf("before the job: %+v, %v", s, err)
	}
	r.finish(r.start("ID=9"))
	s, err = gate.GrantAndAwait(t.Context(), r.runner, r.attempt.Folder, "8")
	if err != nil || s.Granted() != "9" || s.Start != gate.Began {
		t.Errorf("after it: %+v, %v", s, err)
	}
	r.expect("runs", "ran 9\n")
}

func TestOfTwinsOnlyTheOneNamedRuns(t *testing.T) {
	r := newRig(t, noteRun)
	first, second := r.start("ID=1"), r.start("ID=2")
	r.await("ready", func() bool { return r.signals().Ready != "" })
	named := r.signals().Ready
	r.grant(named)
	r.finish(first)
	r.finish(second)
	r.expect("runs", "ran "+named+"\n")

	r.finish(r.start("ID=3"))
	r.expect("runs", "ran "+named+"\n")
	r.expect("out", "output\n")
}

func TestAGateThatGaveUpCannotBeOpened(t *testing.T) {
	r := newRig(t, noteRun, func(a *gate.Attempt) { a.Timeout = time.Second })
	r.finish(r.start("ID=1"))
	if verdict := r.grant("1").Verdict; verdict != gate.GaveUp {
		t.Errorf("the verdict is %q", verdict)
	}
	r.finish(r.start("ID=1"))
	r.expect("runs", "")
}

func TestSealingAfterGoStillStopsAGateThatHasNotBegun(t *testing.T) {
	r := newRig(t, noteRun)
	r.grant("1")
	if start := r.seal().Start; start != gate.Never {
		t.Errorf("start is %q", start)
	}
	r.finish(r.start("ID=1"))
	r.expect("runs", "")
}

func TestARequeuedWinnerPassesAgainAndCannotBeSealed(t *testing.T) {
	r := newRig(t, "#!/bin/sh\necho run $RESTARTS; exit $RESTARTS")
	r.grant("1")
	r.finish(r.start("ID=1", "RESTARTS=0"))
	if start := r.seal().Start; start != gate.Began {
		t.Errorf("start is %q", start)
	}
	r.finish(r.start("ID=1", "RESTARTS=1"))
	r.expect("out", "run 1\n")
	if s := r.signals(); s.Runs != 2 || s.ExitCode != 1 {
		t.Errorf("signals %+v", s)
	}
}

func TestAGateWithoutItsFolderStaysShut(t *testing.T) {
	r := newRig(t, noteRun)
	cmd := r.start("ID=1")
	r.await("ready", func() bool { return r.signals().Ready != "" })
	if err := os.RemoveAll(r.attempt.Folder); err != nil {
		t.Fatal(err)
	}
	if _, err := gate.Seal(t.Context(), r.runner, r.attempt.Folder); !errors.Is(err, gate.ErrNoFolder) {
		t.Errorf("sealing gave %v", err)
	}
	if r.finish(cmd) == 0 {
		t.Error("the gate reported success")
	}
	r.expect("runs", "")
}

func TestAJobThatWouldDieAtOnceNeverSaysReady(t *testing.T) {
	for want, edit := range map[string]func(*gate.Attempt){
		"no interpreter /no/such": func(a *gate.Attempt) { a.Job.Script = []byte("#!/no/such -x\n") },
		"no folder":               func(a *gate.Attempt) { a.Job.Dir += "/missing" },
		"cannot read":             func(a *gate.Attempt) { a.Job.Stdin = "/no/input" },
		"cannot write output":     func(a *gate.Attempt) { a.Job.Stdout = job.Literal(a.Folder) + "/script/%j/out" },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, noteRun, edit)
			r.finish(r.start("ID=1"))
			if s := r.signals(); s.Ready != "" || !strings.HasPrefix(s.Unfit(), want) {
				t.Errorf("signals %+v", s)
			}
		})
	}
}

func TestTheScriptGetsEachSignalOnce(t *testing.T) {
	r := newRig(t, `#!/bin/bash
trap 'echo usr1' USR1; trap 'echo int' INT; trap 'echo usr2; exit 3' USR2
echo up; while :; do sleep 0.05; done 2>/dev/null`)
	r.grant("1")
	cmd := r.start("ID=1")
	pid, want := cmd.Process.Pid, "up\n"
	settled := func() bool {
		// The gate is at rest when its children are the keeper and the canary.
		children, _ := exec.Command("ps", "-o", "args=", "--ppid", strconv.Itoa(pid)).Output()
		return r.file("out") == want && strings.Contains(string(children), "sleep 2147483647") &&
			strings.Count(string(children), "\n") == 2
	}
	for _, step := range []struct {
		to     int
		signal syscall.Signal
		line   string
	}{
		{pid, syscall.SIGUSR1, "usr1\n"},
		{-pid, syscall.SIGUSR1, "usr1\n"},
		{pid, syscall.SIGINT, "int\n"},
		{pid, syscall.SIGUSR2, "usr2\n"},
	} {
		r.await(want, settled)
		if err := syscall.Kill(step.to, step.signal); err != nil {
			t.Fatal(err)
		}
		want += step.line
	}
	if status := r.finish(cmd); status != 3 {
		t.Errorf("status %d", status)
	}
	r.expect("out", want)
}

func TestATerminatedScriptIsRecorded(t *testing.T) {
	for name, gateDiesFirst := range map[string]bool{"with its gate": false, "after its gate": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "#!/bin/sh\necho up; exec sleep 600")
			r.grant("1")
			cmd := r.start("ID=1")
			r.await("the script", func() bool { return r.file("out") != "" })
			if gateDiesFirst {
				_ = cmd.Process.Kill()
				r.finish(cmd)
			}
			if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM); err != nil {
				t.Fatal(err)
			}
			r.finish(cmd)
			r.await("the record", func() bool { return r.signals().ExitCode == 143 })
		})
	}
}

func TestTheGateEndsAsTheScriptDid(t *testing.T) {
	for line, want := range map[string]string{
		"kill -KILL $$": "signal: killed", "kill -TERM $$": "signal: terminated",
		"kill -USR1 $$": "signal: user defined signal 1",
		"exit 137":      "exit status 137",
	} {
		t.Run(line, func(t *testing.T) {
			r := newRig(t, "#!/bin/sh\n"+line)
			r.grant("1")
			cmd := r.start("ID=1")
			r.finish(cmd)
			if cmd.ProcessState.String() != want {
				t.Errorf("the gate ended with %s, want %s", cmd.ProcessState, want)
			}
		})
	}
}

func TestTheBellTellsOfSignals(t *testing.T) {
	r := newRig(t, noteRun)
	parent := filepath.Dir(r.attempt.Folder)
	await := func(last string, pause time.Duration, folders ...string) (string, map[string]gate.Signals, error) {
		return gate.AwaitBell(t.Context(), r.runner, parent, last, pause, folders)
	}
	if reading, _, err := await("", time.Hour); reading != "" || err != nil {
		t.Fatalf("before any gate, the bell reads %q, %v", reading, err)
	}
	r.start("ID=1")
	r.await("the bell", func() bool {
		reading, _, _ := await("", 50*time.Millisecond)
		return reading != ""
	})
	if r.signals().Ready != "1" {
		t.Error("the bell rang before its link was there")
	}
	reading, signals, err := await("", time.Hour, r.attempt.Folder)
	if signals[r.attempt.Folder].Ready != "1" || err != nil {
		t.Errorf("a ring brought %v, %v", signals, err)
	}
	again, signals, err := await(reading, 400*time.Millisecond, r.attempt.Folder)
	if again != reading || len(signals) > 0 || err != nil {
		t.Errorf("with no ring, the bell went from %q to %q and brought %v, %v", reading, again, signals, err)
	}
}
