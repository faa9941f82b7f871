package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/placement"
)

// newProject returns a pair whose files are of today, and have been sent.
func newProject(t *testing.T) (*pair, files) {
	project := files{"job.sh": "", "a": "1", "b": "2", "out/part-7": "old", "notes/x": "3"}
	for i := range 2 * fewFiles {
		project[fmt.Sprint("data/", i)] = fmt.Sprint(i)
	}
	p := newPair(t, project)
	p.do(p.Home, "find . -exec touch {} +")
	p.send()
	p.send()
	return p, project
}

func TestHomeEndsAsIfTheJobHadRunThere(t *testing.T) {
	for _, c := range []struct{ code, does string }{
		{does: "mv a c; gzip -n b; rm -rf out; mkdir out; echo new >out/part-0"},
		{does: "rm a; mkdir a; echo 1 >a/x; rm -r out; echo 2 >out; rm b; ln -s notes b"},
		{does: "rm -r notes; ln -s out notes"},
		{does: "mv a t; mv b a; mv t b"},
		{does: "mv out old; mv notes out; echo 1 >old/new"},
		{does: "mkdir -p all/of; mv data all/of/it; rm all/of/it/3"},
		{does: "rm -rf data"},
		{does: "touch -r a b; cp -p b a"},
		{does: "chmod 700 out; chmod 600 a"},
		{code: "./solver", does: "rm a b; mv data other"},
	} {
		t.Run(c.does, func(t *testing.T) {
			p, _ := newProject(t)
			twin := p.Home + "-twin"
			p.do(p.Home, "cp -a . "+twin+"; cd "+twin+"; "+c.does)
			p.running(cmp.Or(c.code, c.does))
			p.do(p.There, c.does)
			if remarks := p.fetch(Run{Began: time.Now()}); remarks != "" {
				t.Error(remarks)
			}
			const describe = `<(find %s -mindepth 1 -printf '%%P %%y %%m\n' | sort)`
			p.do(p.Home,
				"diff -r --no-dereference . "+twin+"; diff "+fmt.Sprintf(describe, ".")+" "+fmt.Sprintf(describe, twin))
			p.peer.ActiveRuns = nil
			delta, err := p.set.Preview(t.Context(), p.peer, p.Folder, Limits{})
			if err != nil || len(delta.Copy)+len(delta.Delete)+len(delta.Theirs) > 0 {
				t.Errorf("the next send has %+v to do, %v", delta, err)
			}
		})
	}
}

func TestWhatNoJobRemovedIsNotDeletedAtHome(t *testing.T) {
	const hour = time.Hour
	for name, c := range map[string]struct {
		code, before, does string
		run                Run
	}{
		"the folder is gone":    {code: "rm a", does: `rm -r "$PWD"`},
		"the folder is emptied": {code: "rm a", does: "rm -r *"},
		"all but a log is gone": {code: "rm a", does: "rm -r job.sh a b data out"},
		"the data is gone":      {code: "cat data/*; rm $TMP", does: "rm -r data"},
		"a purge by age": {
			code: "cat a", before: "touch -d '40 days ago' a b", does: "find . -type f -mtime +30 -delete",
		},
		"a clean-up after it": {
			code: "rm a", does: "rm a", run: Run{Began: time.Now().Add(-2 * hour), Until: time.Now().Add(-hour)},
		},
		"a disk that is not here": {code: "rm -r data", does: "rm -r data", run: Run{Began: time.Now().Add(hour)}},
	} {
		t.Run(name, func(t *testing.T) {
			p, project := newProject(t)
			p.do(p.Home, c.before)
			p.send()
			p.backdate(time.Now().Add(-2 * hour))
			p.restart()
			p.running(c.code)
			p.do(p.There, c.does)
			if remarks := p.fetch(c.run); !strings.Contains(remarks, "deleted at home") {
				t.Errorf("the user hears %q", remarks)
			}
			p.fetch(Run{})
			p.expect(p.Home, project)
			p.peer.ActiveRuns = nil
			p.send()
			p.expect(p.There, project)
		})
	}
}

// backdate has the mirror's last exchange lie at that time.
func (p *pair) backdate(at time.Time) {
	file := p.set.manifestFile("beta", p.Prefix)
	p.check(errors.Join(setModified(file, at), setModified(p.set.stirNote(file), at)))
}

// dieInSend edits home's folder, and ends the send of that just after its first change on the peer.
func (p *pair) dieInSend(edit string) {
	p.do(p.Home, edit)
	peer, died := p.peer, make(chan bool)
	peer.Runner = runnerFunc(func(ctx context.Context, command remote.Command) (remote.Result, error) {
		result, err := p.peer.Runner.Run(ctx, command)
		if p.set.mirror(peer, p.Prefix).stirring.Load() > 0 {
			runtime.Goexit()
		}
		return result, err
	})
	go func() {
		defer close(died)
		_, err := p.set.Send(p.Context(), peer, p.Folder, Limits{})
		p.Errorf("the send ended, with %v", err)
	}()
	<-died
	p.restart()
}

