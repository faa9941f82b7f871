package mirror

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var histories = flag.Int("histories", 2, "how many random histories to try on each route")

// A history is random edits on both sides, also in the middle of transfers that are cut off or whose agent dies.
type history struct {
	*pair
	*rand.Rand
	link *link
	// sizes holds the size of each version, by the tag that it starts with.
	// live holds those that nobody has edited or deleted.
	sizes map[string]int
	live  map[string]bool
	told  []string
}

// Names that start with "home" or "peer" are edited on that side alone, and so must never conflict.
var editedNames = []string{"a", "b c", "d/e", "d/f/g", "home", "d/home", "peer", "d/f/peer"}

func TestNoVersionIsLostAndNoFileTorn(t *testing.T) {
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onEachRoute(t, func(p *pair) {
				h := &history{
					pair: p, Rand: rand.New(rand.NewPCG(seed, 0)),
					link: p.newLink(), sizes: map[string]int{}, live: map[string]bool{},
				}
				h.link.commandCost = 100_000
				for range 25 {
					for range h.IntN(4) {
						h.edit()
					}
					h.exchange()
					h.judge()
				}
				h.converge()
			})
		})
	}
}

func (h *history) fail(format string, args ...any) {
	h.Fatalf("%s\n%s", fmt.Sprintf(format, args...), strings.Join(h.told, "\n"))
}

func (h *history) content(tag string) string {
	return strings.Repeat(tag+"\n", h.sizes[tag]/(len(tag)+1)+1)
}

func (h *history) edit() {
	name, side, root := editedNames[h.IntN(len(editedNames))], "home", h.Home
	if base := filepath.Base(name); base == "peer" || base != "home" && h.IntN(2) == 0 {
		side, root = "peer", h.There
	}
	old, _ := os.ReadFile(root + "/" + name)
	replaced, _, _ := strings.Cut(string(old), "\n")
	delete(h.live, replaced)
	if h.IntN(5) == 0 {
		h.told = append(h.told, "delete "+name+" on "+side)
		_ = os.Remove(root + "/" + name)
		return
	}
	tag := fmt.Sprintf("v%03d", len(h.sizes))
	h.sizes[tag], h.live[tag] = []int{0, 0, 0, 300_000, 1<<20 + 1}[h.IntN(5)], true
	h.told = append(h.told, "write "+tag+" to "+name+" on "+side)
	h.write(root, files{name: h.content(tag)})
}

func (h *history) exchange() {
	if h.link.mend(); h.IntN(2) == 0 {
		h.link.cutAfter(h.Int64N(2_500_000))
	}
	// A dead agent writes nothing more, so its manifest is put back as it was at its last word with the peer.
	file, dies := h.set.manifestFile(h.peer.Identity, h.Prefix), h.IntN(3) == 0
	var stored []byte
	h.link.between = func() {
		if !h.link.isCut() {
			stored, _ = os.ReadFile(file)
		}
		if h.IntN(12) == 0 {
			h.judge()
			h.edit()
		}
	}
	var err error
	verb := []string{"send", "send", "send", "fetch", "fetch", "fetch", "", "home", "peer"}[h.IntN(9)]
	h.told = append(h.told, "begin "+verb)
	switch verb {
	case "send":
		err = h.trySend(Limits{})
	case "fetch":
		_, err = h.set.Fetch(h.Context(), h.peer, h.Folder, Run{Label: "beta-1", Ended: time.Now().Add(time.Hour)})
	default:
		_, err = h.set.Sync(h.Context(), h.peer, h.Folder, Side(verb), "sync", unwatched{})
	}
	h.told = append(h.told, fmt.Sprintf("end: %v; cut: %v, died: %v", err, h.link.isCut(), dies))
	if errors.As(err, &RefusedError{}) && strings.Contains(err.Error(), "/home differs") {
		h.fail("a false conflict: %v", err)
	}
	if dies {
		_ = os.WriteFile(file, stored, 0o600)
		h.restart()
	}
}

// judge reads every file that is not on its way.
func (h *history) judge() {
	found := map[string]bool{}
	for _, root := range []string{h.Home, h.There, h.set.Replaced} {
		_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, _ error) error {
			if strings.Contains(name, tempPrefix) {
				return nil
			}
			if data, err := os.ReadFile(name); err == nil {
				tag, _, _ := strings.Cut(string(data), "\n")
				found[tag] = true
				if string(data) != h.content(tag) {
					h.fail("%s is torn", name)
				}
				if root == h.Home && strings.HasPrefix(entry.Name(), "home"+conflictMarker) {
					h.fail("a false conflict: %s", name)
				}
			}
			return nil
		})
	}
	for tag := range h.live {
		if !found[tag] {
			h.fail("%s is lost", tag)
		}
	}
}

// converge shows that once the faults stop, a fetch and a send leave the peer with all that home has.
func (h *history) converge() {
	h.link.mend()
	h.link.between = func() {}
	h.fetch(Run{})
	if err := h.trySend(Limits{}); err != nil {
		h.fail("the last send: %v", err)
	}
	h.judge()
	for _, name := range editedNames {
		if localStamp(h.Home+"/"+name).exists() && !sameContent(h.Home+"/"+name, h.There+"/"+name) {
			h.fail("%s differs in the end", name)
		}
	}
}
