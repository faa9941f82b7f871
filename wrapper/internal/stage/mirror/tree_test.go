package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/placement"
)

func newTreePair(t *testing.T, atHome files, scope placement.Scope) *pair {
	return newPair(t, atHome).inTree(scope)
}

func (p *pair) inTree(scope placement.Scope) *pair {
	p.There = strings.Replace(p.There, "the peer's", "trees/p-00000000", 1)
	p.Scope, p.peer.Trees, p.peer.Prefixes = &scope, "/trees/p-00000000", []placement.Prefix{p.Prefix}
	return p
}

func TestATreeHasHomesVersionOrNothing(t *testing.T) {
	p := newTreePair(t, files{"a/x": "1", "a/y": "1", "b/x": "1", "runs/old": "1", "unnamed": "1"},
		placement.Scope{Parts: []string{"a", "b"}, Made: []string{"runs"}})
	p.send()
	p.expect(p.There, files{"a/x": "1", "a/y": "1", "b/x": "1", "runs/": ""})

	p.write(p.Home, files{"a/x": "2"})
	p.Scope = &placement.Scope{Parts: []string{"b"}}
	p.send()
	p.expect(p.There, files{"a/y": "1", "b/x": "1", "runs/": ""})
	p.fetch(Run{})
	p.expect(p.Home, files{"a/x": "2", "a/y": "1", "b/x": "1", "runs/old": "1", "unnamed": "1"})

	p.write(p.There, files{"b/x": "edited"})
	sent, err := p.set.Send(t.Context(), p.peer, p.Folder, Limits{})
	p.check(err)
	p.do(p.There, `[[ $(cat b/x) == 1 && $(ls b) == x && $(cat ../.jobrace-kept/*/p/b/x) == edited ]]`)
	if len(sent.Remarks) != 1 {
		t.Error(sent.Remarks)
	}
}

func TestWhatIsNotSentStillComesHome(t *testing.T) {
	p := newTreePair(t, files{IgnoreFile: "out/\n", "out/old": "1", "runs/r1/x": "1", "runs/r2/x": "1"},
		placement.Scope{Parts: []string{".", "runs/r2"}, Unsent: []string{"runs"}})
	p.send()
	p.expect(p.There, files{IgnoreFile: "out/\n", "out/": "", "runs/r2/x": "1"})
	p.write(p.There, files{"out/new": "2", "runs/r3/x": "2"})
	if remarks := p.fetch(Run{}); remarks != "" {
		t.Error(remarks)
	}
	p.expect(p.Home, files{
		IgnoreFile: "out/\n", "out/old": "1", "out/new": "2", "runs/r1/x": "1", "runs/r2/x": "1", "runs/r3/x": "2",
	})
}

func TestASweepLearnsWhatTheJobWroteAndTellsWhatItMissed(t *testing.T) {
	p := newTreePair(t, files{"ckpt/1": "old"}, placement.Scope{})
	p.send()
	time.Sleep(100 * time.Millisecond)
	run := Run{Began: time.Now()}
	p.write(p.There, files{"ckpt/2": "new", "fresh/deep/x": "new", "theirs/x": "other"})
	p.peer.ActiveRuns = func() []ActiveRun {
		expects := func(there string) bool { return placement.Holds(p.There+"/theirs", there) }
		return []ActiveRun{{Label: "beta-2", Began: run.Began, Ended: true, Folders: []string{p.There},
			Expects: expects}}
	}
	var learnt []string
	run.Learn = func(names []string) error { learnt = names; return nil }
	if remarks := p.fetch(run); !strings.HasPrefix(remarks, "the job made "+p.Home+"/ckpt afresh") {
		t.Error(remarks)
	}
	if !slices.Equal(learnt, []string{p.Home + "/ckpt", p.Home + "/fresh"}) {
		t.Error(learnt)
	}
	p.expect(p.Home, files{"ckpt/1": "old", "ckpt/2": "new", "fresh/deep/x": "new"})
}

func TestARerunReplacesOnlyTheUnsentResultsThatItWritesAfresh(t *testing.T) {
	p := newTreePair(t, files{"out/1.txt": "old", "out/2.txt": "old", "out/state": "old"},
		placement.Scope{Made: []string{"out"}, Overwritten: []string{"out/*.txt"}})
	p.send()
	time.Sleep(100 * time.Millisecond)
	run := Run{Began: time.Now()}
	time.Sleep(100 * time.Millisecond)
	p.write(p.Home, files{"out/2.txt": "edited"})
	p.write(p.There, files{"out/1.txt": "new", "out/2.txt": "new", "out/state": "new"})
	p.fetch(run)
	p.expect(p.Home, files{
		"out/1.txt": "new", "out/2.txt": "edited", "out/2.txt.jobrace-beta-1": "new",
		"out/state": "old", "out/state.jobrace-beta-1": "new",
	})
	p.expect(p.set.Replaced+"/beta-1"+p.Home, files{"out/1.txt": "old"})
}

