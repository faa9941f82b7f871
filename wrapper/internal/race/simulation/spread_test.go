package simulation

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"jobrace/wrapper/internal/race"
)

// newFarm returns home and two idle peers with eight slots each, and an array that no fault strikes.
func newFarm(tasks int) scenario {
	return scenario{
		rules:       race.Rules{Token: "r", GateTimeout: time.Minute, Placeholder: true},
		peers:       2,
		tasks:       tasks,
		window:      20,
		slots:       8,
		submitLimit: 1000,
		runTime:     15 * time.Second,
		memory:      5 * time.Minute,
	}
}

func runFarm(t testing.TB, w *world) *race.Array {
	t.Helper()
	w.run()
	state := w.disk.records[wholeJob].state
	if summary := state.Summary(); w.failure != "" || summary.Tasks.Completed != w.tasks || len(w.disk.records) > 1 {
		t.Fatalf("%s; %+v", w.failure, summary.Tasks)
	}
	return state.Array
}

func TestEveryTaskBeginsOnceWithinTheThrottleWhateverDies(t *testing.T) {
	var kills int
	for seed := range 8 {
		s := newFarm(60)
		s.limit, s.submitLimit = []int{0, 1, 10, 12}[seed%4], []int{1000, 4}[seed/4]
		s.faults, s.calmAt, s.meddleOdds = 1<<killed, 5*time.Minute, 400
		s.downTime = time.Second
		w := newWorld(rand.New(rand.NewPCG(uint64(seed), 0)), s)
		if ended := runFarm(t, w).Ended; (ended["beta"] > 0 && ended["gamma"] > 0) == (s.limit == 1) {
			t.Errorf("seed %d: the tasks ran on %v", seed, ended)
		}
		kills += w.tally.faults[killed]
	}
	if kills < 20 {
		t.Errorf("only %d agents were killed", kills)
	}
}

func TestALargeArrayThatEndedOnARemoteHomeCatchesUpInWaves(t *testing.T) {
	s := newFarm(500)
	s.remote = true
	w := newWorld(rand.New(rand.NewPCG(1, 0)), s)
	w.home.forgets = true
	// This is a sleep for as long as the array takes.
	w.home.darkUntil = time.Hour
	var most int
	w.stored = func(state race.State) {
		if state.Array != nil {
			most = max(most, len(state.Array.Offers))
		}
	}
	ended := runFarm(t, w).Ended
	if ended["alpha"] != 500 || most != 200 || slices.ContainsFunc(w.units, func(u unit) bool { return !u.filesHome }) {
		t.Errorf("the tasks ran on %v, and %d had races at once", ended, most)
	}
}

// BenchmarkArray gives the cost of a task in arrays of three sizes, and the most memory that the process has held.
// Both include the model's own.
func BenchmarkArray(b *testing.B) {
	for _, tasks := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			var w *world
			var largestState int
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				w = newWorld(rand.New(rand.NewPCG(1, 0)), newFarm(tasks))
				var measuredAt time.Duration
				w.stored = func(state race.State) {
					if state.Array != nil && w.now > measuredAt+time.Minute {
						encoded, _ := json.Marshal(state)
						largestState, measuredAt = max(largestState, len(encoded)), w.now
					}
				}
				runFarm(b, w)
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N*tasks), "allocs/task")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*tasks), "µs/task")
			b.ReportMetric(float64(w.tally.steps)/float64(tasks), "steps/task")
			b.ReportMetric(float64(largestState)/1024, "state-KiB")
			b.ReportMetric(float64(after.Sys)/(1<<20), "peak-MiB")
		})
	}
}
