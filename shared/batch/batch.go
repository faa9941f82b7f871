// Package batch turns many callers' requests into few calls.
package batch

import (
	"context"
	"sync"
	"time"

	"jobrace/shared/pause"
)

// A Batcher makes one call at a time, for all the items that came while it was busy or resting.
type Batcher[Item, Result any] struct {
	ctx  context.Context
	rest time.Duration
	// Gather is how long the first item waits for others.
	Gather time.Duration
	// Burst is how many rests may be skipped. Each must be made up for by as long a time without calls.
	Burst int
	do    func(context.Context, []Item) (Result, error)

	mu      sync.Mutex
	next    *batch[Item, Result]
	running bool
	// restedAt is when all rests so far will have been made up for. It belongs to drain.
	restedAt time.Time
}

type batch[Item, Result any] struct {
	items  []Item
	done   chan struct{}
	result Result
	err    error
}

// New returns a Batcher that rests after each call, and makes its calls under ctx.
func New[Item, Result any](
	ctx context.Context, rest time.Duration, do func(context.Context, []Item) (Result, error),
) *Batcher[Item, Result] {
	return &Batcher[Item, Result]{ctx: ctx, rest: rest, do: do}
}

// Call returns the result of the whole batch, which the caller must not change.
func (b *Batcher[Item, Result]) Call(ctx context.Context, items ...Item) (Result, error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch[Item, Result]{done: make(chan struct{})}
	}
	joined := b.next
	joined.items = append(joined.items, items...)
	if !b.running {
		b.running = true
		go b.drain()
	}
	b.mu.Unlock()
	select {
	case <-joined.done:
		return joined.result, joined.err
	case <-ctx.Done():
		var none Result
		return none, context.Cause(ctx)
	}
}

func (b *Batcher[Item, Result]) drain() {
	time.Sleep(b.Gather)
	for {
		b.mu.Lock()
		current := b.next
		b.next, b.running = nil, current != nil
		b.mu.Unlock()
		if current == nil {
			return
		}
		current.result, current.err = b.do(b.ctx, current.items)
		close(current.done)
		owed := max(time.Until(b.restedAt), 0) + b.rest
		b.restedAt = time.Now().Add(owed)
		pause.For(b.ctx, owed-time.Duration(b.Burst)*b.rest)
	}
}
