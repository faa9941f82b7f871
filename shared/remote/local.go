package remote

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Local returns a Transport for this machine whose processes see exactly the variables of env.
func Local(env []string) Transport {
	return &localTransport{env: env, running: map[*localProcess]bool{}}
}

type localTransport struct {
	env     []string
	mu      sync.Mutex
	running map[*localProcess]bool
}

// A localProcess holds this side's ends of the process's input, output and error pipes.
type localProcess struct{ pipes [3]*os.File }

func (t *localTransport) Start(_ context.Context, command string) (Process, error) {
	process, theirs := &localProcess{}, &localProcess{}
	defer theirs.Close()
	for i := range process.pipes {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, errors.Join(err, process.Close())
		}
		if i == 0 {
			r, w = w, r
		}
		process.pipes[i], theirs.pipes[i] = r, w
	}
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Env, cmd.Dir = t.env, "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs.pipes[0], theirs.pipes[1], theirs.pipes[2]
	// Without a session of its own, job control in the worker would seize the user's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, process.Close())
	}
	t.mu.Lock()
	t.running[process] = true
	t.mu.Unlock()
	go func() {
		_ = cmd.Wait()
		t.mu.Lock()
		delete(t.running, process)
		t.mu.Unlock()
	}()
	return process, nil
}

func (t *localTransport) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for process := range t.running {
		_ = process.Close()
	}
	return nil
}

func (p *localProcess) Stdin() io.Writer  { return p.pipes[0] }
func (p *localProcess) Stdout() io.Reader { return p.pipes[1] }
func (p *localProcess) Stderr() io.Reader { return p.pipes[2] }

func (p *localProcess) Close() error {
	for _, pipe := range p.pipes {
		_ = pipe.Close()
	}
	return nil
}
