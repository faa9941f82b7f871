package sshlink

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"jobrace/shared/remote"
)

// A testUser has a temporary home with an ssh configuration, a key and known_hosts.
// Its clock and keep-alive ticks move only when the test moves them.
type testUser struct {
	t        *testing.T
	name     string
	home     string
	key      keyPair
	settings settings
	elapsed  atomic.Int64
	ticks    chan time.Time
	hosts    string
}

func newUser(t *testing.T) *testUser {
	requireProgram(t, "ssh")
	t.Setenv("SSH_AUTH_SOCK", "")
	// Not t.TempDir, whose names are too long for sockets.
	home, err := os.MkdirTemp("", "ssh")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })

	u := &testUser{t: t, home: home, key: newKey(t), ticks: make(chan time.Time)}
	u.name, _ = localAccount()
	began := time.Now()
	u.settings = settings{
		program:          "ssh",
		configFile:       u.path("config"),
		account:          func() (string, string) { return u.name, home },
		dialTimeout:      time.Minute,
		handshakeTimeout: time.Minute,
		sessionTimeout:   time.Minute,
		programTimeout:   time.Minute,
		now:              func() time.Time { return began.Add(time.Duration(u.elapsed.Load())) },
		keepAliveTicks:   func() <-chan time.Time { return u.ticks },
	}
	u.write("key", u.key.pem(t, ""))
	u.configure("")
	return u
}

func requireProgram(t *testing.T, name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("OpenSSH's %s is not installed, and CI must run this test", name)
	}
	t.Skipf("OpenSSH's %s is not installed", name)
	return ""
}

func (u *testUser) path(name string) string { return filepath.Join(u.home, name) }

func (u *testUser) write(name, text string) string {
	check(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	check(u.t, os.WriteFile(u.path(name), []byte(text), 0o600))
	return u.path(name)
}

func (u *testUser) read(name string) string {
	text, _ := os.ReadFile(u.path(name))
	return string(text)
}

// configure adds text to the configuration, whose last section keeps ssh away from the real ~/.ssh.
func (u *testUser) configure(text string) {
	u.hosts += text + "\n"
	u.write("config", fmt.Sprintf("%sHost *\nIdentityFile %s\nUserKnownHostsFile %s\nGlobalKnownHostsFile /dev/null\n",
		u.hosts, u.path("key"), u.path("known_hosts")))
}

func (u *testUser) addHost(name string, s *site, options ...string) {
	u.configure(fmt.Sprintf("Host %s\nHostName 127.0.0.1\nPort %d\n%s", name, s.port, strings.Join(options, "\n")))
}

func (u *testUser) addKnownHost(pattern string, key ssh.PublicKey) {
	u.write("known_hosts", u.read("known_hosts")+pattern+" "+authorized(key))
}

func (u *testUser) addTrustedHost(name string, s *site, options ...string) {
	u.addHost(name, s, options...)
	u.addKnownHost(s.pattern(), s.hostKey.PublicKey())
}

func (u *testUser) wait(d time.Duration) { u.elapsed.Add(int64(d)) }

func (u *testUser) link(target string) *link {
	l := newLink(target, u.settings)
	u.t.Cleanup(func() { check(u.t, l.Close()) })
	return l
}

// tickUntil lets keep-alive intervals pass until done yields.
func (u *testUser) tickUntil(done <-chan error) error {
	for {
		select {
		case u.ticks <- time.Time{}:
		case err := <-done:
			return err
		}
	}
}

func (u *testUser) startAgent(name string, keys ...keyPair) (socket string, keyring agent.Agent) {
	keyring = agent.NewKeyring()
	for _, key := range keys {
		check(u.t, keyring.Add(agent.AddedKey{PrivateKey: key.private}))
	}
	listener, err := net.Listen("unix", u.path(name))
	check(u.t, err)
	acceptAll(u.t, listener, func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) })
	return u.path(name), keyring
}

type keyPair struct {
	ssh.Signer
	private any
}

func newKey(t *testing.T) keyPair {
	_, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	return pairOf(t, private)
}

func pairOf(t *testing.T, private any) keyPair {
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	return keyPair{signer, private}
}

func (k keyPair) pem(t *testing.T, passphrase string) string {
	block, err := ssh.MarshalPrivateKey(k.private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(k.private, "", []byte(passphrase))
	}
	check(t, err)
	return string(pem.EncodeToMemory(block))
}

func (k keyPair) certify(t *testing.T, subject keyPair, kind uint32, principal string, validBefore uint64) string {
	certificate := &ssh.Certificate{
		Key: subject.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: validBefore,
	}
	check(t, certificate.SignCert(rand.Reader, k))
	return authorized(certificate)
}

func authorized(key ssh.PublicKey) string { return string(ssh.MarshalAuthorizedKey(key)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCat starts a process and proves that it runs.
func startCat(t *testing.T, l *link) remote.Process {
	t.Helper()
	process, err := l.Start(t.Context(), "cat")
	check(t, err)
	t.Cleanup(func() { check(t, process.Close()) })
	wantEcho(t, process)
	return process
}

func wantEcho(t *testing.T, process remote.Process) {
	t.Helper()
	_, err := io.WriteString(process.Stdin(), "hello\n")
	check(t, err)
	if line, err := bufio.NewReader(process.Stdout()).ReadString('\n'); line != "hello\n" {
		t.Fatalf("read %q, %v; want the line that was written", line, err)
	}
}

func run(t *testing.T, l *link, command string) (stdout, stderr string) {
	t.Helper()
	process, err := l.Start(t.Context(), command)
	check(t, err)
	out, err := io.ReadAll(process.Stdout())
	check(t, err)
	diagnostics, err := io.ReadAll(process.Stderr())
	check(t, err)
	check(t, process.Close())
	return string(out), string(diagnostics)
}

// wantFailure starts a command and returns the error, which must be one line that holds all the phrases.
func wantFailure(t *testing.T, l *link, phrases ...string) error {
	t.Helper()
	_, err := l.Start(t.Context(), "cat")
	if err == nil {
		t.Fatalf("the command started; want an error with %q", phrases)
	}
	if strings.ContainsAny(err.Error(), "\r\n") {
		t.Errorf("error %q is not one line", err)
	}
	wantPhrases(t, err, phrases...)
	return err
}

func wantPhrases(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %q; want %q in it", err, phrase)
		}
	}
}

// inBackground yields the error of an operation that may block.
func inBackground[T any](operation func() (T, error)) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := operation()
		done <- err
	}()
	return done
}

func readToEnd(r io.Reader) <-chan error {
	return inBackground(func() (int64, error) { return io.Copy(io.Discard, r) })
}
