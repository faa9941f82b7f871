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
	status := job.Status{State: job.Pending, Tasks: waiting}
	array, _ = Step(array, now, Reported{Target: AtHome, AsOf: now, Status: status})

	task, _ = Step(task, now, Assigned{array.Array.Offer(3).Assignment})
	task, _ = Step(task, now, EntryFailed{Target: 0, Reason: "too large", Final: true})
	// Enabling a cluster clears the target's note.
	task, _ = Step(task, now, ClusterEnabled{})
	array, _ = Step(array, now, TaskReported{Index: 3, Report: task.Report(false)})
	task, effects := Step(task, now, Assigned{array.Array.Offer(3).Assignment})
	if !slices.Contains(effects, Effect(TakeClaim{Number: 1, Claim: Claim{Target: AtHome}})) {
		t.Fatalf("the task waits on: %v", effects)
	}
	task, _ = Step(task, now, Claimed{[]Claim{{Target: AtHome}}})
	if task.Outcome == nil || task.Outcome.State != job.Failed {
		t.Errorf("its outcome is %+v", task.Outcome)
	}
}

func TestADelayAfterAnArraysStartCountsFromItsLastTask(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	all := job.IndicesOf(1, 2)
	s := NewArray(New(Rules{Placeholder: true}, Home{}, nil, now), job.Array{Indices: all}, nil)
	// A task that neither runs nor waits is on hold.
	for _, step := range []struct {
		minute   time.Duration
		running  job.Indices
		releases bool
	}{
		{0, job.IndicesOf(1), false}, {10, job.IndicesOf(1), false},
		{11, all, false}, {15, all, false}, {16, all, true},
	} {
		status := job.Status{
			State: job.Running, Started: true, Tasks: &job.Tasks{Live: all, Running: step.running},
			Awaited: job.Awaited{Start: true, StartDelay: 5},
		}
		at := now.Add(step.minute * time.Minute)
		var effects []Effect
		s, effects = Step(s, at, Reported{Target: AtHome, AsOf: at, Status: status})
		if slices.Contains(effects, Effect(Announce{})) != step.releases {
			t.Errorf("at minute %d the effects are %v", step.minute, effects)
		}
	}
}
