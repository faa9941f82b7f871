package sshlink

import (
	"context"
	"slices"
	"strings"
)

const maxHops = 8

// A route lists the jump hosts in the order they are passed, then the destination.
type route []*host

// resolveRoute follows ProxyJump as ssh does: of "a,b", b is reached through a whatever b's own
// configuration says, and a may have jump hosts of its own.
func resolveRoute(ctx context.Context, s *settings, destination string) (route, error) {
	var hops route
	next, jumps := destination, ""
	for range maxHops {
		t, err := parseTarget(next)
		if err != nil {
			return nil, err
		}
		h, err := resolveHost(ctx, s, t, jumps)
		if err != nil {
			return nil, err
		}
		hops = slices.Insert(hops, 0, h)
		next, jumps = h.expandTokens(h.option("proxyjump")), ""
		if next == "" {
			return hops, nil
		}
		if comma := strings.LastIndexByte(next, ','); comma >= 0 {
			next, jumps = next[comma+1:], next[:comma]
		}
	}
	return nil, fail(transient, "the jump hosts of %s form a loop or number more than %d; "+
		"correct ProxyJump in your ssh configuration",
		destination, maxHops-1)
}

func (r route) destination() *host { return r[len(r)-1] }

// needsOpenSSH reports whether the configuration asks for something that only the ssh program does.
func (r route) needsOpenSSH() bool {
	return slices.ContainsFunc(r, func(h *host) bool {
		for _, keyword := range []string{
			"proxycommand", "pkcs11provider", "knownhostscommand", "revokedhostkeys", "bindaddress", "bindinterface",
		} {
			if h.option(keyword) != "" {
				return true
			}
		}
		return h.enabled("gssapikeyexchange") || h.enabled("verifyhostkeydns") ||
			slices.ContainsFunc(h.paths("identityfile"), isSecurityKeyFile)
	})
}
