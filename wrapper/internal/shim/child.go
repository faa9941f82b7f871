package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"jobrace/wrapper/internal/intake"
)

// lingering is how long output is awaited from what a site's wrapper has left running.
const lingering = 200 * time.Millisecond

// A realChild is the real command, run as a child so that the shim can see its output.
type realChild struct{ cmd *exec.Cmd }

// The child's life is tied to the thread that starts it, which must therefore be the main one.
func init() { runtime.LockOSThread() }

func startReal(called intake.RealCommand, words []string, stdin io.Reader, stdout, stderr io.Writer) (*realChild, error) {
	defer called.MarkTrail()()
	start := func(path string, args ...string) (*exec.Cmd, error) {
		cmd := &exec.Cmd{Path: path, Args: args, Stdin: stdin, Stdout: stdout, Stderr: stderr, WaitDelay: lingering, SysProcAttr: dieWithParent()}
		return cmd, cmd.Start()
	}
	cmd, err := start(called.Path, append([]string{calledAs(called)}, words...)...)
	// As a shell would, run a wrapper that has no #! line.
	if errors.Is(err, syscall.ENOEXEC) {
		cmd, err = start("/bin/sh", append([]string{"sh", called.Path}, words...)...)
	}
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", called.Path, err)
	}
	return &realChild{cmd}, nil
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
	_ = c.cmd.Wait()
	if status := c.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return c.cmd.ProcessState.ExitCode()
}

func (c *realChild) kill() { _ = c.cmd.Process.Kill() }
