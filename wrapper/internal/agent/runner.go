package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/store"
)

// diskRetry is the pause before a write to the state folder is tried again. Meanwhile the race stands still.
const diskRetry = 2 * time.Second

// A runner drives one race: it steps the state, stores it, and then starts and stops effects to match.
type runner struct {
	agent  *agent
	files  store.Race
	record store.Record
	log    *slog.Logger

	// These belong to the runner's goroutine.
	state    race.State
	saved    []byte
	underWay map[race.Effect]*task
	inQuota  []bool
	listed   bool
	// told is what a task's array has last been told.
	told race.News
	// stale says that no agent has followed the race for a while.
	stale bool

	mu    sync.Mutex
	inbox []message
	mail  chan struct{}

	// These belong to the agent's loop.
	toldToCancel, toldToStayHome bool

	stop         context.CancelFunc
	failed, over atomic.Bool
}

// A message is an event, and the task that ended with it, if one did.
type message struct {
	event race.Event
	ended *task
}

func newRunner(a *agent, files store.Race, record store.Record, state race.State, claims []race.Claim) *runner {
	r := &runner{
		agent: a, files: files, record: record, state: state, log: a.log.With("job", record.Job.ID),
		underWay: map[race.Effect]*task{}, inQuota: make([]bool, len(state.Lanes)), mail: make(chan struct{}, 1),
		stale: time.Since(record.SubmittedAt) > 2*scanEvery || len(state.Attempts) > 0,
	}
	r.post(race.Resumed{Claims: claims})
	r.syncQuotas(nil)
	a.sites.Track(record, state)
	return r
}

func (r *runner) post(event race.Event) { r.send(message{event: event}) }

func (r *runner) send(m message) {
	r.mu.Lock()
	r.inbox = append(r.inbox, m)
	r.mu.Unlock()
	select {
	case r.mail <- struct{}{}:
	default:
	}
}

func (r *runner) hasMail() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.inbox) > 0
}

func (r *runner) receive(ctx context.Context) (message, bool) {
	for ctx.Err() == nil {
		r.mu.Lock()
		if len(r.inbox) > 0 {
			m := r.inbox[0]
			r.inbox = r.inbox[1:]
			r.mu.Unlock()
			return m, true
		}
		r.mu.Unlock()
		select {
		case <-r.mail:
		case <-ctx.Done():
		}
	}
	return message{}, false
}

// contain is deferred by each of the race's goroutines, so that its fault cannot take the other races' agent away.
func (r *runner) contain() {
	if fault := recover(); fault != nil {
		r.log.Error("giving up on a race", "fault", fault, "stack", string(debug.Stack()))
		r.failed.Store(true)
		r.stop()
	}
}

func (r *runner) atDisk(write func()) {
	r.agent.writing <- struct{}{}
	defer func() { <-r.agent.writing }()
	write()
}

func (r *runner) run(ctx context.Context) {
	ctx, r.stop = context.WithCancel(ctx)
	defer func() {
		r.stop()
		for lane := range r.inQuota {
			r.site(lane).Queue.Release(r.quotaName(lane))
		}
		r.over.Store(true)
	}()
	defer r.contain()
	r.atDisk(r.files.Flush)
	for {
		m, ok := r.receive(ctx)
		if !ok {
			return
		}
		if m.ended != nil && r.underWay[m.ended.effect] == m.ended {
			m.ended.stop()
			delete(r.underWay, m.ended.effect)
		}
		if r.state.Array != nil && r.hasMail() {
			// An array hears from many tasks at once, and is stored once for all.
			r.state, _ = race.Step(r.state, time.Now().UTC(), m.event)
			continue
		}
		effects, ok := r.step(ctx, m.event)
		if !ok {
			return
		}
		r.agent.sites.Track(r.record, r.state)
		if len(effects) == 0 {
			r.log.Info("settled", "state", r.state.Summary().State)
			r.files.Settle()
			r.tellArray(m.event, true)
			return
		}
		r.tellArray(m.event, false)
		r.reconcile(ctx, effects)
	}
}

