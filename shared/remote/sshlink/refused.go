package sshlink

import "slices"

// Refused implements [remote.Redialer]. A connection keeps the key that it was made with, so only a new one can profit
// from another key. Sites log refusals, so it waits as after a failed login.
func (l *link) Refused(err error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-l.life.Done():
		return errClosed
	}
	l.mu.Lock()
	connections := slices.Clone(l.connections)
	l.mu.Unlock()
	var lost error
	for _, conn := range connections {
		lost = conn.retire()
	}
	if lost != nil {
		return lost
	}
	// The login itself has succeeded, which cleared the delay.
	l.backoff.loginDelay = l.refusalDelay
	l.backoff.record(fail(rejected, "%v", err), l.settings.now(), l.backoff.hops, l.backoff.circumstances)
	l.refusalDelay = l.backoff.loginDelay
	return err
}

// retire lets the connection's sessions finish, and adds none. It fails if the server no longer answers.
func (c *connection) retire() error {
	if _, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil); err != nil {
		return unreachable(c.host, "connection lost as a session began")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limit = 0; c.used == 0 {
		c.close(errClosed)
	}
	return nil
}
