package agent

import (
	"context"
	"runtime/debug"

	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
)

func (r *runner) post(event race.Event) { r.send(drive.Message{Event: event}) }

// send gives a race a goroutine only while it has messages, so that waiting costs little memory.
func (r *runner) send(m drive.Message) {
	if r.driver.Post(m) {
		go r.attend()
	}
}

// attend empties the inbox, taking turns with other races.
func (r *runner) attend() {
	for warned := false; ; {
		switch progress := r.takeTurn(); progress {
		case drive.Idle:
			return
		case drive.Over:
			r.retire()
			return
		case drive.Blocked:
			if !warned {
				r.log.Warn("cannot store the race", "error", r.driver.Err())
			}
			warned = true
			pause.For(r.ctx, drive.RetryPause)
		default:
			warned = false
		}
	}
}

// takeTurn deals with one message, as far as that is possible.
func (r *runner) takeTurn() (progress drive.Progress) {
	_ = r.agent.turns.Acquire(context.Background(), 1)
	defer r.agent.turns.Release(1)
	defer r.contain()
	progress = drive.Over
	if r.ctx.Err() != nil {
		return progress
	}
	for {
		if next := r.driver.Advance(); next != drive.Midway {
			return next
		}
	}
}

func (r *runner) retire() {
	r.stop()
	r.driver.Close()
	for target := range r.inQuota {
		r.site(target).Queue.Release(r.quotaName(target))
	}
	r.over.Store(true)
}

// contain is deferred by each of the race's goroutines, so that its fault cannot take the other races' agent away.
func (r *runner) contain() {
	if fault := recover(); fault != nil {
		r.log.Error("giving up on a race", "fault", fault, "stack", string(debug.Stack()))
		r.failed.Store(true)
		r.stop()
		r.post(race.Tick{})
	}
}