func TestASweepLeavesAnotherJobsFolderToThatJob(t *testing.T) {
	p := newTreePair(t, files{"runs/2/in": "1"}, placement.Scope{Made: []string{"runs"}})
	p.send()
	time.Sleep(100 * time.Millisecond)
	run := Run{Began: time.Now()}
	p.write(p.There, files{"runs/all": "mine", "runs/2/tmp": "other"})
	p.peer.ActiveRuns = func() []ActiveRun {
		return []ActiveRun{{Label: "beta-2", Began: run.Began, Ended: true, Folders: []string{p.There + "/runs/2"}}}
	}
	if remarks := p.fetch(run); remarks != "" {
		t.Error(remarks)
	}
	p.expect(p.Home, files{"runs/all": "mine", "runs/2/in": "1"})
}

func TestAFolderThatAnotherJobWasSentIsNotTakenForOneMadeAfresh(t *testing.T) {
	p := newTreePair(t, files{"runs/2/in": "1"}, placement.Scope{})
	p.send()
	other := placement.Folder{
		Prefix: placement.Prefix{Home: p.Home + "/runs", There: p.There + "/runs"}, Send: true,
		Scope: &placement.Scope{Parts: []string{"."}},
	}
	_, err := p.set.Send(p.Context(), p.peer, other, Limits{})
	p.check(err)
	time.Sleep(100 * time.Millisecond)
	run := Run{Began: time.Now()}
	p.write(p.There, files{"runs/2/out": "new"})
	if remarks := p.fetch(run); remarks != "" {
		t.Error(remarks)
	}
	p.expect(p.Home, files{"runs/2/in": "1", "runs/2/out": "new"})
}

func TestWhatANestedFolderHasJustSentIsNotTakenForAnEditThere(t *testing.T) {
	p := newTreePair(t, files{"runs/r": "1"}, placement.Scope{Parts: []string{"."}})
	inner := placement.Folder{
		Prefix: placement.Prefix{Home: p.Home + "/runs", There: p.There + "/runs"}, Send: true, Scope: p.Scope,
	}
	sendInner := func() {
		_, err := p.set.Send(p.Context(), p.peer, inner, Limits{})
		p.check(err)
	}
	p.send()
	sendInner()
	p.write(p.Home, files{"runs/r": "2"})
	// The inner send overtakes the outer one between its comparison and its copy. For a longer file it would wait.
	overtaken, pool := false, p.peer.Runner
	outer := p.peer
	outer.Runner = runnerFunc(func(ctx context.Context, command remote.Command) (remote.Result, error) {
		if strings.Contains(command.Script, "tar -x") && !overtaken {
			overtaken = true
			sendInner()
		}
		return pool.Run(ctx, command)
	})
	sent, err := p.set.Send(p.Context(), outer, p.Folder, Limits{})
	if err != nil || !overtaken || sent.Remarks != nil {
		t.Error(sent.Remarks, overtaken, err)
	}
	p.expect(p.There, files{"runs/r": "2"})
}

func TestExpiryRemovesNothingBehindALinkOutOfTheTree(t *testing.T) {
	for _, linked := range []string{"/data", ""} {
		t.Run(linked, func(t *testing.T) {
			p := newTreePair(t, files{"data/x": "1"}, placement.Scope{Parts: []string{"."}})
			p.send()
			own := t.TempDir() + "/own"
			p.check(os.Rename(p.There+linked, own))
			p.check(os.Symlink(placement.LinkMark+own, p.There+linked))
			p.check(os.Chtimes(p.set.manifestFile("beta", p.Prefix), time.Time{}, time.Now().Add(-2*keepUnused)))
			p.check(p.set.Expire(t.Context(), p.peer, placement.IsInTree))
			p.do(p.There, "[[ -f data/x ]]")
		})
	}
}

func TestResultsThatStayedAreNotFoundByAJobInANewFolderOfThatName(t *testing.T) {
	p := newTreePair(t, files{"in": "1"}, placement.Scope{Parts: []string{"."}})
	p.send()
	p.write(p.There, files{"ckpt/1": "old", "out/x": "old", "log": "old"})
	p.check(os.RemoveAll(p.Home))
	p.check(p.set.Disown(t.Context(), p.peer, p.Folder))
	p.write(p.Home, files{"in": "2", "out/": ""})
	p.send()
	p.expect(p.There, files{"in": "2", "out/": ""})
	p.do(p.There, "cd ../.jobrace-kept/*/p; [[ $(cat ckpt/1 out/x log) == oldoldold ]]")
}

func TestNothingGoesThroughALinkOutOfTheTree(t *testing.T) {
	p := newTreePair(t, files{"data/x": "home's"}, placement.Scope{Parts: []string{"."}})
	own := t.TempDir()
	p.write(own, files{"x": "theirs"})
	p.write(p.There, files{"data": "->" + placement.LinkMark + own})
	p.send()
	p.fetch(Run{})
	p.expect(own, files{"x": "theirs"})
	p.expect(p.Home, files{"data/x": "home's"})
}

