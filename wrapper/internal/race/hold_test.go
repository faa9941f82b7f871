package race

import (
	"testing"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

func TestHoldsArePassedOnOnceAndNeverBack(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	s := New(Rules{HomeTakesOutcome: true, Placeholder: true}, Home{}, []Target{{}}, now)
	s.Home.Status.Parked, s.Claims = true, []Claim{{Job: "7", Folder: "f"}}
	s.Attempts = []Attempt{{Folder: "f", Signals: gate.Signals{Verdict: gate.Go("7"), Start: gate.Began}}}
	var asked Effect
	step := func(event Event, do Action, target int) {
		t.Helper()
		now = now.Add(time.Second)
		var effects []Effect
		s, effects = Step(s, now, event)
		asked = Effect{}
		for _, effect := range effects {
			if effect.Do == PutOnHold || effect.Do == Release {
				asked = effect
			}
		}
		if asked.Do != do || asked.Target != target {
			t.Fatalf("after %+v: %v, want %q on target %d", event, asked, do, target)
		}
	}
	home := func(held bool) Reported {
		return Reported{Target: AtHome, AsOf: now, Status: job.Status{State: job.Pending, Parked: true, Held: held}}
	}
	winner := func(held bool) Reported {
		return Reported{AsOf: now, Status: job.Status{Handle: job.Handle{ID: "7", Folder: "f"}, State: job.Pending, Started: true, Held: held}}
	}

	step(home(true), PutOnHold, 0)
	step(HoldPassed{asked}, "", 0)
	// A winner that is slow to stop has not been released.
	step(winner(false), "", 0)
	step(winner(true), "", 0)
	step(home(false), Release, 0)
	stale := winner(true)
	step(HoldPassed{asked}, "", 0)
	step(stale, "", 0)

	step(winner(true), PutOnHold, AtHome)
	stale = home(false)
	step(HoldPassed{asked}, "", 0)
	step(stale, "", 0)
	step(winner(false), Release, AtHome)
}
