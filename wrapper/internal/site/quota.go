package site

import (
	"container/list"
	"sync"
)

// A Quota admits holders first come, first served, while there are fewer than the newcomer's limit.
type Quota struct {
	mu      sync.Mutex
	holders map[string]bool
	// waiting holds the applicants in order, and places finds them by name.
	waiting list.List
	places  map[string]*list.Element
}

type applicant struct {
	name     string
	limit    int
	admitted func()
}

// Apply calls admitted, which must not block or use the quota, once name holds a place.
// It reports whether that was at once. Release ends the place or the wait.
func (q *Quota) Apply(name string, limit int, admitted func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.holders[name] {
		admitted()
		return true
	}
	q.withdraw(name)
	if q.places == nil {
		q.places = map[string]*list.Element{}
	}
	q.places[name] = q.waiting.PushBack(applicant{name, limit, admitted})
	q.admit()
	return q.holders[name]
}

// Hold gives name a place whatever the limit, for a sibling that is in the queue already.
func (q *Quota) Hold(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hold(name)
}

// Release frees name's place, or ends its wait.
func (q *Quota) Release(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.holders, name)
	q.withdraw(name)
	q.admit()
}

func (q *Quota) hold(name string) {
	if q.holders == nil {
		q.holders = map[string]bool{}
	}
	q.holders[name] = true
}

func (q *Quota) withdraw(name string) {
	if place := q.places[name]; place != nil {
		q.waiting.Remove(place)
		delete(q.places, name)
	}
}

func (q *Quota) admit() {
	for q.waiting.Len() > 0 {
		a := q.waiting.Front().Value.(applicant)
		if len(q.holders) >= a.limit {
			return
		}
		q.withdraw(a.name)
		q.hold(a.name)
		a.admitted()
	}
}
