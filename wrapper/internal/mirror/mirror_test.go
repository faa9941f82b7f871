package mirror

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/placement"
)

// files maps names to contents. A name ending in / is a folder, and a content starting with -> is a link.
type files map[string]string

type pair struct {
	*testing.T
	placement.Folder
	set  *Set
	peer Peer
	// edits gives each write a time of its own, however quickly the test runs.
	edits time.Duration
}

func newPair(t *testing.T, atHome files) *pair {
	t.Parallel()
	root := t.TempDir()
	pool := remote.NewLocalPool(os.Environ())
	t.Cleanup(func() { pool.Close() })
	p := &pair{
		T: t, Folder: placement.Folder{Prefix: placement.Prefix{Home: root + "/home/p", There: root + "/the peer's/p"}},
		set:  &Set{State: root + "/state", Manifests: root + "/state/m", Replaced: root + "/state/r", UserHome: root + "/home"},
		peer: Peer{Runner: pool, Identity: "beta", Spool: root + "/spool"},
	}
	p.write(p.Home, atHome)
	return p
}

func (p *pair) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pair) write(root string, contents files) {
	p.check(os.MkdirAll(root, 0o755))
	for name, content := range contents {
		full := root + "/" + name
		p.check(os.MkdirAll(filepath.Dir(full), 0o755))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			p.check(os.Symlink(target, full))
		} else if !strings.HasSuffix(name, "/") {
			p.edits += time.Second
			p.check(os.WriteFile(full, []byte(content), 0o640))
			p.check(os.Chtimes(full, time.Time{}, time.Unix(1e9, 0).Add(p.edits)))
		}
	}
}

