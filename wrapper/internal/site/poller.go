package site

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"jobrace/shared/job"
	"jobrace/shared/pause"
)

// Prompted queries are held to one each promptEvery, after a first few. Slurm's own optional limiter
// allows two a second.
const (
	promptEvery = time.Second
	promptBurst = 6
	// A query that can wait follows the last by leisureCost for each job that it lists. A loop of submissions thus
	// takes a fixed share of the controller's time and the agent's, however long the queue has grown.
	leisureCost = 5 * time.Millisecond
	// gathering lets prompts that come together share a query.
	gathering = 10 * time.Millisecond
)

// A Poller asks one cluster about all watched jobs at once: once an interval, and when prompted.
type Poller struct {
	query   func(context.Context, []job.Handle) ([]job.Status, error)
	changed pause.Alarm

	mu       sync.Mutex
	watchers map[*watcher]bool
	// intervals counts the watchers that want each.
	intervals        map[time.Duration]int
	prompted, wanted bool
	// sawBlocked says that the last answer had a job that was not eligible.
	sawBlocked bool
}

type watcher struct {
	handle   job.Handle
	interval time.Duration
	tell     func(status job.Status, asOf time.Time, err error)
}

func newPoller(ctx context.Context, query func(context.Context, []job.Handle) ([]job.Status, error)) *Poller {
	p := &Poller{
		query:     query,
		changed:   make(pause.Alarm, 1),
		watchers:  map[*watcher]bool{},
		intervals: map[time.Duration]int{},
	}
	go p.run(ctx)
	return p
}

// Watch calls tell, which must not block, with the result of every query until stop is called, once.
func (p *Poller) Watch(
	handle job.Handle, interval time.Duration, tell func(job.Status, time.Time, error),
) (stop func()) {
	w := &watcher{handle, interval, tell}
	p.change(func() {
		p.watchers[w] = true
		p.intervals[interval]++
	})
	return func() {
		p.change(func() {
			delete(p.watchers, w)
			p.intervals[interval]--
		})
	}
}

// Prompt asks for a query that begins soon, because a job was submitted, started or ended.
func (p *Poller) Prompt() { p.change(func() { p.prompted = true }) }

// PromptAtLeisure is Prompt for a job that nothing waits on yet.
func (p *Poller) PromptAtLeisure() { p.change(func() { p.wanted = true }) }

// PromptForDependents prompts, if any job may be waiting for one that has just ended. It does so
// again later, since a scheduler looks at dependencies only in its next pass.
func (p *Poller) PromptForDependents() {
	for _, delay := range []time.Duration{0, 2 * time.Second, 10 * time.Second} {
		time.AfterFunc(delay, func() { p.change(func() { p.prompted = p.prompted || p.sawBlocked }) })
	}
}

func (p *Poller) change(edit func()) {
	p.mu.Lock()
	edit()
	p.mu.Unlock()
	p.changed.Ring()
}

func (p *Poller) run(ctx context.Context) {
	var last time.Time
	// Every query takes a token, but only a prompted one waits for it.
	budget := rate.NewLimiter(rate.Every(promptEvery), promptBurst)
	retry := pause.Backoff{First: 2 * time.Second}
	var afterFailure time.Duration
	for {
		interval, leisure, prompted := p.demand()
		gap := interval
		switch {
		case afterFailure > 0:
			// A cluster that fails is asked ever more rarely, prompted or not.
			gap = afterFailure
		case prompted:
			untilToken := time.Duration((1 - budget.TokensAt(last)) * float64(promptEvery))
			gap = max(untilToken, leisure)
		}
		var due <-chan time.Time
		if interval > 0 {
			due = time.After(time.Until(last.Add(min(gap, interval))))
		}
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
			continue
		case <-due:
		}
		pause.For(ctx, gathering)
		err := p.ask(ctx)
		last = time.Now()
		budget.ReserveN(last, 1)
		if err == nil {
			retry.Reset()
			afterFailure = 0
		} else {
			retry.Longest = interval
			afterFailure = retry.Next()
		}
	}
}

// demand returns the shortest interval that a watcher wants, or 0 if there is none, and how long a prompt may wait.
func (p *Poller) demand() (interval, leisure time.Duration, prompted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for wanted, watchers := range p.intervals {
		if watchers > 0 && (interval == 0 || wanted < interval) {
			interval = wanted
		}
	}
	if !p.prompted {
		leisure = time.Duration(len(p.watchers)) * leisureCost
	}
	return interval, leisure, p.prompted || p.wanted
}

func (p *Poller) ask(ctx context.Context) error {
	p.mu.Lock()
	watchers := slices.Collect(maps.Keys(p.watchers))
	p.prompted, p.wanted = false, false
	p.mu.Unlock()
	if len(watchers) == 0 {
		return nil
	}
	handles := make([]job.Handle, len(watchers))
	for i, w := range watchers {
		handles[i] = w.handle
	}
	asOf := time.Now()
	statuses, err := p.query(ctx, handles)
	p.mu.Lock()
	p.sawBlocked = slices.ContainsFunc(statuses, func(status job.Status) bool { return status.Blocked != "" })
	p.mu.Unlock()
	for i, w := range watchers {
		if err != nil {
			w.tell(job.Status{}, asOf, err)
		} else {
			w.tell(statuses[i], asOf, nil)
		}
	}
	return err
}
