package mirror

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/remote"
)

// atAppend has each command that appends on the peer run by another function.
func (p *pair) atAppend(instead func(run func() (remote.Result, error)) (remote.Result, error)) {
	p.peer.Runner = runnerFunc(func(ctx context.Context, command remote.Command) (remote.Result, error) {
		run := func() (remote.Result, error) { return p.pool.Run(ctx, command) }
		if !strings.Contains(command.Script, "$pieces/add") {
			return run()
		}
		return instead(run)
	})
}

func TestAnAppendThatFoundTheDiskFullIsNoChangeOfTheJobs(t *testing.T) {
	for name, c := range map[string]struct{ code, sent string }{
		"an empty file": {"", ""}, "a file that the job may overwrite": {"echo >r", "0\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, files{"r": c.sent})
			p.send()
			p.running(c.code)
			p.do(p.Home, "echo a >>r")
			p.atAppend(func(func() (remote.Result, error)) (remote.Result, error) {
				p.do(p.There, "touch r")
				return remote.Result{Stdout: []byte("0 0\n")}, nil
			})
			if p.trySend(Limits{}) == nil {
				t.Fatal("the send has succeeded")
			}
			p.peer.Runner = p.pool
			if remarks := p.fetch(Run{}); remarks != "" {
				t.Error(remarks)
			}
			p.expect(p.Home, files{"r": c.sent + "a\n"})
			p.send()
			p.expect(p.There, files{"r": c.sent + "a\n"})
		})
	}
}

func TestAFileThatAJobReplacesJustAfterAnAppendComesHome(t *testing.T) {
	for name, replacement := range map[string]string{
		"by other lines": "0\nb\n", "by more of those": "0\nb\nc\n", "by a longer copy": "0\na\nb\n",
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, files{"r": "0\n"})
			p.send()
			p.running("")
			p.do(p.Home, "echo a >>r")
			p.atAppend(func(run func() (remote.Result, error)) (remote.Result, error) {
				defer p.do(p.There, "printf '"+replacement+"' >new; mv new r")
				return run()
			})
			p.send()
			p.peer.Runner = p.pool
			p.fetch(Run{})
			p.expect(p.Home, files{"r": replacement})
		})
	}
}

func TestASendWaitsWhileABackendLandsAJobsFiles(t *testing.T) {
	for name, c := range map[string]struct{ atHome, landing, want string }{
		"an append": {"echo a >>r", "printf '0\nb\n' >new; mv new r", "0\nb\na\n"},
		"a copy":    {"echo 1 >r", "grep -qx 0 r", "1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, files{"r": "0\n"})
			p.send()
			p.running("echo >>r")
			p.do(p.Home, c.atHome)
			p.check(os.MkdirAll(p.peer.Spool, 0o700))
			lock, err := os.Create(gate.LandingLock(p.peer.Spool))
			p.check(err)
			defer lock.Close()
			p.check(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
			sent := make(chan error, 1)
			go func() { sent <- p.trySend(Limits{}) }()
			time.Sleep(time.Second)
			p.do(p.There, c.landing)
			p.check(syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
			p.check(<-sent)
			p.expect(p.There, files{"r": c.want})
		})
	}
}
