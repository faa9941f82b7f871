// Package pause waits, for no longer than a context lasts.
package pause

import (
	"context"
	"time"
)

// For reports whether the time passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// A Backoff is a series of pauses, each twice the last, from First up to Longest.
type Backoff struct {
	First, Longest time.Duration
	last           time.Duration
}

// Next returns the next pause of the series.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Longest)
	return b.last
}

// Wait is For with the next pause.
func (b *Backoff) Wait(ctx context.Context) bool { return For(ctx, b.Next()) }

// Reset begins the series anew.
func (b *Backoff) Reset() { b.last = 0 }

// Until looks at once and then at each interval, and reports whether the condition held before patience ran out.
func Until(patience, interval time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(interval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// An Alarm ends a wait, however often it was rung meanwhile. It needs a capacity of 1.
type Alarm chan struct{}

// Ring never blocks.
func (a Alarm) Ring() {
	select {
	case a <- struct{}{}:
	default:
	}
}
