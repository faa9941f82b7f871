package agent

import (
	"runtime/debug"
	"time"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
)

func (r *runner) post(event race.Event) { r.send(drive.Message{Event: event}) }

func (r *runner) send(m drive.Message) {
	if r.driver.Post(m) {
		r.agent.turns.add(r.attend)
	}
}

// attend takes one turn, and asks for the next until the inbox is empty.
func (r *runner) attend() {
	switch r.takeTurn() {
	case drive.Idle:
	case drive.Over:
		r.retire()
	case drive.Blocked:
		if !r.warned {
			r.log.Warn("cannot store the race", "error", r.driver.Err())
		}
		r.warned = true
		time.AfterFunc(drive.RetryPause, func() { r.agent.turns.add(r.attend) })
	default:
		r.warned = false
		r.agent.turns.add(r.attend)
	}
}

// takeTurn deals with one message, as far as that is possible.
func (r *runner) takeTurn() (progress drive.Progress) {
	r.agent.stepping.RLock()
	defer r.agent.stepping.RUnlock()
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
	r.driver.Abandon()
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
