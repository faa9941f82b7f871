package sshlink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"jobrace/shared/remote"
)

func startMany(t *testing.T, l *link, count int) (errs []error) {
	var starts []<-chan error
	for range count {
		starts = append(starts, inBackground(func() (remote.Process, error) { return l.Start(t.Context(), "cat") }))
	}
	for _, start := range starts {
		errs = append(errs, <-start)
	}
	return errs
}

func TestConcurrentStartsShareConnections(t *testing.T) {
	for name, c := range map[string]struct {
		siteAllows, starts, want int32
	}{
		"four on one":           {10, 4, 1},
		"the fifth on a second": {10, 5, 2},
		"a site allows two":     {2, 6, 3},
		"a site allows one":     {1, 6, 6},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			s := u.fakeSite(faults{refuseSession: func(open int32) bool { return open >= c.siteAllows }})
			u.addTrustedHost("beta", s)
			check(t, errors.Join(startMany(t, u.link("beta"), int(c.starts))...))
			s.wantConnections(t, c.want)
		})
	}
}

func TestSlotThatFreesLateCostsNoLogin(t *testing.T) {
	u := newUser(t)
	var asked atomic.Int32
	s := u.fakeSite(faults{refuseSession: func(int32) bool { return asked.Add(1) == 2 }})
	u.addTrustedHost("beta", s)
	l := u.link("beta")
	check(t, startCat(t, l).Close())
	startCat(t, l)
	s.wantConnections(t, 1)
}

func TestSiteThatRefusesEverySessionGetsOneLogin(t *testing.T) {
	u := newUser(t)
	s := u.fakeSite(faults{refuseSession: func(int32) bool { return true }})
	u.addTrustedHost("beta", s)
	for _, err := range startMany(t, u.link("beta"), 4) {
		wantPhrases(t, err, "refuses to run commands")
	}
	s.wantConnections(t, 1)
}

func TestHangingHandshakeTimesOut(t *testing.T) {
	u := newUser(t)
	s, _ := silentSite(t)
	u.addTrustedHost("beta", s)
	u.settings.handshakeTimeout = 20 * time.Millisecond
	_ = wantFailure(t, u.link("beta"), "cannot reach beta: the ssh handshake timed out")
}

func TestHangingSessionTimesOut(t *testing.T) {
	u := newUser(t)
	u.addTrustedHost("beta", u.fakeSite(faults{ignoreSessions: true}))
	u.settings.sessionTimeout = 20 * time.Millisecond
	_ = wantFailure(t, u.link("beta"), "opening a session timed out")
}

func TestStartIsEndedByItsContextOrByClose(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		s, accepted := silentSite(t)
		u.addTrustedHost("beta", s, way)
		l := u.link("beta")
		ctx, cancel := context.WithCancel(t.Context())
		first := inBackground(func() (remote.Process, error) { return l.Start(ctx, "cat") })
		<-accepted
		second := inBackground(func() (remote.Process, error) { return l.Start(t.Context(), "cat") })
		cancel()
		if err := <-first; !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled Start returned %v", err)
		}
		check(t, l.Close())
		wantPhrases(t, <-second, "closed")
		_ = wantFailure(t, l, "closed")
		s.wantConnections(t, 1)
	})
}

func TestDeadLinkFailsItsProcessesAndIsReplaced(t *testing.T) {
	u := newUser(t)
	s := u.fakeSite(faults{})
	u.addTrustedHost("beta", s)
	l := u.link("beta")
	process := startCat(t, l)
	s.cut()
	write := inBackground(func() (int, error) { return process.Stdin().Write(make([]byte, 8<<20)) })
	wantPhrases(t, u.tickUntil(readToEnd(process.Stdout())), "lost the connection to beta: it stopped answering")
	wantPhrases(t, <-write, "lost the connection")
	startCat(t, l)
	s.wantConnections(t, 2)
}

func TestBusyLinkLivesWithoutKeepAliveReplies(t *testing.T) {
	u := newUser(t)
	u.addTrustedHost("beta", u.fakeSite(faults{ignoreKeepAlives: true}))
	process := startCat(t, u.link("beta"))
	for range 4 * silentTicks {
		u.ticks <- time.Time{}
		wantEcho(t, process)
	}
}

