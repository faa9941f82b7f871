package ui

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// A ProgressBar draws one transfer on one line of a terminal.
type ProgressBar struct {
	to    io.Writer
	title string

	mu          sync.Mutex
	done, total int64
	drawnAt     time.Time
}

// NewProgressBar returns one that draws only if it is wanted, and standard error is a terminal.
func NewProgressBar(title string, wanted bool) *ProgressBar {
	if wanted && IsTalking() {
		return &ProgressBar{to: os.Stderr, title: title}
	}
	return &ProgressBar{to: io.Discard, title: title}
}

// Expect adds to the bytes that are to move.
func (b *ProgressBar) Expect(bytes int64) { b.add(0, bytes) }

// Advance adds to those that have moved.
func (b *ProgressBar) Advance(bytes int64) { b.add(bytes, 0) }

func (b *ProgressBar) add(done, total int64) {
	const width, redrawEvery = 24, 100 * time.Millisecond
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done, b.total = b.done+done, b.total+total
	if b.total == 0 || b.done < b.total && time.Since(b.drawnAt) < redrawEvery {
		return
	}
	fmt.Fprintf(b.to, "\r%s %s\x1b[K", b.title, transfer(min(max(b.done, 0), b.total), b.total, width))
	b.drawnAt = time.Now()
}

// Erase takes the bar off the screen.
func (b *ProgressBar) Erase() {
	if !b.drawnAt.IsZero() {
		fmt.Fprint(b.to, "\r\x1b[K")
	}
}
