package agent

import (
	"container/list"
	"sync"
)

// mostTurns bounds the races that take a step at once, since each one that waits for the disk takes a thread.
const mostTurns = 8

// turns runs functions in the order in which they were added, mostTurns at a time. One that waits has no goroutine,
// since a single query may bring news for every race.
type turns struct {
	mu      sync.Mutex
	waiting list.List
	workers int
}

func (t *turns) add(turn func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting.PushBack(turn)
	if t.workers < mostTurns {
		t.workers++
		go func() {
			for turn := t.next(); turn != nil; turn = t.next() {
				turn()
			}
		}()
	}
}

// next returns nil to a worker that must end.
func (t *turns) next() func() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting.Len() == 0 {
		t.workers--
		return nil
	}
	return t.waiting.Remove(t.waiting.Front()).(func())
}
