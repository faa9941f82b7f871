package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"jobrace/wrapper/internal/intake"
)

// lingering is how long output is awaited from what a site's wrapper has left running.
const lingering = 200 * time.Millisecond

// A realChild is the real command, run as a child so that the shim can see its output. It does without os/exec,
// which first starts another process to test for pidfds. It relays output without goroutines, whose threads are slow
// to start and end.
type realChild struct {
	pid int
	// pipes bring its outputs, each for the writer with the same index. One that has ended has a negative descriptor.
	pipes   []unix.PollFd
	writers []io.Writer
	// buffer takes all that a pipe holds, so that one read after the command's end gets the last of its own output.
	buffer []byte

	ended  atomic.Bool
	status int
}

func startReal(called intake.RealCommand, words []string, stdin io.Reader, stdout, stderr io.Writer) (*realChild, error) {
	defer called.MarkTrail()()
	c := &realChild{}
	attributes := &syscall.ProcAttr{Env: os.Environ(), Sys: dieWithParent()}
	for fd, stream := range []any{stdin, stdout, stderr} {
		if file, isFile := stream.(*os.File); isFile {
			attributes.Files = append(attributes.Files, file.Fd())
			continue
		}
		end, err := c.pipeTo(stream, fd == 0)
		if err != nil {
			return nil, fmt.Errorf("running %s: %w", called.Path, err)
		}
		defer syscall.Close(end)
		attributes.Files = append(attributes.Files, uintptr(end))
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
	c.buffer = make([]byte, 64<<10)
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
func (c *realChild) pipeTo(stream any, isInput bool) (int, error) {
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		return 0, err
	}
	r, w := ends[0], ends[1]
	syscall.CloseOnExec(r)
	syscall.CloseOnExec(w)
	if isInput {
		go func() {
			input := os.NewFile(uintptr(w), "pipe")
			defer input.Close()
			_, _ = io.Copy(input, stream.(io.Reader)) // The command need not read all of it.
		}()
		return r, nil
	}
	c.pipes, c.writers = append(c.pipes, unix.PollFd{Fd: int32(r), Events: unix.POLLIN}), append(c.writers, stream.(io.Writer))
	return w, nil
}

// calledAs returns the name that the real command puts in its messages: the one the user typed, if it is that command.
func calledAs(called intake.RealCommand) string {
	if name := filepath.Base(called.Path); name != filepath.Base(os.Args[0]) {
		return name
	}
	return os.Args[0]
}

// relayUntil passes output on until there has been enough, or there is no more.
func (c *realChild) relayUntil(enough func() bool) {
	var deadline time.Time
	for !enough() && slices.ContainsFunc(c.pipes, func(pipe unix.PollFd) bool { return pipe.Fd >= 0 }) {
		if _, err := unix.Poll(c.pipes, int(lingering.Milliseconds())); errors.Is(err, syscall.EINTR) {
			continue
		}
		late := !deadline.IsZero() && time.Now().After(deadline)
		for i, pipe := range c.pipes {
			if pipe.Fd >= 0 && (pipe.Revents != 0 && !c.pass(i) || late) {
				syscall.Close(int(pipe.Fd))
				c.pipes[i].Fd = -1
			}
		}
		if deadline.IsZero() && c.reap(syscall.WNOHANG) {
			deadline = time.Now().Add(lingering)
		}
	}
}

// pass copies what a pipe holds, and reports whether more may come.
func (c *realChild) pass(i int) bool {
	n, err := syscall.Read(int(c.pipes[i].Fd), c.buffer)
	if n > 0 {
		_, _ = c.writers[i].Write(c.buffer[:n])
	}
	return n > 0 || errors.Is(err, syscall.EINTR)
}

// reap reports whether the command has ended, and notes the status that a shell would report.
func (c *realChild) reap(options int) bool {
	for !c.ended.Load() {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(c.pid, &status, options, nil); {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			c.status = Fail(fmt.Errorf("waiting for the real command: %w", err))
		case pid == 0:
			return false
		case status.Signaled():
			c.status = 128 + int(status.Signal())
		default:
			c.status = status.ExitStatus()
		}
		c.ended.Store(true)
	}
	return true
}

// wait passes on the rest of the output, and returns the exit status.
func (c *realChild) wait() int {
	c.relayUntil(func() bool { return false })
	c.reap(0)
	return c.status
}

func (c *realChild) kill() {
	if !c.ended.Load() {
		_ = syscall.Kill(c.pid, syscall.SIGKILL)
	}
}
