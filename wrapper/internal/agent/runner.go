package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
)

// A runner is one race in the agent. It is the drive.Host of the race's driver.
type runner struct {
	agent *agent
	files store.Race
	held  heldRecord
	log   *slog.Logger
	// stale says that no agent had followed the race for a while when this one took it up.
	stale  bool
	driver *drive.Driver

	// These belong to the goroutine that advances the driver.
	saved           [sha256.Size]byte
	inQuota         []bool
	listed, flushed bool
	// warned says that the log tells of the present failure to store the race.
	warned bool

	// amended is the job once it has been read back from home, which is done under reading.
	reading sync.Mutex
	amended atomic.Pointer[job.Job]

	// measuring says that the winner's figures have been asked for.
	measuring atomic.Bool

	// These belong to the agent's loop.
	toldToCancel, toldToStayHome bool

	// ctx ends with the race, or with the agent. Effects do without it, since the driver stops them.
	ctx          context.Context
	stop         context.CancelFunc
	failed, over atomic.Bool
}

// newRunner returns a runner that does nothing until it is first attended.
func newRunner(a *agent, files store.Race, record store.Record, state race.State, claims []race.Claim) *runner {
	a.loaded = hold(record, a.loaded)
	r := &runner{
		agent:   a,
		files:   files,
		held:    a.loaded,
		log:     a.log.With("job", record.Job.ID),
		stale:   time.Since(record.SubmittedAt) > 2*scanEvery || len(state.Attempts) > 0,
		inQuota: make([]bool, len(state.Targets)),
	}
	r.ctx, r.stop = context.WithCancel(a.ctx)
	r.driver = drive.New(r, state)
	r.driver.Post(drive.Message{Event: race.Resumed{Claims: claims}})
	r.syncQuotas(state, nil)
	a.stager.Track(record, state)
	a.stager.NoteActive(files)
	return r
}

// record returns the race's record as it was when the race was taken up.
func (r *runner) record() store.Record { return r.held.whole() }

// latest returns the race's record, with what home has made of the job if that is known.
func (r *runner) latest() store.Record {
	record := r.record()
	if amended := r.amended.Load(); amended != nil {
		record.Job, record.ReadBack = *amended, true
	}
	return record
}

func (r *runner) Now() time.Time { return time.Now().UTC() }

func (r *runner) Stepped(event race.Event, before race.State) {
	if claimed, found := event.(race.Claimed); found {
		r.log.Info("claimed", "round", len(claimed.Claims), "for", claimed.Claims[len(claimed.Claims)-1])
	}
	r.noteRuns(before, r.driver.State())
}

func (r *runner) Save(state *race.State) error {
	return r.write(func() error { return r.save(state) })
}

func (r *runner) save(state *race.State) error {
	encoded, err := store.EncodeState(*state)
	digest := sha256.Sum256(encoded)
	if err != nil || digest == r.saved {
		return err
	}
	if !r.agent.store.Holds(r.agent.lease) {
		return store.ErrLeaseTaken
	}
	// Until jobrace acts on a submission, a record that is lost leaves a plain job.
	if acts := len(state.Attempts) > 0 || state.Array != nil || state.Rules.HomeOut; acts && !r.flushed {
		r.files.Flush()
		r.flushed = true
	}
	if _, onPeer := state.PeerJob(); (onPeer || state.Array != nil && state.Array.Dealt) && !r.listed {
		if err := r.files.ListAsPeerJob(); err != nil {
			return err
		}
		r.listed = true
	}
	if err = r.files.SaveState(r.agent.lease, encoded); err == nil {
		r.saved = digest
	}
	return err
}

// write spends the reserve on a full disk, and tells a race that has been removed from other failures.
func (r *runner) write(try func() error) error {
	err := r.agent.store.WithReserve(try)
	if err == nil {
		return nil
	}
	if exists, unknown := r.files.Exists(); !exists && unknown == nil {
		return drive.ErrRemoved
	}
	return err
}

func (r *runner) Claim(number int, claim race.Claim) error {
	return r.write(func() error { return r.files.Claim(number, claim) })
}

func (r *runner) Claims() ([]race.Claim, error) { return r.files.Claims() }

func (r *runner) AskedToStayHome() string { return r.files.AskedToStayHome() }

func (r *runner) Settle() {
	r.log.Info("settled", "state", r.driver.State().Summary().State)
	r.keep()
	r.files.Settle()
}

// GiveUp leaves the race to the agent's next scan.
func (r *runner) GiveUp(cause error) {
	r.log.Warn("giving the race up for now", "error", cause)
	r.stop()
}

func (r *runner) Planned(effects []race.Effect) {
	state := r.driver.State()
	r.agent.stager.Track(r.latest(), state)
	r.syncQuotas(state, effects)
}

func (r *runner) Array() (drive.Mailbox, int) {
	files, index := r.files.ArrayOf()
	return r.agent.mailboxOf(files), index
}

// syncQuotas keeps a target's place under max_queued from its entry until its sibling has left the queue.
func (r *runner) syncQuotas(state race.State, effects []race.Effect) {
	for target, held := range r.inQuota {
		occupies := state.Occupies(target)
		entering := slices.Contains(effects, race.Effect(race.Enter{Where: race.Where{Target: target}}))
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
	record := r.record()
	name := record.Home.Cluster
	if target != race.AtHome {
		name = record.Targets[target].Cluster
	}
	cluster, _ := record.Federation.Cluster(name)
	return cluster
}

func (r *runner) site(target int) *stage.Cluster { return r.agent.stager.For(r.cluster(target)) }
