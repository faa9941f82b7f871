// Package sshlink starts processes on another machine over SSH, as the user's own ssh would,
// but without ever prompting, forwarding anything or trusting a new host key.
//
// Each new connection reads the user's configuration afresh and takes one of two ways: the client in
// golang.org/x/crypto/ssh, or the ssh program, where the user has a control master or the
// configuration needs OpenSSH.
package sshlink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"jobrace/shared/remote"
)

var errClosed = errors.New("the ssh link is closed")

// New returns a transport to target, which is a Host of ~/.ssh/config or [user@]host[:port], with an
// IPv6 address in brackets. It does no I/O; a malformed target is reported by Start.
//
// After a failed connection, Start repeats the error for a while instead of connecting, unless
// something that bears on it has changed: the agent or its keys, a key file, known_hosts,
// ~/.ssh/config or a control master. A failure to authenticate wraps [remote.ErrNeedsLogin].
func New(target string) remote.Transport {
	return newLink(target, defaultSettings())
}

type link struct {
	target   string
	settings settings
	life     context.Context
	end      context.CancelFunc
	closing  sync.Once

	// turn is held while connecting, so that a site sees one login at a time. It guards the next three fields.
	turn    chan struct{}
	backoff backoff
	// programGotIn saves a failed login per connection where only the ssh program can authenticate.
	programGotIn bool
	// refusalDelay is the last wait after a login that got no shell.
	refusalDelay time.Duration

	mu          sync.Mutex
	connections []*connection
	programs    map[*programProcess]struct{}
}

func newLink(target string, s settings) *link {
	life, end := context.WithCancel(context.Background())
	return &link{
		target:   target,
		settings: s,
		life:     life,
		end:      end,
		turn:     make(chan struct{}, 1),
		programs: map[*programProcess]struct{}{},
	}
}

// Start implements [remote.Transport]. A connection that is under way outlives ctx, since other
// callers may be waiting for it and its failure has to count towards the back-off.
func (l *link) Start(ctx context.Context, command string) (remote.Process, error) {
	process, err := await(ctx, func() (remote.Process, error) { return l.start(ctx, command) })
	switch {
	case err == nil:
		return process, nil
	case l.life.Err() != nil:
		return nil, errClosed
	case errors.Is(err, ctx.Err()):
		return nil, fmt.Errorf("gave up waiting for %s: %w", oneLine(l.target), err)
	}
	return nil, err
}

func (l *link) start(ctx context.Context, command string) (remote.Process, error) {
	for ctx.Err() == nil {
		if conn := l.reserve(); conn != nil {
			process, err := conn.start(command)
			if errors.Is(err, errNoSession) {
				continue
			}
			return process, err
		}
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.life.Done():
			return nil, errClosed
		}
		if l.hasRoom() {
			<-l.turn
			continue
		}
		process, err := l.connectUnlessBackingOff(ctx, command)
		<-l.turn
		return process, err
	}
	return nil, ctx.Err()
}

// reserve returns a connection on which it has taken a session slot, or nil.
func (l *link) reserve() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connections = slices.DeleteFunc(l.connections, func(c *connection) bool { return c.lost() != nil })
	for _, conn := range l.connections {
		if conn.reserve() {
			return conn
		}
	}
	return nil
}

func (l *link) hasRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.connections, (*connection).hasRoom)
}

// connectUnlessBackingOff starts command on a new connection. The caller holds the turn.
func (l *link) connectUnlessBackingOff(caller context.Context, command string) (remote.Process, error) {
	if l.life.Err() != nil {
		return nil, errClosed
	}
	if err := l.backoff.repeat(l.life, &l.settings); err != nil {
		return nil, err
	}
	hops, err := resolveRoute(l.life, &l.settings, l.target)
	// Taken before the attempt, so that a remedy applied during it is noticed.
	before := circumstances(l.life, &l.settings, hops)
	var process remote.Process
	if err == nil {
		process, err = l.connect(caller, hops, command)
	}
	var failed *failure
	if err == nil {
		l.backoff = backoff{hops: hops, circumstances: before}
	} else if errors.As(err, &failed) && failed.kind != masterFull {
		l.backoff.record(failed, l.settings.now(), hops, before)
	}
	return process, err
}

func (l *link) connect(caller context.Context, hops route, command string) (remote.Process, error) {
	if err := caller.Err(); err != nil {
		return nil, err
	}
	if rest := hops.fromLastMaster(l.life, &l.settings); rest != nil {
		return l.startProgram(rest, command)
	}
	if l.programGotIn || (l.settings.haveProgram() && hops.needsOpenSSH()) {
		process, err := l.startProgram(hops, command)
		if errors.Is(err, remote.ErrNeedsLogin) {
			l.programGotIn = false
		}
		return process, err
	}

	conn, err := dial(l.life, &l.settings, hops)
	var failed *failure
	if errors.As(err, &failed) && failed.programMayGetIn && l.settings.haveProgram() {
		process, err := l.startProgram(hops, command)
		l.programGotIn = err == nil
		return process, err
	}
	if err != nil {
		return nil, err
	}
	return l.startFirstSession(caller, conn, command)
}

// startFirstSession lets others use conn only once it has proved able to run a command.
// Otherwise each of them would answer a refusal with a login of its own.
func (l *link) startFirstSession(caller context.Context, conn *connection, command string) (remote.Process, error) {
	var process remote.Process
	err := caller.Err()
	if err == nil {
		stop := context.AfterFunc(l.life, func() { conn.close(errClosed) })
		process, err = conn.startFirst(command)
		stop()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connections = append(l.connections, conn)
	return process, err
}

func (l *link) startProgram(hops route, command string) (remote.Process, error) {
	process, err := startProgram(l.life, &l.settings, hops, command)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	l.programs[process] = struct{}{}
	l.mu.Unlock()

	go func() {
		if process.master != "" {
			l.watchMaster(hops, process)
		}
		<-process.exited
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.programs, process)
	}()
	return process, nil
}

func (l *link) runningPrograms() []*programProcess {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.programs))
}

// Close implements [remote.Transport]. It leaves the user's control master running.
func (l *link) Close() error {
	l.closing.Do(func() {
		l.end()
		l.turn <- struct{}{} // Never given back, so nothing is added from here on.
		for _, process := range l.runningPrograms() {
			process.abort(errClosed)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, conn := range l.connections {
			conn.close(errClosed)
		}
	})
	return nil
}

// await returns what open returns, or ctx's error if that comes first. A late result is closed.
func await[T io.Closer](ctx context.Context, open func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := open()
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				_ = value.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
