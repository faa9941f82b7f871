package model

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
)

// lookAgain is the first pause between the prompts of a Look.
const lookAgain = 500 * time.Millisecond

var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A racer is one job's race. It is the drive.Host of the race's driver, as a runner is in the agent.
type racer struct {
	*world
	index  int
	driver *drive.Driver
	claims []race.Claim

	home     *sibling
	siblings []*sibling
	// peers and inQuota have an element for each target.
	peers   []*account
	inQuota []bool
}

func (w *world) race(index int) {
	j, r := w.Jobs[index], &racer{world: w, index: index}
	var targets []race.Target
	for _, c := range w.clustersFor(j)[1:] {
		r.peers, r.inQuota = append(r.peers, w.account(j.User, c)), append(r.inQuota, false)
		targets = append(targets, race.Target{Cluster: strconv.Itoa(c.index)})
	}
	r.home = &sibling{racer: r, account: w.account(j.User, w.clusters[j.Home]), target: race.AtHome}
	r.home.status.ID = strconv.Itoa(index)
	r.home.submit()

	rules := race.Rules{HeadStart: w.HeadStart, GateTimeout: federation.DefaultGateTimeout, Placeholder: true}
	r.driver = drive.New(r, race.New(rules, race.Home{Status: r.home.status}, targets, r.Now()))
	w.unsettled++
	r.post(drive.Message{Event: race.Resumed{}})
}

func (r *racer) post(m drive.Message) {
	for busy := r.driver.Post(m); busy; {
		progress := r.driver.Advance()
		busy = progress == drive.Midway || progress == drive.Handled
	}
}

func (r *racer) Now() time.Time                 { return epoch.Add(r.now) }
func (r *racer) Stepped(race.Event, race.State) {}
func (r *racer) Save(*race.State) error         { return nil }
func (r *racer) Claims() ([]race.Claim, error)  { return r.claims, nil }
func (r *racer) AskedToStayHome() string        { return "" }
func (r *racer) Settle()                        { r.unsettled-- }
func (r *racer) GiveUp(cause error)             { r.err = cause }
func (r *racer) Array() (drive.Mailbox, int)    { return nil, 0 }

func (r *racer) Claim(number int, claim race.Claim) error {
	if number > len(r.claims) {
		r.claims = append(r.claims, claim)
	}
	return nil
}

// Planned gives up the places under max_queued that the race no longer needs.
func (r *racer) Planned(effects []race.Effect) {
	for target, held := range r.inQuota {
		entry := race.Enter{Where: race.Where{Target: target}}
		if held && !r.driver.State().Occupies(target) && !slices.Contains(effects, race.Effect(entry)) {
			r.peers[target].quota.Release(r.home.status.ID)
			r.inQuota[target] = false
		}
	}
}

func (r *racer) sibling(where race.Where) *sibling {
	if where.Target == race.AtHome {
		return r.home
	}
	for _, s := range r.siblings {
		if s.status.Folder == where.Folder {
			return s
		}
	}
	s := &sibling{racer: r, account: r.peers[where.Target], target: where.Target}
	s.status.Handle = job.Handle{ID: r.home.status.ID, Folder: where.Folder}
	r.siblings = append(r.siblings, s)
	return s
}

// An operation is an effect that ends with an event.
type operation struct {
	*racer
	started *drive.Operation
	stopped bool
}

func (op *operation) stop() { op.stopped = true }

// take carries the effect out after a delay, unless it has been stopped by then.
func (op *operation) take(delay time.Duration, perform func() race.Event) {
	op.after(delay, func() {
		if _, submits := op.started.Effect.(race.Submit); submits || !op.stopped {
			op.post(drive.Message{Event: perform(), Ended: op.started})
		}
	})
}

func (op *operation) give(delay time.Duration, event race.Event) {
	op.take(delay, func() race.Event { return event })
}

func (r *racer) Start(started *drive.Operation) (stop func()) {
	op := &operation{racer: r, started: started}
	switch e := started.Effect.(type) {
	case race.Wake:
		op.give(e.At.Sub(r.Now()), race.Tick{})
	case race.Enter:
		r.inQuota[e.Target] = true
		send := func() { op.give(r.CopyTime, race.Prepared{Target: e.Target}) }
		if !r.peers[e.Target].quota.Apply(r.home.status.ID, r.MaxQueued, send) {
			r.post(drive.Message{Event: race.ClusterFull{Target: e.Target}})
		}
	case race.Poll, race.Listen, race.WatchOutput:
		return r.sibling(e.On()).follow(e)
	case race.Look:
		op.look(r.sibling(e.Where), lookAgain)
	case race.Follow:
	default:
		op.perform(r.sibling(e.On()))
	}
	return op.stop
}

func (s *sibling) follow(effect race.Effect) (stop func()) {
	switch effect.(type) {
	case race.Listen:
		s.account.stirredAt = s.account.now
		if s.heard = true; s.status.Started {
			s.ring()
		}
		return func() { s.heard = false }
	case race.WatchOutput:
		s.outputWatched = true
		s.showOutput()
		return func() { s.outputWatched = false }
	}
	s.account.watch()
	if s.polled = true; s.status.State != job.Pending {
		s.changed()
	}
	return func() {
		s.polled = false
		s.account.unwatch()
	}
}

func (op *operation) look(s *sibling, pause time.Duration) {
	if !op.stopped && pause <= poll {
		s.account.prompt(s)
		op.after(pause, func() { op.look(s, 2*pause) })
	}
}

func (op *operation) perform(s *sibling) {
	c := s.account.cluster
	change := func(delay time.Duration, perform func() race.Event) {
		op.take(delay, func() race.Event { c.Changes++; return perform() })
	}
	switch e := op.started.Effect.(type) {
	case race.Submit:
		op.take(command, func() race.Event { s.submit(); return race.Submitted{Folder: e.Folder, Job: s.status.ID} })
	case race.Refresh:
		op.give(refresh, race.Refreshed{Folder: e.Folder})
	case race.Grant:
		op.take(grant, s.grant)
	case race.Seal:
		op.take(command, s.seal)
	case race.Search:
		op.take(command, func() race.Event { c.Queries++; return race.Found{Search: e, Jobs: []job.Status{s.status}} })
	case race.Fetch:
		op.give(fetch, race.Fetched{Folder: e.Folder, Signals: s.signals})
	case race.Sweep:
		op.give(command, race.Swept{Folder: e.Folder})
	case race.Park:
		change(park, func() race.Event { return race.Parked{Claim: e.Claim, Status: s.setParked(true)} })
	case race.Unpark:
		change(command, func() race.Event { return race.Unparked{Status: s.setParked(false)} })
	case race.Cancel:
		change(command, func() race.Event {
			s.end(job.Cancelled)
			return race.CancelSent{Where: e.Where, Jobs: e.Jobs}
		})
	case race.Linger:
		left := op.driver.State().EndedAt.Add(minJobAge).Sub(op.Now())
		op.take(command, func() race.Event { c.Queries++; return race.Lingered{Left: left} })
	case race.Finish:
		change(command, func() race.Event { s.end(job.Cancelled); return race.Finished{} })
	case race.Account:
		op.give(command, race.Accounted{Removed: e.Removed})
	default:
		op.err = fmt.Errorf("the replay has no model of the effect %q", race.Describe(e))
	}
}
