package sshlink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"jobrace/shared/remote"
)

const (
	// sshd allows 10 sessions by default but frees their slots late, so fewer are dependable.
	maxSessions = 4

	// A session that is refused just after another closed is asked for again, which spares a login.
	lateSlotWindow  = time.Second
	lateSlotRetries = 4
	lateSlotDelay   = 50 * time.Millisecond
)

// errNoSession means that the command was not sent, so it may be started on another connection.
var errNoSession = errors.New("no session")

// A connection is one login by the built-in client.
type connection struct {
	settings *settings
	host     *host
	client   *ssh.Client
	hangUp   func()
	heard    atomic.Bool

	life context.Context
	end  context.CancelCauseFunc

	mu          sync.Mutex
	used, limit int
	lastRelease time.Time
}

func newConnection(s *settings, h *host, hangUp func()) *connection {
	life, end := context.WithCancelCause(context.Background())
	return &connection{settings: s, host: h, hangUp: hangUp, life: life, end: end, limit: maxSessions}
}

// close makes the connection's processes fail with cause, unless it is closed already.
func (c *connection) close(cause error) {
	c.end(cause)
	c.hangUp()
}

func (c *connection) lose(why string) {
	c.close(fail(transient, "lost the connection to %s: %s; check the network if this repeats", c.host.name(), why))
}

// lost returns why the connection ended, or nil while it lives.
func (c *connection) lost() error { return context.Cause(c.life) }

func (c *connection) hasRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used < c.limit && c.lost() == nil
}

func (c *connection) reserve() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.used >= c.limit {
		return false
	}
	c.used++
	return true
}

// release gives a slot back and lets next choose the new limit. A connection that carries no
// session and may carry none is closed.
func (c *connection) release(next func(used, limit int) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used--
	c.limit = next(c.used, c.limit)
	if c.used == 0 && c.limit == 0 {
		c.close(errClosed)
	}
}

func (c *connection) sessionClosed() {
	c.mu.Lock()
	c.lastRelease = c.settings.now()
	c.mu.Unlock()
	c.release(func(_, limit int) int { return limit })
}

func (c *connection) slotMayFreeSoon() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.settings.now().Sub(c.lastRelease) < lateSlotWindow
}

// startFirst runs command on a connection that nobody else knows yet.
func (c *connection) startFirst(command string) (remote.Process, error) {
	c.reserve()
	process, err := c.start(command)
	var refused *ssh.OpenChannelError
	switch {
	case errors.As(err, &refused):
		return nil, c.commandsRefused()
	case errors.Is(err, errNoSession):
		return nil, unreachable(c.host, "connection lost just after the login")
	}
	return process, err
}

// start runs command in a slot that the caller has reserved, and gives the slot back if it fails.
func (c *connection) start(command string) (remote.Process, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.settings.sessionTimeout)
	defer cancel()
	channel, err := await(ctx, func() (*sessionChannel, error) { return c.execute(ctx, command) })
	if err == nil {
		return newSession(c, channel), nil
	}

	var refused *ssh.OpenChannelError
	if errors.As(err, &refused) {
		c.release(func(used, limit int) int { return min(used, limit) })
		return nil, err
	}
	// The sessions that work are left to finish, but none is added.
	c.release(func(int, int) int { return 0 })
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, unreachable(c.host, fmt.Sprintf("opening a session timed out after %v", c.settings.sessionTimeout))
	}
	return nil, err
}

func (c *connection) execute(ctx context.Context, command string) (*sessionChannel, error) {
	channel, err := c.openChannel()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoSession, err)
	}
	if err := ctx.Err(); err != nil {
		_ = channel.Close()
		return nil, err
	}
	accepted, err := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{command}))
	if err == nil && accepted {
		return channel, nil
	}
	_ = channel.Close()
	if err != nil {
		return nil, unreachable(c.host, "connection lost while starting a command")
	}
	return nil, c.commandsRefused()
}

func (c *connection) openChannel() (*sessionChannel, error) {
	for retry := 0; ; retry++ {
		channel, requests, err := c.client.OpenChannel("session", nil)
		if err == nil {
			return newSessionChannel(channel, requests), nil
		}
		var refused *ssh.OpenChannelError
		if !errors.As(err, &refused) || retry == lateSlotRetries || !c.slotMayFreeSoon() {
			return nil, err
		}
		time.Sleep(lateSlotDelay << retry)
	}
}

func (c *connection) commandsRefused() *failure {
	return fail(rejected, "%s accepts the login but refuses to run commands; "+
		"check that it is a login node and not a jump host", c.host.name())
}

// keepAlive closes the connection once it falls silent. Any byte received counts as life: behind a
// large transfer the reply to a keep-alive can be minutes late, but data or window updates keep coming.
// Silence is counted in ticks, so that a pause of this process is not mistaken for one of the link.
func (c *connection) keepAlive(ticks <-chan time.Time) {
	go func() {
		_ = c.client.Wait()
		c.lose("connection closed")
	}()
	var asking atomic.Bool
	for silent := 0; silent < silentTicks; {
		select {
		case <-c.life.Done():
			return
		case <-ticks:
		}
		silent++
		if c.heard.Swap(false) {
			silent = 0
		}
		if asking.CompareAndSwap(false, true) {
			go func() {
				defer asking.Store(false)
				_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
			}()
		}
	}
	c.lose("it stopped answering")
}

// A watchedStream tells its connection what arrives from the destination, as opposed to a jump host.
type watchedStream struct {
	net.Conn
	owner *connection
}

func (w watchedStream) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.owner.heard.Store(true)
	}
	if err != nil {
		// Recorded here, before the sessions see it as a plain end of output.
		w.owner.lose(describeNetworkError(err))
	}
	return n, err
}
