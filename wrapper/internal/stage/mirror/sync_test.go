package mirror

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

type tally struct{ expected, moved atomic.Int64 }

func (c *tally) Expect(bytes int64)  { c.expected.Add(bytes) }
func (c *tally) Advance(bytes int64) { c.moved.Add(bytes) }

func TestSyncKeepsTheLosingVersion(t *testing.T) {
	for prefer, want := range map[Side]struct {
		home, there, kept files
		differing         string
	}{
		Neither: {
			files{"ours": "home", "theirs": "peer!", "both": "home"},
			files{"ours": "home", "theirs": "peer!", "both": "peer!"},
			files{"theirs": "1"}, "[both]",
		},
		PeerSide: {
			files{"ours": "home", "theirs": "peer!", "both": "peer!"},
			files{"ours": "home", "theirs": "peer!", "both": "peer!"},
			files{"theirs": "1", "both": "home"}, "[]",
		},
		HomeSide: {
			files{"ours": "home", "theirs": "1", "both": "home"},
			files{
				"ours": "home", "theirs": "1", "both": "home", "theirs.jobrace-s": "peer!", "both.jobrace-s": "peer!",
			}, nil, "[]",
		},
	} {
		t.Run(string(prefer), func(t *testing.T) {
			p := newPair(t, files{"ours": "1", "theirs": "1", "both": "1"})
			p.send()
			p.write(p.Home, files{"ours": "home", "both": "home"})
			p.write(p.There, files{"theirs": "peer!", "both": "peer!"})
			did, err := p.set.Sync(t.Context(), p.peer, p.Folder, prefer, "s", unwatched{})
			if err != nil || fmt.Sprint(did.Differing) != want.differing {
				t.Errorf("%+v, %v", did, err)
			}
			p.expect(p.Home, want.home)
			p.expect(p.There, want.there)
			if want.kept != nil {
				p.expect(filepath.Join(p.set.Replaced, "s", p.Home), want.kept)
			}
			if err := p.trySend(Limits{}); (err == nil) != (prefer != Neither) {
				t.Errorf("the next send: %v", err)
			}
		})
	}
}

func TestProgressAddsUp(t *testing.T) {
	onEachRoute(t, func(p *pair) {
		p.write(p.Home, files{"small": "123", "large": strings.Repeat("x", 2<<20)})
		var progress tally
		_, err := p.set.Sync(p.Context(), p.peer, p.Folder, Neither, "s", &progress)
		if want := int64(2<<20 + 3); err != nil || progress.expected.Load() != want || progress.moved.Load() != want {
			p.Errorf("moved %d of %d, %v", progress.moved.Load(), progress.expected.Load(), err)
		}
	})
}
