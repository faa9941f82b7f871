package simulation

import (
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

const pollEvery = time.Minute

// A poller asks one cluster about all watched jobs at once: once an interval, and when prompted.
type poller struct {
	watchers []*operation
	// dueAt is when the next query is planned, or 0. asking says that one is under way.
	dueAt, lastAt    time.Duration
	asking, prompted bool
}

func (a *agent) prompt(target int) {
	a.pollers[target+1].prompted = true
	a.planQuery(target)
}

func (a *agent) planQuery(target int) {
	w, p := a.w, &a.pollers[target+1]
	pause := pollEvery
	if p.prompted {
		pause = time.Second
	}
	due := max(p.lastAt+pause, w.now+20*time.Millisecond)
	if p.asking || len(p.watchers) == 0 || p.dueAt != 0 && p.dueAt <= due {
		return
	}
	p.dueAt = due
	a.after(due-w.now, func() {
		if p.dueAt == due {
			a.query(target)
		}
	})
}

func (a *agent) query(target int) {
	w, p := a.w, &a.pollers[target+1]
	p.watchers = slices.DeleteFunc(p.watchers, func(op *operation) bool { return op.dropped })
	p.dueAt = 0
	if len(p.watchers) == 0 {
		return
	}
	p.asking, p.prompted = true, false
	watchers, asOf, wait := slices.Clone(p.watchers), a.now(), w.replyTime()
	events := make([]race.Event, len(watchers))
	failed := w.now < w.site(target).darkUntil || w.strikes(lostReply, 8)
	if failed {
		wait += patience
	}
	for i, op := range watchers {
		if failed {
			events[i] = race.Stalled{Effect: op.Effect, Text: "no answer"}
		} else {
			reported := race.Reported{Target: target, Status: op.status(), AsOf: asOf}
			events[i] = race.Observed{Effect: op.Effect, Event: reported}
		}
	}
	a.after(wait, func() {
		for i, op := range watchers {
			op.deliver(events[i], nil)
		}
		p.asking, p.lastAt = false, w.now
		a.planQuery(target)
	})
}

func (op *operation) status() job.Status {
	w := op.runner.w
	if op.Target == race.AtHome {
		return w.statusAtHome(op.runner.unit)
	}
	id := op.Effect.(race.Poll).Job
	status := w.statusOnPeer(op.folder, id)
	status.Handle = job.Handle{ID: id, Folder: op.Folder}
	return status
}

// look prompts until the pauses are as long as those of the poll.
func (op *operation) look(pause time.Duration) {
	if op.dropped {
		return
	}
	op.runner.agent.prompt(op.Target)
	if pause <= pollEvery {
		op.runner.agent.after(pause, func() { op.look(2 * pause) })
	}
}

func (a *agent) noticeOutput(u *unit) {
	index := u.index
	if a.w.tasks == 0 {
		index = wholeJob
	}
	if r := a.runners[index]; r != nil && r.watchesOutput > 0 {
		a.after(a.w.upTo(time.Second), func() { a.prompt(race.AtHome) })
	}
}

// listen passes on a reading of the folder. The real listener also repeats readings that hold nothing new.
func (op *operation) listen() {
	w, a := op.runner.w, op.runner.agent
	if op.dropped || a.dead {
		return
	}
	if dark := w.site(op.Target).darkUntil; w.now < dark {
		a.after(dark-w.now, op.listen)
		return
	}
	if signals := w.signals(op.folder, a.node); signals != op.heard {
		op.heard = signals
		a.after(w.replyTime(), func() {
			reading := race.Signalled{Folder: op.Folder, Signals: signals}
			op.deliver(race.Observed{Effect: op.Effect, Event: reading}, nil)
		})
	}
}

// wake goes by the wall clock.
func (op *operation) wake() {
	a := op.runner.agent
	switch left := op.Effect.(race.Wake).At.Sub(a.now()); {
	case op.dropped:
	case left > 0:
		a.after(min(left, 30*time.Second), op.wake)
	default:
		op.runner.post(race.Tick{}, op)
	}
}
