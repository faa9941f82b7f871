package mirror

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// files maps names to contents. A name ending in / is a folder, and a content starting with -> is a link.
type files map[string]string

type pair struct {
	*testing.T
	placement.Folder
	pool *remote.Pool
	set  *Set
	peer Peer
	// edits gives each write a time of its own, however quickly the test runs.
	edits time.Duration
}

func newPair(t *testing.T, atHome files) *pair {
	t.Parallel()
	return newSerialPair(t, atHome)
}

func newSerialPair(t *testing.T, atHome files) *pair {
	root := t.TempDir()
	pool := remote.NewLocalPool(os.Environ())
	t.Cleanup(func() { pool.Close() })
	p := &pair{
		T: t,
		Folder: placement.Folder{
			Prefix: placement.Prefix{Home: root + "/home/p", There: root + "/the peer's/p"}, Send: true,
		},
		set: &Set{
			State: root + "/state", Manifests: root + "/state/m",
			Replaced: root + "/state/r", Streams: root + "/state/s", UserHome: root + "/home",
		},
		pool: pool, peer: Peer{Name: "beta", Runner: pool, Identity: "beta", Spool: root + "/spool"},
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

func (p *pair) trySend(limits Limits) error {
	_, err := p.set.Send(p.Context(), p.peer, p.Folder, limits)
	return err
}

func (p *pair) send() { p.Helper(); p.check(p.trySend(Limits{})) }

func (p *pair) fetch(run Run) string {
	p.Helper()
	run.Label = "beta-1"
	remarks, err := p.set.Fetch(p.Context(), p.peer, p.Folder, run)
	p.check(err)
	return strings.Join(remarks, "; ")
}

// running makes the job that fetch is for one with this code, and has other jobs with the same code run beside it.
func (p *pair) running(code string, others ...string) {
	uses := jobcode.UsesOf(job.Job{Dir: p.Home, Script: []byte(code)})
	p.peer.ActiveRuns = func() (runs []ActiveRun) {
		for _, label := range append(others, "beta-1") {
			runs = append(runs, ActiveRun{Label: label, Began: time.Unix(1, 0),
				Folders: []string{p.There}, Uses: func() jobcode.Uses {
					return uses
				}})
		}
		return runs
	}
}

// do runs shell commands in a folder.
func (p *pair) do(root, commands string) {
	p.Helper()
	cmd := exec.Command("bash", "-ec", commands)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		p.Fatalf("%s: %v: %s", commands, err, output)
	}
}

// onEachRoute runs a test with large files going by rsync, and in pieces because no session can be had for it.
func onEachRoute(t *testing.T, test func(*pair)) {
	t.Parallel()
	t.Run("rsync", func(t *testing.T) {
		p := newPair(t, nil)
		p.peer.Rsync, p.peer.Open = findRsync(t), p.pool.Open
		test(p)
	})
	t.Run("pieces", func(t *testing.T) {
		p := newPair(t, nil)
		p.peer.Rsync, p.peer.Open = findRsync(t), func(context.Context, string) (io.ReadWriteCloser, error) {
			return nil, errCut
		}
		test(p)
	})
}

func findRsync(t *testing.T) string {
	rsync, err := exec.LookPath("rsync")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("needs rsync")
	} else if err != nil {
		t.Fatal(err)
	}
	return rsync
}

var errCut = errors.New("the link is cut")

type runnerFunc func(context.Context, remote.Command) (remote.Result, error)

func (f runnerFunc) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	return f(ctx, command)
}

// restart forgets all that an agent holds in memory.
func (p *pair) restart() {
	p.set = &Set{
		State: p.set.State, Manifests: p.set.Manifests,
		Replaced: p.set.Replaced, Streams: p.set.Streams, UserHome: p.set.UserHome,
	}
}
