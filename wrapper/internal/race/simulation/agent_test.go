package simulation

import (
	"errors"
	"reflect"
	"time"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
)

// An agent is one process, as in package agent.
type agent struct {
	w           *world
	number      int
	node        reader
	dead        bool
	frozenUntil time.Duration
	// An agent that has been deposed still takes the lease for its own before blindUntil.
	// It can store nothing, since its successor has removed its drafts.
	deposed    bool
	blindUntil time.Duration
	runners    map[int]*runner
	// pollers[0] is home's.
	pollers [3]poller
}

func (w *world) startAgent(node reader) {
	served := w.agent != nil && !w.agent.dead && !w.agent.deposed
	if served || w.disk.active == 0 || w.home.whenDone != nil && w.home.live > 0 {
		return
	}
	if w.agent != nil && w.loginClocks[node] != w.loginClocks[w.agent.node] {
		w.clockSteps++
	}
	a := &agent{w: w, number: len(w.agents) + 1, node: node, runners: map[int]*runner{}}
	w.agent, w.agents = a, append(w.agents, a)
	if w.story != nil {
		w.tell("agent %d starts on node %d at %s", a.number, node, a.now().Format(time.TimeOnly))
	}
	a.scan()
}

// depose gives the lease to an agent on the other node while its holder lives.
func (w *world) depose(a *agent) {
	if a.dead || a.deposed {
		return
	}
	notices := w.now + w.upTo(longestHiding)
	a.deposed = true
	if w.strikes(lateLease, 2) {
		a.blindUntil = notices
	}
	a.after(notices-w.now, func() {
		a.dead = true
		w.tell("agent %d finds its lease gone, and exits", a.number)
		// Any work that it has added waits for the user's next command.
		w.after(time.Minute, func() { w.startAgent(a.node) })
	})
	w.startAgent(1 - a.node)
}

// wakeAgents is what any command of jobrace does.
func (w *world) wakeAgents() {
	if start := w.home.whenDone; start != nil {
		w.home.whenDone = nil
		w.after(0, start)
	}
	for _, a := range w.agents {
		if !a.dead {
			a.after(w.upTo(time.Second), a.scan)
		}
	}
}

func (w *world) tellAll(event race.Event) {
	for _, index := range w.disk.indices() {
		if r := w.agent.runners[index]; r != nil {
			r.post(event, nil)
		}
	}
}

func (a *agent) now() time.Time { return a.w.timeBy(a.w.loginClocks[a.node]) }

func (a *agent) after(pause time.Duration, do func()) { a.w.agenda.push(a.w.now+pause, a, do) }

func (a *agent) holdsLease() bool { return !a.deposed || a.w.now < a.blindUntil }

// scan takes up new races and passes on requests.
func (a *agent) scan() {
	for _, index := range a.w.disk.indices() {
		a.takeUp(a.w.disk.records[index])
	}
}

func (a *agent) takeUp(files *record) {
	if !files.active || !a.holdsLease() {
		return
	}
	r := a.runners[files.index]
	if r == nil {
		r = &runner{agent: a, w: a.w, files: files, unit: a.w.unitOf(files), saved: a.w.load(files)}
		r.driver, r.stale = drive.New(r, r.saved), files.takenUp
		a.runners[files.index], files.takenUp = r, true
		r.post(race.Resumed{Claims: a.w.readClaims(files, a.node)}, nil)
	}
	if files.askedToCancel && !r.toldToCancel {
		r.toldToCancel = true
		r.post(race.CancelAsked{}, nil)
	}
	if files.askedToStayHome && !r.toldToStayHome {
		r.toldToStayHome = true
		r.post(stayHome, nil)
	}
}

var stayHome = race.StayHomeAsked{Reason: "the user asked"}

// A runner is the drive.Host of one race. Anything may happen between two advances of its driver.
type runner struct {
	agent  *agent
	w      *world
	files  *record
	unit   *unit
	driver *drive.Driver

	// saved is the state that it stored or loaded last, and storedAt when it last stored one.
	saved    race.State
	storedAt time.Duration

	// watchesOutput counts its WatchOutput effects.
	watchesOutput                               int
	stale, gaveUp, toldToCancel, toldToStayHome bool
}

func (r *runner) post(event race.Event, ended *operation) {
	m := drive.Message{Event: event}
	if ended != nil {
		m.Ended = ended.Operation
	}
	if r.driver.Post(m) {
		r.agent.after(0, r.run)
	}
}

// mailbox returns nil for a race that the agent has not taken up.
func (a *agent) mailbox(index int) drive.Mailbox {
	if r := a.runners[index]; r != nil {
		return func(event race.Event) { r.post(event, nil) }
	}
	return nil
}

func (r *runner) run() {
	for w, a := r.w, r.agent; !a.dead && w.failure == ""; w.mayMeddle() {
		if w.now < a.frozenUntil {
			a.after(0, r.run)
			return
		}
		switch r.driver.Advance() {
		case drive.Idle, drive.Over:
			return
		case drive.Blocked:
			a.after(drive.RetryPause, r.run)
			return
		}
	}
}

func (r *runner) Now() time.Time { return r.agent.now() }

func (r *runner) Stepped(event race.Event, _ race.State) {
	r.w.tally.steps++
	if r.w.tally.steps > 2000*(len(r.w.units)+2) {
		r.w.fail("the race never settles, and keeps its agent busy")
	}
	if r.w.story != nil {
		r.w.tell("%s hears %s", r.name(), describe(event))
	}
}

func (r *runner) isRemoved() bool { return r.w.disk.records[r.files.index] != r.files }

func (r *runner) Save(state *race.State) error {
	before, w := r.saved, r.w
	switch {
	case !r.agent.deposed && !r.isRemoved() && w.now >= w.disk.failsUntil:
	case reflect.DeepEqual(&before, state):
		return nil
	case r.isRemoved():
		return drive.ErrRemoved
	default:
		return errDisk
	}
	r.files.state, r.saved, r.storedAt = *state, *state, w.now
	w.checkReport(r.files, &before)
	if w.stored != nil {
		w.stored(*state)
	}
	return nil
}

func (r *runner) GiveUp(cause error) {
	w, a := r.w, r.agent
	w.tell("%s gives the race up: %v", r.name(), cause)
	w.tally.givenUp++
	r.gaveUp = true
	delete(a.runners, r.files.index)
	a.after(w.upTo(time.Second), a.scan)
}

var (
	errDisk   = errors.New("the disk is full, or the agent's drafts are gone")
	errHidden = errors.New("the link cannot be read back")
)

func (r *runner) Claim(number int, claim race.Claim) error {
	switch {
	case r.isRemoved():
		return drive.ErrRemoved
	case !r.w.takeClaim(r.files, number, claim, r.agent.node):
		return errHidden
	}
	return nil
}

func (r *runner) Claims() ([]race.Claim, error) { return r.w.readClaims(r.files, r.agent.node), nil }

func (r *runner) AskedToStayHome() string {
	if r.files.askedToStayHome {
		return stayHome.Reason
	}
	return ""
}

func (r *runner) Planned([]race.Effect) {}

func (r *runner) Array() (drive.Mailbox, int) { return r.agent.mailbox(wholeJob), r.files.index }

func (r *runner) Settle() {
	if r.w.story != nil {
		r.w.tell("%s settles", r.name())
	}
	delete(r.agent.runners, r.files.index)
	r.w.disk.setActive(r.files, false)
	r.files.askedToCancel, r.files.askedToStayHome = false, false
	r.w.checkSettled(r)
}
