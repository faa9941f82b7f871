package sshlink

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// ssh puts names into shell commands (ProxyCommand, Match exec), so they are held to what is
// harmless there. A backslash inside a user name is allowed for DOMAIN\user.
var (
	hostPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+/=-]*$`)
	userPattern = regexp.MustCompile(`^[\pL\pN_]([\pL\pN_.+/=:@%\\-]*[\pL\pN_.+-])?$`)
	zonePattern = regexp.MustCompile(`^[\w.-]*$`)
)

// A target is a host as the user wrote it. Its user and port may be empty.
type target struct {
	user, host, port string
}

func parseTarget(text string) (target, error) {
	malformed := func(why string) (target, error) {
		return target{}, fail(transient, "bad ssh target %q: %s; write a Host of ~/.ssh/config or [user@]host[:port]",
			text, why)
	}
	var t target
	rest := strings.TrimPrefix(text, "ssh://")
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		t.user, rest = rest[:at], rest[at+1:]
		if !userPattern.MatchString(t.user) {
			return malformed("invalid user name")
		}
	}
	t.host = rest
	if colon := strings.LastIndexByte(rest, ':'); colon > strings.LastIndexByte(rest, ']') {
		t.host, t.port = rest[:colon], rest[colon+1:]
		if strings.Contains(t.host, ":") && !strings.HasPrefix(t.host, "[") {
			return malformed("an IPv6 address needs brackets")
		}
		if port, err := strconv.ParseUint(t.port, 10, 16); err != nil || port == 0 {
			return malformed("invalid port")
		}
	}
	if strings.HasPrefix(t.host, "[") && strings.HasSuffix(t.host, "]") {
		t.host = t.host[1 : len(t.host)-1]
		if address, err := netip.ParseAddr(t.host); err == nil && zonePattern.MatchString(address.Zone()) {
			return t, nil
		}
	}
	if !hostPattern.MatchString(t.host) {
		return malformed("invalid host name")
	}
	return t, nil
}

// args names the target to ssh. No option may follow.
func (t target) args() []string {
	var args []string
	if t.user != "" {
		args = append(args, "-l", t.user)
	}
	if t.port != "" {
		args = append(args, "-p", t.port)
	}
	return append(args, "--", t.host)
}

// commandLine is what the user types after "ssh" to reach the target.
func (t target) commandLine() string {
	line := t.host
	if t.user != "" {
		line = t.user + "@" + line
	}
	if t.port != "" {
		line = "-p " + t.port + " " + line
	}
	return line
}
