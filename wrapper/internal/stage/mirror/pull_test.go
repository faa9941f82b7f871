package mirror

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/placement"
)

// pull does not wait for files to rest, and walks each time.
func (p *pair) pull(depth Depth, names ...string) Pulled {
	p.Helper()
	wish := Wish{Depth: depth, Names: names, Every: time.Nanosecond}
	pulled, err := p.set.Pull(p.Context(), p.peer, p.Folder, Run{Label: "beta-1"}, wish)
	p.check(err)
	return pulled
}

func TestOnlyFilesThatGrowComeByThemselves(t *testing.T) {
	p := newPair(t, files{"old.log": "1\n", "model": "whole"})
	p.running("train")
	p.send()
	p.do(p.There, `mkdir runs; printf 'a\0' >runs/events; echo 1 >loss.csv; echo 2 >>old.log; touch DONE
		printf 'half of another' >model; head -c 33M /dev/zero >big; printf 'SQLite format 3\0' >db`)
	p.pull(Growing)
	p.expect(p.Home, files{"old.log": "1\n2\n", "model": "whole"})
	p.do(p.There, `printf 'b\n\0c' >>runs/events; printf '2\n3.' >>loss.csv; echo >>big; echo page >>db`)
	p.pull(Growing)
	want := files{"old.log": "1\n2\n", "model": "whole", "runs/events": "a\x00b\n\x00c", "loss.csv": "1\n2\n"}
	p.expect(p.Home, want)

	// TensorBoard and tail -f keep the file open.
	before := localEntry(p.Home + "/runs/events").inode
	p.do(p.There, `printf d >>runs/events; echo 5 >>loss.csv`)
	p.pull(Growing)
	want["runs/events"], want["loss.csv"] = want["runs/events"]+"d", "1\n2\n3.5\n"
	if p.expect(p.Home, want); localEntry(p.Home+"/runs/events").inode != before {
		t.Error("a file that grew was replaced")
	}
}

func TestAPullReplacesOnlyWithWhatIsWhole(t *testing.T) {
	p := newPair(t, files{"short": "whole", "open": "whole", "moved": "whole", "both": "whole", "gone": "1"})
	p.running("train")
	p.send()
	p.do(p.There, `printf ha >short; printf new >tmp; echo job >both; rm gone; echo 0 >.exitcode
		sleep 0.02; mv tmp moved`)
	open, err := os.OpenFile(p.There+"/open", os.O_WRONLY|os.O_TRUNC, 0)
	p.check(err)
	defer open.Close()
	_, err = open.WriteString("half of something longer")
	p.check(err)
	p.check(os.Chtimes(open.Name(), time.Time{}, time.Now().Add(-time.Hour)))
	p.write(p.Home, files{"both": "home's"})
	pulled := p.pull(SoFar)
	p.expect(p.Home, files{"short": "whole", "open": "whole", "moved": "new", "both": "home's", "gone": "1"})
	slices.Sort(pulled.Left)
	want := Pulled{
		Brought: []string{p.Home + "/moved"}, Left: []string{p.Home + "/both", p.Home + "/open", p.Home + "/short"},
	}
	if diff := cmp.Diff(want, pulled); diff != "" {
		t.Error(diff)
	}
}

func TestAPullTakesOnlyWhatIsNamed(t *testing.T) {
	p := newPair(t, nil)
	p.send()
	p.write(p.There, files{"runs/a/x": "1", "runs2/x": "1", "y": "1"})
	p.pull(SoFar, "runs", "y")
	p.expect(p.Home, files{"runs/a/x": "1", "y": "1"})
}

