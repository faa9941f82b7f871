package mirror

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// A nest is a project and its folder sub, which have a mirror each. Jobs on both sides add rows to sub/rows.
type nest struct {
	*pair
	rows []string
	// unfetched holds the folders of the jobs that are active on the peer, by their labels.
	unfetched sync.Map
}

func newNest(t *testing.T) *nest {
	n := &nest{pair: newSerialPair(t, files{"sub/job": "", "other/job": ""}).inTree(placement.Scope{})}
	uses := jobcode.UsesOf(job.Job{Dir: n.Home + "/sub", Script: []byte("echo $1 >>rows")})
	n.peer.ActiveRuns = func() (runs []ActiveRun) {
		for label, folder := range n.unfetched.Range {
			runs = append(runs, ActiveRun{
				Label: label.(string), Began: time.Unix(1, 0), Folders: []string{n.There + folder.(string)},
				Uses: func() jobcode.Uses { return uses },
			})
		}
		return runs
	}
	return n
}

func (n *nest) folder(below, part string) placement.Folder {
	return placement.Folder{
		Prefix: placement.Prefix{Home: n.Home + below, There: n.There + below},
		Send:   true, Scope: &placement.Scope{Parts: []string{part}},
	}
}

func (n *nest) addRow(root string) {
	n.rows = append(n.rows, fmt.Sprint("row", len(n.rows)))
	n.do(root, "echo "+n.rows[len(n.rows)-1]+" >>sub/rows")
}

// A nestExchange returns what it would tell the user.
type nestExchange func(*nest, Peer) ([]string, error)

func sendOf(below, part string) nestExchange {
	return func(n *nest, peer Peer) ([]string, error) {
		sent, err := n.set.Send(n.Context(), peer, n.folder(below, part), Limits{})
		return sent.Remarks, err
	}
}

func fetchOf(label, below string, endedAgo time.Duration) nestExchange {
	return func(n *nest, peer Peer) ([]string, error) {
		if _, active := n.unfetched.Load(label); !active {
			return nil, nil
		}
		run := Run{Label: label, Began: time.Unix(1, 0), Ended: time.Now().Add(-endedAgo)}
		remarks, err := n.set.Fetch(n.Context(), peer, n.folder(below, "."), run)
		if err == nil {
			n.unfetched.Delete(label)
		}
		return remarks, err
	}
}

var nestExchanges = map[string]nestExchange{
	"send sub": sendOf("/sub", "."), "send project": sendOf("", "."), "send other": sendOf("", "other"),
	"fetch sub": fetchOf("in sub", "/sub", 0), "fetch project": fetchOf("in project", "", time.Minute),
}

func (n *nest) exchange(names ...string) {
	n.Helper()
	for _, name := range names {
		if remarks, err := nestExchanges[name](n, n.peer); err != nil || len(remarks) > 0 {
			n.Errorf("%s says %q (%v)", name, remarks, err)
		}
	}
}

// play takes the names of exchanges, "home" for a row there, "sub" for a job on the peer that adds one, and "project"
// and "other" for jobs that add none.
func (n *nest) play(story string) {
	for step := range strings.SplitSeq(story, ", ") {
		switch step {
		case "home":
			n.addRow(n.Home)
		case "sub":
			n.unfetched.Store("in sub", "/sub")
			n.addRow(n.There)
		case "project":
			n.unfetched.Store("in project", "")
		case "other":
			n.unfetched.Store("in other", "/other")
		default:
			n.exchange(step)
		}
	}
}

// These take the place of a second exchange.
const diesBefore, diesAfter = "dies before", "dies after"

// interrupt runs first, and second just before first's command of that number. It reports whether first had so many.
func (n *nest) interrupt(first string, command int64, second string) bool {
	var count atomic.Int64
	dies := second == diesBefore || second == diesAfter
	done, peer := make(chan struct{}), n.peer
	peer.Runner = runnerFunc(func(ctx context.Context, c remote.Command) (remote.Result, error) {
		switch number := count.Add(1); {
		case number >= command && dies:
			if number == command && second == diesAfter {
				_, _ = n.peer.Runner.Run(ctx, c)
			}
			return remote.Result{}, errCut
		case number == command:
			go func() { n.play(second); close(done) }()
			// The second may have to wait for the first. How long it gets changes only what is covered.
			select {
			case <-done:
			case <-time.After(300 * time.Millisecond):
			}
		}
		return n.peer.Runner.Run(ctx, c)
	})
	remarks, err := nestExchanges[first](n, peer)
	switch reached := count.Load() >= command; {
	case reached && dies:
		n.restart()
		return true
	case reached:
		<-done
	}
	if err != nil || len(remarks) > 0 {
		n.Errorf("%s says %q (%v)", first, remarks, err)
	}
	return count.Load() >= command
}

func (n *nest) expectEachRowOnce(root string) {
	n.Helper()
	text, err := os.ReadFile(root + "/sub/rows")
	if rows := strings.Fields(string(text)); err != nil || !slices.Equal(slices.Sorted(slices.Values(rows)), n.rows) {
		n.Errorf("%s has the rows %s, want %s (%v)", root, rows, n.rows, err)
	}
	n.do(root, `[[ $(ls sub | xargs) == "job rows" ]] || { ls sub; exit 1; }`)
}

var everyInterleaving = flag.Bool("interleavings", false, "try every pair of exchanges on nested folders")

// An interleaving is what has happened so far, and the arguments of interrupt.
type interleaving struct{ story, first, second string }

const bothSent = "send project, send sub, "

func allInterleavings() (all []interleaving) {
	for _, story := range []string{
		bothSent + "project, sub",
		bothSent + "project, sub, home",
		"home, " + bothSent + "project, sub, home",
		"home, " + bothSent + "other, home",
		"home, send sub, other, home",
		"home, " + bothSent + "other, sub, home, fetch sub, home",
		"home, " + bothSent + "project, sub, home, fetch sub, home",
	} {
		for first := range nestExchanges {
			all = append(all, interleaving{story, first, diesBefore}, interleaving{story, first, diesAfter})
			for second := range nestExchanges {
				all = append(all, interleaving{story, first, second})
				if strings.HasPrefix(second, "send") {
					all = append(all, interleaving{story, first, "home, " + second})
				}
			}
		}
	}
	return all
}

func TestExchangesOfNestedFoldersMayInterleaveAnywhere(t *testing.T) {
	cases := []interleaving{
		{bothSent + "project, sub", "fetch sub", "fetch project"},
		{"home, " + bothSent + "other, home", "send project", "home, send sub"},
		{"home, " + bothSent + "other, home", "send other", "send sub"},
		{"home, " + bothSent + "other, home", "send other", diesBefore},
	}
	if *everyInterleaving {
		cases = allInterleavings()
	}
	for _, c := range cases {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			for command, more := int64(1), true; more; command++ {
				more = false
				t.Run(fmt.Sprint(command), func(t *testing.T) {
					n := newNest(t)
					n.play(c.story)
					more = n.interrupt(c.first, command, c.second)
					n.exchange("send other", "send sub", "fetch project", "fetch sub")
					n.expectEachRowOnce(n.Home)
					n.play("send sub, sub, fetch sub, send project")
					n.expectEachRowOnce(n.Home)
					n.expectEachRowOnce(n.There)
				})
			}
		})
	}
}