func TestALaterChangeOfTheFolderThatIsNoCleanUpHidesNoRemoval(t *testing.T) {
	ended := time.Now().Add(-time.Minute)
	for name, stir := range map[string]func(p *pair, e *exchange){
		"a job whose start is unheard": func(p *pair, _ *exchange) {
			p.peer.ActiveRuns = func() []ActiveRun { return []ActiveRun{{Label: "beta-2", Folders: []string{p.There}}} }
		},
		"a long send under way":       func(_ *pair, e *exchange) { e.mirror.stirring.Add(1) },
		"a copy whose agent died":     func(p *pair, _ *exchange) { p.dieInSend("echo new >new") },
		"a deletion whose agent died": func(p *pair, _ *exchange) { p.dieInSend("rm -r out") },
		"a new mode whose agent died": func(p *pair, _ *exchange) { p.dieInSend("chmod 711 out") },
		"another agent's send of the folder above": func(p *pair, _ *exchange) {
			above := placement.Prefix{Home: filepath.Dir(p.Home), There: filepath.Dir(p.There)}
			_, err := p.set.Send(p.Context(), p.peer, placement.Folder{Prefix: above, Send: true}, Limits{})
			p.check(err)
			p.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newProject(t)
			p.backdate(ended)
			p.restart()
			p.running("rm a")
			stir(p, p.set.begin(p.peer, p.Folder))
			p.check(setModified(p.set.manifestFile("beta", p.Prefix), ended))
			p.do(p.There, "rm a")
			if remarks := p.fetch(Run{Began: ended.Add(-time.Minute), Until: ended}); remarks != "" {
				t.Error(remarks)
			}
			p.do(p.Home, "[[ ! -e a && -e b ]]")
		})
	}
}

func TestAFileThatLayLongOnThePeerIsDeletedOnlyByName(t *testing.T) {
	p, project := newProject(t)
	e := p.set.begin(p.peer, p.Folder)
	e.locked(func() {
		for _, name := range []string{"a", "b"} {
			r := e.manifest.records[name]
			r.ThereChanged -= 2 * purgeAge.Nanoseconds()
			e.manifest.put(name, r)
		}
	})
	p.running("rm a $1")
	p.do(p.There, "rm a b")
	p.fetch(Run{})
	delete(project, "a")
	p.expect(p.Home, project)
}

func TestARemovedFileIsKeptAndAnEditedOneStays(t *testing.T) {
	p, project := newProject(t)
	p.running("rm -r a b out")
	p.do(p.There, "rm -r a b out")
	edits := files{"b": "edited", "out/mine": "new"}
	p.write(p.Home, edits)
	if remarks := p.fetch(Run{}); !strings.Contains(remarks, "was kept") {
		t.Error(remarks)
	}
	maps.Copy(project, edits)
	delete(project, "a")
	delete(project, "out/part-7")
	p.expect(p.Home, project)
	p.expect(filepath.Join(p.set.Replaced, "beta-1", p.Home), files{"a": "1", "out/part-7": "old"})
}

func TestARenamedFolderTakesAlongWhatThePeerNeverHad(t *testing.T) {
	p := newPair(t, files{IgnoreFile: "*.big", "out/x": "1", "out/y.big": "2"})
	p.send()
	before := localEntry(p.Home + "/out/x").inode
	p.do(p.There, "mv out old")
	p.fetch(Run{})
	p.expect(p.Home, files{IgnoreFile: "*.big", "old/x": "1", "old/y.big": "2"})
	if localEntry(p.Home+"/old/x").inode != before {
		t.Error("the file made the trip")
	}
}

func TestIgnoredFilesFollowAFolderWhoseNameIsUsedAgain(t *testing.T) {
	for does, want := range map[string]string{
		"mv out old; mkdir out; echo 2 >out/a":                "old/big.raw",
		"mv out old; echo 3 >old/b; mkdir out":                "old/big.raw",
		"mv prev first; mv out prev; mkdir out":               "prev/big.raw",
		"rm -r prev; mv out prev; mkdir out; echo 2 >out/a":   "prev/big.raw",
		"mv out t; mv prev out; mv t prev":                    "prev/big.raw",
		"mkdir all; mv out all/1; mkdir out; echo 2 >out/a":   "all/1/big.raw",
		"rm -r prev; mkdir new; echo 1 >new/a; echo 2 >out/a": "out/big.raw",
	} {
		t.Run(does, func(t *testing.T) {
			p := newPair(t, files{IgnoreFile: "*.raw", "out/a": "1", "out/big.raw": "big", "prev/a": "zero"})
			p.send()
			p.send()
			twin := p.Home + "-twin"
			p.do(p.Home, "cp -a . "+twin+"; cd "+twin+"; "+does)
			p.running(does)
			p.do(p.There, does)
			for range 2 {
				if remarks := p.fetch(Run{Began: time.Now().Add(-time.Second)}); remarks != "" {
					t.Error(remarks)
				}
				p.do(p.Home, "diff -r . "+twin+"; test -f "+want)
			}
		})
	}
}

