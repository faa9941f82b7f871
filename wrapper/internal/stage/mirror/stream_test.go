package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/wrapper/internal/stage/placement"
)

func (p *pair) stream(appended bool) *Stream {
	file := placement.Prefix{Home: p.Home + "/out", There: p.There + "/out"}
	return p.set.Stream(p.peer.Runner, Output{Prefix: file, Append: appended, Umask: 0o022, Label: "beta-1"})
}

// advance has the peer's file hold the text, and brings home what is new.
func (p *pair) advance(appended bool, text string) {
	p.Helper()
	p.write(p.There, files{"out": text})
	for more := true; more; {
		var err error
		more, err = p.stream(appended).Advance(p.Context())
		p.check(err)
	}
}

func TestOutputGrowsInPlaceAndBeginsAfreshWithTheJob(t *testing.T) {
	p := newPair(t, files{"out": "an earlier job's"})
	before, err := os.Stat(p.Home + "/out")
	p.check(err)
	long := strings.Repeat("line\n", streamPiece/2)
	for _, text := range []string{"a", "ab", "ab" + long, "requeued", "REQUEUED, and longer"} {
		p.advance(false, text)
		p.expect(p.Home, files{"out": text})
		p.restart()
	}
	if after, err := os.Stat(p.Home + "/out"); err != nil || !os.SameFile(before, after) {
		t.Error("tail -f would have lost the file", err)
	}
	kept, _ := os.ReadFile(filepath.Join(p.set.Replaced, "beta-1", p.Home, "out"))
	if string(kept) != "an earlier job's" {
		t.Errorf("kept %q", kept)
	}
}

func TestFinishNoticesARewrittenStart(t *testing.T) {
	p := newPair(t, nil)
	rest := strings.Repeat("x", 2*overlap)
	p.advance(false, "first"+rest)
	p.write(p.There, files{"out": "again" + rest + "end"})
	p.check(p.stream(false).Finish(t.Context()))
	p.expect(p.Home, files{"out": "again" + rest + "end"})
}

func TestAppendedOutputArrivesOnceAmongOthers(t *testing.T) {
	p := newPair(t, files{"out": "old "})
	p.advance(true, "a")
	_, err := appendTo(p.Home+"/out", []byte(" other "))
	p.check(err)
	p.restart()
	p.advance(true, "ab")

	// The agent dies with half of the next piece appended.
	p.check(p.stream(true).note(appendNote{From: 2, At: int64(len("old a other b")), Size: 2}))
	_, err = appendTo(p.Home+"/out", []byte("c"))
	p.check(err)
	p.write(p.There, files{"out": "abcde"})
	for range 2 {
		p.restart()
		p.check(p.stream(true).Finish(t.Context()))
		p.expect(p.Home, files{"out": "old a other bcde"})
	}
}

func TestADamagedNoteCountsAsNone(t *testing.T) {
	p, want := newPair(t, files{"out": "old"}), "old"
	for _, damaged := range []appendNote{{Size: -1}, {Size: 1 << 60}, {From: -1}} {
		p.check(p.stream(true).note(damaged))
		p.advance(true, " new")
		want += " new"
		p.expect(p.Home, files{"out": want})
	}
}

func TestASendLeavesAloneAnOutputThatAnotherProcessBringsHome(t *testing.T) {
	p := newPair(t, nil)
	p.advance(false, "begun")
	p.write(p.There, files{"out": "begun and more"})
	p.restart()
	p.send()
	p.expect(p.There, files{"out": "begun and more"})

	p.check(p.stream(false).Finish(t.Context()))
	p.write(p.Home, files{"out": "the user's own"})
	p.write(p.There, files{"out": "another"})
	if p.trySend(Limits{}) == nil {
		t.Error("a finished output that differs was let pass")
	}
}
