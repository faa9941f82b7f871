package machine

import (
	"bytes"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var posixShell = Command{Name: "sh", Path: "/bin/sh"}

type slowWriter struct{ got bytes.Buffer }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(2 * lingering)
	return w.got.Write(p)
}

func TestASlowReaderGetsAllOfTheRealCommandsOutput(t *testing.T) {
	input := strings.Repeat("0123456789", 15_000)
	var stdout, stderr slowWriter
	child, err := posixShell.Start([]string{"-c", "cat; echo last >&2; exit 3"}, strings.NewReader(input), &stdout,
		&stderr)
	if err != nil {
		t.Fatal(err)
	}
	if status := child.Wait(); status != 3 || stdout.got.String() != input || stderr.got.String() != "last\n" {
		t.Errorf("status %d, %d bytes of %d, and %q", status, stdout.got.Len(), len(input), stderr.got.String())
	}
}

func TestWhatAWrapperLeavesRunningIsNotAwaited(t *testing.T) {
	for _, left := range []string{"sleep 1000", "yes >&2"} {
		var stdout, stderr bytes.Buffer
		child, err := posixShell.Start([]string{"-c", left + " & echo $!; kill -TERM $$"}, strings.NewReader(""),
			&stdout, &stderr)
		if err != nil {
			t.Fatal(err)
		}
		status := child.Wait()
		pid, err := strconv.Atoi(strings.TrimSpace(stdout.String()))
		if err != nil {
			t.Fatal(err)
		}
		if left == "sleep 1000" {
			_ = syscall.Kill(pid, syscall.SIGKILL) // The other ends with its pipe.
		}
		if status != 128+int(syscall.SIGTERM) {
			t.Errorf("with %s, the status is %d", left, status)
		}
	}
}
