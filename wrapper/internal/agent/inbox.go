package agent

import (
	"runtime/debug"
	"sync"

	"jobrace/wrapper/internal/race"
)

// A message is an event, and the operation that ended with it, if one did.
type message struct {
	event race.Event
	ended *operation
}

// An inbox holds a race's messages. A race has a goroutine only while there are some, so that waiting costs little memory.
type inbox struct {
	mu       sync.Mutex
	messages []message
	// unattended says that the next message must start a goroutine. It is false until the race is first attended.
	unattended bool
}

func (r *runner) post(event race.Event) { r.send(message{event: event}) }

func (r *runner) send(m message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over.Load() {
		return
	}
	if r.messages = append(r.messages, m); r.unattended {
		r.unattended = false
		go r.attend()
	}
}

func (r *runner) hasMail() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.messages) > 0
}

func (r *runner) receive() (m message, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unattended = len(r.messages) == 0; r.unattended {
		r.messages = nil
		return m, false
	}
	m, r.messages[0], r.messages = r.messages[0], m, r.messages[1:]
	return m, true
}

// attend empties the inbox, taking turns with other races.
func (r *runner) attend() {
	for m, found := r.receive(); found; m, found = r.receive() {
		if !r.takeTurn(m) {
			r.retire()
			return
		}
	}
}

func (r *runner) takeTurn(m message) (goesOn bool) {
	r.agent.turns <- struct{}{}
	defer func() { <-r.agent.turns }()
	defer r.contain()
	return r.ctx.Err() == nil && r.handle(m)
}

func (r *runner) retire() {
	r.stop()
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
