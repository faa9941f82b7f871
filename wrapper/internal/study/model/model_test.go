package model

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/federation"
)

const minute = time.Minute

var (
	allWays  = []Way{HomeAlone, EarliestStart, Federation, Jobrace, SharedQueue}
	defaults = Settings{federation.DefaultHeadStart, federation.DefaultMaxQueued, UsualCopyTime}
)

// randomSetup has three unequal clusters with four users each. Its times are close enough for starts to collide.
func randomSetup(seed uint64, way Way, jobs int) Setup {
	random := rand.New(rand.NewPCG(seed, 0))
	s := Setup{Way: way, CPUs: []int{8, 16, 4}, Settings: Settings{
		HeadStart: time.Duration(random.IntN(2)) * time.Second, MaxQueued: 1 + random.IntN(5), CopyTime: UsualCopyTime,
	}}
	for range 12 {
		s.Racers = append(s.Racers, random.IntN(4) > 0)
	}
	var at time.Duration
	for range jobs {
		user, run := random.IntN(12), time.Duration(1+random.IntN(120))*100*time.Millisecond
		at += time.Duration(random.IntN(30)) * 100 * time.Millisecond
		s.Jobs = append(s.Jobs, Job{
			Home: user % 3, User: user, CPUs: 1 + random.IntN(s.CPUs[user%3]),
			Submit: at, Run: run, Limit: run * time.Duration(1+random.IntN(3)),
		})
	}
	return s
}

func mustReplay(t testing.TB, s Setup) Result {
	t.Helper()
	result, err := Replay(s)
	if err != nil {
		t.Fatal(s.Way, err)
	}
	return result
}

// inMinutes gives each job's cluster and its wait, rounded.
func inMinutes(result Result) (starts [][2]int) {
	for _, start := range result.Starts {
		starts = append(starts, [2]int{start.Cluster, int(start.Wait.Round(minute) / minute)})
	}
	return starts
}

func TestBackfillingInACaseWorkedByHand(t *testing.T) {
	result := mustReplay(t, Setup{Way: HomeAlone, CPUs: []int{10}, Jobs: []Job{
		{CPUs: 6, Run: 50 * minute, Limit: 60 * minute},
		// It reserves 8 CPUs at minute 60, which leaves 2 spare, and starts at 50.
		{CPUs: 8, Submit: 1 * minute, Run: 10 * minute, Limit: 10 * minute},
		// It fits now, but would outlast the reservation with more than is spare. It follows the second job.
		{CPUs: 3, Submit: 2 * minute, Run: 5 * minute, Limit: 90 * minute},
		// It takes what is spare.
		{CPUs: 2, Submit: 3 * minute, Run: 90 * minute, Limit: 90 * minute},
		// Nothing is spare any more.
		{CPUs: 1, Submit: 4 * minute, Run: 5 * minute, Limit: 90 * minute},
		// It ends before the reservation.
		{CPUs: 2, Submit: 5 * minute, Run: 20 * minute, Limit: 30 * minute},
	}})
	want := [][2]int{{0, 0}, {0, 49}, {0, 58}, {0, 0}, {0, 56}, {0, 0}}
	if diff := cmp.Diff(want, inMinutes(result)); diff != "" {
		t.Error(diff)
	}
}

func TestEachWayInACaseWorkedByHand(t *testing.T) {
	// By the limits the second cluster frees up next, but in truth the third does.
	jobs := []Job{
		{Home: 0, User: 0, CPUs: 4, Run: 90 * minute, Limit: 90 * minute},
		{Home: 1, User: 1, CPUs: 4, Run: 40 * minute, Limit: 40 * minute},
		{Home: 2, User: 2, CPUs: 4, Run: 20 * minute, Limit: 80 * minute},
		{Home: 0, User: 3, CPUs: 4, Submit: minute, Run: 10 * minute, Limit: 10 * minute},
		// Its user does not race. It is behind the racer's sibling, and only a shared queue takes it elsewhere.
		{Home: 2, User: 2, CPUs: 4, Submit: 2 * minute, Run: 10 * minute, Limit: 10 * minute},
	}
	for way, want := range map[Way][][2]int{
		HomeAlone:     {{0, 89}, {2, 18}},
		EarliestStart: {{1, 39}, {2, 18}},
		Federation:    {{2, 19}, {2, 28}},
		Jobrace:       {{2, 19}, {2, 28}},
		SharedQueue:   {{2, 19}, {2, 28}},
	} {
		result := mustReplay(t, Setup{defaults, way, []int{4, 4, 4}, jobs, []bool{3: true}})
		if diff := cmp.Diff(want, inMinutes(result)[3:]); diff != "" {
			t.Error(way, diff)
		}
	}
}

