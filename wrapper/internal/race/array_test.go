package race

import (
	"slices"
	"testing"
	"time"

	"jobrace/shared/job"
)

func TestATaskFailsIfHomeIsLeftOutAndTheTargetsLeftHaveRefusedIt(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	task := New(Rules{HomeOut: true, Placeholder: true}, Home{}, make([]Target, 2), now)
	array := NewArray(task, job.Array{Indices: job.IndicesOf(1, 2, 3)}, []int{1, 1})
	task.Task = &Task{}
	array.Targets = []Target{{}, {Out: "it has refused three tasks"}}
	waiting := &job.Tasks{Waiting: array.Array.All, Live: array.Array.All}
	array, _ = Step(array, now, Reported{Target: AtHome, AsOf: now, Status: job.Status{State: job.Pending, Tasks: waiting}})

	task, _ = Step(task, now, Offered{array.Array.Offer(3).Terms})
	task, _ = Step(task, now, Rebuffed{Target: 0, Reason: "too large", Final: true})
	// Enabling a cluster clears the target's note.
	task, _ = Step(task, now, Readmitted{})
	array, _ = Step(array, now, Heard{Index: 3, News: task.News(false)})
	task, effects := Step(task, now, Offered{array.Array.Offer(3).Terms})
	if !slices.Contains(effects, Effect{Do: TakeClaim, Target: AtHome, N: 1}) {
		t.Fatalf("the task waits on: %v", effects)
	}
	if task, _ = Step(task, now, Claimed{[]Claim{{Target: AtHome}}}); task.Outcome == nil || task.Outcome.State != job.Failed {
		t.Errorf("its outcome is %+v", task.Outcome)
	}
}
