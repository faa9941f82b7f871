package remote_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

func localPool(t *testing.T) *remote.Pool {
	pool := remote.NewLocalPool(os.Environ())
	t.Cleanup(func() { pool.Close() })
	return pool
}

func TestRunKeepsOutputsAndStatusApart(t *testing.T) {
	pool := localPool(t)
	for status := range 3 {
		script := fmt.Sprintf("printf out; printf err >&2; exit %d", status)
		got, err := pool.Run(t.Context(), remote.Command{Script: script})
		if err != nil || string(got.Stdout) != "out" || string(got.Stderr) != "err" || got.Status != status {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
}

func TestCommandsLeaveNothingForTheNext(t *testing.T) {
	pool := localPool(t)
	unread := bytes.NewReader(bytes.Repeat([]byte("echo leak\n\x00"), 300_000))
	if _, err := pool.Run(t.Context(), remote.Command{Script: "cd /tmp; x=1; set -e; if", Stdin: unread}); err != nil {
		t.Fatal(err)
	}
	got, err := remote.Output(t.Context(), pool, remote.Command{Script: `echo "$PWD$x"; cat`})
	if err != nil || string(got) != "/\n" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestBinaryStreamsMakeTheRoundTrip(t *testing.T) {
	data := make([]byte, 5<<20+17)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	var back bytes.Buffer
	_, err := remote.Output(t.Context(), localPool(t), remote.Command{
		Script: "cat",
		Stdin:  bytes.NewReader(data),
		Stdout: &back,
	})
	if err != nil || !bytes.Equal(back.Bytes(), data) {
		t.Fatalf("%d of %d bytes came back, %v", back.Len(), len(data), err)
	}
}

func TestQuotedWordsArriveUnchanged(t *testing.T) {
	words := []string{"", "a b", "it's", "$HOME", "`id`", "a\nb", "*", "~", "-n", `\`, "!x", "{a,b}", "é\xff"}
	got, err := remote.Output(t.Context(), localPool(t), remote.Command{
		Script: `printf '%s\0' ` + shell.Join(words...),
	})
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestASilentCommandIsTerminated(t *testing.T) {
	pool, dir := localPool(t), t.TempDir()
	armed, ended := filepath.Join(dir, "armed"), filepath.Join(dir, "ended")
	script := "exec 2>/dev/null; ended=" + shell.Quote(ended) + `; trap ': >"$ended"; exit' TERM; : >` +
		shell.Quote(armed) + "; while :; do sleep 0.1; done"
	// A command that is ended before it has set its trap leaves no trace, and is given longer.
	for patience := time.Second; ; patience *= 2 {
		_, err := pool.Run(t.Context(), remote.Command{Script: script, Patience: patience})
		if err == nil || errors.Is(err, remote.ErrNotRun) || !strings.Contains(err.Error(), "timed out") {
			t.Fatalf("got %v, want a time-out with unknown outcome", err)
		}
		if _, err := os.Stat(armed); err == nil {
			break
		}
	}
	wait := "until [ -e " + shell.Quote(ended) + " ]; do sleep 0.05; done"
	if _, err := remote.Output(t.Context(), pool, remote.Command{Script: wait}); err != nil {
		t.Fatalf("the command was left running: %v", err)
	}
}

// wrapped alters what a transport starts.
type wrapped struct {
	remote.Transport
	alter func(command string) (string, error)
}

func (w wrapped) Start(ctx context.Context, command string) (remote.Process, error) {
	command, err := w.alter(command)
	if err != nil {
		return nil, err
	}
	return w.Transport.Start(ctx, command)
}

func poolThrough(t *testing.T, home string, alter func(string) (string, error)) *remote.Pool {
	pool := remote.NewPool(wrapped{remote.Local([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}), alter})
	t.Cleanup(func() { pool.Close() })
	return pool
}

func TestLoginShellsAndBannersDoNotShow(t *testing.T) {
	for _, login := range []string{"sh", "tcsh"} {
		t.Run(login, func(t *testing.T) {
			if _, err := exec.LookPath(login); err != nil && os.Getenv("CI") == "" {
				t.Skip(login, "is not installed")
			}
			home := t.TempDir()
			for name, text := range map[string]string{
				".cshrc":        "echo Welcome 123\n",
				".bash_profile": "set -eu -o noclobber; printf 'quota 99'; echo warning >&2; export SCRATCH=/s\n",
			} {
				if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			pool := poolThrough(t, home, func(command string) (string, error) {
				return shell.Join(login, "-c", command), nil
			})
			got, err := pool.Run(t.Context(), remote.Command{Script: `false; echo "$SCRATCH$unset"`})
			if err != nil || string(got.Stdout) != "/s\n" || len(got.Stderr) > 0 {
				t.Fatalf("got %q and %q, %v", got.Stdout, got.Stderr, err)
			}
		})
	}
}

func TestAFailedStartShowsItsCause(t *testing.T) {
	for _, c := range []struct {
		// login is what the site runs, with the command in $1.
		login, said string
		isForced    bool
	}{
		{`echo "rejected: $1"`, "rejected: ...", true},
		{`printf 'account\033 is locked' >&2; exit 1`, "account is locked", true},
		{`$1`, "exec bash", true},
		{`true`, "", true},
		{`PATH=/nowhere; eval "$1"`, "not found", false},
	} {
		pool := poolThrough(t, t.TempDir(), func(command string) (string, error) {
			return shell.Join("sh", "-c", c.login, "sh", command), nil
		})
		_, err := pool.Run(t.Context(), remote.Command{Script: ":"})
		if !errors.Is(err, remote.ErrNotRun) || errors.Is(err, remote.ErrNoShell) != c.isForced ||
			!strings.Contains(err.Error(), c.said) {
			t.Errorf("%s: got %v", c.login, err)
		}
	}
}

func TestOneSessionServesEveryCaller(t *testing.T) {
	var starts atomic.Int32
	pool := poolThrough(t, t.TempDir(), func(command string) (string, error) {
		if starts.Add(1) > 1 {
			return "", errors.New("session refused")
		}
		return command, nil
	})
	var callers sync.WaitGroup
	for i := range 30 {
		callers.Go(func() {
			got, err := remote.Output(t.Context(), pool, remote.Command{Script: fmt.Sprint("printf ", i)})
			if err != nil || string(got) != fmt.Sprint(i) {
				t.Errorf("caller %d got %q, %v", i, got, err)
			}
		})
	}
	callers.Wait()
}

func TestRepeatableCommandsKeepTwoShellsInUse(t *testing.T) {
	pool, fifo := localPool(t), shell.Quote(filepath.Join(t.TempDir(), "fifo"))
	run := func(script string, repeatable bool) string {
		output, err := remote.Output(t.Context(), pool, remote.Command{Script: script, Repeatable: repeatable})
		if err != nil {
			t.Error(err)
		}
		return string(output)
	}
	run("mkfifo "+fifo, false)
	// These two end only if each has a shell.
	var both sync.WaitGroup
	both.Go(func() { run("echo >"+fifo, false) })
	run("cat "+fifo, false)
	both.Wait()
	const which = "echo $$"
	a, b, c, plain := run(which, true), run(which, true), run(which, true), run(which, false)
	if a == b || a != c || plain != c {
		t.Errorf("the shells were %q", []string{a, b, c, plain})
	}
}
