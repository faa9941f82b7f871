package machine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"jobrace/wrapper/internal/ui"
)

// lingering is how long output is awaited from what a site's wrapper has left running.
const lingering = 200 * time.Millisecond

// A Child is the real command, run so that the shim can see its output.
type Child struct {
	// Done is closed when the command has ended, and all of its output has been passed on.
	Done    chan struct{}
	process *os.Process
	status  int
}

// Start runs the command. A stream that is a file is handed to it as it is.
func (c Command) Start(args []string, stdin io.Reader, stdout, stderr io.Writer) (*Child, error) {
	if c.Path == "" {
		return nil, fmt.Errorf("this machine has no %s", c.Name)
	}
	defer c.markTrail()()
	out, flushOut := unblocked(stdout)
	errs, flushErrs := unblocked(stderr)
	var cmd *exec.Cmd
	err := c.launch(args, func(path string, words []string) error {
		cmd = &exec.Cmd{Path: path, Args: words, Stdin: stdin, Stdout: out, Stderr: errs}
		cmd.SysProcAttr, cmd.WaitDelay = dieWithParent(), lingering
		return cmd.Start()
	})
	if err != nil {
		return nil, err
	}
	child := &Child{Done: make(chan struct{}), process: cmd.Process}
	go func() {
		defer close(child.Done)
		_ = cmd.Wait() // The command need not read all of its input.
		flushOut()
		flushErrs()
		child.status = cmd.ProcessState.ExitCode()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			child.status = 128 + int(status.Signal())
		}
	}()
	return child, nil
}

// Wait returns the exit status that a shell would report.
func (c *Child) Wait() int {
	<-c.Done
	return c.status
}

// Kill ends the command.
func (c *Child) Kill() { _ = c.process.Kill() }

// Run is Start and Wait.
func (c Command) Run(args []string, stdin io.Reader, stdout, stderr io.Writer) (status int, err error) {
	child, err := c.Start(args, stdin, stdout, stderr)
	if err != nil {
		return 1, err
	}
	return child.Wait(), nil
}

// Relay runs the command with this process's outputs, and returns its exit status.
func (c Command) Relay(args []string, stdin io.Reader) int {
	return ui.Status(c.Run(args, stdin, os.Stdout, os.Stderr))
}

// Exec replaces this process, and returns an exit status only if it cannot.
func (c Command) Exec(args []string) int {
	c.markTrail()
	become := func(path string, words []string) error { return syscall.Exec(path, words, os.Environ()) }
	return ui.Fail(c.launch(args, become))
}

// launch gives the command the name that the user typed, for its messages. As a shell would, it runs a wrapper that
// has no #! line.
func (c Command) launch(args []string, start func(path string, words []string) error) error {
	name := c.Name
	if name == filepath.Base(os.Args[0]) {
		name = os.Args[0]
	}
	err := start(c.Path, append([]string{name}, args...))
	if errors.Is(err, syscall.ENOEXEC) {
		err = start("/bin/sh", append([]string{"sh", c.Path}, args...))
	}
	if err != nil {
		return fmt.Errorf("running %s: %w", c.Path, err)
	}
	return nil
}

// A backlog takes writes without waiting for their reader.
type backlog chan []byte

func (b backlog) Write(p []byte) (int, error) {
	b <- slices.Clone(p)
	return len(p), nil
}

// unblocked keeps a slow reader from leaving output in the pipe, which is closed soon after the command has ended.
func unblocked(to io.Writer) (_ io.Writer, flush func()) {
	if _, isFile := to.(*os.File); isFile {
		return to, func() {}
	}
	const mostWrites = 256
	pending := make(backlog, mostWrites)
	var writing sync.WaitGroup
	writing.Go(func() {
		for p := range pending {
			_, _ = to.Write(p)
		}
	})
	return pending, func() {
		close(pending)
		writing.Wait()
	}
}