func TestCloseUnblocksAProcessOnADeadLink(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		s := u.realSite()
		u.addTrustedHost("beta", s, way)
		process := startCat(t, u.link("beta"))
		s.cut()
		blocked := []<-chan error{
			readToEnd(process.Stdout()),
			readToEnd(process.Stderr()),
			inBackground(func() (int, error) { return process.Stdin().Write(make([]byte, 8<<20)) }),
		}
		check(t, process.Close())
		for _, done := range blocked {
			if err := <-done; !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("got %v; want a closed pipe", err)
			}
		}
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for name, c := range map[string]struct {
		site    func(*testUser) *site
		seconds []time.Duration
	}{
		"network": {
			func(u *testUser) *site { return (&site{hostKey: newKey(u.t)}).listen(u.t, func(net.Conn) {}) },
			[]time.Duration{1, 2, 4, 8, 16, 30, 30},
		},
		"login": {
			func(u *testUser) *site {
				u.write("key", newKey(u.t).pem(u.t, ""))
				return u.fakeSite(faults{})
			},
			[]time.Duration{30, 60, 120, 240, 480, 900, 900},
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			s := c.site(u)
			u.addTrustedHost("beta", s)
			l := u.link("beta")
			for i, seconds := range c.seconds {
				err := wantFailure(t, l)
				u.wait(seconds*time.Second - 1)
				_ = wantFailure(t, l, err.Error())
				s.wantConnections(t, int32(i+1))
				u.wait(1)
			}
		})
	}
}

func TestRemedyEndsTheBackoff(t *testing.T) {
	for name, remedy := range map[string]func(*testUser, agent.Agent){
		"another agent": func(u *testUser, _ agent.Agent) {
			socket, _ := u.startAgent("second", u.key)
			u.t.Setenv("SSH_AUTH_SOCK", socket)
		},
		"ssh-add": func(u *testUser, keyring agent.Agent) {
			check(u.t, keyring.Add(agent.AddedKey{PrivateKey: u.key.private}))
		},
		"a new key file": func(u *testUser, _ agent.Agent) { u.write("key", u.key.pem(u.t, "")) },
		"a new configuration": func(u *testUser, _ agent.Agent) {
			u.configure("IdentityFile " + u.write("other", u.key.pem(u.t, "")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("key", "")
			socket, keyring := u.startAgent("first")
			t.Setenv("SSH_AUTH_SOCK", socket)
			u.addTrustedHost("beta", u.fakeSite(faults{}))
			l := u.link("beta")
			_ = wantFailure(t, l, "needs login: beta asks for a key and none was found")
			remedy(u, keyring)
			startCat(t, l)
		})
	}
}

func TestPromptsAreNeverAnswered(t *testing.T) {
	for _, secondFactor := range []bool{false, true} {
		t.Run(fmt.Sprint("after a key=", secondFactor), func(t *testing.T) {
			eachTransport(t, func(t *testing.T, u *testUser, way string) {
				prompting := ssh.ServerAuthCallbacks{KeyboardInteractiveCallback: func(
					ssh.ConnMetadata, ssh.KeyboardInteractiveChallenge,
				) (*ssh.Permissions, error) {
					t.Error("keyboard-interactive was tried")
					return nil, errors.New("refused")
				}}
				u.addTrustedHost("beta", u.fakeSite(faults{adjust: func(config *ssh.ServerConfig) {
					config.PublicKeyCallback = nil
					config.KeyboardInteractiveCallback = prompting.KeyboardInteractiveCallback
					if secondFactor {
						config.PublicKeyCallback = func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
							return nil, &ssh.PartialSuccessError{Next: prompting}
						}
					}
				}}), way)
				err := wantFailure(t, u.link("beta"), "keyboard-interactive", "jobrace login")
				if !errors.Is(err, remote.ErrNeedsLogin) {
					t.Errorf("%q does not wrap ErrNeedsLogin", err)
				}
			})
		})
	}
}

func TestWorksWithoutTheProgram(t *testing.T) {
	u := newUser(t)
	s := u.fakeSite(faults{})
	u.settings.program = u.path("absent")
	u.write(".ssh/id_ed25519", u.key.pem(t, ""))
	u.write(".ssh/known_hosts", s.pattern()+" "+authorized(s.hostKey.PublicKey()))
	startCat(t, u.link(fmt.Sprintf("ada@127.0.0.1:%d", s.port)))
}
