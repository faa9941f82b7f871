package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"jobrace/wrapper/internal/intake"
)

// lingering is how long output is awaited from what a site's wrapper has left running.
const lingering = 200 * time.Millisecond

// A realChild is the real command, run as a child so that the shim can see its output.
// It does without os/exec, which first starts another process to test for pidfds.
type realChild struct {
	pid   int
	ended atomic.Bool
	// outputs are the pipes from which relaying copies.
	outputs  []*os.File
	relaying sync.WaitGroup
}

func startReal(called intake.RealCommand, words []string, stdin io.Reader, stdout, stderr io.Writer) (*realChild, error) {
	defer called.MarkTrail()()
	c := &realChild{}
	attributes := &syscall.ProcAttr{Env: os.Environ(), Sys: dieWithParent()}
	for fd, stream := range []any{stdin, stdout, stderr} {
		file, isFile := stream.(*os.File)
		if !isFile {
			var err error
			if file, err = c.pipeTo(stream, fd == 0); err != nil {
				return nil, fmt.Errorf("running %s: %w", called.Path, err)
			}
			defer file.Close()
		}
		attributes.Files = append(attributes.Files, file.Fd())
	}
	var err error
	c.pid, err = syscall.ForkExec(called.Path, append([]string{calledAs(called)}, words...), attributes)
	// As a shell would, run a wrapper that has no #! line.
	if errors.Is(err, syscall.ENOEXEC) {
		c.pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", called.Path}, words...), attributes)
	}
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", called.Path, err)
	}
	return c, nil
}

// relayReal runs the real command to its end, with this process's outputs, and returns its exit status.
func relayReal(called intake.RealCommand, words []string, stdin io.Reader) int {
	child, err := startReal(called, words, stdin, os.Stdout, os.Stderr)
	if err != nil {
		return Fail(err)
	}
	return child.wait()
}

// pipeTo returns the child's end of a pipe from a reader, or to a writer.
func (c *realChild) pipeTo(stream any, isInput bool) (*os.File, error) {
	r, w, err := os.Pipe()
	switch {
	case err != nil:
		return nil, err
	case isInput:
		go func() {
			_, _ = io.Copy(w, stream.(io.Reader)) // The command need not read all of it.
			w.Close()
		}()
		return r, nil
	}
	c.outputs = append(c.outputs, r)
	c.relaying.Go(func() {
		_, _ = io.Copy(stream.(io.Writer), r)
		r.Close()
	})
	return w, nil
}

// calledAs returns the name that the real command puts in its messages: the one the user typed, if it is that command.
func calledAs(called intake.RealCommand) string {
	if name := filepath.Base(called.Path); name != filepath.Base(os.Args[0]) {
		return name
	}
	return os.Args[0]
}

// wait returns the status that a shell would report.
func (c *realChild) wait() int {
	var status syscall.WaitStatus
	var err error = syscall.EINTR
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(c.pid, &status, 0, nil)
	}
	c.ended.Store(true)
	for _, output := range c.outputs {
		_ = output.SetReadDeadline(time.Now().Add(lingering))
	}
	c.relaying.Wait()
	switch {
	case err != nil:
		return Fail(fmt.Errorf("waiting for the real command: %w", err))
	case status.Signaled():
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (c *realChild) kill() {
	if !c.ended.Load() {
		_ = syscall.Kill(c.pid, syscall.SIGKILL)
	}
}
