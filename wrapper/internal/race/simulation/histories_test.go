package simulation

import (
	"flag"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const quickRun = 5000

var (
	histories   = flag.Int64("histories", quickRun, "how many histories to run")
	first       = flag.Int64("first", 0, "the seed of the first history")
	onlySeed    = flag.Int64("seed", -1, "print the history of this seed, and run no other")
	onlyFailure = flag.String("only-failure", "", "ignore the failures that lack this text")
	keepGoing   = flag.Bool("keep-going", false, "go on after a failure, and list each kind with its first seeds")
)

// A tally counts what has happened in one history, or in many.
type tally struct {
	faults                 [faultKinds]int
	waived                 [waiverKinds]int
	steps, arrays, givenUp int
	remote, dependents     int
	remoteArrays, calls    int
	wonByHome, wonByPeers  int
}

func (t *tally) add(other *tally) {
	for f, n := range other.faults {
		t.faults[f] += n
	}
	for kind, n := range other.waived {
		t.waived[kind] += n
	}
	t.steps, t.arrays, t.givenUp = t.steps+other.steps, t.arrays+other.arrays, t.givenUp+other.givenUp
	t.remote, t.dependents = t.remote+other.remote, t.dependents+other.dependents
	t.remoteArrays, t.calls = t.remoteArrays+other.remoteArrays, t.calls+other.calls
	t.wonByHome, t.wonByPeers = t.wonByHome+other.wonByHome, t.wonByPeers+other.wonByPeers
}

// play runs the history of a seed, and writes it to story unless that is nil.
func play(seed int64, story io.Writer) (w *world) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	w = newWorld(random, drawScenario(random))
	w.story, w.tally.arrays = story, min(w.tasks, 1)
	if w.remote {
		w.tally.remote, w.tally.remoteArrays = 1, w.tally.arrays
	}
	defer func() {
		if cause := recover(); cause != nil {
			w.tell("%s", debug.Stack())
			w.fail("panic: %v", cause)
		}
	}()
	if story != nil {
		w.tell("%+v, remote %t, memory %s", w.rules, w.remote, w.memory)
		w.tell("%d peers, %d tasks, throttle %d; faults stop at %s", w.peers, w.tasks, w.limit, w.calmAt)
	}
	w.run()
	return w
}

// playAll returns the seeds that failed, by failure.
func playAll() (sum tally, failures map[string][]int64) {
	// The live heap is tiny, so the usual pace would collect all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	failures = map[string][]int64{}
	var (
		next    atomic.Int64
		mu      sync.Mutex
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1); n <= *histories; n = next.Add(1) {
				seed := *first + n - 1
				w := play(seed, nil)
				failed := w.failure != "" && strings.Contains(w.failure, *onlyFailure)
				mu.Lock()
				sum.add(&w.tally)
				if failed {
					failures[w.failure] = append(failures[w.failure], seed)
				}
				mu.Unlock()
				if failed && !*keepGoing {
					next.Store(*histories)
				}
			}
		})
	}
	workers.Wait()
	return sum, failures
}

// TestRandomHistories checks promises 1 to 4 under every kind of fault, and that each race ends once they stop.
func TestRandomHistories(t *testing.T) {
	if *onlySeed >= 0 {
		if w := play(*onlySeed, t.Output()); w.failure != "" {
			t.Fatal(w.failure)
		}
		return
	}
	sum, failures := playAll()
	for _, failure := range slices.Sorted(maps.Keys(failures)) {
		seeds := slices.Sorted(slices.Values(failures[failure]))
		if *keepGoing {
			t.Errorf("%s: %d times, first with the seeds %v", failure, len(seeds), seeds[:min(len(seeds), 20)])
			continue
		}
		var story strings.Builder
		play(seeds[0], &story)
		lines := slices.Collect(strings.Lines(story.String()))
		t.Errorf("-seed %d: %s\n%s", seeds[0], failure, strings.Join(lines[max(len(lines)-200, 0):], ""))
	}
	if t.Failed() && !*keepGoing {
		return
	}
	t.Logf("%d histories, %d of arrays, %d with a remote home, %d of both",
		*histories, sum.arrays, sum.remote, sum.remoteArrays)
	t.Logf("%d steps; %d dependents; %d calls of sbatch on peers", sum.steps, sum.dependents, sum.calls)
	t.Logf("home began %d scripts and peers %d; %d races were given up", sum.wonByHome, sum.wonByPeers, sum.givenUp)
	for f, n := range sum.faults {
		t.Logf("%9d  %s", n, faultNames[f])
		if n == 0 && *histories >= quickRun {
			t.Errorf("no history had this fault: %s", faultNames[f])
		}
	}
	checkCeilings(t, &sum, *histories)
	rarest := min(sum.arrays, 2*sum.remoteArrays, sum.remote, sum.dependents, sum.calls, sum.wonByHome, sum.wonByPeers)
	if *histories >= quickRun && rarest < int(*histories/10) {
		t.Error("too few histories have arrays, a remote home, dependents or calls, or are won by home or by a peer")
	}
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	for seed := range int64(30) {
		var once, again strings.Builder
		told, silent := play(seed, &once), play(seed, nil)
		play(seed, &again)
		if once.String() != again.String() || told.tally != silent.tally {
			t.Fatalf("seed %d gave two histories", seed)
		}
	}
}
