package sshlink

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"jobrace/shared/remote"
)

const (
	// startedMarker is printed ahead of the command and taken out of its output. Nothing else tells a
	// login that is under way from a quiet command, or ssh's exit status 255 from the command's.
	startedMarker = "jobrace-session-started"
	// maxEarlyOutput bounds what is held back of each stream until then.
	maxEarlyOutput = 1 << 20

	sshFailedStatus = 255
	exitGrace       = time.Second
	bulkWrite       = 32 << 10
)

// A programProcess is a command run by the ssh program.
type programProcess struct {
	cmd    *exec.Cmd
	master string
	exited chan struct{}
	pipes  remote.Pipes
	// output and diagnostics replay what was read of stdout and stderr while waiting for the marker.
	output, diagnostics io.Reader

	aborting sync.Once
	cause    atomic.Pointer[error]

	received, sent atomic.Int64
	// unanswered is set while nothing has been read since the last write.
	unanswered atomic.Bool
}

// startProgram returns once the remote shell has reached command or has ended by itself.
// life ends only the start.
func startProgram(life context.Context, s *settings, hops route, command string) (*programProcess, error) {
	h := hops.destination()
	running, kill := context.WithCancel(context.Background())
	p := &programProcess{
		cmd:    programCommand(running, s, hops, "echo "+startedMarker+"; "+command),
		master: h.master,
		exited: make(chan struct{}),
	}
	var err error
	if p.pipes, err = remote.StartPiped(p.cmd); err != nil {
		kill()
		return nil, fail(transient, "cannot run ssh: %v; check that OpenSSH's client works", err)
	}
	go func() {
		_ = p.cmd.Wait()
		kill()
		close(p.exited)
	}()

	timeout := s.programTimeout
	for _, hop := range hops {
		timeout += hop.connectTimeout(0)
	}
	ctx, cancel := context.WithTimeout(life, timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() {
		kill()
		_ = p.pipes.Out.Close() // A control master holds the other end, so no end of file may come.
	})
	finishStderr := p.collectStderr()
	started := p.readToMarker()
	var stderr []byte
	if started {
		stderr = finishStderr(0)
	} else {
		<-p.exited
		stderr = finishStderr(exitGrace)
	}

	var failed *failure
	switch timedOut := !stop(); {
	case timedOut && h.master != "":
		failed = silentMaster(h)
	case timedOut:
		failed = unreachable(h, fmt.Sprintf("starting a command timed out after %v, "+
			"as it also does for a key whose forced command waits for input", timeout))
	case !started && (p.cmd.ProcessState.ExitCode() == sshFailedStatus || !p.cmd.ProcessState.Exited()):
		failed = explainProgramFailure(hops, string(stderr))
	default:
		p.diagnostics = io.MultiReader(bytes.NewReader(stderr), p.pipes.Err)
		return p, nil
	}
	<-p.exited
	p.abort(failed)
	return nil, failed
}

// collectStderr reads stderr until finish is called, which waits up to patience for its end.
func (p *programProcess) collectStderr() (finish func(patience time.Duration) []byte) {
	collected := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(p.pipes.Err, maxEarlyOutput))
		collected <- text
	}()
	return func(patience time.Duration) []byte {
		_ = p.pipes.Err.SetReadDeadline(time.Now().Add(patience))
		text := <-collected
		_ = p.pipes.Err.SetReadDeadline(time.Time{})
		return text
	}
}

// readToMarker keeps what the shell's start-up files print before the marker.
func (p *programProcess) readToMarker() (found bool) {
	rest := bufio.NewReader(p.pipes.Out)
	var early []byte
	for !found && len(early) < maxEarlyOutput {
		line, err := rest.ReadSlice('\n')
		early, found = bytes.CutSuffix(append(early, line...), []byte(startedMarker+"\n"))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	p.output = io.MultiReader(bytes.NewReader(early), rest)
	return found
}

func (p *programProcess) Stdin() io.Writer  { return programInput{p} }
func (p *programProcess) Stdout() io.Reader { return programOutput{p, p.output} }
func (p *programProcess) Stderr() io.Reader { return programOutput{p, p.diagnostics} }

func (p *programProcess) Close() error {
	p.abort(io.ErrClosedPipe)
	return nil
}

// abort ends ssh and makes reads and writes fail with cause.
func (p *programProcess) abort(cause error) {
	p.aborting.Do(func() {
		p.cause.Store(&cause)
		_ = p.pipes.Close()
		// SIGTERM first, on which ssh ends its proxy too.
		if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
			time.AfterFunc(exitGrace, func() { _ = p.cmd.Process.Kill() })
		}
	})
}

func (p *programProcess) explain(err error) error {
	if cause := p.cause.Load(); err != nil && cause != nil {
		return *cause
	}
	return err
}

// progress grows with each sign that the link carries data. Small writes are none: buffers take them.
func (p *programProcess) progress() int64 { return p.received.Load() + p.sent.Load()/bulkWrite }

type programInput struct{ process *programProcess }

func (in programInput) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		in.process.unanswered.Store(true)
		n, err = in.process.pipes.In.Write(data[written:min(written+bulkWrite, len(data))])
		in.process.sent.Add(int64(n))
		written += n
	}
	return written, in.process.explain(err)
}

type programOutput struct {
	process *programProcess
	source  io.Reader
}

func (out programOutput) Read(buffer []byte) (int, error) {
	n, err := out.source.Read(buffer)
	if n > 0 {
		out.process.received.Add(int64(n))
		out.process.unanswered.Store(false)
	}
	return n, out.process.explain(err)
}
