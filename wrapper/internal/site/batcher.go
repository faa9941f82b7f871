package site

import (
	"context"
	"sync"
	"time"
)

// A batcher makes one call at a time, for all the items that came while it was busy or resting.
type batcher[Item, Result any] struct {
	ctx  context.Context
	rest time.Duration
	// gather is how long the first item waits for others.
	gather time.Duration
	do     func(context.Context, []Item) (Result, error)

	mu      sync.Mutex
	next    *batch[Item, Result]
	running bool
}

type batch[Item, Result any] struct {
	items  []Item
	done   chan struct{}
	result Result
	err    error
}

func newBatcher[Item, Result any](ctx context.Context, rest time.Duration, do func(context.Context, []Item) (Result, error)) *batcher[Item, Result] {
	return &batcher[Item, Result]{ctx: ctx, rest: rest, do: do}
}

// call returns the result of the whole batch, which the caller must not change.
func (b *batcher[Item, Result]) call(ctx context.Context, items ...Item) (Result, error) {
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

func (b *batcher[Item, Result]) drain() {
	time.Sleep(b.gather)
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
		Sleep(b.ctx, b.rest)
	}
}
