package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
)

// diskRetry is the delay before a write to the state folder is tried again. Meanwhile the race stands still.
const diskRetry = 2 * time.Second

// A runner drives one race: it steps the state, stores it, and then starts and stops effects to match.
type runner struct {
	agent  *agent
	files  store.Race
	record store.Record
	log    *slog.Logger

	// These belong to the goroutine that empties the inbox.
	state           race.State
	saved           [sha256.Size]byte
	underWay        map[race.Effect]*operation
	inQuota         []bool
	listed, flushed bool
	// told is what a task's array has last been told.
	told race.TaskReport
	// stale says that no agent has followed the race for a while.
	stale bool

	inbox

	// amended is the record once its job has been read back from home, which is done under reading.
	reading sync.Mutex
	amended atomic.Pointer[store.Record]

	// These belong to the agent's loop.
	toldToCancel, toldToStayHome bool

	// ctx ends with the race, or with the agent.
	ctx          context.Context
	stop         context.CancelFunc
	failed, over atomic.Bool
}

func newRunner(a *agent, files store.Race, record store.Record, state race.State, claims []race.Claim) *runner {
	r := &runner{
		agent: a, files: files, record: record, state: state, log: a.log.With("job", record.Job.ID),
		underWay: map[race.Effect]*operation{}, inQuota: make([]bool, len(state.Targets)),
		stale: time.Since(record.SubmittedAt) > 2*scanEvery || len(state.Attempts) > 0,
	}
	r.ctx, r.stop = context.WithCancel(a.ctx)
	r.post(race.Resumed{Claims: claims})
	r.syncQuotas(nil)
	a.sites.Track(record, state)
	a.sites.NoteActive(files)
	return r
}

// latest returns the race's record, with what home has made of the job if that is known.
func (r *runner) latest() store.Record {
	if record := r.amended.Load(); record != nil {
		return *record
	}
	return r.record
}

// handle takes one message. It reports whether the race goes on.
func (r *runner) handle(m message) bool {
	if m.ended != nil && r.underWay[m.ended.effect] == m.ended {
		m.ended.stop()
		delete(r.underWay, m.ended.effect)
	}
	if _, isFull := m.event.(race.ClusterFull); (isFull || r.state.Array != nil) && r.hasMail() {
		// An array hears from many tasks at once, and a race from many full clusters. It is stored once for all.
		r.apply(m.event)
		return true
	}
	effects, ok := r.step(r.ctx, m.event)
	if !ok {
		return false
	}
	r.agent.sites.Track(r.latest(), r.state)
	if len(effects) == 0 {
		r.log.Info("settled", "state", r.state.Summary().State)
		r.files.Settle()
		r.tellArray(m.event, true)
		return false
	}
	r.tellArray(m.event, false)
	r.reconcile(r.ctx, effects)
	return true
}

func (r *runner) apply(event race.Event) (effects []race.Effect) {
	before := r.state
	r.state, effects = race.Step(before, time.Now().UTC(), event)
	r.noteRuns(before)
	return effects
}

// step applies an event and any claim that follows from it. It fails only when the agent is to stop, or the race
// has been removed.
func (r *runner) step(ctx context.Context, event race.Event) ([]race.Effect, bool) {
	for {
		effects := r.apply(event)
		if !r.persist(ctx, "store the race", r.save) {
			return nil, false
		}
		i := slices.IndexFunc(effects, func(e race.Effect) bool { _, is := e.(race.TakeClaim); return is })
		if i < 0 && !r.parkedByAnother() {
			return effects, true
		}
		if i >= 0 && effects[i].(race.TakeClaim).Claim.Target != race.AtHome && !r.state.Rules.HomeOut {
			// The agent's loop may not have seen the request yet.
			if reason := r.files.AskedToStayHome(); reason != "" {
				event = race.StayHomeAsked{Reason: reason}
				continue
			}
		}
		var claims []race.Claim
		settled := r.persist(ctx, "take a claim", func() (err error) {
			if i >= 0 {
				err = r.files.Claim(effects[i].(race.TakeClaim).Number, effects[i].(race.TakeClaim).Claim)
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
	digest := sha256.Sum256(encoded)
	if err != nil || digest == r.saved {
		return err
	}
	if !r.agent.store.Holds(r.agent.lease) {
		return store.ErrLeaseTaken
	}
	// Until jobrace acts on a submission, a record that is lost leaves a plain job.
	if acts := len(r.state.Attempts) > 0 || r.state.Array != nil || r.state.Rules.HomeOut; acts && !r.flushed {
		r.files.Flush()
		r.flushed = true
	}
	if _, onPeer := r.state.PeerJob(); (onPeer || r.state.Array != nil && r.state.Array.Dealt) && !r.listed {
		if err := r.files.ListAsPeerJob(); err != nil {
			return err
		}
		r.listed = true
	}
	if err = r.files.SaveState(encoded); err == nil {
		r.saved = digest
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
		if exists, err := r.files.Exists(); !exists && err == nil {
			return false
		}
		<-r.agent.turns
		goesOn := pause.For(ctx, diskRetry)
		if r.agent.turns <- (struct{}{}); !goesOn {
			return false
		}
	}
}

func (r *runner) reconcile(ctx context.Context, effects []race.Effect) {
	for effect, op := range r.underWay {
		if !slices.Contains(effects, effect) {
			op.stop()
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

// syncQuotas keeps a target's place under max_queued from its entry until its sibling has left the queue.
func (r *runner) syncQuotas(effects []race.Effect) {
	for target, held := range r.inQuota {
		occupies, entering := r.state.Occupies(target), slices.Contains(effects, race.Effect(race.Enter{Where: race.Where{Target: target}}))
		switch {
		case occupies && !held:
			r.site(target).Queue.Hold(r.quotaName(target))
		case held && !occupies && !entering:
			r.site(target).Queue.Release(r.quotaName(target))
		}
		r.inQuota[target] = occupies || entering
	}
}

func (r *runner) quotaName(target int) string { return fmt.Sprint(r.files.Key, " ", target) }

func (r *runner) cluster(target int) federation.Cluster {
	name := r.record.Home.Cluster
	if target != race.AtHome {
		name = r.record.Targets[target].Cluster
	}
	cluster, _ := r.record.Federation.Cluster(name)
	return cluster
}

func (r *runner) site(target int) *stage.Site { return r.agent.sites.For(r.cluster(target)) }
