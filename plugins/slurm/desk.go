package main

import (
	"sync"
	"time"
)

// A desk serves requests in batches, one batch at a time.
type desk[Request any] struct {
	mu      sync.Mutex
	waiting []*ticket[Request]

	// serving guards servedAt, the tickets and their requests.
	serving  sync.Mutex
	servedAt time.Time
}

type ticket[Request any] struct {
	request Request
	served  bool
	err     error
}

// atDesk has whichever caller is first in line serve all who wait at the desk with that key, since a connection
// lasts only as long as its call. rest is the least time between two batches, in which the next one gathers.
// It returns the error that concerns the whole batch.
func atDesk[Request any](desks *sync.Map, key string, rest time.Duration, request Request, serve func([]Request) error) error {
	stored, _ := desks.LoadOrStore(key, &desk[Request]{})
	d, own := stored.(*desk[Request]), &ticket[Request]{request: request}
	d.mu.Lock()
	d.waiting = append(d.waiting, own)
	d.mu.Unlock()

	d.serving.Lock()
	defer d.serving.Unlock()
	if own.served {
		return own.err
	}
	time.Sleep(time.Until(d.servedAt.Add(rest)))
	d.mu.Lock()
	tickets := d.waiting
	d.waiting = nil
	d.mu.Unlock()
	batch := make([]Request, len(tickets))
	for i, t := range tickets {
		batch[i] = t.request
	}
	err := serve(batch)
	d.servedAt = time.Now()
	for _, t := range tickets {
		t.served, t.err = true, err
	}
	return err
}
