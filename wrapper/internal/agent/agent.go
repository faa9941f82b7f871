// Package agent is the user's background process. It carries out what package race decides, and knows no scheduler.
package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"jobrace/shared/pause"
	"jobrace/wrapper/internal/agent/outputfile"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
)

const (
	// scanEvery bounds how long work from a shim on another node waits.
	scanEvery = time.Second
	beatEvery = 10 * time.Second
	// idleLimit keeps connections open between the submissions of a loop or a workflow engine.
	idleLimit = 10 * time.Second
	// scanCost is the delay between two scans, for each race that they list.
	scanCost = 50 * time.Microsecond
	// shimExit leaves the processor to the shim that has woken the agent, for which the user is still waiting.
	shimExit = 5 * time.Millisecond
	// Once there are manyRaces the heap is mostly theirs, and may grow by thriftyGrowth percent instead of doubling.
	manyRaces, thriftyGrowth = 2000, 50
)

type agent struct {
	// ctx ends when the agent stops serving.
	ctx    context.Context
	store  store.Store
	lease  store.Holder
	stager *stage.Stager
	log    *slog.Logger

	runners map[string]*runner
	// live holds the same runners for one another, and nudged asks for a scan.
	live   sync.Map
	nudged pause.Alarm
	// abandoned holds the races that cannot be read. The next agent tries them again.
	abandoned map[string]bool
	files     outputfile.Watcher
	turns     turns
	// stepping is held for reading during each step.
	stepping sync.RWMutex
	// loaded is the record of the latest race to be taken up.
	loaded heldRecord
	// disabled holds the clusters that the user has taken out, as the races were last told.
	disabled map[string]string
	// transfers holds the pulls and pushes that have been taken up.
	transfers map[store.TransferRequest]transfer
	// newest is the time of the submission whose SSH agent is in use.
	newest time.Time
}

// Run serves the store's races until it is idle, loses its lease, or ctx ends.
// It returns at once if another agent is serving.
func Run(ctx context.Context, st store.Store, log *slog.Logger) error {
	closeInheritedFiles()
	for {
		idle, err := serve(ctx, st, log)
		if errors.Is(err, store.ErrLeaseTaken) {
			return nil
		}
		if err != nil || !idle {
			return err
		}
	}
}

// serve holds the lease once. It reports whether work came in while it was giving the lease up:
// a shim that saw it alive just then has started no other agent.
func serve(ctx context.Context, st store.Store, log *slog.Logger) (again bool, err error) {
	previous, alive := st.Agent()
	if alive {
		return false, store.ErrLeaseTaken
	}
	host, err := os.Hostname()
	if err != nil {
		return false, err
	}
	me := store.Holder{Host: host, PID: os.Getpid()}
	if me.Runtime, err = site.NewRuntimeDir(); err != nil {
		return false, err
	}
	defer os.RemoveAll(me.Runtime)
	wakePipe, wakes, err := openWakePipe(me.WakePipe())
	if err != nil {
		return false, err
	}
	defer wakePipe.Close()
	if me, err = st.TakeLease(previous, me); err != nil {
		return false, err
	}
	if previous.IsHere() && strings.HasPrefix(filepath.Base(previous.Runtime), "jobrace-") {
		_ = os.RemoveAll(previous.Runtime)
	}

	log.Info("agent started", "host", host, "pid", me.PID)
	a := &agent{
		store:     st,
		lease:     me,
		stager:    stage.New(st, me.Runtime, os.Stderr),
		log:       log,
		runners:   map[string]*runner{},
		nudged:    make(pause.Alarm, 1),
		abandoned: map[string]bool{},
		transfers: map[store.TransferRequest]transfer{},
	}
	ctx, stop := context.WithCancel(ctx)
	a.ctx = ctx
	st.Reserve()
	var tidying sync.WaitGroup
	tidying.Go(func() { a.tidy(ctx) })
	idle := a.loop(ctx, wakes)
	stop()
	tidying.Wait()
	a.awaitSteps()
	a.stager.Close()
	log.Info("agent stopped", "pid", me.PID, "idle", idle)
	if err := st.Vacate(me); err != nil || !idle {
		return false, err
	}
	active, err := st.Active()
	maps.DeleteFunc(active, func(key string, _ bool) bool { return a.abandoned[key] })
	return len(active) > 0, err
}

