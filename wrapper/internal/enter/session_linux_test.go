package enter

import (
	"bufio"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/remote"
)

// startJob runs a script on this machine, and returns a session for it.
func startJob(t *testing.T, script string, env ...string) (*session, *exec.Cmd) {
	mark := "JOBRACE_CLUSTER=" + rand.Text()
	process := exec.Command("bash", "-pc", script)
	process.Dir = t.TempDir()
	process.Env = append([]string{mark, "PATH=" + os.Getenv("PATH"), "PWD=" + process.Dir}, env...)
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	pool := remote.NewLocalPool(os.Environ())
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
		pool.Close()
	})
	entrance := backend.Entrance{Script: backend.OnTheSpot, Marks: []string{mark}}
	return &session{Entrance: entrance, runner: pool, token: rand.Text(), lapse: lapse}, process
}

// begin starts the session, and returns when its command has printed a line.
func begin(t *testing.T, s *session, command ...string) (cmd *exec.Cmd, line string) {
	s.Command = command
	cmd, _ = s.command()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(output)
	_, _ = lines.ReadString('\n')
	line, _ = lines.ReadString('\x00')
	return cmd, strings.TrimSuffix(line, "\x00")
}

func expectStatus(t *testing.T, cmd *exec.Cmd, want int) {
	t.Helper()
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != want {
		t.Errorf("%s, want status %d", cmd.ProcessState, want)
	}
}

const sleeper = `printf '\0'; exec sleep 60`

func TestACommandGetsTheScriptsVariablesAndNoOthers(t *testing.T) {
	t.Setenv("TZ", "the login's")
	s, _ := startJob(t, "exec sleep 60", "ODD=a\n'b' $(c)", "UID=7", "SHELLOPTS=errexit",
		"BASH_FUNC_cd%%=() { echo f\n}")
	cmd, got := begin(t, s, "bash", "-c", `printf '%s|%s|%s\0' "$ODD" "${TZ-unset}" "$(cd)"`)
	if want := "a\n'b' $(c)|unset|f"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	expectStatus(t, cmd, 0)
}

func TestASessionWithNoPulseEndsAndLetsTheHolderGo(t *testing.T) {
	s, holder := startJob(t, Holder)
	s.holds, s.pulse, s.lapse = true, filepath.Join(t.TempDir(), "pulse"), 3*time.Second
	if err := s.beat(t.Context()); err != nil {
		t.Fatal(err)
	}
	cmd, _ := begin(t, s, "sh", "-c", sleeper)
	expectStatus(t, cmd, 129)
	expectStatus(t, holder, 0)
	if _, err := os.Stat(s.pulse); err == nil {
		t.Error("the pulse's file is still there")
	}
}

func TestAHolderThatWasNeverEnteredCanBeLetGo(t *testing.T) {
	s, holder := startJob(t, Holder)
	s.holds = true
	if err := s.errand(t.Context(), "jr_find_script"); err != nil {
		t.Fatal(err)
	}
	if err := s.hangUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(time.Minute, func() { _ = holder.Process.Kill() }).Stop()
	expectStatus(t, holder, 0)
}

func TestOutputThatCannotBeWrittenEndsTheCommand(t *testing.T) {
	s, _ := startJob(t, "exec sleep 60")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout, s.Command = full, []string{"yes"}
	if _, err := s.run(t.Context()); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v, want a full disk", err)
	}
}

func TestASignalReachesOnlyItsOwnSession(t *testing.T) {
	first, _ := startJob(t, "exec sleep 60")
	second := *first
	second.token = rand.Text()
	one, _ := begin(t, first, "sh", "-c", sleeper)
	other, _ := begin(t, &second, "sh", "-c", sleeper)
	for s, name := range map[*session]string{first: "INT", &second: "TERM"} {
		if err := s.errand(t.Context(), "jr_signal", name); err != nil {
			t.Fatal(err)
		}
	}
	expectStatus(t, one, 130)
	expectStatus(t, other, 143)
}
