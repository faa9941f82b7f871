package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/placement"
)

var awkward = files{
	"a b/it's \"x\"": "1", "new\nline": "2", "-rf": "3", "日本語": "4", "\xff": "5", `back\slash`: "6", "$(x)*": "",
	"empty/": "", "#traj.xtc.1#": "7", ";x": "8", "link": "->a b", "dangling": "->/nowhere",
}

func TestAwkwardNamesMakeTheTripBothWays(t *testing.T) {
	p := newPair(t, awkward)
	p.check(os.Chmod(p.Home+"/-rf", 0o751))
	p.send()
	p.expect(p.There, awkward)
	if delta, err := p.set.Preview(t.Context(), p.peer, p.Folder, Limits{}); err != nil || len(delta.Copy) > 0 {
		t.Errorf("a second send would copy %q, %v", delta.Copy, err)
	}
	p.Home += "2"
	p.fetch(Run{})
	p.expect(p.Home, awkward)
	if mode := localStamp(p.Home + "/-rf").Mode; mode != 0o751 {
		t.Errorf("mode %o", mode)
	}
}

func TestSendFollowsHomeAndSparesThePeersOwn(t *testing.T) {
	p := newPair(t, files{"edited": "1", "deleted/x": "1", "purged": "1", "theirs": "1", "both": "1"})
	p.send()
	p.write(p.Home, files{"edited": "2", "new/deep/x": "2"})
	p.write(p.There, files{"built": "3", "theirs": "3", "both": "3"})
	p.check(errors.Join(os.RemoveAll(p.Home+"/deleted"), os.Remove(p.Home+"/both"), os.Remove(p.There+"/purged")))
	p.send()
	p.expect(p.There, files{"edited": "2", "new/deep/x": "2", "purged": "1", "built": "3", "theirs": "3", "both": "3"})
}

func TestSendRefusesToOverwriteWhatItDidNotPutThere(t *testing.T) {
	p := newPair(t, files{"same": "1", "other": "1"})
	p.write(p.There, files{"same": "1", "other": "2"})
	refuses := func(name string) {
		t.Helper()
		err := p.trySend(Limits{})
		if !errors.As(err, &RefusedError{}) || !strings.HasPrefix(err.Error(), p.Home+"/"+name) {
			t.Errorf("got %v", err)
		}
	}
	refuses("other")
	p.check(os.Remove(p.There + "/other"))
	p.send()
	p.write(p.Home, files{"same": "home"})
	p.write(p.There, files{"same": "peer!"})
	refuses("same")
	p.expect(p.There, files{"same": "peer!", "other": "1"})
}

func TestNestedFoldersDoNotConflict(t *testing.T) {
	p := newPair(t, files{"sub/x": "1"})
	outer, inner := p.Folder, placement.Folder{Prefix: placement.Prefix{Home: p.Home + "/sub", There: p.There + "/sub"}}
	for i, folder := range []placement.Folder{outer, inner, outer, inner} {
		version := files{"sub/x": strings.Repeat("x", i)}
		p.write(outer.Home, version)
		p.Folder = folder
		p.send()
		p.expect(outer.There, version)
	}
}

func TestCredentialsAndMachineBoundFilesStayHome(t *testing.T) {
	kept := files{"job.sh": "1", "sub/id_map.csv": "1", "slurm-1.out": "log", "sub/.hidden": ""}
	key := "-----BEGIN OPENSSH PRIVATE KEY-----\n" + strings.Repeat("b3Bl", 16)
	all := files{
		".bashrc": "", ".config/x": "", "deploy": key,
		"sub/.env.local": "API_KEY=made-up-1", "sub/k.pem": key,
		"id_rsa": "x", "sub/.netrc": "x", "sub/.git/x": "", "state/environ": "",
		"v/pyvenv.cfg": "", "v/bin/python": "", "sub/__pycache__/x": "", "x.jobrace-beta-1": "",
	}
	maps.Copy(all, kept)
	p := newPair(t, all)
	p.set.UserHome, p.set.State = p.Home, p.Home+"/state"
	p.send()
	p.expect(p.There, kept)

	there := p.There
	p.Folder = placement.Folder{
		Prefix: placement.Prefix{Home: p.Home + "/sub/k.pem", There: there + "/sub/k.pem"}, Listed: true,
	}
	p.send()
	kept["sub/k.pem"] = key
	p.expect(there, kept)
}

