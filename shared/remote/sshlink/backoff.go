package sshlink

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Sites ban addresses for failed logins, so those are repeated far more slowly than network failures.
const (
	firstNetworkDelay   = time.Second
	longestNetworkDelay = 30 * time.Second
	firstLoginDelay     = 30 * time.Second
	longestLoginDelay   = 15 * time.Minute
)

// A backoff remembers the last failed connection. The zero value holds nothing back.
type backoff struct {
	last          *failure
	until         time.Time
	hops          route
	circumstances string
	// Kept apart, so that a flapping network does not shorten the wait between failed logins.
	networkDelay, loginDelay time.Duration
}

func (b *backoff) record(f *failure, now time.Time, hops route, circumstances string) {
	b.last, b.hops, b.circumstances = f, hops, circumstances
	if f.kind == transient {
		b.networkDelay = min(max(2*b.networkDelay, firstNetworkDelay), longestNetworkDelay)
		b.until = now.Add(b.networkDelay)
	} else {
		b.loginDelay = min(max(2*b.loginDelay, firstLoginDelay), longestLoginDelay)
		b.until = now.Add(b.loginDelay)
	}
}

// repeat returns the last failure while its delay runs and nothing that might mend it has changed.
func (b *backoff) repeat(ctx context.Context, s *settings) error {
	if b.last == nil || !s.now().Before(b.until) || circumstances(ctx, s, b.hops) != b.circumstances {
		return nil
	}
	return b.last
}

// circumstances describes what a user changes to mend a login. It starts no program and uses no network.
func circumstances(ctx context.Context, s *settings, hops route) string {
	facts := []string{describeFile(s.userConfigFile())}
	for _, h := range hops {
		files := slices.Concat(h.paths("identityfile"), h.certificateFiles(), h.knownHostsFiles())
		for _, file := range append(files, h.option("controlpath"), h.target.ownMaster()) {
			facts = append(facts, describeFile(file))
		}
		facts = append(facts, h.agentSocket())
		keys, hangUp := agentKeys(ctx, h.agentSocket())
		hangUp()
		for _, key := range keys {
			facts = append(facts, keyID(key.PublicKey()))
		}
	}
	return strings.Join(facts, "\n")
}

func describeFile(path string) string {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&os.ModeDevice != 0 { // The time of /dev/null means nothing.
		return ""
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode())
}
