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
	var asked SetHold
	step := func(event Event, want SetHold) {
		t.Helper()
		now = now.Add(time.Second)
		var effects []Effect
		s, effects = Step(s, now, event)
		asked = SetHold{}
		for _, effect := range effects {
			if hold, found := effect.(SetHold); found {
				asked = hold
			}
		}
		if asked != want {
			t.Fatalf("after %+v: %+v, want %+v", event, asked, want)
		}
	}
	passed := func() Event { return HoldPassed{Target: asked.Target, Held: asked.Held} }
	home := func(held bool) Reported {
		return Reported{Target: AtHome, AsOf: now, Status: job.Status{State: job.Pending, Parked: true, Held: held}}
	}
	winner := func(held bool) Reported {
		handle := job.Handle{ID: "7", Folder: "f"}
		return Reported{AsOf: now, Status: job.Status{Handle: handle, State: job.Pending, Started: true, Held: held}}
	}
	var nothing SetHold

	step(home(true), SetHold{Where: Where{Folder: "f"}, Job: "7", Held: true})
	step(passed(), nothing)
	// A winner that is slow to stop has not been released.
	step(winner(false), nothing)
	step(winner(true), nothing)
	step(home(false), SetHold{Where: Where{Folder: "f"}, Job: "7"})
	stale := winner(true)
	step(passed(), nothing)
	step(stale, nothing)

	step(winner(true), SetHold{Where: Where{Target: AtHome}, Held: true})
	stale = home(false)
	step(passed(), nothing)
	step(stale, nothing)
	step(winner(false), SetHold{Where: Where{Target: AtHome}})
}
