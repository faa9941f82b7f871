package sshlink

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"jobrace/shared/remote"
)

// viaProgram is a harmless line of configuration that only the ssh program can honour.
const viaProgram = "RevokedHostKeys /dev/null"

// eachTransport runs test twice. way is the line of configuration that selects the transport.
func eachTransport(t *testing.T, test func(t *testing.T, u *testUser, way string)) {
	t.Run("built-in", func(t *testing.T) { test(t, newUser(t), "") })
	t.Run("program", func(t *testing.T) { test(t, newUser(t), viaProgram) })
}

func wantProgram(t *testing.T, process remote.Process, want bool) {
	t.Helper()
	if _, got := process.(*programProcess); got != want {
		t.Errorf("used the ssh program: %v; want %v", got, want)
	}
}

func TestStreamsArriveUnaltered(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		u.addTrustedHost("beta", u.realSite(`ForceCommand printf banner; eval "$SSH_ORIGINAL_COMMAND"`), way)
		l := u.link("beta")
		stdout, stderr := run(t, l, "echo out; echo err >&2; exit 255")
		if stdout != "bannerout\n" || stderr != "err\n" {
			t.Errorf("got %q and %q", stdout, stderr)
		}

		data := make([]byte, 3<<20)
		_, _ = rand.Read(data)
		process, err := l.Start(t.Context(), "cat")
		check(t, err)
		wantProgram(t, process, way != "")
		write := inBackground(func() (int, error) { return process.Stdin().Write(data) })
		got := make([]byte, len("banner")+len(data))
		_, err = io.ReadFull(process.Stdout(), got)
		check(t, errors.Join(err, <-write))
		if !bytes.HasSuffix(got, data) {
			t.Error("the data came back changed")
		}

		check(t, l.Close())
		wantPhrases(t, <-readToEnd(process.Stdout()), "closed")
		check(t, process.Close())
	})
}

func TestForcedCommandIsHeard(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		u.addTrustedHost("beta", u.realSite("ForceCommand echo not allowed >&2; exit 1"), way)
		if _, stderr := run(t, u.link("beta"), "cat"); stderr != "not allowed\n" {
			t.Errorf("got stderr %q", stderr)
		}
	})
}

func TestInteractiveConfigurationIsOverridden(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		socket, _ := u.startAgent("agent")
		t.Setenv("SSH_AUTH_SOCK", socket)
		u.addTrustedHost("beta", u.realSite(), way,
			"ForwardAgent yes", "RequestTTY force", "RemoteCommand tmux", "UpdateHostKeys yes",
			"PermitLocalCommand yes", "LocalCommand touch "+u.path("ran"),
			"LocalForward "+u.path("forward")+" "+socket,
			"ControlMaster auto", "ControlPath "+u.path("master"))
		l := u.link("beta")
		startCat(t, l)
		if stdout, _ := run(t, l, "printenv SSH_AUTH_SOCK SSH_TTY"); stdout != "" {
			t.Errorf("the session has an agent or a terminal: %q", stdout)
		}
		for _, name := range []string{"ran", "forward", "master"} {
			if _, err := os.Stat(u.path(name)); err == nil {
				t.Errorf("ssh made %q", name)
			}
		}
	})
}

func TestRefusedKeyNeedsLoginAndIsNotRepeated(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		s := u.realSite()
		u.addTrustedHost("beta", s, way)
		u.write("key", newKey(t).pem(t, ""))
		for _, err := range startMany(t, u.link("beta"), 4) {
			wantPhrases(t, err, "needs login: beta accepted none of your")
			if !errors.Is(err, remote.ErrNeedsLogin) {
				t.Errorf("%q does not wrap ErrNeedsLogin", err)
			}
		}
		s.wantConnections(t, 1)
	})
}

func TestLockedKeyWorksOnlyThroughTheAgent(t *testing.T) {
	u := newUser(t)
	u.write("key", u.key.pem(t, "passphrase"))
	u.addTrustedHost("beta", u.realSite("MaxAuthTries 2"), "IdentitiesOnly yes", "IdentityAgent "+u.path("agent"))
	l := u.link("beta")
	_ = wantFailure(t, l, u.path("key")+" has a passphrase; load it with ssh-add")
	u.startAgent("agent", newKey(t), newKey(t), newKey(t), u.key)
	startCat(t, l)
}

func TestTooManyKeys(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		u.write("key", "")
		socket, _ := u.startAgent("agent", newKey(t), newKey(t), newKey(t), u.key)
		t.Setenv("SSH_AUTH_SOCK", socket)
		u.addTrustedHost("beta", u.realSite("MaxAuthTries 2"), way)
		_ = wantFailure(t, u.link("beta"), "too many refused keys", "IdentitiesOnly")
	})
}

func TestUserCertificates(t *testing.T) {
	u := newUser(t)
	authority := newKey(t)
	s := u.realSite("AuthorizedKeysFile none", "TrustedUserCAKeys "+u.write("ca", authorized(authority.PublicKey())))
	valid := authority.certify(t, u.key, ssh.UserCert, u.name, ssh.CertTimeInfinity)
	u.addTrustedHost("named", s, "CertificateFile "+u.write("elsewhere", valid))
	u.addHost("beside", s)
	startCat(t, u.link("named"))

	u.write("key-cert.pub", authority.certify(t, u.key, ssh.UserCert, u.name, 1))
	l := u.link("beside")
	_ = wantFailure(t, l, "key-cert.pub has expired; renew it")
	check(t, os.Rename(u.path("elsewhere"), u.path("key-cert.pub")))
	u.wait(firstLoginDelay)
	startCat(t, l)
}

