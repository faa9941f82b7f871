package sshlink

import (
	"cmp"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"
)

// A sessionChannel is an open SSH session whose requests are being declined.
type sessionChannel struct {
	ssh.Channel
	ended chan struct{}
}

func newSessionChannel(channel ssh.Channel, requests <-chan *ssh.Request) *sessionChannel {
	c := &sessionChannel{Channel: channel, ended: make(chan struct{})}
	go func() {
		ssh.DiscardRequests(requests)
		close(c.ended)
	}()
	return c
}

// A session is a process of the built-in client. Pipes stand between the caller and the channel,
// whose own reads and writes return only when the server answers.
type session struct {
	conn           *connection
	channel        *sessionChannel
	stdin          *io.PipeWriter
	stdout, stderr *io.PipeReader
	closing        sync.Once
}

func newSession(conn *connection, channel *sessionChannel) *session {
	relay := func(output io.Reader) *io.PipeReader {
		r, w := io.Pipe()
		go func() {
			_, err := io.Copy(w, output)
			w.CloseWithError(cmp.Or(conn.lost(), err))
		}()
		return r
	}
	input, stdin := io.Pipe()
	go func() {
		_, _ = io.Copy(channel, input)
		input.CloseWithError(conn.lost())
	}()
	go func() {
		<-channel.ended
		input.CloseWithError(conn.lost())
	}()
	return &session{conn: conn, channel: channel, stdin: stdin, stdout: relay(channel), stderr: relay(channel.Stderr())}
}

func (s *session) Stdin() io.Writer  { return s.stdin }
func (s *session) Stdout() io.Reader { return s.stdout }
func (s *session) Stderr() io.Reader { return s.stderr }

func (s *session) Close() error {
	s.closing.Do(func() {
		_ = s.stdin.Close()
		_ = s.stdout.Close()
		_ = s.stderr.Close()
		go func() { _ = s.channel.Close() }()
		s.conn.sessionClosed()
	})
	return nil
}
