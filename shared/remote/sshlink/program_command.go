package sshlink

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"jobrace/shared/shell"
)

// unattendedOptions override the user's: no prompt, no forwarding, no master, no write to known_hosts.
var unattendedOptions = []string{
	"BatchMode=yes",
	"StrictHostKeyChecking=yes",
	"UpdateHostKeys=no",
	"CheckHostIP=no",
	"NoHostAuthenticationForLocalhost=no",
	"ControlMaster=no",
	"ClearAllForwardings=yes",
	"ForwardAgent=no",
	"ForwardX11=no",
	"Tunnel=no",
	"PermitLocalCommand=no",
	"ConnectionAttempts=1",
	"ServerAliveInterval=5",
	"ServerAliveCountMax=2",
	"LogLevel=ERROR",
}

// newerOptions are those that an older ssh lacks.
var newerOptions = []string{
	"RemoteCommand=none",
	"StdinNull=no",
	"ForkAfterAuthentication=no",
	"AddKeysToAgent=no",
	"GSSAPIDelegateCredentials=no",
}

// ifKnown returns arguments for those of the options that "ssh -G" printed. One that ssh does not know is fatal to it.
func (h *host) ifKnown(options ...string) (args []string) {
	for _, option := range options {
		if keyword, _, _ := strings.Cut(option, "="); h.options[strings.ToLower(keyword)] != nil {
			args = append(args, "-o"+option)
		}
	}
	return args
}

// programCommand prepares the ssh program to run command at the end of hops.
//
// ssh passes none of its options on to the ssh that it runs for a ProxyJump, which would then prompt,
// accept host keys or become a master. So each jump is spelled out as a ProxyCommand. These travel in
// the environment, which spares them a round of quoting and of % expansion for every hop.
func programCommand(ctx context.Context, s *settings, hops route, command string) *exec.Cmd {
	var proxy, env []string
	for i, jump := range hops[:len(hops)-1] {
		words := slices.Concat([]string{"exec", s.program}, proxy, hopOptions(s, jump),
			[]string{"-W", hops[i+1].address()}, jump.target.args())
		for i, word := range words {
			words[i] = shell.Quote(word)
		}
		variable := fmt.Sprintf("JOBRACE_SSH_JUMP_%d", i)
		env = append(env, variable+"="+strings.Join(words, " "))
		proxy = []string{`-oProxyCommand=/bin/sh -c "$` + variable + `"`, "-oProxyUseFdpass=no"}
	}
	h := hops.destination()
	args := slices.Concat(proxy, hopOptions(s, h))
	if h.master == "" && h.option("sessiontype") != "" {
		args = append(args, "-oSessionType=default")
	}
	cmd := unattended(ctx, s.program, slices.Concat(args, h.target.args(), []string{command})...)
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

func hopOptions(s *settings, h *host) []string {
	args := []string{"-T"}
	for _, option := range unattendedOptions {
		args = append(args, "-o"+option)
	}
	if h.master != "" {
		// If the master refuses, ssh goes on to connect by itself. The proxy makes that fail.
		return slices.Concat(args, masterArgs(h.master), []string{"-oProxyCommand=false"})
	}
	args = append(args, h.ifKnown(newerOptions...)...)
	timeout := fmt.Sprintf("-oConnectTimeout=%.0f", max(h.connectTimeout(s.handshakeTimeout).Seconds(), 1))
	return slices.Concat(args, s.configArgs(), []string{"-S", "none", timeout})
}

// masterArgs points ssh at a control socket. The master has applied the configuration already.
func masterArgs(socket string) []string {
	return []string{"-F", os.DevNull, "-S", strings.ReplaceAll(socket, "%", "%%")}
}
