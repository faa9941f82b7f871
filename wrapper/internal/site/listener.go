package site

import (
	"context"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"jobrace/shared/batch"
	"jobrace/shared/gate"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
)

// The bell is read ever more rarely while nothing happens on a cluster; schedulers' guesses at a start are no guide.
// After a ring or a new folder the pause is the shortest for briskFor, in which a scheduler has usually made its next
// pass. It then grows by a hundredth of the time that goes by.
const (
	briskFor      = 30 * time.Second
	pauseShare    = 100
	shortestPause = 50 * time.Millisecond
	longestPause  = 2 * time.Second
)

// rescanEvery bounds the delay when a link shows later than its ring.
// journalRescan takes its place while a job runs whose end rings no bell.
const (
	rescanEvery   = 5 * time.Second
	journalRescan = time.Second
	// rescanCost spares the filesystem when there are many folders.
	rescanCost = 30 * time.Millisecond
	// Up to fewFolders are named in each wait for the bell. More would load the link every second.
	fewFolders = 8
)

// A Listener follows the gates of one cluster through its filesystem, at no cost to the scheduler.
type Listener struct {
	ctx      context.Context
	runner   remote.Runner
	readings *batch.Batcher[string, map[string]gate.Signals]

	mu          sync.Mutex
	subscribers map[*subscriber]bool
	running     bool
	// stirredAt is when something last happened. stirred ends a pause, and doubted asks for a scan.
	stirredAt time.Time
	stirred   pause.Alarm
	doubted   atomic.Bool
	longest   time.Duration
}

type subscriber struct {
	folder string
	tell   func(gate.Signals, error)

	mu sync.Mutex
	// heard is the last reading, or nil after a failure.
	heard *gate.Signals
}

func (s *subscriber) hear(signals gate.Signals, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.heard != nil && *s.heard == signals {
		return
	}
	s.heard = &signals
	if err != nil {
		s.heard = nil
	}
	s.tell(signals, err)
}

func newListener(ctx context.Context, runner remote.Runner) *Listener {
	observe := func(ctx context.Context, folders []string) (map[string]gate.Signals, error) {
		return gate.Observe(ctx, runner, folders)
	}
	return &Listener{
		ctx:         ctx,
		runner:      runner,
		readings:    batch.New(ctx, 0, observe),
		subscribers: map[*subscriber]bool{},
		stirred:     make(pause.Alarm, 1),
		longest:     longestPause,
	}
}

// Read returns a folder's signals as they are now.
func (l *Listener) Read(ctx context.Context, folder string) (gate.Signals, error) {
	signals, err := l.readings.Call(ctx, folder)
	return signals[folder], err
}

// Listen calls tell, which must not block, with each new reading of the folder until ctx ends.
func (l *Listener) Listen(ctx context.Context, folder string, tell func(gate.Signals, error)) {
	s := &subscriber{folder: folder, tell: tell}
	l.stir()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers[s] = true
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.subscribers, s)
	})
	if !l.running {
		l.running = true
		go l.run()
		return
	}
	// The gate may have rung already.
	go func() {
		if signals, err := l.Read(ctx, folder); err == nil {
			s.hear(signals, nil)
		}
	}()
}

// Expect says that the scheduler has started a job. If nothing has been heard for a while its ring may have been lost,
// and all folders are read.
func (l *Listener) Expect() {
	if l.calm() > shortestPause {
		l.doubted.Store(true)
		l.stir()
	}
}

// Heed keeps the pauses to a quarter of a gate's time-out from now on.
func (l *Listener) Heed(gateTimeout time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if gateTimeout > 0 {
		l.longest = min(l.longest, gateTimeout/4)
	}
}

func (l *Listener) stir() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stirredAt = time.Now()
	l.stirred.Ring()
}

// BellPause is the pause that a time without news calls for. It may be less than shortestPause, or negative.
func BellPause(withoutNews time.Duration) time.Duration {
	return min((withoutNews-briskFor)/pauseShare, longestPause)
}

// calm is the present BellPause, as far as the gates' time-outs allow.
func (l *Listener) calm() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(BellPause(time.Since(l.stirredAt)), l.longest)
}

// present returns the subscribers. Finding none ends the run.
func (l *Listener) present() []*subscriber {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = len(l.subscribers) > 0 && l.ctx.Err() == nil
	if !l.running {
		return nil
	}
	return slices.Collect(maps.Keys(l.subscribers))
}

func (l *Listener) run() {
	var bell string
	var scanAt time.Time
	retry := pause.Backoff{First: time.Second, Longest: 15 * time.Second}
	for subscribers := l.present(); subscribers != nil; subscribers = l.present() {
		var err error
		if l.doubted.Swap(false) || !time.Now().Before(scanAt) {
			scanAt, err = l.scan(subscribers)
		} else {
			bell, scanAt, err = l.awaitBell(subscribers, bell, scanAt)
		}
		if err == nil {
			retry.Reset()
			continue
		}
		for _, s := range subscribers {
			s.hear(gate.Signals{}, err)
		}
		retry.Wait(l.ctx)
		scanAt = time.Time{}
	}
}

// awaitBell returns the bell's reading, and when the next scan is due. A few subscribers hear of a ring without one.
func (l *Listener) awaitBell(subscribers []*subscriber, last string, scanAt time.Time) (string, time.Time, error) {
	var named []string
	if len(subscribers) <= fewFolders {
		named = foldersOf(subscribers)
	}
	gap := max(l.calm(), shortestPause)
	reading, signals, err := gate.AwaitBell(l.ctx, l.runner, path.Dir(subscribers[0].folder), last, gap, named)
	switch {
	case err != nil:
		return last, scanAt, err
	case reading == last:
		// This pause is taken here, where a new subscriber can end it.
		select {
		case <-time.After(gap):
		case <-l.stirred:
		case <-l.ctx.Done():
		}
		return last, scanAt, nil
	}
	l.stir()
	if named == nil {
		return reading, time.Time{}, nil
	}
	scanAt = l.deliver(subscribers, signals)
	if slices.ContainsFunc(l.everyone(), func(s *subscriber) bool { return !slices.Contains(subscribers, s) }) {
		scanAt = time.Time{}
	}
	return reading, scanAt, nil
}

func (l *Listener) everyone() []*subscriber {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.subscribers))
}

func foldersOf(subscribers []*subscriber) []string {
	folders := make([]string, len(subscribers))
	for i, s := range subscribers {
		folders[i] = s.folder
	}
	return folders
}

// scan returns when the next one is due.
func (l *Listener) scan(subscribers []*subscriber) (time.Time, error) {
	signals, err := l.readings.Call(l.ctx, foldersOf(subscribers)...)
	if err != nil {
		return time.Time{}, err
	}
	return l.deliver(subscribers, signals), nil
}

// deliver passes on a reading of all folders, and returns when the next is due. As the bell slows down so do the
// scans, which then list one folder for every two readings of it at most.
func (l *Listener) deliver(subscribers []*subscriber, signals map[string]gate.Signals) time.Time {
	folders := time.Duration(len(subscribers))
	next := max(rescanEvery, folders*rescanCost, max(2*folders, 10)*l.calm())
	for _, s := range subscribers {
		seen := signals[s.folder]
		s.hear(seen, nil)
		if seen.Journal && seen.Start == gate.Began {
			next = journalRescan
		}
	}
	return time.Now().Add(next)
}