func TestASendReportsLinksThatTheTreeDoesNotProvideFor(t *testing.T) {
	p := newTreePair(t, files{"a/out": "->/elsewhere", "a/up": "->../../x", "a/in": "->../b", "a/v/pyvenv.cfg": ""},
		placement.Scope{Parts: []string{"."}})
	home := physical(p.Home)
	p.peer.Known = map[string]bool{home + "/a/up": true}
	unknown, _ := errors.AsType[UnknownError](p.trySend(Limits{}))
	if _, err := os.Lstat(p.There); err == nil || !slices.Equal(unknown, []string{home + "/a/out", home + "/a/v"}) {
		t.Error(unknown, err)
	}
}

func TestPathsInTextsAreEachSidesOwn(t *testing.T) {
	p := newTreePair(t, nil, placement.Scope{Parts: []string{"."}, Rewritten: []string{"list"}})
	long := strings.Repeat("-\n", 1<<20)
	p.write(p.Home, files{"list": long + p.Home + "/x\n", "note": p.Home})
	p.send()
	p.expect(p.There, files{"list": long + p.There + "/x\n", "note": p.Home})
	p.write(p.There, files{"made": p.There + "/y", "binary": "\x00" + p.There})
	if remarks := p.fetch(Run{}); !strings.HasPrefix(remarks, p.Home+"/binary holds paths of beta") {
		t.Error(remarks)
	}
	p.expect(p.Home,
		files{"list": long + p.Home + "/x\n", "note": p.Home, "made": p.Home + "/y", "binary": "\x00" + p.There})
}

func TestTheTreesPathsInAnotherJobsLogAreNotRemarkedOn(t *testing.T) {
	p := newTreePair(t, files{"in": ""}, placement.Scope{Parts: []string{"."}})
	p.send()
	p.peer.ActiveRuns = func() []ActiveRun {
		return []ActiveRun{{Label: "beta-2", Folders: []string{p.There}, Streams: []string{p.Home + "/log"}}}
	}
	p.write(p.Home, files{"log": p.There + "\n"})
	p.write(p.There, files{"log": p.There + "\nmore\n", "binary": "\x00" + p.There})
	if remarks := p.fetch(Run{}); remarks != p.Home+"/binary holds paths of beta, which name nothing at home" {
		t.Error(remarks)
	}
}

func TestATextThatCameHomeRewrittenCanStillBeAppendedToOnBothSides(t *testing.T) {
	p := newTreePair(t, files{"in": ""}, placement.Scope{Parts: []string{"."}})
	p.send()
	p.write(p.There, files{"all": p.There + "/1\n"})
	p.fetch(Run{})
	p.running("echo $1 >>all")
	running := p.peer.ActiveRuns
	p.peer.ActiveRuns = func() []ActiveRun {
		runs := running()
		runs[0].AtGate = true
		return runs
	}
	p.send()
	p.peer.ActiveRuns = running
	p.do(p.Home, "echo 2 >>all")
	p.do(p.There, "echo 3 >>all")
	p.fetch(Run{})
	p.expect(p.Home, files{"in": "", "all": p.Home + "/1\n2\n3\n"})
}

func TestTwoTreesBeginOneFileAtOnce(t *testing.T) {
	p := newTreePair(t, files{"in": ""}, placement.Scope{Parts: []string{"."}})
	q := *p
	q.There, q.peer.Trees = strings.Replace(p.There, "p-0", "q-0", 1), "/trees/q-00000000"
	var fetching sync.WaitGroup
	for i, each := range []*pair{p, &q} {
		each.send()
		each.running("echo $1 >>$2.csv")
		each.do(each.There, fmt.Sprintf("for n in {1..20}; do echo %d >$n.csv; done", i))
	}
	for _, each := range []*pair{p, &q} {
		fetching.Go(func() { each.fetch(Run{}) })
	}
	fetching.Wait()
	p.do(p.Home, `for n in {1..20}; do [[ $(sort $n.csv | xargs) == "0 1" ]]; done`)
}

func TestACopyIsTheSameOnlyIfItIsShownToBe(t *testing.T) {
	p := newPair(t, files{"a": "1", "sub/b": "2"})
	expect := func(want bool, when string) {
		t.Helper()
		if same, err := p.set.IsSame(t.Context(), p.peer, p.Folder); same != want || err != nil {
			t.Error(when, same, err)
		}
	}
	expect(false, "missing")
	p.write(p.There, files{"sub/b": "2", "a": "1"})
	expect(true, "of other times")
	p.do(p.There, "cp -p a ../was; printf 9 >a; touch -r ../was a")
	expect(false, "changed in its content alone")
	p.Scope = &placement.Scope{Parts: []string{"sub"}}
	expect(true, "in part")
	p.write(p.There, files{"sub/more": ""})
	expect(false, "with a file more")
}