// Each step is what the job does, or with "home:" what happens there. Whatever is pulled between two steps, the fetch
// must leave and say what it does without.
var jobLives = map[string][]string{
	"temporary files": {"mkdir -p tmp/a; echo 1 >tmp/a/x; echo 1 >t", "echo 2 >>t", "rm -r tmp t; echo 1 >out"},
	"many temporary files": {
		"for n in {1..30}; do echo 1 >t$n.py; done", "rm t*.py; rm data/a; echo 1 >out",
	},
	"ignored temporary files": {"echo 1 >x.tmp", "echo 2 >>x.tmp", "rm x.tmp"},
	"a checkpoint":            {"echo 1 >c.part", "mv c.part c; echo 22 >c.part", "mv c.part c"},
	"a folder is renamed":     {"echo 1 >data/n", "mv data old; mkdir data; echo 2 >data/n", "echo 3 >>data/n"},
	"a new folder is renamed": {"mkdir w; echo 1 >w/x", "mv w done; mkdir w; echo 2 >w/y", "echo 3 >>w/y"},
	"code is renamed":         {"mv job.py job.old", "echo 1 >out"},
	"a file becomes a folder": {"echo 1 >x", "rm x; mkdir x; echo 1 >x/y", "rm -r x; ln -s data x"},
	"all is purged":           {"echo 1 >out", "rm -r job.py data shared.csv .jobraceignore"},
	"a log with paths":        {"echo 1 >log", "pwd >>log", "pwd >>log"},
	"paths from the start":    {"pwd >log; pwd >>shared.csv", "echo 1 >>log", "echo 2 >>log"},
	"a log is rewritten":      {"echo 1 >log", "echo 2 >>log", "echo 0 >log"},
	"home deletes a copy":     {"echo 1 >out; echo 1 >log", "echo 2 >>log", "home: rm -f out log"},
	"a conflict":              {"home: echo home >data/a", "echo 1 >data/a", "echo 22 >data/a"},
	"shared appends": {
		"echo a >>shared.csv", "home: echo b >>shared.csv", "echo c >>shared.csv; printf d >>shared.csv",
		"home: echo e >>shared.csv", "echo d >>shared.csv",
	},
	"shared appends with paths": {"pwd >>shared.csv", "home: echo b >>shared.csv", "echo c >>shared.csv"},
	"appended to and removed":   {"printf 'a\\nb' >>shared.csv", "rm shared.csv"},
	"a database":                {`printf 'SQLite format 3\0' >db; echo 1 >db-wal`, "echo 1 >>db; rm db-wal"},
	"a folder that is not sent": {"mkdir -p runs/new; echo 1 >runs/new/log", "echo 2 >>runs/new/log"},
}

// An ending is all that a user can see of a job's files afterwards.
type ending struct {
	Files   files
	Remarks string
	Learnt  []string
}

func (p *pair) live(steps []string, between func()) (end ending) {
	p.running("echo 1 >>shared.csv; rm -r $1")
	p.send()
	time.Sleep(20 * time.Millisecond)
	run := Run{Began: time.Now()}
	time.Sleep(20 * time.Millisecond)
	for _, step := range steps {
		if atHome, found := strings.CutPrefix(step, "home:"); found {
			p.do(p.Home, atHome)
		} else {
			p.do(p.There, step)
		}
		between()
	}
	root := filepath.Dir(filepath.Dir(p.Home))
	run.Learn = func(names []string) error {
		end.Learnt = append(end.Learnt, strings.ReplaceAll(fmt.Sprint(names), root, ""))
		return nil
	}
	end.Remarks, end.Files = strings.ReplaceAll(p.fetch(run), root, ""), files{}
	p.check(filepath.WalkDir(p.Home, func(full string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(full)
		lines := strings.SplitAfter(strings.ReplaceAll(string(content), root, ""), "\n")
		if strings.HasSuffix(full, "shared.csv") {
			slices.Sort(lines)
		}
		found := localStamp(full)
		end.Files[strings.TrimPrefix(full, p.Home)] = fmt.Sprint(found.Kind, found.Mode, found.Target, lines)
		return err
	}))
	return end
}

func TestPullsLeaveTheFetchTheSameResult(t *testing.T) {
	t.Parallel()
	for name, steps := range jobLives {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var endings [3]ending
			t.Run("ways", func(t *testing.T) {
				for way := range endings {
					t.Run(fmt.Sprint(way), func(t *testing.T) {
						p := newTreePair(t, files{
							"job.py": "code", "data/a": "a\n", "data/b": "b\n", "data/unsent.tmp": "1",
							"shared.csv": "0\n", IgnoreFile: "*.tmp\n", "runs/old": "1",
						}, placement.Scope{Parts: []string{"."}, Unsent: []string{"runs"}})
						random := rand.New(rand.NewPCG(1, uint64(len(name))))
						endings[way] = p.live(steps, func() {
							switch way {
							case 1:
								p.pull(SoFar)
								p.restart()
							case 2:
								p.pull(Depth(random.IntN(2)))
								p.pull(Growing)
							}
						})
					})
				}
			})
			for _, pulled := range endings[1:] {
				if diff := cmp.Diff(endings[0], pulled); diff != "" {
					t.Errorf("(-without pulls +with):\n%s", diff)
				}
			}
		})
	}
}

