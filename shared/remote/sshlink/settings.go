package sshlink

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// A link that stays silent for silentTicks keep-alive intervals in a row is dead.
	keepAliveInterval = 2500 * time.Millisecond
	silentTicks       = 5

	// localTimeout bounds a question to the user's agent or control master.
	localTimeout = 5 * time.Second
	masterLook   = 20 * time.Millisecond
)

// settings holds what a link takes from this machine, and its time limits.
type settings struct {
	program    string // the ssh program
	configFile string // empty for ssh's own choice
	account    func() (name, home string)

	// The first two yield to a host's ConnectTimeout.
	dialTimeout      time.Duration
	handshakeTimeout time.Duration
	sessionTimeout   time.Duration
	// programTimeout bounds the ssh program's whole start, which includes the remote shell's start-up files.
	// Any ConnectTimeout is added to it.
	programTimeout time.Duration

	now            func() time.Time
	keepAliveTicks func() <-chan time.Time
}

func defaultSettings() settings {
	return settings{
		program:          "ssh",
		account:          localAccount,
		dialTimeout:      10 * time.Second,
		handshakeTimeout: 10 * time.Second,
		sessionTimeout:   20 * time.Second,
		programTimeout:   20 * time.Second,
		now:              time.Now,
		keepAliveTicks:   func() <-chan time.Time { return time.Tick(keepAliveInterval) },
	}
}

// localAccount prefers the password database to the environment, as ssh does.
func localAccount() (name, home string) {
	if current, err := user.Current(); err == nil {
		return current.Username, current.HomeDir
	}
	return cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME")), os.Getenv("HOME")
}

func (s *settings) haveProgram() bool {
	_, err := exec.LookPath(s.program)
	return err == nil
}

func (s *settings) configArgs() []string {
	if s.configFile == "" {
		return nil
	}
	return []string{"-F", s.configFile}
}

func (s *settings) userConfigFile() string {
	_, home := s.account()
	return cmp.Or(s.configFile, filepath.Join(home, ".ssh", "config"))
}

// unattended prepares a command that has neither a terminal nor a display to prompt on.
// That also holds for what ssh itself runs, such as a ProxyCommand or a Match exec.
// When ctx ends, all of these are killed.
func unattended(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "DISPLAY" || name == "WAYLAND_DISPLAY" || name == "SSH_ASKPASS"
	})
	cmd.Env = append(cmd.Env, "SSH_ASKPASS_REQUIRE=never")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}
