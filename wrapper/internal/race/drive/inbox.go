package drive

import (
	"sync"

	"jobrace/wrapper/internal/race"
)

// A Message is an event, and the operation that ended with it, if one did.
type Message struct {
	Event race.Event
	Ended *Operation
}

// A Mailbox posts an event to another race's driver, and sees to it that the driver advances.
type Mailbox func(race.Event)

type inbox struct {
	mu       sync.Mutex
	messages []Message
	// attended says that somebody calls Advance, or is about to.
	attended, closed bool
}

// Post adds a message. It reports whether the driver was idle, in which case the caller must have it advance.
func (b *inbox) Post(m Message) (wasIdle bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	wasIdle = !b.attended
	b.messages, b.attended = append(b.messages, m), true
	return wasIdle
}

// close drops all messages, and those to come.
func (b *inbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages, b.closed = nil, true
}

func (b *inbox) hasMail() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.messages) > 0
}

func (b *inbox) take() (m Message, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.messages) == 0 {
		b.messages, b.attended = nil, false
		return m, false
	}
	m, b.messages[0] = b.messages[0], Message{}
	b.messages = b.messages[1:]
	return m, true
}
