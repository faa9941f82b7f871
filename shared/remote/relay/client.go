package relay

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"jobrace/shared/remedy"
	"jobrace/shared/remote"
)

// slack is what a command may wait for a session, and some more. After that, the relay itself must be stuck.
const slack = 2 * remote.DefaultPatience

var errLost = fmt.Errorf("%w: the process that holds your login has ended or does not answer", remote.ErrUnreachable)

// Dial returns a relay that serves one call, or nil if none listens. The call fails when life ends.
func Dial(life context.Context, socket string) remote.Relay {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil
	}
	return &client{conn: conn, release: context.AfterFunc(life, func() { conn.Close() })}
}

type client struct {
	conn     net.Conn
	release  func() bool
	patience time.Duration
}

// Read and Write put the deadline off, for both directions.
func (c *client) Read(p []byte) (int, error)  { c.renew(); return c.conn.Read(p) }
func (c *client) Write(p []byte) (int, error) { c.renew(); return c.conn.Write(p) }

func (c *client) renew() {
	_ = c.conn.SetDeadline(time.Now().Add(cmp.Or(c.patience, remote.DefaultPatience) + slack))
}

func (c *client) Close() error {
	c.release()
	return c.conn.Close()
}

func (c *client) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	defer c.Close()
	if ctx.Err() != nil {
		return remote.Result{}, remote.NotRun(context.Cause(ctx))
	}
	defer context.AfterFunc(ctx, func() { c.Close() })()
	c.patience = command.Patience
	to := gob.NewEncoder(c)
	asked := request{
		Script:     command.Script,
		HasInput:   command.Stdin != nil,
		Patience:   command.Patience,
		Repeatable: command.Repeatable,
	}
	if to.Encode(asked) != nil {
		return remote.Result{}, remote.NotRun(errLost)
	}
	// The caller's own failures to read or write are worth more than the broken connection that follows.
	own := &callerStreams{in: command.Stdin, out: command.Stdout}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if own.in != nil {
			_, _ = io.Copy(frameWriter{to}, own)
		}
		if own.readErr != nil {
			c.Close()
		}
		_ = to.Encode(frame{End: true})
	}()
	end, err := copyFrames(own, gob.NewDecoder(c))
	c.Close()
	<-sent
	if err != nil {
		return remote.Result{}, cmp.Or(context.Cause(ctx), own.readErr, own.writeErr, errLost)
	}
	return remote.Result{Stderr: end.Stderr, Status: end.Status}, end.err()
}

func (c *client) Open(ctx context.Context, script string) (io.ReadWriteCloser, error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	output := bufio.NewReader(c)
	var end frame
	if gob.NewEncoder(c).Encode(request{Script: script, Converse: true}) != nil ||
		gob.NewDecoder(output).Decode(&end) != nil {
		end.Failure, end.Unreachable = errLost.Error(), true
	}
	if err := end.err(); err != nil {
		c.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.WriteCloser
	}{output, c}, nil
}

type callerStreams struct {
	in                io.Reader
	out               io.Writer
	readErr, writeErr error
}

func (s *callerStreams) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	if !errors.Is(err, io.EOF) {
		s.readErr = err
	}
	return n, err
}

func (s *callerStreams) Write(p []byte) (n int, err error) {
	n, s.writeErr = s.out.Write(p)
	return n, s.writeErr
}

// A failure is the relay's error, with its classes.
type failure struct{ end frame }

func (f failure) Error() string { return f.end.Failure }

func (f failure) Is(class error) bool {
	return f.end.NotRun && class == remote.ErrNotRun ||
		f.end.NeedsLogin && class == remote.ErrNeedsLogin ||
		f.end.Unreachable && class == remote.ErrUnreachable
}

func (f failure) Unwrap() error {
	if f.end.Remedy == "" {
		return nil
	}
	return remedy.Error{Cause: errors.New(strings.TrimSuffix(f.end.Failure, "; "+f.end.Remedy)), Remedy: f.end.Remedy}
}

func (f frame) err() error {
	if f.Failure == "" {
		return nil
	}
	return failure{f}
}
