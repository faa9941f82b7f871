package store

import (
	"fmt"
	"os"
	"sync"
	"time"

	"jobrace/wrapper/internal/race"
)

const (
	// A transfer that is over within gaugeEvery writes nothing.
	gaugeEvery = 250 * time.Millisecond
	// gaugeLife hides what a killed agent has left.
	gaugeLife = time.Minute
)

// A Gauge shows other processes how far one transfer has come. It is a mirror.Progress.
type Gauge struct {
	file string

	mu      sync.Mutex
	copy    race.Copy
	shownAt time.Time
}

// Gauge returns one for a transfer between this race and a cluster.
func (r Race) Gauge(cluster string) *Gauge {
	return &Gauge{file: r.file("copying." + cluster), shownAt: time.Now()}
}

// Expect adds to the bytes that are to move.
func (g *Gauge) Expect(bytes int64) { g.add(0, bytes) }

// Advance adds to those that have.
func (g *Gauge) Advance(bytes int64) { g.add(bytes, 0) }

func (g *Gauge) add(done, total int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.copy.Done, g.copy.Total = g.copy.Done+done, g.copy.Total+total
	due := time.Since(g.shownAt) >= gaugeEvery || total != 0 && g.copy.Total >= worthShowing
	if g.file == "" || g.copy.Total == 0 || !due {
		return
	}
	// It need not be durable, and must not slow the transfer.
	g.shownAt = time.Now()
	if os.WriteFile(g.file+"~", fmt.Append(nil, g.copy.Done, g.copy.Total), 0o600) == nil {
		_ = os.Rename(g.file+"~", g.file)
	}
}

// worthShowing is the size of a transfer that is shown from its start.
const worthShowing = 1 << 20

// Close ends the showing.
func (g *Gauge) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	os.Remove(g.file)
	g.file = ""
}

// addCopies notes on the siblings what the gauges show.
func (r Race) addCopies(summary race.Summary) {
	for i, sibling := range summary.Siblings {
		if sibling.State != race.Submitting && summary.State != race.Fetching && !sibling.AtGate {
			continue
		}
		var c race.Copy
		file := r.file("copying." + sibling.Cluster)
		if time.Since(written(file)) > gaugeLife {
			continue
		}
		content, _ := os.ReadFile(file)
		if _, err := fmt.Sscan(string(content), &c.Done, &c.Total); err == nil && c.Total > 0 {
			c.Done, summary.Siblings[i].Copy = min(max(c.Done, 0), c.Total), &c
		}
	}
}