func TestHostKeys(t *testing.T) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	// The authority's type differs from that of the key it signs.
	hostKey, authority, stranger := newKey(t), pairOf(t, private), newKey(t)
	const unknown = "the host key of beta is not in known_hosts; run `ssh beta` once"
	for _, c := range []struct {
		name, knownHosts, option string
		certified                bool
		want                     string
	}{
		{name: "no file", want: unknown},
		{name: "only junk", knownHosts: "junk\n", want: unknown},
		{name: "changed", knownHosts: "junk\nSITE STRANGER", want: "has changed and differs from HOME/known_hosts:2;"},
		{name: "revoked", knownHosts: "SITE KEY@revoked * KEY", want: "is revoked"},
		{name: "hashed", knownHosts: "HASHED KEY"},
		{name: "without the port", knownHosts: "127.0.0.1 KEY"},
		{name: "another key without the port", knownHosts: "127.0.0.1 STRANGER", want: unknown},
		{name: "alias", knownHosts: "SITE STRANGERlogin KEY", option: "HostKeyAlias login"},
		{name: "certificate", knownHosts: "@cert-authority * AUTHORITY", certified: true},
		{name: "plain key of a certified host", knownHosts: "SITE KEY", certified: true},
		{name: "plain key and another authority", knownHosts: "@cert-authority SITE STRANGERSITE KEY", certified: true},
		{name: "another authority", knownHosts: "@cert-authority * STRANGER", certified: true, want: "known_hosts"},
		{name: "authority but no certificate", knownHosts: "@cert-authority * AUTHORITY", want: unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachTransport(t, func(t *testing.T, u *testUser, way string) {
				var options []string
				if c.certified {
					certificate := authority.certify(t, hostKey, ssh.HostCert, "127.0.0.1", ssh.CertTimeInfinity)
					options = append(options, "HostCertificate "+u.write("host-cert.pub", certificate))
				}
				s := u.realSiteWithKey(hostKey, options...)
				u.addHost("beta", s, way, c.option, "StrictHostKeyChecking no")
				fill := strings.NewReplacer(
					"HOME", u.home, "SITE", s.pattern(), "HASHED", xknownhosts.HashHostname(s.pattern()),
					"KEY", authorized(hostKey.PublicKey()),
					"STRANGER", authorized(stranger.PublicKey()),
					"AUTHORITY", authorized(authority.PublicKey()),
				).Replace
				if c.knownHosts != "" {
					u.write("known_hosts", fill(c.knownHosts))
				}
				before := u.read("known_hosts")
				if c.want == "" {
					startCat(t, u.link("beta"))
				} else if err := wantFailure(t, u.link("beta"), fill(c.want)); errors.Is(err, remote.ErrNeedsLogin) {
					t.Errorf("%q wraps ErrNeedsLogin", err)
				}
				if diff := cmp.Diff(before, u.read("known_hosts")); diff != "" {
					t.Errorf("known_hosts was written:\n%s", diff)
				}
			})
		})
	}
}

func TestJumpChain(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		outer, inner, s := u.realSite("MaxSessions 0"), u.realSite("MaxSessions 0"), u.realSite()
		u.addTrustedHost("outer", outer)
		u.addHost("inner", inner, "StrictHostKeyChecking no")
		u.addTrustedHost("beta", s, way, "ProxyJump outer,"+u.name+"@inner")
		l := u.link("beta")
		_ = wantFailure(t, l, "the host key of inner is not in known_hosts")
		u.addKnownHost(inner.pattern(), inner.hostKey.PublicKey())
		wantProgram(t, startCat(t, l), way != "")
		outer.wantConnections(t, 2)
		inner.wantConnections(t, 2)
		s.wantConnections(t, 1)
	})
}

func TestJumpHostThatDoesNotForward(t *testing.T) {
	eachTransport(t, func(t *testing.T, u *testUser, way string) {
		u.addTrustedHost("jump", u.realSite("AllowTcpForwarding no"))
		u.addTrustedHost("beta", u.realSite(), way, "ProxyJump jump")
		_ = wantFailure(t, u.link("beta"), "cannot reach beta", "forwarding")
	})
}

func TestOneSessionPerConnection(t *testing.T) {
	u := newUser(t)
	s := u.realSite("MaxSessions 1")
	u.addTrustedHost("beta", s)
	l := u.link("beta")
	for _, process := range []remote.Process{startCat(t, l), startCat(t, l), startCat(t, l)} {
		wantEcho(t, process)
	}
	s.wantConnections(t, 3)
}

func TestProxyCommand(t *testing.T) {
	u := newUser(t)
	jump := u.realSite()
	u.addTrustedHost("jump", jump)
	u.addTrustedHost("beta", u.realSite(), fmt.Sprintf("ProxyCommand ssh -F %s -W %%h:%%p jump", u.path("config")))
	u.configure("Host broken\nProxyCommand sh -c 'echo The VPN is down. >&2'")
	wantProgram(t, startCat(t, u.link("beta")), true)
	jump.wantConnections(t, 1)
	_ = wantFailure(t, u.link("broken"), "cannot reach broken: the VPN is down;")
}

func TestProgramIsTriedOnlyForAMethodOnOffer(t *testing.T) {
	for offered, want := range map[string]int32{"no": 1, "yes": 2} {
		t.Run(offered, func(t *testing.T) {
			u := newUser(t)
			s := u.realSite("PubkeyAuthentication no", "PasswordAuthentication yes", "HostbasedAuthentication "+offered)
			// PreferredAuthentications keeps ssh from this machine's real host keys.
			u.addTrustedHost("beta", s, "HostbasedAuthentication yes", "PreferredAuthentications publickey")
			_ = wantFailure(t, u.link("beta"), "needs login")
			s.wantConnections(t, want)
		})
	}
}