func (p *pair) expect(root string, want files) {
	p.Helper()
	got := files{}
	p.check(filepath.WalkDir(root, func(full string, _ fs.DirEntry, err error) error {
		name := strings.TrimPrefix(full, root+"/")
		children, _ := os.ReadDir(full)
		if target, err := os.Readlink(full); err == nil {
			got[name] = "->" + target
		} else if content, err := os.ReadFile(full); err == nil {
			got[name] = string(content)
		} else if len(children) == 0 && full != root {
			got[name+"/"] = ""
		}
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		p.Errorf("%s (-want +got):\n%s", root, diff)
	}
}

func (p *pair) send() { p.Helper(); p.check(p.set.Send(p.Context(), p.peer, p.Folder)) }

func (p *pair) fetch(run Run) string {
	p.Helper()
	run.Label = "beta-1"
	remarks, err := p.set.Fetch(p.Context(), p.peer, p.Folder, run)
	p.check(err)
	return strings.Join(remarks, "; ")
}

var awkward = files{
	"a b/it's \"x\"": "1", "new\nline": "2", "-rf": "3", "日本語": "4", "\xff": "5", `back\slash`: "6", "$(x)*": "",
	"empty/": "", "link": "->a b", "dangling": "->/nowhere",
}

func TestAwkwardNamesMakeTheTripBothWays(t *testing.T) {
	p := newPair(t, awkward)
	p.check(os.Chmod(p.Home+"/-rf", 0o751))
	p.send()
	p.expect(p.There, awkward)
	if delta, err := p.set.Preview(t.Context(), p.peer, p.Folder); err != nil || len(delta.Copy) > 0 {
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
		if err := p.set.Send(t.Context(), p.peer, p.Folder); !errors.As(err, &RefusedError{}) || !strings.HasPrefix(err.Error(), p.Home+"/"+name) {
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
	kept := files{"job.sh": "1", "sub/.hidden": "1"}
	all := files{
		".bashrc": "", ".config/x": "", "sub/.env.local": "", "sub/k.pem": "", "id_rsa": "", "sub/.netrc": "", "sub/.git/x": "", "state/environ": "",
		"v/pyvenv.cfg": "", "v/bin/python": "", "sub/__pycache__/x": "", "slurm-1.out": "", "x.jobrace-beta-1": "",
	}
	maps.Copy(all, kept)
	p := newPair(t, all)
	p.set.UserHome, p.set.State = p.Home, p.Home+"/state"
	p.send()
	p.expect(p.There, kept)

	there := p.There
	p.Folder = placement.Folder{Prefix: placement.Prefix{Home: p.Home + "/sub/k.pem", There: there + "/sub/k.pem"}, Listed: true}
	p.send()
	kept["sub/k.pem"] = ""
	p.expect(there, kept)
}

func TestFetchLosesNoVersion(t *testing.T) {
	p := newPair(t, files{"updated": "1", "both": "1", "deleted": "1", "edited": "1"})
	p.send()
	p.write(p.There, files{"updated": "job", "both": "job", "made/x": "job", "clash": "job", "slurm-1.out": "log", "slurm-2.out": "other", "id_map": "job"})
	p.check(os.Remove(p.There + "/deleted"))
	p.write(p.Home, files{"both": "user", "edited": "user", "clash": "user"})
	want := files{
		"updated": "job", "made/x": "job", "slurm-1.out": "log", "deleted": "1", "edited": "user",
		"both": "user", "both.jobrace-beta-1": "job", "clash": "user", "clash.jobrace-beta-1": "job",
	}
	if remarks := p.fetch(Run{Outputs: []string{"slurm-1.out"}}); !strings.Contains(remarks, "both.jobrace-beta-1 (and 1 more)") || !strings.Contains(remarks, "id_map") {
		t.Error(remarks)
	}
	p.expect(p.Home, want)
	p.expect(filepath.Join(p.set.Replaced, "beta-1", p.Home), files{"updated": "1"})

	// An agent killed before it stored the manifest fetches again.
	p.check(os.RemoveAll(p.set.Manifests))
	p.check(os.Remove(p.There + "/edited"))
	p.fetch(Run{Outputs: []string{"slurm-1.out"}})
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
	p.expect(p.Home, files{"dir": "->" + outside, "file": "->" + outside + "/x", "dir.jobrace-beta-1/x": "job", "file.jobrace-beta-1": "job"})
}

func TestAListingCannotNameWhatIsOutside(t *testing.T) {
	var listing string
	for _, name := range []string{"./../x", "./a/../../x", "/etc/x", ".//etc/x", "./..", ".", "./", "./ok"} {
		listing += name + "\x00ff\x001\x001.5\x00644\x00\x00"
	}
	if diff := cmp.Diff(map[string]stamp{"ok": {Kind: kindFile, Size: 1, MTime: 15e8, Mode: 0o644}}, parseListing([]byte(listing)).stamps); diff != "" {
		t.Error(diff)
	}
}

func TestAFolderAboveTheLimitIsRefused(t *testing.T) {
	p := newPair(t, files{"sparse": ""})
	p.check(os.Truncate(p.Home+"/sparse", maxBytes+1))
	if err := p.set.Send(t.Context(), p.peer, p.Folder); err == nil || !strings.Contains(err.Error(), "1 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestASharedFolderIsToldFromACopy(t *testing.T) {
	p := newPair(t, files{"x": "1"})
	p.send()
	p.check(os.Symlink(p.Home, p.Home+".mount"))
	for there, want := range map[string]bool{p.Home + ".mount": true, p.There: false, "/nowhere": false} {
		if got, err := IsShared(t.Context(), p.peer.Runner, placement.Prefix{Home: p.Home, There: there}); got != want || err != nil {
			t.Errorf("%s: %v, %v", there, got, err)
		}
	}
}

func TestAStreamIsDeliveredOnce(t *testing.T) {
	p := newPair(t, files{"appended": "old\n", "replaced": "old\n"})
	p.write(p.There, files{"appended": "new\n", "replaced": "new\n"})
	for range 2 {
		for _, name := range []string{"appended", "replaced"} {
			stream := placement.Prefix{Home: p.Home + "/" + name, There: p.There + "/" + name}
			p.check(p.set.Deliver(t.Context(), p.peer.Runner, stream, name == "appended", "beta-1"))
		}
	}
	p.expect(p.Home, files{"appended": "old\nnew\n", "replaced": "new\n"})
}