func TestFetchLosesNoVersion(t *testing.T) {
	p := newPair(t, files{"updated": "1", "both": "1", "deleted": "1", "edited": "1"})
	p.running("rm deleted")
	p.send()
	p.write(p.There, files{
		"updated": "job", "both": "job", "made/x": "job", "clash": "job",
		"slurm-1.out": "log", "slurm-2.out": "other", "id_map": "job",
	})
	p.check(os.Remove(p.There + "/deleted"))
	p.write(p.Home, files{"both": "user", "edited": "user", "clash": "user"})
	want := files{
		"updated": "job", "made/x": "job", "edited": "user", "slurm-2.out": "other", "id_map": "job",
		"both": "user", "both.jobrace-beta-1": "job", "clash": "user", "clash.jobrace-beta-1": "job",
	}
	remarks := p.fetch(Run{Streams: []string{"slurm-1.out"}})
	if !strings.Contains(remarks, ".jobrace-beta-1 (and 1 more)") {
		t.Error(remarks)
	}
	p.expect(p.Home, want)
	p.expect(filepath.Join(p.set.Replaced, "beta-1", p.Home), files{"updated": "1", "deleted": "1"})

	// An agent killed before it stored the manifest fetches again.
	p.check(os.RemoveAll(p.set.Manifests))
	p.check(os.Remove(p.There + "/edited"))
	p.fetch(Run{Streams: []string{"slurm-1.out"}})
	p.expect(p.Home, want)
	// A conflict counts as exchanged, so the next job gets home's version.
	p.send()
	if content, _ := os.ReadFile(p.There + "/both"); string(content) != "user" {
		t.Errorf("the peer has %q", content)
	}
}

func TestFetchLeavesWhatWasThereBeforeTheJob(t *testing.T) {
	p := newPair(t, nil)
	p.write(p.There, files{"dataset": "big"})
	p.fetch(Run{Began: time.Now().Add(time.Minute)})
	p.expect(p.Home, files{})
}

func TestFetchFollowsNoLinkAtHome(t *testing.T) {
	outside := t.TempDir()
	p := newPair(t, files{"dir": "->" + outside, "file": "->" + outside + "/x"})
	p.write(p.There, files{"dir/x": "job", "file": "job"})
	p.fetch(Run{})
	p.expect(outside, files{})
	p.expect(p.Home, files{
		"dir": "->" + outside, "file": "->" + outside + "/x",
		"dir.jobrace-beta-1/x": "job", "file.jobrace-beta-1": "job",
	})
}

func TestAFolderAboveALimitIsRefusedUntilItIsThere(t *testing.T) {
	p := newPair(t, files{"a": "1", "data/x": "22", "data/y": "22"})
	for limits, want := range map[Limits]string{{Bytes: 4}: "more than 4 B to copy", {Files: 3}: "more than 3 files"} {
		err := p.trySend(limits)
		if !errors.As(err, &RefusedError{}) || !strings.Contains(err.Error(), want) ||
			!strings.Contains(err.Error(), "such as /data,") {
			t.Errorf("got %v", err)
		}
	}
	if localStamp(p.There).exists() {
		t.Error("a refused folder was made")
	}
	p.write(p.There, files{"data/x": "22", "data/y": "22"})
	p.check(p.trySend(Limits{Bytes: 4, Files: 3}))
	p.expect(p.There, files{"a": "1", "data/x": "22", "data/y": "22"})
}

func TestAFileMayBecomeAFolderAndBack(t *testing.T) {
	p := newPair(t, nil)
	for _, version := range []files{{"x": "1"}, {"x/y": "2"}, {"x": "->y"}, {"x/y/z": "3"}, {"x": "4"}} {
		p.check(os.RemoveAll(p.Home + "/x"))
		p.write(p.Home, version)
		p.send()
		p.expect(p.There, version)
	}
}

func TestAbsoluteLinksAreMappedBothWays(t *testing.T) {
	p := newPair(t, files{"in": "->/home/ada/data"})
	// The mapping may come after the first copy.
	p.send()
	p.peer.Prefixes = []placement.Prefix{{Home: "/home/ada", There: "/u/ada"}}
	p.send()
	p.write(p.There, files{"out": "->/u/ada/out"})
	p.fetch(Run{})
	p.expect(p.There, files{"in": "->/u/ada/data", "out": "->/u/ada/out"})
	p.expect(p.Home, files{"in": "->/home/ada/data", "out": "->/home/ada/out"})
}

func TestFetchGoesByHomesRules(t *testing.T) {
	p := newPair(t, files{IgnoreFile: "*.tmp\n"})
	p.send()
	p.write(p.There, files{
		IgnoreFile: "result\n", "result": "1", "a.tmp": "1", "env/pyvenv.cfg": "", "env/lib/x": "", ".git/x": "",
	})
	p.write(p.Home, files{"env/pyvenv.cfg": "", ".git/": ""})
	p.fetch(Run{})
	p.expect(p.Home, files{IgnoreFile: "*.tmp\n", "result": "1", "env/pyvenv.cfg": "", ".git/": ""})
}

func TestMarkersLandLast(t *testing.T) {
	p := newPair(t, nil)
	p.write(p.There, files{".exitcode": "0", "a.jobfinished": "", "z": "1"})
	var sawResultAlone bool
	p.peer.Runner = runnerFunc(func(ctx context.Context, command remote.Command) (remote.Result, error) {
		early := localStamp(p.Home+"/.exitcode").exists() || localStamp(p.Home+"/a.jobfinished").exists()
		sawResultAlone = sawResultAlone || !early && localStamp(p.Home+"/z").exists()
		return p.pool.Run(ctx, command)
	})
	p.fetch(Run{})
	p.expect(p.Home, files{".exitcode": "0", "a.jobfinished": "", "z": "1"})
	if !sawResultAlone {
		t.Error("a marker came with the result")
	}
}

