package mirror

import (
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestLargeFilesWithAwkwardNamesMakeTheTripBothWays(t *testing.T) {
	onEachRoute(t, func(p *pair) {
		want := maps.Clone(awkward)
		for name, content := range want {
			if !strings.HasSuffix(name, "/") && !strings.HasPrefix(content, "->") {
				want[name] += noise(1 << 20)
			}
		}
		p.write(p.Home, want)
		p.check(os.Chmod(p.Home+"/-rf", 0o551))
		sent := localStamp(p.Home + "/-rf")
		p.send()
		p.expect(p.There, want)
		p.Home += "2"
		p.fetch(Run{})
		p.expect(p.Home, want)
		if back := localStamp(p.Home + "/-rf"); back != sent {
			p.Errorf("sent %+v, got back %+v", sent, back)
		}
	})
}

func TestACutTransferResumes(t *testing.T) {
	onEachRoute(t, func(p *pair) {
		const size = 24 << 20
		want, link := files{"large": noise(size)}, p.newLink()
		resumes := func(to string, transfer func() error) {
			p.Helper()
			link.cutAfter(size * 3 / 4)
			if err := transfer(); err == nil || localStamp(to+"/large").exists() {
				p.Fatal("a cut transfer ended with", err)
			}
			p.restart()
			link.mend()
			p.check(transfer())
			p.expect(to, want)
			if moved := link.used.Load(); moved > size*3/4 {
				p.Errorf("the second try moved %d of %d bytes", moved, size)
			}
		}
		p.write(p.Home, want)
		resumes(p.There, func() error { return p.trySend(Limits{}) })
		p.Home += "2"
		resumes(p.Home, func() error { _, err := p.set.Fetch(p.Context(), p.peer, p.Folder, Run{}); return err })
	})
}

func TestRsyncMovesOnlyWhatChanged(t *testing.T) {
	const size = 4 << 20
	p := newPair(t, files{"large": noise(size)})
	p.peer.Rsync, p.peer.Open = findRsync(t), p.pool.Open
	link := p.newLink()
	p.send()
	link.mend()
	p.write(p.Home, files{"large": "home" + noise(size)})
	p.send()
	p.expect(p.There, files{"large": "home" + noise(size)})
	p.write(p.There, files{"large": noise(size) + "peer"})
	p.fetch(Run{})
	p.expect(p.Home, files{"large": noise(size) + "peer"})
	if moved := link.used.Load(); moved > size/10 {
		t.Errorf("two small edits moved %d bytes", moved)
	}
}