func TestASendLeavesWhatARunningJobHasDone(t *testing.T) {
	p, project := newProject(t)
	p.running("rm -r a out", "beta-2")
	p.do(p.There, "rm -r a out; ln -s first latest; echo job >last; sleep 0.1")
	p.do(p.Home, "ln -s second latest; echo later >last")
	p.send()
	p.do(p.There, `[[ ! -e a && ! -e out && $(readlink latest) == second && $(<last) == later ]]`)
	p.running("rm -r a out")
	if remarks := p.fetch(Run{}); !strings.Contains(remarks, "last"+asideMarker) {
		t.Error(remarks)
	}
	aside, _ := filepath.Glob(p.Home + "/last" + asideMarker + "*")
	maps.Copy(project, files{"latest": "->second", "last": "later\n", filepath.Base(aside[0]): "job\n"})
	delete(project, "a")
	delete(project, "out/part-7")
	p.expect(p.Home, project)
}

func TestTheFirstSendOfAFolderAboveLeavesWhatARunningJobHasRemoved(t *testing.T) {
	p, project := newProject(t)
	p.running("rm a; mv b c", "beta-2")
	p.do(p.There, "rm a; mv b c")
	above := placement.Prefix{Home: filepath.Dir(p.Home), There: filepath.Dir(p.There)}
	_, err := p.set.Send(p.Context(), p.peer, placement.Folder{Prefix: above, Send: true}, Limits{})
	p.check(err)
	p.fetch(Run{})
	project["c"] = project["b"]
	delete(project, "a")
	delete(project, "b")
	p.expect(p.Home, project)
	p.expect(p.There, project)
}

func TestASendAsksWhetherAnUnguardedJobHasBegun(t *testing.T) {
	for start, check := range map[string]string{"ln -s began start": "[[ ! -e a ]]", ":": "[[ -e a ]]"} {
		t.Run(start, func(t *testing.T) {
			p, _ := newProject(t)
			attempt := t.TempDir()
			p.peer.ActiveRuns = func() []ActiveRun {
				return []ActiveRun{{Label: "beta-2", AtGate: true, Unguarded: attempt, Folders: []string{p.There}}}
			}
			p.do(attempt, start)
			p.do(p.There, "rm a")
			p.send()
			p.do(p.There, check)
		})
	}
}

func TestAnEditAtHomeThatKeepsSizeAndTimeIsSent(t *testing.T) {
	p, project := newProject(t)
	p.do(p.Home, "touch -r a b; cp -p b a")
	p.send()
	project["a"] = "2"
	p.expect(p.There, project)
}

func TestALargeFileOnAnotherDiskIsKeptThereForAWeek(t *testing.T) {
	p := newPair(t, files{"job": "", "large": noise(17 << 20)})
	state, err := os.MkdirTemp("/dev/shm", "jobrace-")
	if err != nil {
		t.Skip("needs a second filesystem")
	}
	defer os.RemoveAll(state)
	p.set.Replaced = state
	p.send()
	p.running("rm large")
	p.do(p.There, "rm large")
	p.fetch(Run{})
	kept := filepath.Join(state, "beta-1", p.Home, "large")
	if content, _ := os.ReadFile(kept); string(content) != noise(17<<20) || localStamp(kept).Kind != kindLink {
		t.Errorf("%s is %+v", kept, localStamp(kept))
	}
	p.check(setModified(state+"/beta-1", time.Now().Add(-keepReplaced-time.Hour)))
	p.set.Tidy()
	p.expect(p.Home, files{"job": ""})
}

func TestTwoFetchesThatRemoveTheSameFilesWarnOfNothing(t *testing.T) {
	p := newPair(t, files{"sub/kept": ""})
	p.do(p.Home, "touch sub/{1..300}.junk")
	inner := placement.Folder{Prefix: placement.Prefix{Home: p.Home + "/sub", There: p.There + "/sub"}, Send: true}
	folders := []placement.Folder{inner, p.Folder}
	for _, p.Folder = range folders {
		p.send()
	}
	p.running("rm *.junk")
	p.do(inner.There, "rm *.junk")
	var fetching sync.WaitGroup
	for _, folder := range folders {
		fetching.Go(func() {
			remarks, err := p.set.Fetch(t.Context(), p.peer, folder, Run{Label: "beta-1"})
			if err != nil || remarks != nil {
				t.Error(remarks, err)
			}
		})
	}
	fetching.Wait()
	p.expect(p.Home, files{"sub/kept": ""})
}
