package sshlink

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// What OpenSSH prints before it exits with status 255. It does not translate its messages.
var (
	unknownKeyMessage = regexp.MustCompile(`No \S+ host key is known for (\S+)`)
	changedKeyMessage = regexp.MustCompile(`[Hh]ost key for (\S+) has changed`)
	oldKeyMessage     = regexp.MustCompile(`Offending \S+ key in ([^\r\n]+)`)
	revokedKeyMessage = regexp.MustCompile(`host key for (\S+) (?:is marked as|was) revoked|revoked by file`)
	deniedMessage     = regexp.MustCompile(`(?:@(\S+): )?Permission denied \(([^)]*)\)`)
	tooManyMessage    = regexp.MustCompile(`from (\S+) port .*Too many authentication failures`)
	noRouteMessage    = regexp.MustCompile(`connect to host (\S+) port \d+: ([^\r\n]+)`)
)

// explainProgramFailure turns the ssh program's last words into the failure that the built-in client
// would have reported.
func explainProgramFailure(hops route, stderr string) *failure {
	h := hops.destination()
	if h.master != "" {
		if strings.Contains(stderr, "Session open refused by peer") {
			return fail(masterFull, "%s allows no more sessions on your control master; "+
				"close another ssh session to it, or run `jobrace login`", h.name())
		}
		return fail(transient, "the control master for %s has ended; log in again if this persists", h.name())
	}
	if m := revokedKeyMessage.FindStringSubmatch(stderr); m != nil {
		return revokedHostKey(hops.find(m[1]))
	}
	if m := changedKeyMessage.FindStringSubmatch(stderr); m != nil {
		place := "its line in known_hosts"
		if old := oldKeyMessage.FindStringSubmatch(stderr); old != nil {
			place = old[1]
		}
		return changedHostKey(hops.find(m[1]), place)
	}
	if m := unknownKeyMessage.FindStringSubmatch(stderr); m != nil {
		return unknownHostKey(hops.find(m[1]))
	}
	if strings.Contains(stderr, "Host key verification failed") {
		return fail(rejected, "the host key of %s could not be verified; run `ssh %s` to see why",
			h.name(), h.target.commandLine())
	}
	if m := tooManyMessage.FindStringSubmatch(stderr); m != nil {
		return tooManyKeys(hops.find(m[1]))
	}
	if m := deniedMessage.FindStringSubmatch(stderr); m != nil {
		methods := strings.ReplaceAll(m[2], ",", ", ")
		if !strings.Contains(methods, "publickey") {
			return loginNeeded(hops.find(m[1]), "asks for "+methods, "")
		}
		return loginNeeded(hops.find(m[1]), "accepted none of your credentials ("+methods+")", "load or renew them")
	}
	if m := noRouteMessage.FindStringSubmatch(stderr); m != nil {
		return unreachable(hops.find(m[1]), quoted(m[2]))
	}
	// The first line is the cause, often a proxy's; ssh then only adds that the connection closed.
	return unreachable(h, quoted(cmp.Or(firstLine(stderr), "ssh ended without saying why")))
}

// find returns the hop that ssh calls name, which may be [host]:port. If in doubt it is the destination.
func (r route) find(name string) *host {
	for _, h := range slices.Backward(r) {
		hostname := h.option("hostname")
		names := []string{hostname, "[" + hostname + "]:" + h.option("port"), h.option("hostkeyalias")}
		if name != "" && slices.Contains(names, name) {
			return h
		}
	}
	return r.destination()
}
