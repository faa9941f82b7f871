package site

import (
	"context"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"jobrace/shared/batch"
	"jobrace/shared/gate"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
)

// rescanEvery bounds the delay when a ring is missed, or a link shows later than its ring.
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
	var scanned time.Time
	every := rescanEvery
	retry := pause.Backoff{First: time.Second, Longest: 15 * time.Second}
	for subscribers := l.present(); subscribers != nil; subscribers = l.present() {
		var err error
		if time.Since(scanned) >= every {
			scanned = time.Now()
			every, err = l.scan(subscribers)
		} else {
			var reading string
			reading, err = l.awaitBell(subscribers, bell)
			if reading != bell {
				bell, scanned = reading, time.Time{}
			}
		}
		if err == nil {
			retry.Reset()
			continue
		}
		for _, s := range subscribers {
			s.hear(gate.Signals{}, err)
		}
		retry.Wait(l.ctx)
		scanned = time.Time{}
	}
}

// awaitBell returns the bell's reading. A few subscribers hear of a ring at once;
// a scan must still follow, for those that came meanwhile.
func (l *Listener) awaitBell(subscribers []*subscriber, last string) (string, error) {
	parent := path.Dir(subscribers[0].folder)
	if len(subscribers) > fewFolders {
		return gate.AwaitBell(l.ctx, l.runner, parent, last)
	}
	reading, signals, err := gate.AwaitSignals(l.ctx, l.runner, parent, last, foldersOf(subscribers))
	for _, s := range subscribers {
		if seen, listed := signals[s.folder]; listed && err == nil {
			s.hear(seen, nil)
		}
	}
	return reading, err
}

func foldersOf(subscribers []*subscriber) []string {
	folders := make([]string, len(subscribers))
	for i, s := range subscribers {
		folders[i] = s.folder
	}
	return folders
}

// scan returns how soon the next one is due.
func (l *Listener) scan(subscribers []*subscriber) (time.Duration, error) {
	signals, err := l.readings.Call(l.ctx, foldersOf(subscribers)...)
	if err != nil {
		return rescanEvery, err
	}
	next := max(rescanEvery, time.Duration(len(subscribers))*rescanCost)
	for _, s := range subscribers {
		seen := signals[s.folder]
		s.hear(seen, nil)
		if seen.Journal && seen.Start == gate.Began {
			next = journalRescan
		}
	}
	return next, nil
}