func TestWhatAnotherJobIsWritingWaitsForThatJob(t *testing.T) {
	p := newPair(t, nil)
	p.write(p.There, files{"mine": "1"})
	theirs, err := os.Create(p.There + "/theirs")
	p.check(err)
	p.peer.ActiveRuns = func() []ActiveRun {
		return []ActiveRun{{Label: "beta-2", Began: time.Unix(1, 0), Folders: []string{p.There}}}
	}
	p.fetch(Run{})
	p.expect(p.Home, files{"mine": "1"})
	p.check(theirs.Close())
	p.peer.ActiveRuns = nil
	p.fetch(Run{})
	p.expect(p.Home, files{"mine": "1", "theirs": ""})
}

func TestAManifestWithoutIntentsOpens(t *testing.T) {
	p := newPair(t, files{"x": "new"})
	p.write(p.There, files{"x": "old"})
	there := localStamp(p.There + "/x")
	p.check(os.MkdirAll(p.set.Manifests, 0o700))
	p.check(os.WriteFile(p.set.manifestFile("beta", p.Prefix), fmt.Appendf(nil,
		`{"version":1,"files":{"\"x\"":{"home":{"kind":"f","size":3,"mtime":1,"mode":416},`+
			`"there":{"kind":"f","size":3,"mtime":%d,"mode":%d}}}}`,
		there.MTime, there.Mode), 0o600))
	p.send()
	p.expect(p.There, files{"x": "new"})
}

func TestOnlyLongUnusedMirrorsAndKeptFilesExpire(t *testing.T) {
	p := newPair(t, files{"sent": "1", "edited": "1", "replaced": "1"})
	p.send()
	p.write(p.There, files{"replaced": "2"})
	p.fetch(Run{})
	p.write(p.There, files{"edited": "2", "own": "2"})
	tidyAfter := func(age time.Duration) {
		for _, name := range []string{p.set.manifestFile("beta", p.Prefix), p.set.Replaced + "/beta-1"} {
			p.check(os.Chtimes(name, time.Time{}, time.Now().Add(-age)))
		}
		p.set.Tidy()
		p.check(p.set.Expire(t.Context(), p.peer, func(there string) bool { return there == p.There }))
	}
	tidyAfter(keepReplaced - time.Hour)
	p.expect(p.There, files{"sent": "1", "edited": "2", "replaced": "2", "own": "2"})
	p.expect(filepath.Join(p.set.Replaced, "beta-1", p.Home), files{"replaced": "1"})
	tidyAfter(keepUnused + time.Hour)
	p.expect(p.There, files{"edited": "2", "own": "2"})
	p.expect(p.set.Replaced, files{})
}

func TestAFolderThatChangesDuringTheLookIsSharedOnlyWithItself(t *testing.T) {
	for _, isShared := range []bool{true, false} {
		t.Run(fmt.Sprint("shared ", isShared), func(t *testing.T) {
			p := newPair(t, files{})
			changeTime := func() string {
				p.do(p.Home, "sleep 0.02; mktemp -p .")
				inode, changed := identify(p.Home)
				return fmt.Sprintf("%s %d.%09d", inode, changed/1e9, changed%1e9)
			}
			// Two roots have one inode number. The peer's has changed between two changes of home's.
			var said string
			peer := runnerFunc(func(context.Context, remote.Command) (remote.Result, error) {
				if said == "" {
					said = changeTime()
					changeTime()
				} else if isShared {
					said = changeTime()
				}
				return remote.Result{Stdout: []byte(said)}, nil
			})
			if got, err := IsShared(t.Context(), peer, p.Prefix); got != isShared || err != nil {
				t.Errorf("shared is %v (%v), want %v", got, err, isShared)
			}
		})
	}
}

func TestAFullDiskHereIsNotBlamedOnThePeer(t *testing.T) {
	here := &os.PathError{Op: "write", Path: "manifest", Err: syscall.ENOSPC}
	if said := FullOnPeer(here, "/there").Error(); strings.Contains(said, "/there") {
		t.Error(said)
	}
}

func TestASharedFolderIsToldFromACopy(t *testing.T) {
	p := newPair(t, files{"x": "1"})
	p.send()
	p.check(os.Symlink(p.Home, p.Home+".mount"))
	for there, want := range map[string]bool{p.Home + ".mount": true, p.There: false, "/nowhere": false} {
		got, err := IsShared(t.Context(), p.peer.Runner, placement.Prefix{Home: p.Home, There: there})
		if got != want || err != nil {
			t.Errorf("%s: %v, %v", there, got, err)
		}
	}
}
