package sshlink

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// A site is a server on loopback that counts its connections and can cut them off.
type site struct {
	port    int
	hostKey keyPair
	// A connection whose number is at most cutOff carries no more data, and stays open.
	connections, cutOff atomic.Int32
}

func (s *site) listen(t *testing.T, serve func(net.Conn)) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s.port = listener.Addr().(*net.TCPAddr).Port
	acceptAll(t, listener, func(conn net.Conn) { serve(&cable{conn, s, s.connections.Add(1)}) })
	return s
}

func (s *site) pattern() string { return fmt.Sprintf("[127.0.0.1]:%d", s.port) }

func (s *site) cut() { s.cutOff.Store(s.connections.Load()) }

func (s *site) wantConnections(t *testing.T, want int32) {
	t.Helper()
	if got := s.connections.Load(); got != want {
		t.Errorf("the site saw %d connections; want %d", got, want)
	}
}

func acceptAll(t *testing.T, listener net.Listener, serve func(net.Conn)) {
	var (
		accepting, serving sync.WaitGroup
		conns              []net.Conn
	)
	accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conns = append(conns, conn)
			serving.Go(func() {
				serve(conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		for _, conn := range conns {
			_ = conn.Close()
		}
		serving.Wait()
	})
}

type cable struct {
	net.Conn
	site   *site
	number int32
}

func (c *cable) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || c.number > c.site.cutOff.Load() {
			return n, err
		}
	}
}

func (c *cable) Write(p []byte) (int, error) {
	if c.number <= c.site.cutOff.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// faults says how a fake site misbehaves. Without any, it takes the user's key and every command is cat.
type faults struct {
	adjust           func(*ssh.ServerConfig)
	refuseSession    func(open int32) bool
	ignoreSessions   bool
	ignoreKeepAlives bool
}

func (u *testUser) fakeSite(f faults) *site {
	s := &site{hostKey: newKey(u.t)}
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if keyID(key) != keyID(u.key.PublicKey()) {
				return nil, errors.New("unknown key")
			}
			return nil, nil
		},
	}
	config.AddHostKey(s.hostKey)
	if f.adjust != nil {
		f.adjust(config)
	}
	return s.listen(u.t, func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go func() {
			for request := range requests {
				if !f.ignoreKeepAlives {
					_ = request.Reply(false, nil)
				}
			}
		}()
		var open atomic.Int32
		for offer := range channels {
			switch {
			case f.ignoreSessions:
			case f.refuseSession != nil && f.refuseSession(open.Load()):
				_ = offer.Reject(ssh.ConnectionFailed, "open failed")
			default:
				open.Add(1)
				go func() {
					serveCat(offer)
					open.Add(-1)
				}()
			}
		}
	})
}

func serveCat(offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	for request := range requests {
		_ = request.Reply(request.Type == "exec", nil)
		if request.Type == "exec" {
			go func() { _, _ = io.Copy(channel, channel) }()
		}
	}
}

// silentSite accepts connections and never speaks. accepted yields once for each.
func silentSite(t *testing.T) (s *site, accepted <-chan struct{}) {
	events := make(chan struct{}, 16)
	return (&site{hostKey: newKey(t)}).listen(t, func(conn net.Conn) {
		events <- struct{}{}
		_, _ = io.Copy(io.Discard, conn)
	}), events
}

func (u *testUser) realSite(options ...string) *site {
	return u.realSiteWithKey(newKey(u.t), options...)
}

// realSiteWithKey serves each connection with an OpenSSH sshd of its own, which takes the user's key.
func (u *testUser) realSiteWithKey(hostKey keyPair, options ...string) *site {
	sshd := requireProgram(u.t, "sshd")
	if os.Getuid() == 0 {
		// Only as root does sshd need this empty folder, which a container has no init system to make.
		_ = os.MkdirAll("/run/sshd", 0o755)
	}
	dir, err := os.MkdirTemp(u.home, "site")
	check(u.t, err)
	name := strings.TrimPrefix(dir, u.home)
	config := u.write(name+"/config", strings.Join(append(options,
		"HostKey "+u.write(name+"/key", hostKey.pem(u.t, "")),
		"AuthorizedKeysFile "+u.write(name+"/authorized_keys", authorized(u.key.PublicKey())),
		"SetEnv HOME="+u.home,
		"KexAlgorithms curve25519-sha256",
		"StrictModes no",
		"PermitUserRC no",
		"PasswordAuthentication no",
		"KbdInteractiveAuthentication no",
	), "\n")+"\n")
	u.t.Cleanup(func() {
		if u.t.Failed() {
			u.t.Logf("sshd's log:\n%s", u.read(name+"/log"))
		}
	})
	return (&site{hostKey: hostKey}).listen(u.t, func(conn net.Conn) {
		cmd := exec.Command(sshd, "-i", "-f", config, "-E", dir+"/log")
		cmd.Stdout, cmd.WaitDelay = conn, time.Second
		input, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			u.t.Error(err)
			return
		}
		go func() {
			_, _ = io.Copy(input, conn)
			_ = input.Close()
		}()
		_ = cmd.Wait()
	})
}
