package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/ui"
)

// A progressBar draws one transfer on one line of a terminal.
type progressBar struct {
	to    io.Writer
	title string

	mu          sync.Mutex
	done, total int64
	drawnAt     time.Time
}

// newProgressBar returns one that draws only if it is wanted, and standard error is a terminal.
func newProgressBar(title string, wanted bool) *progressBar {
	if wanted && ui.IsTerminal(os.Stderr) {
		return &progressBar{to: os.Stderr, title: title}
	}
	return &progressBar{to: io.Discard, title: title}
}

func (b *progressBar) Expect(bytes int64)  { b.add(0, bytes) }
func (b *progressBar) Advance(bytes int64) { b.add(bytes, 0) }

func (b *progressBar) add(done, total int64) {
	const width, redrawEvery = 24, 100 * time.Millisecond
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done, b.total = b.done+done, b.total+total
	if b.total == 0 || b.done < b.total && time.Since(b.drawnAt) < redrawEvery {
		return
	}
	shown := min(max(b.done, 0), b.total)
	fmt.Fprintf(b.to, "\r%s [%-*s] %3d%% of %s\x1b[K",
		b.title, width, strings.Repeat("#", int(width*shown/b.total)), 100*shown/b.total, federation.FormatSize(b.total))
	b.drawnAt = time.Now()
}

func (b *progressBar) erase() {
	if !b.drawnAt.IsZero() {
		fmt.Fprint(b.to, "\r\x1b[K")
	}
}