func TestARaceCostsTheMeasuredDelaysAndTheRequestsOfTheAgent(t *testing.T) {
	result := mustReplay(t, Setup{defaults, Jobrace, []int{1, 1, 1}, []Job{
		{CPUs: 1, Run: time.Hour, Limit: time.Hour},
		{User: 1, CPUs: 1, Submit: minute, Run: 30 * minute, Limit: time.Hour},
	}, []bool{false, true}})
	const toFirstLine = 380 * time.Millisecond
	want := Start{1, federation.DefaultHeadStart + command + UsualCopyTime + command + toFirstLine}
	if result.Starts[1] != want {
		t.Errorf("the racer began as %v, want %v", result.Starts[1], want)
	}
	home, winner, loser := result.Loads[0], result.Loads[1], result.Loads[2]
	// Home is polled while the job runs and its placeholder lingers, and the winner while it runs.
	if home.Submissions != 2 || home.Changes != 2 || home.Queries < 35 || home.Queries > 48 || home.WastedStarts != 0 {
		t.Errorf("home: %+v", home)
	}
	if winner.Submissions != 1 || winner.Queries < 30 || winner.Queries > 35 || winner.WastedStarts != 0 {
		t.Errorf("the winner: %+v", winner)
	}
	if loser.Submissions != 1 || loser.Queries > 3 || loser.WastedStarts != 1 ||
		loser.Wasted < 0.38 || loser.Wasted > 1 {
		t.Errorf("the loser: %+v", loser)
	}
}

func TestAStartIsHeardLaterOnAPeerThatHasLongBeenQuiet(t *testing.T) {
	result := mustReplay(t, Setup{defaults, Jobrace, []int{1, 1}, []Job{
		{CPUs: 1, Run: 2 * time.Hour, Limit: 2 * time.Hour},
		{Home: 1, User: 1, CPUs: 1, Run: time.Hour, Limit: time.Hour},
		{User: 2, CPUs: 1, Run: minute, Limit: minute},
	}, []bool{2: true}})
	if want := (Start{1, launch + time.Hour + 1380*time.Millisecond}); result.Starts[2] != want {
		t.Errorf("the racer began as %v, want %v", result.Starts[2], want)
	}
}

func TestAJobThatStartsWithinTheHeadStartEntersNoPeer(t *testing.T) {
	jobs := []Job{{CPUs: 1, Run: 3 * time.Second, Limit: minute}, {CPUs: 1, Run: minute, Limit: minute}}
	result := mustReplay(t, Setup{defaults, Jobrace, []int{1, 1}, jobs, []bool{true}})
	if result.Loads[1] != (Load{}) {
		t.Errorf("the peer: %+v", result.Loads[1])
	}
}

func TestMaxQueuedBoundsAUsersSiblingsAndPassesTheirPlacesOn(t *testing.T) {
	s := Setup{defaults, Jobrace, []int{1, 1}, []Job{
		{CPUs: 1, Run: 10 * time.Hour, Limit: 10 * time.Hour},
		{Home: 1, User: 1, CPUs: 1, Run: time.Hour, Limit: time.Hour},
	}, []bool{2: true}}
	s.MaxQueued = 3
	s.Jobs = append(s.Jobs, slices.Repeat([]Job{{User: 2, CPUs: 1, Run: minute, Limit: minute}}, 10)...)
	w, most := newWorld(s), 0
	for w.step() {
		most = max(most, w.clusters[1].queue.waiting.Len())
	}
	result, err := w.result()
	if err != nil || most != 3 || slices.ContainsFunc(result.Starts[2:], func(s Start) bool { return s.Cluster != 1 }) {
		t.Errorf("at most %d waited on the peer: %v, %v", most, result.Starts, err)
	}
}

// Replay itself fails unless each job runs once and each race ends.
func TestEachJobRunsOnceAndNoClusterIsOvercommitted(t *testing.T) {
	wasted := 0
	for seed := range uint64(10) {
		for _, way := range allWays {
			s := randomSetup(seed, way, 200)
			result := mustReplay(t, s)
			for i, start := range result.Starts {
				j, used := s.Jobs[i], 0
				for k, other := range result.Starts {
					since := j.Submit + start.Wait - s.Jobs[k].Submit - other.Wait
					if other.Cluster == start.Cluster && since >= 0 && since < s.Jobs[k].Run {
						used += s.Jobs[k].CPUs
					}
				}
				mayLeave := way == SharedQueue || way != HomeAlone && s.Racers[j.User]
				if used > s.CPUs[start.Cluster] || start.Wait <= 0 || start.Cluster != j.Home && !mayLeave {
					t.Fatalf("seed %d, %s: job %+v began as %+v, with %d CPUs in use", seed, way, j, start, used)
				}
			}
			wasted += result.Loads[0].WastedStarts
		}
	}
	if wasted == 0 {
		t.Error("no two siblings ever started together")
	}
}

func TestBackfillingNeverDelaysTheFirstInTheQueue(t *testing.T) {
	for seed := range uint64(10) {
		for _, way := range allWays {
			w, promised := newWorld(randomSetup(seed, way, 200)), map[*request]time.Duration{}
			for w.step() {
				for _, c := range w.clusters {
					if c.queue.passDue || c.queue.waiting.Len() == 0 {
						continue
					}
					first := c.queue.waiting.Front().Value.(*request)
					at := c.queue.reserve(first.cpus).at
					if earlier, known := promised[first]; known && at > earlier || at <= w.now {
						t.Fatalf("seed %d, %s: at %v the reservation went from %v to %v", seed, way, w.now, earlier, at)
					}
					promised[first] = at
				}
			}
			if len(promised) < 20 {
				t.Errorf("seed %d, %s: only %d jobs waited", seed, way, len(promised))
			}
		}
	}
}

func BenchmarkReplay(b *testing.B) {
	for _, way := range allWays {
		b.Run(string(way), func(b *testing.B) {
			s := randomSetup(1, way, 5000)
			for b.Loop() {
				mustReplay(b, s)
			}
		})
	}
}
