package mirror

import (
	"slices"
	"sync"
	"time"
)

// A fetchGroup is the runs that one fetch serves: the tasks of an array that have come to wait for it together.
type fetchGroup struct {
	Run
	labels []string
	// These belong to whoever holds the turn to fetch.
	served  bool
	remarks []string
	err     error
}

// fetchGroups holds the groups that may still be joined.
type fetchGroups struct {
	mu      sync.Mutex
	byArray map[string]*fetchGroup
}

func (g *fetchGroups) join(run Run) *fetchGroup {
	g.mu.Lock()
	defer g.mu.Unlock()
	group := g.byArray[run.Array]
	if group == nil {
		group = &fetchGroup{Run: run}
		if g.byArray == nil {
			g.byArray = map[string]*fetchGroup{}
		}
		if run.Array != "" {
			g.byArray[run.Array] = group
		}
	}
	group.labels, group.Streams = append(group.labels, run.Label), slices.Concat(group.Streams, run.Streams)
	group.Began = slices.MinFunc([]time.Time{group.Began, run.Began}, time.Time.Compare)
	if run.Ended.IsZero() || !group.Ended.IsZero() && run.Ended.After(group.Ended) {
		group.Ended = run.Ended
	}
	if run.Until.IsZero() || !group.Until.IsZero() && run.Until.After(group.Until) {
		group.Until = run.Until
	}
	return group
}

func (g *fetchGroups) close(group *fetchGroup) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byArray[group.Array] == group {
		delete(g.byArray, group.Array)
	}
}
