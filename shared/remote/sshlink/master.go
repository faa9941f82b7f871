package sshlink

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
)

// The user's control master may have cost them a second factor, and carries their own shells.
// Only the ssh program ever speaks to it: a client in proxy mode can crash it.

// fromLastMaster returns the route from the last hop that has a live control master, or nil if none has.
func (r route) fromLastMaster(ctx context.Context, s *settings) route {
	for i, h := range slices.Backward(r) {
		if socket := liveMaster(ctx, s, h); socket != "" {
			first := *h
			first.master = socket
			return append(route{&first}, r[i+1:]...)
		}
	}
	return nil
}

// liveMaster prefers jobrace's own, which exists only where the user's did not do.
func liveMaster(ctx context.Context, s *settings, h *host) string {
	sockets := []string{h.target.ownMaster()}
	// A master that asks prompts for every session.
	if !strings.HasSuffix(h.option("controlmaster"), "ask") {
		sockets = append(sockets, h.option("controlpath"))
	}
	for _, socket := range sockets {
		if masterLives(ctx, s, h.target, socket) {
			return socket
		}
	}
	return ""
}

func masterLives(ctx context.Context, s *settings, t target, socket string) bool {
	info, err := os.Stat(socket)
	return err == nil && info.Mode()&os.ModeSocket != 0 && tellMaster(ctx, s, t, socket, "check") == nil
}

func tellMaster(ctx context.Context, s *settings, t target, socket, order string) error {
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	return unattended(ctx, s.program, slices.Concat(masterArgs(socket), []string{"-O", order}, t.args())...).Run()
}

// watchMaster returns when p exits, or after failing all processes on p's master because its link died.
//
// Keep-alives are the master's business, and it may send none. So when input to p goes unanswered,
// one more session is asked for. Even a refusal shows that the server is there, and so does a
// transfer by any process, behind which the request may be waiting.
func (l *link) watchMaster(hops route, p *programProcess) {
	ticks := l.settings.keepAliveTicks()
	silent, seen := 0, l.progressOn(p.master)
	for {
		select {
		case <-p.exited:
			return
		case <-ticks:
		}
		silent++
		if progress := l.progressOn(p.master); progress != seen || !p.unanswered.Load() {
			silent, seen = 0, progress
		}
		if silent < silentTicks {
			continue
		}
		silent = 0
		p.unanswered.Store(false)
		if masterAnswers(l.life, &l.settings, hops) {
			continue
		}
		if l.life.Err() == nil && l.progressOn(p.master) == seen {
			break
		}
		p.unanswered.Store(true)
	}
	for _, other := range l.programsOn(p.master) {
		other.abort(silentMaster(hops.destination()))
	}
}

func (l *link) programsOn(master string) []*programProcess {
	return slices.DeleteFunc(l.runningPrograms(), func(p *programProcess) bool { return p.master != master })
}

func (l *link) progressOn(master string) (sum int64) {
	for _, p := range l.programsOn(master) {
		sum += p.progress()
	}
	return sum
}

func masterAnswers(life context.Context, s *settings, hops route) bool {
	probe, err := startProgram(life, s, hops, "exit")
	if err == nil {
		_ = probe.Close()
		return true
	}
	var failed *failure
	return errors.As(err, &failed) && failed.kind == masterFull
}

func silentMaster(h *host) *failure {
	if h.master == h.target.ownMaster() {
		return fail(transient, "the login to %s does not answer; if the network is up, run `jobrace login`", h.name())
	}
	f := fail(transient, "the control master for %s does not answer; "+
		"end it with `ssh -O exit %s`, or run `jobrace login`",
		h.name(), h.target.commandLine())
	f.loginHelps = true
	return f
}
