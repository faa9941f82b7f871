package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/pause"
)

const (
	maxWorkers = 6
	// A worker that has rested for probeAfter is tried before it is given a command, whose outcome
	// would otherwise be in doubt. One that has rested for idleLimit is closed.
	probeAfter    = 5 * time.Second
	probePatience = 10 * time.Second
	idleLimit     = 2 * time.Minute
	startPatience = 25 * time.Second
	// refusalMemory is how long the pool keeps to the number of sessions that a site allowed.
	refusalMemory = time.Minute
)

var errPoolClosed = errors.New("the connection is closed")

// A Pool is a Runner that keeps a few shells open over one Transport.
// It opens them one at a time, and makes do with one where a site allows no more.
type Pool struct {
	transport Transport
	login     bool
	// door lets one caller at a time look for a worker, first come, first served.
	door chan struct{}
	// changed wakes the caller at the door.
	changed pause.Alarm

	mu        sync.Mutex
	idle      []*worker
	open      int
	starting  bool
	failure   error // why the last start failed, until a caller has been told
	fullUntil time.Time
	closed    bool
	// answeredAt is when any worker last answered, unless one has failed since.
	answeredAt time.Time
}

// NewPool returns a Runner whose commands see a login environment.
func NewPool(transport Transport) *Pool {
	return &Pool{transport: transport, login: true, door: make(chan struct{}, 1), changed: make(pause.Alarm, 1)}
}

// NewPlainPool returns a Runner that reads no login scripts, and so starts sooner.
func NewPlainPool(transport Transport) *Pool {
	pool := NewPool(transport)
	pool.login = false
	return pool
}

// NewLocalPool returns a Runner for this machine whose commands see exactly the variables of env.
func NewLocalPool(env []string) *Pool { return NewPlainPool(Local(env)) }

// Run implements Runner.
func (p *Pool) Run(ctx context.Context, command Command) (Result, error) {
	if strings.ContainsRune(command.Script, 0) {
		return Result{}, NotRun(errors.New("a shell command cannot hold a NUL byte"))
	}
	buffer := boundedBuffer{limit: maxBufferedStdout}
	if command.Stdout == nil {
		command.Stdout = &buffer
	}
	result, err := p.run(ctx, command)
	if buffer.overflowed {
		return Result{}, fmt.Errorf("the answer is longer than %d MiB", maxBufferedStdout>>20)
	}
	if err == nil {
		result.Stdout = buffer.data
	}
	return result, err
}

func (p *Pool) run(ctx context.Context, command Command) (Result, error) {
	if relay := p.relay(); relay != nil {
		return relay.Run(ctx, command)
	}
	w, err := p.acquire(ctx, command.Repeatable)
	if err != nil {
		return Result{}, NotRun(err)
	}
	patience := command.Patience
	if patience == 0 {
		patience = DefaultPatience
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(patience, func() { cancel(fmt.Errorf("timed out: no answer for %s", patience)) })
	result, err := w.run(ctx, command, func() { timer.Reset(patience) })
	timer.Stop()
	p.release(w, err == nil && ctx.Err() == nil)
	return result, err
}

func (p *Pool) acquire(ctx context.Context, repeatable bool) (*worker, error) {
	cause := fmt.Errorf("timed out: no session within %s", DefaultPatience)
	ctx, cancel := context.WithTimeoutCause(ctx, DefaultPatience, cause)
	defer cancel()
	select {
	case p.door <- struct{}{}:
		defer func() { <-p.door }()
	case <-ctx.Done():
	}
	for first := true; ctx.Err() == nil; first = false {
		w, err := p.takeOrStart(first, repeatable)
		switch {
		case err != nil:
			return nil, err
		case w == nil:
			select {
			case <-p.changed:
			case <-ctx.Done():
			}
		case repeatable && p.isLinked() || p.answers(ctx, w):
			return w, nil
		default:
			p.release(w, false)
		}
	}
	return nil, context.Cause(ctx)
}

// takeOrStart returns an idle worker, or sees to it that one is on its way.
// On a caller's first try, a failure from before its time is forgotten.
func (p *Pool) takeOrStart(first, repeatable bool) (*worker, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	failure := p.failure
	p.failure = nil
	switch {
	case p.closed:
		return nil, errPoolClosed
	case len(p.idle) > 0:
		i := len(p.idle) - 1
		if repeatable && i > 0 {
			// Such a command needs no probe, and by using the second freshest worker spares the next command one.
			i--
		}
		w := p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
		return w, nil
	case failure != nil && !first:
		return nil, failure
	case !p.starting && p.open < maxWorkers && (p.open == 0 || time.Now().After(p.fullUntil)):
		p.starting = true
		go p.start()
	}
	return nil, nil
}

func (p *Pool) start() {
	ctx, cancel := context.WithTimeoutCause(context.Background(), startPatience,
		fmt.Errorf("timed out: no shell within %s", startPatience))
	defer cancel()
	w, err := startWorker(ctx, p.transport, p.login)
	if redialer, is := p.transport.(Redialer); is && errors.Is(err, ErrNoShell) && p.isEmpty() {
		err = redialer.Refused(err)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.changed.Ring()
	p.starting = false
	switch {
	case err == nil:
		p.open++
		p.put(w, true)
	case p.open == 0:
		p.failure = err
	default:
		// The site limits sessions, so the open ones must do. If the link is dead they will fail too.
		p.fullUntil = time.Now().Add(refusalMemory)
	}
}

func (p *Pool) isEmpty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open == 0
}

func (p *Pool) isLinked() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.answeredAt) < probeAfter
}

func (p *Pool) answers(ctx context.Context, w *worker) bool {
	if time.Since(w.idleSince) < probeAfter {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	_, err := w.run(ctx, Command{Script: ":", Stdout: io.Discard}, func() {})
	return err == nil && ctx.Err() == nil
}

func (p *Pool) release(w *worker, healthy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.changed.Ring()
	p.put(w, healthy)
}

func (p *Pool) put(w *worker, healthy bool) {
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) > idleLimit {
		p.idle[0].close()
		p.idle = p.idle[1:]
		p.open--
	}
	if healthy && !p.closed {
		w.idleSince, p.answeredAt = time.Now(), time.Now()
		p.idle = append(p.idle, w)
		return
	}
	w.close()
	p.open--
	// Whatever ended this worker may have ended the others.
	p.answeredAt = time.Time{}
	for _, other := range p.idle {
		other.idleSince = other.idleSince.Add(-probeAfter)
	}
}

// Close ends the shells and the transport. Commands under way fail.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.closed = true
	for _, w := range p.idle {
		w.close()
	}
	p.idle = nil
	p.changed.Ring()
	p.mu.Unlock()
	return p.transport.Close()
}
