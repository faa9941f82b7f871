package remote

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	_ "embed" // for worker.bash
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:embed worker.bash
var workerScript string

// bootstrap means the same to sh, tcsh, zsh and fish: all that could differ arrives on standard input.
const bootstrap = `exec bash %s 'IFS= read -r -d "" s; eval "$s"'`

const (
	maxBufferedStdout = 256 << 20
	maxBufferedStderr = 64 << 10
	inputChunk        = 1 << 20
)

// A worker is one long-lived bash process running worker.bash. The login scripts, slow on many
// sites, are thus read once and not for each command.
type worker struct {
	process        Process
	stdout, stderr *bufio.Reader
	mark           []byte
	idleSince      time.Time
}

func startWorker(ctx context.Context, transport Transport, login bool) (*worker, error) {
	flags := "-c"
	if login {
		flags = "-lc"
	}
	command := showShellSign + fmt.Sprintf(bootstrap, flags)
	process, err := transport.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	left, right := rand.Text(), rand.Text()
	heard := &greeting{source: process.Stdout(), boundedBuffer: boundedBuffer{limit: maxBufferedStderr}}
	w := &worker{
		process: process,
		stdout:  bufio.NewReaderSize(heard, 64<<10),
		stderr:  bufio.NewReader(process.Stderr()),
		mark:    []byte(left + right),
	}
	greet := func() error {
		_, err := io.WriteString(process.Stdin(), "left="+left+" right="+right+"\n"+workerScript+"\x00")
		return err
	}
	result, err := w.exchange(ctx, greet, heard)
	if err != nil {
		if refusal := heard.refusal(command, result.Stderr); refusal != nil && ctx.Err() == nil {
			return nil, refusal
		}
		if said := oneLine(result.Stderr); said != "" && ctx.Err() == nil {
			return nil, errors.New(said)
		}
		return nil, fmt.Errorf("starting bash: %w", err)
	}
	return w, nil
}

// run takes a command that has a Stdout, and calls progress whenever data moves.
// After an error the worker is closed.
func (w *worker) run(ctx context.Context, command Command, progress func()) (Result, error) {
	send := func() error { return w.send(command, progress) }
	result, err := w.exchange(ctx, send, progressWriter{command.Stdout, progress})
	if err != nil {
		return Result{}, err
	}
	if _, err := io.WriteString(w.process.Stdin(), "\n"); err != nil {
		w.close() // The answer is whole, and the pool's probe finds the worker closed.
	}
	return result, nil
}

// chunkBuffers spares the many small inputs a large buffer each.
var chunkBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, inputChunk) }}

func (w *worker) send(command Command, progress func()) error {
	to := w.process.Stdin()
	if command.Stdin == nil {
		_, err := io.WriteString(to, command.Script+"\x000\n")
		return err
	}
	if _, err := io.WriteString(to, command.Script+"\x00"); err != nil {
		return err
	}
	chunks := chunkBuffers.Get().(*bufio.Writer)
	defer chunkBuffers.Put(chunks)
	chunks.Reset(chunkWriter{to, progress})
	// Hiding WriteTo keeps each write, and so the time between signs of progress, small.
	if _, err := io.Copy(chunks, struct{ io.Reader }{command.Stdin}); err != nil {
		return err
	}
	if err := chunks.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(to, "0\n")
	return err
}

// exchange sends a request while it reads both outputs up to their marks.
func (w *worker) exchange(ctx context.Context, send func() error, stdout io.Writer) (Result, error) {
	defer context.AfterFunc(ctx, w.close)()

	var result Result
	stderr := boundedBuffer{limit: maxBufferedStderr}
	steps := []func() error{
		send,
		func() error {
			status, err := copyToMark(stdout, w.stdout, w.mark)
			if err == nil {
				result.Status, err = strconv.Atoi(status)
			}
			return err
		},
		func() error {
			_, err := copyToMark(&stderr, w.stderr, w.mark)
			return err
		},
	}
	failures := make(chan error, len(steps))
	for _, step := range steps {
		go func() { failures <- step() }()
	}
	var failure error
	for range steps {
		if err := <-failures; err != nil && failure == nil {
			failure = err
			// A dying process's last words say why it died, so they get a moment to arrive.
			defer time.AfterFunc(200*time.Millisecond, w.close).Stop()
			defer w.close()
		}
	}
	result.Stderr = stderr.data
	if failure != nil && ctx.Err() != nil {
		failure = context.Cause(ctx)
	}
	return result, failure
}

func (w *worker) close() { _ = w.process.Close() }

// copyToMark copies all that comes before mark, and returns the rest of the mark's line,
// which must fit in src's buffer.
func copyToMark(dst io.Writer, src *bufio.Reader, mark []byte) (string, error) {
	for {
		if pending, err := src.Peek(len(mark)); err != nil {
			_, _ = dst.Write(pending)
			return "", errConnectionLost
		}
		pending, _ := src.Peek(src.Buffered())
		size := bytes.Index(pending, mark)
		found := size >= 0
		if !found {
			size = len(pending) - len(mark) + 1
		}
		if _, err := dst.Write(pending[:size]); err != nil {
			return "", err
		}
		_, _ = src.Discard(size)
		if found {
			line, err := src.ReadSlice('\n')
			if err != nil {
				return "", errConnectionLost
			}
			return strings.TrimSpace(string(line[len(mark):])), nil
		}
	}
}

var errConnectionLost = fmt.Errorf("%w: the connection was lost", ErrUnreachable)

type chunkWriter struct {
	to       io.Writer
	progress func()
}

func (w chunkWriter) Write(p []byte) (int, error) {
	if _, err := fmt.Fprintf(w.to, "%d\n", len(p)); err != nil {
		return 0, err
	}
	defer w.progress()
	return w.to.Write(p)
}

type progressWriter struct {
	to       io.Writer
	progress func()
}

func (w progressWriter) Write(p []byte) (int, error) {
	defer w.progress()
	return w.to.Write(p)
}

type boundedBuffer struct {
	data       []byte
	limit      int
	overflowed bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	kept := min(len(p), b.limit-len(b.data))
	b.data = append(b.data, p[:kept]...)
	b.overflowed = b.overflowed || kept < len(p)
	return len(p), nil
}
