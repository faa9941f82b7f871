package race

import (
	"slices"
	"testing"
	"time"

	"jobrace/shared/job"
)

// A farm is an array whose tasks all wait at home, and its clock.
type farm struct {
	State
	now     time.Time
	effects []Effect
}

func newFarm(tasks string, windows ...int) *farm {
	f := &farm{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	all, _ := job.ParseIndices(tasks)
	plain := New(Rules{Placeholder: true}, Home{}, make([]Target, len(windows)), f.now)
	f.State = NewArray(plain, job.Array{Indices: all}, windows)
	status := job.Status{State: job.Pending, Tasks: &job.Tasks{Waiting: all, Live: all}}
	f.step(Reported{Target: AtHome, AsOf: f.now, Status: status})
	return f
}

func (f *farm) step(event Event) { f.State, f.effects = Step(f.State, f.now, event) }

func (f *farm) begin(target int, tasks ...int) {
	for _, index := range tasks {
		report := TaskReport{Round: f.Array.Offer(index).Assignment.Round, Winner: "a peer", Target: target}
		f.step(TaskReported{Index: index, Report: report})
	}
}

// sleep lets time pass until a wake that the array must have asked for.
func (f *farm) sleep(t *testing.T, d time.Duration) {
	t.Helper()
	f.now = f.now.Add(d)
	if !slices.Contains(f.effects, Effect(Wake{At: f.now})) {
		t.Fatalf("no wake after %s: %v", d, f.effects)
	}
	f.step(Tick{})
}

func (f *farm) expect(t *testing.T, target int, want ...int) {
	t.Helper()
	var pending []int
	for _, o := range f.Array.Offers {
		if o.pendsOn(target) {
			pending = append(pending, o.Index)
		}
	}
	if !slices.Equal(pending, want) {
		t.Fatalf("target %d has %v, want %v", target, pending, want)
	}
}

func TestTasksThatStartTogetherAreReplacedTogetherUnlessNoneIsLeft(t *testing.T) {
	f := newFarm("1-20", 4)
	f.begin(0, 20, 19, 18)
	f.expect(t, 0, 17)
	f.sleep(t, refillDelay)
	f.expect(t, 0, 17, 16, 15, 14)
	f.begin(0, 17, 16, 15, 14)
	f.expect(t, 0, 13, 12, 11, 10)
}

func TestAPeerWaitsForTheTaskThatAnotherWouldReachLast(t *testing.T) {
	f := newFarm("1-5", 2, 2)
	f.now = f.now.Add(time.Minute)
	f.begin(0, 5)
	f.sleep(t, refillDelay)
	f.expect(t, 0, 3, 1)
	f.begin(1, 4, 2)
	// Task 3 has waited long enough, but is the next to start where it is.
	f.expect(t, 1)
	f.sleep(t, refillDelay)
	f.expect(t, 1)
	f.sleep(t, ownTurn-refillDelay)
	f.expect(t, 1, 3, 1)
}
