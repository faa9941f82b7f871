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
	p.watchers = slices.DeleteFunc(p.watchers, func(t *operation) bool { return t.dropped })
	if p.dueAt = 0; len(p.watchers) == 0 {
		return
	}
	p.asking, p.prompted = true, false
	watchers, asOf, wait := slices.Clone(p.watchers), a.now(), w.replyTime()
	events := make([]race.Event, len(watchers))
	failed := w.now < w.site(target).darkUntil || w.strikes(lostReply, 8)
	if failed {
		wait += patience
	}
	for i, t := range watchers {
		if failed {
			events[i] = race.Stalled{Effect: t.Effect, Text: "no answer"}
		} else {
			events[i] = race.Observed{Effect: t.Effect, Event: race.Reported{Target: target, Status: t.status(), AsOf: asOf}}
		}
	}
	a.after(wait, func() {
		for i, t := range watchers {
			t.deliver(events[i], nil)
		}
		p.asking, p.lastAt = false, w.now
		a.planQuery(target)
	})
}

func (t *operation) status() job.Status {
	w := t.runner.w
	if t.Target == race.AtHome {
		return w.statusAtHome(t.runner.unit)
	}
	status := w.statusOnPeer(t.folder, t.Job)
	status.Handle = job.Handle{ID: t.Job, Folder: t.Folder}
	return status
}

// look prompts until the pauses are as long as those of the poll.
func (t *operation) look(pause time.Duration) {
	if t.dropped {
		return
	}
	if t.runner.agent.prompt(t.Target); pause <= pollEvery {
		t.runner.agent.after(pause, func() { t.look(2 * pause) })
	}
}

func (a *agent) noticeOutput(u *unit) {
	index := u.index
	if a.w.tasks == 0 {
		index = wholeJob
	}
	if r := a.runners[index]; r != nil && slices.ContainsFunc(r.underWay, func(t *operation) bool { return t.Do == race.WatchOutput }) {
		a.after(a.w.upTo(time.Second), func() { a.prompt(race.AtHome) })
	}
}

// listen passes on a reading of the folder. The real listener also repeats readings that hold nothing new.
func (t *operation) listen() {
	w, a := t.runner.w, t.runner.agent
	if t.dropped || a.dead {
		return
	}
	if dark := w.site(t.Target).darkUntil; w.now < dark {
		a.after(dark-w.now, t.listen)
		return
	}
	if signals := w.signals(t.folder, a.node); signals != t.heard {
		t.heard = signals
		a.after(w.replyTime(), func() {
			t.deliver(race.Observed{Effect: t.Effect, Event: race.Signalled{Folder: t.Folder, Signals: signals}}, nil)
		})
	}
}

// wake goes by the wall clock.
func (t *operation) wake() {
	a := t.runner.agent
	switch left := t.At.Sub(a.now()); {
	case t.dropped:
	case left > 0:
		a.after(min(left, 30*time.Second), t.wake)
	default:
		t.runner.post(race.Tick{}, t)
	}
}
