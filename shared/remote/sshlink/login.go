package sshlink

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/remote/relay"
)

// A login is a control master of jobrace's own, and a relay through which all of jobrace's processes share
// its sessions. Their sockets lie on this machine, since a socket in a shared home is dead on other nodes.

func loginFolder() string { return fmt.Sprint("/tmp/jobrace-login-", os.Getuid()) }

// isPrivate keeps another user from standing in for a cluster.
func isPrivate(folder string) bool {
	info, err := os.Lstat(folder)
	return err == nil && info.IsDir() && info.Mode().Perm() == 0o700 &&
		int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
}

// loginSocket returns nothing unless the folder is there, and private.
func (t target) loginSocket(kind string) string {
	if !isPrivate(loginFolder()) {
		return ""
	}
	sum := sha256.Sum256([]byte(t.commandLine()))
	return filepath.Join(loginFolder(), fmt.Sprintf("%x.%s", sum[:8], kind))
}

func (t target) ownMaster() string   { return t.loginSocket("master") }
func (t target) relaySocket() string { return t.loginSocket("relay" + relay.Version) }

// Relay implements [remote.Relayed].
func (l *link) Relay() remote.Relay {
	t, err := parseTarget(l.target)
	if err != nil || t.relaySocket() == "" || l.life.Err() != nil {
		return nil
	}
	return relay.Dial(l.life, t.relaySocket())
}

// LoginHelps reports whether Login may mend an error of a link.
func LoginHelps(err error) bool {
	failed, isOurs := errors.AsType[*failure](err)
	return errors.Is(err, remote.ErrNeedsLogin) || isOurs && (failed.kind == masterFull || failed.loginHelps)
}

// loginOptions keep the connection for two minutes of silence, since losing it costs the user a prompt.
var loginOptions = []string{
	"ControlMaster=yes", "ControlPersist=yes", "BatchMode=no", "ServerAliveInterval=15", "ServerAliveCountMax=8",
	"ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no", "Tunnel=no", "PermitLocalCommand=no",
}

// Login is the one function here that prompts. It runs the ssh program on the user's terminal, and leaves it in
// the background as a control master, which links to the target then use. See also ServeLogin.
func Login(ctx context.Context, destination string) error {
	s := defaultSettings()
	t, err := parseTarget(destination)
	if err != nil {
		return err
	}
	if !s.haveProgram() {
		return errors.New("logging in needs OpenSSH's ssh on PATH")
	}
	h, err := resolveHost(ctx, &s, t, "")
	if err != nil {
		return err
	}
	mkdirErr := os.Mkdir(loginFolder(), 0o700)
	if !isPrivate(loginFolder()) {
		return fmt.Errorf("%s must be a folder of yours with mode 700: %w",
			loginFolder(), cmp.Or(mkdirErr, fs.ErrPermission))
	}
	Logout(ctx, destination)
	timeout := fmt.Sprintf("-oConnectTimeout=%.0f", h.connectTimeout(s.sessionTimeout).Seconds())
	args := []string{"-f", "-N", "-S", t.ownMaster(), timeout}
	for _, option := range loginOptions {
		args = append(args, "-o"+option)
	}
	if slices.Contains([]string{"false", "no", "off"}, h.option("stricthostkeychecking")) {
		args = append(args, "-oStrictHostKeyChecking=ask")
	}
	args = append(args, h.ifKnown("RemoteCommand=none", "GSSAPIDelegateCredentials=no")...)
	cmd := exec.CommandContext(ctx, s.program, append(args, t.args()...)...)
	cmd.Dir, cmd.Stderr = "/", os.Stderr
	if cmd.Run() != nil {
		return fmt.Errorf("the login failed; try again, or see why with `ssh -v %s`", t.commandLine())
	}
	// ssh goes into the background a moment before it listens.
	if !pause.Until(localTimeout, masterLook, func() bool { return masterLives(ctx, &s, t, t.ownMaster()) }) {
		return errors.New("the site accepted the login, and then closed the connection")
	}
	return nil
}

// LoginMark returns a file that exists for as long as a login to the target does, or nothing if there is none.
func LoginMark(ctx context.Context, destination string) string {
	s := defaultSettings()
	if t, err := parseTarget(destination); err == nil && masterLives(ctx, &s, t, t.ownMaster()) {
		return t.ownMaster()
	}
	return ""
}

// IsServed reports whether a ServeLogin is running for the target.
func IsServed(destination string) bool {
	t, _ := parseTarget(destination)
	return knock(t.relaySocket()) == nil
}

// Logout ends what Login began, and reports whether there was a login. It never touches a master of the user's.
func Logout(ctx context.Context, destination string) bool {
	s := defaultSettings()
	t, err := parseTarget(destination)
	if err != nil || t.ownMaster() == "" {
		return false
	}
	os.Remove(t.relaySocket())
	defer os.Remove(t.ownMaster())
	if !masterLives(ctx, &s, t, t.ownMaster()) || tellMaster(ctx, &s, t, t.ownMaster(), "exit") != nil {
		return false
	}
	// It removes its socket as it exits, and must not remove its successor's.
	pause.Until(localTimeout, masterLook, func() bool { return describeFile(t.ownMaster()) == "" })
	return true
}

// ServeLogin relays commands over the target's login until that ends. Without it a login still works, but
// where the site allows one session at a time, only for one process.
func ServeLogin(ctx context.Context, destination string) error {
	t, err := parseTarget(destination)
	if err != nil || IsServed(destination) {
		return err
	}
	os.Remove(t.relaySocket())
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: t.relaySocket()})
	if err != nil {
		return err
	}
	// By the end the name may be a successor's.
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	// Hiding the link's Relay keeps the pool from calling itself.
	pool := remote.NewPool(struct{ remote.Transport }{New(destination)})
	defer pool.Close()
	go relay.Serve(listener, pool)

	const checkEvery = 30
	own := describeFile(t.relaySocket())
	for tick := 1; describeFile(t.relaySocket()) == own && describeFile(t.ownMaster()) != ""; tick++ {
		// A master that is killed leaves its socket behind.
		if tick%checkEvery == 0 && errors.Is(knock(t.ownMaster()), syscall.ECONNREFUSED) {
			os.Remove(t.ownMaster())
		}
		if !pause.For(ctx, time.Second) {
			break
		}
	}
	return nil
}

// knock connects to a socket, and hangs up.
func knock(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		conn.Close()
	}
	return err
}