// step applies an event and any claim that follows from it. It fails only when the agent is to stop.
func (r *runner) step(ctx context.Context, event race.Event) ([]race.Effect, bool) {
	for {
		var effects []race.Effect
		r.state, effects = race.Step(r.state, time.Now().UTC(), event)
		if !r.persist(ctx, "store the race", r.save) {
			return nil, false
		}
		i := slices.IndexFunc(effects, func(e race.Effect) bool { return e.Do == race.TakeClaim })
		if i < 0 && !r.parkedByAnother() {
			return effects, true
		}
		if i >= 0 && effects[i].Lane != race.AtHome && !r.state.Rules.HomeOut {
			// The agent's loop may not have seen the request yet.
			if reason := r.files.AskedToStayHome(); reason != "" {
				event = race.StayHomeAsked{Reason: reason}
				continue
			}
		}
		var claims []race.Claim
		settled := r.persist(ctx, "take a claim", func() (err error) {
			if i >= 0 {
				err = r.files.Claim(effects[i].N, race.Claim{Lane: effects[i].Lane, Job: effects[i].Job, Folder: effects[i].Folder})
			}
			if err == nil {
				claims, err = r.files.Claims()
			}
			return err
		})
		if !settled || len(claims) == len(r.state.Claims) {
			return effects, settled
		}
		r.log.Info("claimed", "round", len(claims), "for", claims[len(claims)-1])
		event = race.Claimed{Claims: claims}
	}
}

// parkedByAnother reports whether the claims are worth reading again, for a second agent's sake.
func (r *runner) parkedByAnother() bool {
	return r.state.Home.Status.Parked && len(r.state.Claims) == 0 && !r.state.Rules.HomeOut
}

func (r *runner) save() error {
	encoded, err := store.EncodeState(r.state)
	if err != nil || bytes.Equal(encoded, r.saved) {
		return err
	}
	r.atDisk(func() { err = r.store(encoded) })
	return err
}

func (r *runner) store(encoded []byte) (err error) {
	if !r.agent.store.Holds(r.agent.lease) {
		return store.ErrLeaseTaken
	}
	if _, standsIn := r.state.StandIn(); (standsIn || r.state.Array != nil && r.state.Array.Dealt) && !r.listed {
		if err := r.files.ListAsStandIn(); err != nil {
			return err
		}
		r.listed = true
	}
	if err = r.files.SaveState(encoded); err == nil {
		r.saved = encoded
	}
	return err
}

func (r *runner) persist(ctx context.Context, what string, write func() error) bool {
	for first := true; ; first = false {
		err := write()
		if err == nil {
			return true
		}
		if (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && r.agent.store.SpendReserve() {
			continue
		}
		if first {
			r.log.Warn("cannot "+what, "error", err)
		}
		if !site.Sleep(ctx, diskRetry) {
			return false
		}
	}
}

func (r *runner) reconcile(ctx context.Context, effects []race.Effect) {
	for effect, t := range r.underWay {
		if !slices.Contains(effects, effect) {
			t.stop()
			delete(r.underWay, effect)
		}
	}
	r.syncQuotas(effects)
	for _, effect := range effects {
		if r.underWay[effect] == nil {
			r.underWay[effect] = r.start(ctx, effect)
		}
	}
	r.stale = false
}

// syncQuotas keeps a lane's place under max_queued from its entry until its sibling has left the queue.
func (r *runner) syncQuotas(effects []race.Effect) {
	for lane, held := range r.inQuota {
		occupies, entering := r.state.Occupies(lane), slices.Contains(effects, race.Effect{Do: race.Enter, Lane: lane})
		switch {
		case occupies && !held:
			r.site(lane).Queue.Hold(r.quotaName(lane))
		case held && !occupies && !entering:
			r.site(lane).Queue.Release(r.quotaName(lane))
		}
		r.inQuota[lane] = occupies || entering
	}
}

func (r *runner) quotaName(lane int) string { return fmt.Sprint(r.files.Key, " ", lane) }

func (r *runner) cluster(lane int) federation.Cluster {
	name := r.record.Home.Cluster
	if lane != race.AtHome {
		name = r.record.Lanes[lane].Cluster
	}
	cluster, _ := r.record.Federation.Cluster(name)
	return cluster
}

func (r *runner) site(lane int) *site.Site { return r.agent.sites.For(r.cluster(lane)) }
