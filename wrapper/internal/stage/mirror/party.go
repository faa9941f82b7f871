package mirror

import (
	"slices"
	"sync"
	"time"
)

// A party is the runs that one fetch serves: the tasks of an array that have come to wait for it together.
type party struct {
	Run
	labels []string
	// These belong to whoever holds the turn to fetch.
	served  bool
	remarks []string
	err     error
}

// A lobby holds the parties that may still be joined.
type lobby struct {
	mu      sync.Mutex
	parties map[string]*party
}

func (l *lobby) join(run Run) *party {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.parties[run.Array]
	if p == nil {
		p = &party{Run: run}
		if l.parties == nil {
			l.parties = map[string]*party{}
		}
		if run.Array != "" {
			l.parties[run.Array] = p
		}
	}
	p.labels, p.Streams = append(p.labels, run.Label), slices.Concat(p.Streams, run.Streams)
	p.Began = slices.MinFunc([]time.Time{p.Began, run.Began}, time.Time.Compare)
	if run.Ended.IsZero() || !p.Ended.IsZero() && run.Ended.After(p.Ended) {
		p.Ended = run.Ended
	}
	if run.Until.IsZero() || !p.Until.IsZero() && run.Until.After(p.Until) {
		p.Until = run.Until
	}
	return p
}

func (l *lobby) close(p *party) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.parties[p.Array] == p {
		delete(l.parties, p.Array)
	}
}