func TestAJobThatStartsBesidePulledFilesChangesNone(t *testing.T) {
	p := newTreePair(t, files{"job.py": "code"}, placement.Scope{Parts: []string{"."}})
	p.running("train")
	p.send()
	p.do(p.There, `echo 1 >log; echo 1 >temp`)
	p.pull(SoFar)
	p.do(p.There, `echo 2 >>log; rm temp`)
	p.send()
	want := files{"job.py": "code", "log": "1\n2\n"}
	p.expect(p.There, want)
	if remarks := p.fetch(Run{}); remarks != "" {
		t.Error(remarks)
	}
	p.expect(p.Home, want)
}

func TestWhatIsHandedOverIsHomes(t *testing.T) {
	p := newPair(t, files{"todo/1": "1", "todo/2": "2", "ckpt": "first"})
	p.running("rm todo/1")
	p.send()
	p.do(p.There, `rm todo/1; echo 2 >ckpt; echo 1 >next; echo 1 >temp; printf 'a\nb' >log`)
	open, err := os.OpenFile(p.There+"/log", os.O_WRONLY, 0)
	p.check(err)
	defer open.Close()
	if left := p.pull(Everything).Left; left != nil {
		t.Error(left)
	}
	p.expect(p.Home, files{"todo/2": "2", "ckpt": "2\n", "next": "1\n", "temp": "1\n", "log": "a\nb"})
	p.do(p.Home, `rm next; echo 3 >ckpt`)
	p.do(p.There, `rm temp; echo c >>log`)
	if remarks := p.fetch(Run{}); remarks != "" {
		t.Error(remarks)
	}
	p.expect(p.Home, files{"todo/2": "2", "ckpt": "3\n", "log": "a\nbc\n"})
}

func TestAHundredJobsShareOneWalkOfTheirFolder(t *testing.T) {
	p := newPair(t, files{"log": "1\n"})
	labels := make([]string, 100)
	for i := range labels {
		labels[i] = fmt.Sprint("beta-", i+2)
	}
	p.running("train", labels...)
	p.send()
	var walks, commands atomic.Int32
	p.peer.Runner = runnerFunc(func(ctx context.Context, command remote.Command) (remote.Result, error) {
		if commands.Add(1); strings.Contains(command.Script, "-prune") {
			walks.Add(1)
		}
		return p.pool.Run(ctx, command)
	})
	all := func(depth Depth, labels []string) {
		var pulls sync.WaitGroup
		for i, label := range labels {
			pulls.Go(func() {
				run := Run{Label: label, Began: time.Unix(int64(1+i), 0)}
				_, err := p.set.Pull(t.Context(), p.peer, p.Folder, run, Wish{Depth: depth, Every: time.Hour})
				if err != nil {
					t.Error(err)
				}
			})
		}
		pulls.Wait()
	}
	p.do(p.There, "echo 2 >>log")
	all(Growing, labels)
	all(Growing, labels)
	p.expect(p.Home, files{"log": "1\n2\n"})
	if commands.Load() > 5 {
		t.Errorf("%d commands for one file that grew", commands.Load())
	}
	p.do(p.There, "echo 3 >>log")
	all(SoFar, labels)
	p.expect(p.Home, files{"log": "1\n2\n3\n"})
	if walks.Load() != 1 {
		t.Errorf("%d walks", walks.Load())
	}
}

func TestAPushGivesAJobSmallFilesAndOverwritesNoneOfIts(t *testing.T) {
	p := newTreePair(t, files{"lr": "1", "state": "1", "queue": "1\n"}, placement.Scope{Parts: []string{"."}})
	p.running("echo >>queue")
	p.send()
	push := func(name string) error { return p.set.Push(t.Context(), p.peer, p.Folder, Run{}, name) }
	p.write(p.Home, files{
		"ctl/STOP": "", "PAUSE": "", "lr": "2", "state": "home's", "unnamed": "1", "link": "->lr",
		".ssh/id_rsa": "1", "large": strings.Repeat("x", largestPushed+1),
	})
	p.do(p.Home, "echo 2 >>queue")
	p.do(p.There, "printf job >state; echo 3 >>queue; ln -s /./tmp out")
	p.write(p.Home, files{"out/x": "1"})
	for _, name := range []string{"ctl/STOP", "PAUSE", "PAUSE", "lr", "queue"} {
		p.check(push(name))
	}
	p.do(p.Home, "rm PAUSE")
	p.check(push("PAUSE"))
	for name, why := range map[string]string{
		"state": "changed there", "missing": "does not exist", "ctl": "not a plain file", "link": "not a plain file",
		".ssh/id_rsa": "credential", "large": "larger than", "out/x": "not a copy",
	} {
		if err := push(name); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: %v", name, err)
		}
	}
	p.expect(p.There, files{"ctl/STOP": "", "lr": "2", "state": "job", "queue": "1\n3\n2\n", "out": "->/./tmp"})
}
