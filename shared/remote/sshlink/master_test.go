package sshlink

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// The socket's name has a percent sign, which ssh would expand a second time if it could.
func (u *testUser) controlPath() string { return "ControlPath " + u.path("%n%%h") }

// startMaster logs in to host as the user would by hand, with a key that the configuration does not name.
func (u *testUser) startMaster(host string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	cmd := unattended(ctx, "ssh", "-F", u.path("config"), "-i", u.write("by-hand", u.key.pem(u.t, "")),
		"-M", "-N", "-oBatchMode=yes", "-oPermitLocalCommand=yes", "-oLocalCommand=echo ready", host)
	output, err := cmd.StdoutPipe()
	check(u.t, err)
	check(u.t, cmd.Start())
	stop = func() {
		cancel()
		_ = cmd.Wait()
	}
	u.t.Cleanup(stop)
	_, err = bufio.NewReader(output).ReadString('\n')
	check(u.t, err)
	return stop
}

func TestMasterEndsTheBackoffAndOutlivesTheLink(t *testing.T) {
	u := newUser(t)
	s := u.realSite()
	u.addTrustedHost("beta", s, u.controlPath())
	u.write("key", "")
	l := u.link("beta")
	_ = wantFailure(t, l, "needs login")

	u.startMaster("beta")
	wantProgram(t, startCat(t, l), true)
	streaming, err := l.Start(t.Context(), "yes")
	check(t, err)
	_, err = io.CopyN(io.Discard, streaming.Stdout(), 1<<20)
	check(t, err)
	check(t, l.Close())

	startCat(t, u.link("beta"))
	s.wantConnections(t, 2)
}

func TestSessionRefusedByMasterIsNoNewLogin(t *testing.T) {
	u := newUser(t)
	s := u.realSite("MaxSessions 1")
	u.addTrustedHost("beta", s, u.controlPath())
	u.startMaster("beta")
	l := u.link("beta")
	first := startCat(t, l)
	_ = wantFailure(t, l, "beta allows no more sessions on your control master")
	wantEcho(t, first)
	s.wantConnections(t, 1)
}

func TestStaleSocketIsPassedOver(t *testing.T) {
	u := newUser(t)
	u.addTrustedHost("beta", u.realSite(), u.controlPath())
	stop := u.startMaster("beta")
	l := u.link("beta")
	process := startCat(t, l)
	stop()
	check(t, <-readToEnd(process.Stdout()))
	wantProgram(t, startCat(t, l), false)
}

func TestMasterThatAsksIsPassedOver(t *testing.T) {
	u := newUser(t)
	u.addTrustedHost("beta", u.realSite(), "ControlMaster autoask", "ControlPath "+u.path("master"))
	listener, err := net.Listen("unix", u.path("master"))
	check(t, err)
	acceptAll(t, listener, func(net.Conn) { t.Error("the master was contacted") })
	wantProgram(t, startCat(t, u.link("beta")), false)
}

func TestJumpHostWithMaster(t *testing.T) {
	u := newUser(t)
	jump := u.realSite()
	u.addTrustedHost("jump", jump, u.controlPath())
	u.addTrustedHost("beta", u.realSite(), "ProxyJump jump")
	u.startMaster("jump")
	wantProgram(t, startCat(t, u.link("beta")), true)
	jump.wantConnections(t, 1)
}

func TestSlowCommandOnMasterIsLeftAlone(t *testing.T) {
	for _, sessions := range []string{"1", "10"} {
		t.Run("MaxSessions "+sessions, func(t *testing.T) {
			u := newUser(t)
			u.addTrustedHost("beta", u.realSite("MaxSessions "+sessions), u.controlPath())
			u.startMaster("beta")
			process, err := u.link("beta").Start(t.Context(), "sed -n '/hello/{p;q;}'")
			check(t, err)
			_, err = io.WriteString(process.Stdin(), "no answer\n")
			check(t, err)
			for range 2 * silentTicks {
				u.ticks <- time.Time{}
			}
			wantEcho(t, process)
			check(t, process.Close())
		})
	}
}

func TestDeadLinkOfMasterFailsItsProcesses(t *testing.T) {
	u := newUser(t)
	s := u.realSite()
	u.addTrustedHost("beta", s, u.controlPath())
	u.startMaster("beta")
	l := u.link("beta")
	idle, asking := startCat(t, l), startCat(t, l)
	l.settings.programTimeout = 50 * time.Millisecond
	s.cut()
	_, err := io.Copy(asking.Stdin(), strings.NewReader("hello\n"))
	check(t, err)
	wantPhrases(t, u.tickUntil(readToEnd(asking.Stdout())), "the control master for beta does not answer")
	wantPhrases(t, <-readToEnd(idle.Stdout()), "ssh -O exit beta")
}
