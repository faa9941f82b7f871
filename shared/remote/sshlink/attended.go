package sshlink

import (
	"context"
	"errors"
	"os/exec"
	"slices"
)

// attendedOptions override the user's. The connection outlasts two minutes of silence, as a login's does.
var attendedOptions = []string{
	"ControlMaster=no", "ServerAliveInterval=15", "ServerAliveCountMax=8", "LogLevel=ERROR", "EscapeChar=none",
	"ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no", "Tunnel=no", "PermitLocalCommand=no",
}

// Command prepares the ssh program to run one command for a user, whose streams and exit status it then has.
// It takes a login or a control master if there is one. Without a terminal it never prompts, and is out of reach of the
// keyboard's signals. With one it logs in anew where a master has no session to spare, and may prompt for that.
func Command(destination, command string, terminal bool) (*exec.Cmd, error) {
	ctx, s := context.Background(), defaultSettings()
	if !s.haveProgram() {
		return nil, errors.New("this needs OpenSSH's ssh on PATH")
	}
	hops, err := resolveRoute(ctx, &s, destination)
	if err != nil {
		return nil, err
	}
	if !terminal {
		if rest := hops.fromLastMaster(ctx, &s); rest != nil {
			hops = rest
		}
		return programCommand(ctx, &s, hops, command), nil
	}
	h := hops.destination()
	args := append([]string{"-tt"}, h.ifKnown("RemoteCommand=none", "GSSAPIDelegateCredentials=no")...)
	for _, option := range attendedOptions {
		args = append(args, "-o"+option)
	}
	if master := h.target.ownMaster(); masterLives(ctx, &s, h.target, master) {
		args = append(args, "-S", master)
	}
	return exec.Command(s.program, slices.Concat(args, h.target.args(), []string{command})...), nil
}