// loop reports whether it ended for lack of work.
func (a *agent) loop(ctx context.Context, wakes pause.Alarm) bool {
	ticker := time.NewTicker(scanEvery)
	defer ticker.Stop()
	busyAt := time.Now()
	var beatAt time.Time
	beThrifty := sync.OnceFunc(func() { debug.SetGCPercent(thriftyGrowth) })
	for a.store.Holds(a.lease) {
		if time.Since(beatAt) > beatEvery {
			beatAt = time.Now()
			if err := a.store.Beat(); err != nil {
				a.log.Warn("cannot renew the lease", "error", err)
			}
		}
		a.scan()
		if len(a.runners) >= manyRaces {
			beThrifty()
		}
		if kept := a.store.IsKept(); kept || len(a.runners) > 0 {
			busyAt = time.Now()
		} else if time.Since(busyAt) > idleLimit {
			return true
		}
		// The delay turns a burst of submissions into a few scans.
		pause.For(ctx, max(10*time.Millisecond, time.Duration(len(a.runners))*scanCost))
		select {
		case <-ctx.Done():
			return false
		case <-wakes:
			pause.For(ctx, shimExit)
		case <-a.nudged:
		case <-ticker.C:
		}
	}
	return false
}

// awaitSteps returns when no race is in the middle of a step. None begins another once ctx has ended.
func (a *agent) awaitSteps() {
	a.stepping.Lock()
	defer a.stepping.Unlock()
}

// scan takes up new races and passes on requests.
func (a *agent) scan() {
	for key, r := range a.runners {
		if r.over.Load() {
			delete(a.runners, key)
			a.live.Delete(key)
			if r.failed.Load() {
				a.abandoned[key] = true
			}
		} else if !r.record().Spreads() {
			continue
		} else if request, asked := r.files.TakeThrottleRequest(); asked {
			r.post(request)
		}
	}
	active, err := a.store.Active()
	if err != nil {
		a.log.Warn("cannot list the races", "error", err)
	}
	var keys []string
	for key := range active {
		if a.runners[key] == nil && !a.abandoned[key] {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(x, y string) int { return a.store.Race(x).Compare(a.store.Race(y)) })
	// All new races take their places in the quotas before any of them can apply for one.
	var fresh []*runner
	for _, key := range keys {
		r, err := a.load(key)
		if err != nil {
			a.log.Error("cannot take up a race", "race", key, "error", err)
			a.abandoned[key] = true
			continue
		}
		a.runners[key], fresh = r, append(fresh, r)
		a.live.Store(key, r)
	}
	for key, cancelled := range active {
		if r := a.runners[key]; cancelled && r != nil && !r.toldToCancel {
			r.toldToCancel = true
			r.post(race.CancelAsked{})
		}
	}
	for _, key := range a.store.StayHomeRequests() {
		if r := a.runners[key]; r != nil && !r.toldToStayHome {
			if reason := r.files.AskedToStayHome(); reason != "" {
				r.toldToStayHome = true
				r.post(race.StayHomeAsked{Reason: reason})
			}
		}
	}
	for _, cluster := range a.store.TakeLookRequests() {
		a.stager.Prompt(cluster)
	}
	a.scanTransfers()
	a.noteAbsences(fresh)
	for _, r := range fresh {
		a.turns.add(r.attend)
	}
}

func (a *agent) load(key string) (*runner, error) {
	files := a.store.Race(key)
	record, err := files.Record()
	if err != nil {
		return nil, err
	}
	state, err := files.State(record)
	damaged := errors.As(err, &store.DamagedError{})
	if damaged {
		a.log.Warn("rebuilding a race from its claims", "race", key, "error", err)
	} else if err != nil {
		return nil, err
	}
	claims, err := files.Claims()
	if err == nil {
		err = record.CheckClaims(claims)
	}
	if err != nil {
		return nil, err
	}
	if record.SSHAgent != "" && record.SubmittedAt.After(a.newest) {
		if _, err := os.Stat(record.SSHAgent); err == nil && os.Setenv("SSH_AUTH_SOCK", record.SSHAgent) == nil {
			a.newest = record.SubmittedAt
		}
	}
	r := newRunner(a, files, record, state, claims)
	if encoded, err := store.EncodeState(state); err == nil && !damaged {
		r.saved = sha256.Sum256(encoded)
	}
	return r, nil
}

// openWakePipe makes the named pipe by which shims wake the agent and know that it lives.
func openWakePipe(name string) (*os.File, pause.Alarm, error) {
	if err := unix.Mkfifo(name, 0o600); err != nil {
		return nil, nil, &os.PathError{Op: "mkfifo", Path: name, Err: err}
	}
	// Holding the write end too keeps a read from ending when a shim closes its own.
	wakePipe, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	wakes := make(pause.Alarm, 1)
	go func() {
		for buffer := make([]byte, 4096); ; {
			if _, err := wakePipe.Read(buffer); err != nil {
				return
			}
			wakes.Ring()
		}
	}()
	return wakePipe, wakes, nil
}

// closeInheritedFiles lets go of the pipes and locks of whatever ran the shim, which would otherwise
// wait for the agent. Go marks all of its own files close-on-exec.
func closeInheritedFiles() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
}
