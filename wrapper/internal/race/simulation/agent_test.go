package simulation

import (
	"reflect"
	"slices"
	"time"

	"jobrace/wrapper/internal/race"
)

// An agent is one process, as in package agent.
type agent struct {
	w           *world
	number      int
	node        reader
	dead        bool
	frozenUntil time.Duration
	// An agent that has been deposed still takes the lease for its own before blindUntil.
	deposed    bool
	blindUntil time.Duration
	runners    map[int]*runner
	// pollers[0] is home's.
	pollers [3]poller
}

func (w *world) startAgent(node reader) {
	if w.disk.active == 0 || w.home.whenDone != nil && w.home.live > 0 || w.agent != nil && !w.agent.dead && !w.agent.deposed {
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
	if a.deposed = true; w.strikes(lateLease, 2) {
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
		r = &runner{agent: a, w: a.w, files: files, unit: a.w.unitOf(files), state: a.w.load(files), stale: files.writer != nil}
		a.runners[files.index], files.writer, r.saved = r, r, r.state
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

// A runner drives one race. Anything may happen between two of its stages.
type runner struct {
	agent *agent
	w     *world
	files *record
	unit  *unit

	// saved is the state that it stored or loaded last.
	state, saved race.State
	effects      []race.Effect
	underWay     []*operation
	inbox        []message
	// stage is what it does next, and event what it is dealing with.
	stage stage
	event race.Event
	// storedAt is when it last stored its state.
	storedAt time.Duration

	told                         race.TaskReport
	asked, stale, busy           bool
	toldToCancel, toldToStayHome bool
}

type stage int

const (
	receiving stage = iota
	storing
	claiming
	acting
	stopped
)

// A message is an event, and the operation that ended with it, if one did.
type message struct {
	event race.Event
	ended *operation
}

func (r *runner) post(event race.Event, ended *operation) {
	if r.stage == stopped {
		return
	}
	if r.inbox = append(r.inbox, message{event, ended}); !r.busy {
		r.busy = true
		r.agent.after(0, r.run)
	}
}

func (r *runner) run() {
	for w, a := r.w, r.agent; !a.dead && w.failure == ""; w.mayMeddle() {
		switch {
		case w.now < a.frozenUntil:
			a.after(0, r.run)
			return
		case r.stage == stopped || r.stage == receiving && len(r.inbox) == 0:
			r.busy = false
			return
		case r.stage == receiving:
			r.receive()
		case r.stage == storing:
			r.store()
		case r.stage == acting:
			r.act()
		case !r.claim():
			a.after(2*time.Second, r.run)
			return
		}
	}
}

func (r *runner) receive() {
	m := r.inbox[0]
	r.inbox = slices.Delete(r.inbox, 0, 1)
	if m.ended != nil {
		r.drop(func(op *operation) bool { return op == m.ended })
	}
	if r.event = m.event; r.state.Array != nil && len(r.inbox) > 0 {
		r.step()
		return
	}
	_, r.asked = m.event.(race.Assigned)
	r.stage = storing
}

func (r *runner) step() {
	if r.w.tally.steps++; r.w.tally.steps > 2000*(len(r.w.units)+2) {
		r.w.fail("the race never settles, and keeps its agent busy")
	}
	if r.w.story != nil {
		r.w.tell("%s hears %s", r.name(), describe(r.event))
	}
	r.state, r.effects = race.Step(r.state, r.agent.now(), r.event)
}

func (r *runner) store() {
	before, w := r.saved, r.w
	r.step()
	r.stage = claiming
	present := w.disk.records[r.files.index] == r.files
	switch {
	case r.files.writer == r && r.agent.holdsLease() && present:
	case reflect.DeepEqual(before, r.state):
		return
	case !r.agent.holdsLease() || !present:
		r.jam()
		return
	default:
		w.tell("%s overwrites another agent's state", r.name())
		r.files.writer = r
		w.loseState(r.files)
	}
	r.files.state, r.saved, r.storedAt = r.state, r.state, w.now
	w.checkReport(r.files, &before)
	if w.stored != nil {
		w.stored(r.state)
	}
}

// jam is a write that the real runner would try again for as long as its agent lives.
func (r *runner) jam() {
	w, a := r.w, r.agent
	r.stage = stopped
	a.after(10*time.Minute, func() {
		w.tally.limits[restartNeeded], a.dead = 1, true
		w.startAgent(a.node)
	})
}

// claim reports false if it has to be tried again.
func (r *runner) claim() bool {
	s := &r.state
	i := slices.IndexFunc(r.effects, is[race.TakeClaim])
	parkedByAnother := s.Home.Status.Parked && len(s.Claims) == 0 && !s.Rules.HomeOut
	switch {
	case i < 0 && !parkedByAnother:
		r.stage = acting
		return true
	case i < 0:
	case r.effects[i].(race.TakeClaim).Claim.Target != race.AtHome && r.files.askedToStayHome:
		r.event, r.stage = stayHome, storing
		return true
	case r.w.disk.records[r.files.index] != r.files:
		r.jam()
		return true
	case !r.w.takeClaim(r.files, r.effects[i].(race.TakeClaim), r.agent.node):
		return false
	}
	if claims := r.w.readClaims(r.files, r.agent.node); len(claims) == len(s.Claims) {
		r.stage = acting
	} else if len(claims) < len(s.Claims) {
		// The real one spins until it sees as many as its state has.
		return false
	} else {
		r.event, r.stage = race.Claimed{Claims: claims}, storing
	}
	return true
}

func (r *runner) act() {
	settled := len(r.effects) == 0
	r.stage = receiving
	r.drop(func(op *operation) bool { return !slices.Contains(r.effects, op.effect) })
	if settled {
		r.stage = stopped
		delete(r.agent.runners, r.files.index)
		r.w.settle(r)
	}
	r.tellArray(settled)
	for i := 0; len(r.underWay) < len(r.effects) && i < len(r.effects); i++ {
		if e := &r.effects[i]; !slices.ContainsFunc(r.underWay, func(op *operation) bool { return op.effect == *e }) {
			r.underWay = append(r.underWay, r.start(*e))
		}
	}
	r.stale = false
}

func (r *runner) drop(unwanted func(*operation) bool) {
	r.underWay = slices.DeleteFunc(r.underWay, func(op *operation) bool {
		if op.dropped = unwanted(op); op.dropped && r.w.story != nil {
			r.w.tell("%s   - %s", r.name(), race.Describe(op.effect))
		}
		return op.dropped
	})
}

func (r *runner) tellArray(settled bool) {
	array := r.agent.runners[wholeJob]
	if r.state.Task == nil || array == nil {
		return
	}
	if report := r.state.Report(settled); r.asked || !reflect.DeepEqual(&report, &r.told) {
		r.told = report
		array.post(race.TaskReported{Index: r.files.index, Report: report}, nil)
	}
}

func (w *world) settle(r *runner) {
	if w.story != nil {
		w.tell("%s settles", r.name())
	}
	w.disk.setActive(r.files, false)
	r.files.askedToCancel, r.files.askedToStayHome = false, false
	w.checkSettled(r)
}
