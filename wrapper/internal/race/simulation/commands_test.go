package simulation

import (
	"slices"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/placement"
	"jobrace/wrapper/internal/race"
)

const (
	// patience is how long an agent waits for a silent command.
	patience = 30 * time.Second
	// searchedFor is how long a race looks for a job whose submission was not answered.
	searchedFor = 2 * time.Minute
)

// A task is an effect under way.
type task struct {
	race.Effect
	runner *runner
	// state is as it was when the effect was asked for. It is nil for one that only observes.
	state    *race.State
	storedAt time.Duration
	folder   *folder
	dropped  bool
	pause    time.Duration
	heard    gate.Signals
}

func (r *runner) start(e race.Effect) *task {
	w, a, t := r.w, r.agent, &task{Effect: e, runner: r, storedAt: r.storedAt}
	if w.story != nil {
		w.tell("%s   + %s", r.name(), e)
	}
	if e.Folder != "" {
		t.folder = w.folder(e.Folder)
	}
	switch e.Do {
	case race.Follow, race.WatchOutput:
	case race.Wake:
		t.wake()
	case race.Poll:
		p := &a.pollers[e.Lane+1]
		p.watchers, p.prompted = append(p.watchers, t), p.prompted || r.stale
		a.planQuery(e.Lane)
	case race.Look:
		t.look(500 * time.Millisecond)
	case race.Listen:
		t.folder.listeners = append(t.folder.listeners, t)
		t.listen()
	case race.Propose, race.Oversee, race.File, race.Discard:
		t.state = new(r.state)
		a.after(w.upTo(20*time.Millisecond), t.onDisk)
	case race.Finish, race.Fetch:
		t.state = new(r.state)
		fallthrough
	default:
		a.after(0, t.try)
	}
	return t
}

func (w *world) replyTime() time.Duration {
	if w.strikes(staleReply, 8) {
		return w.upTo(patience)
	}
	return w.latency()
}

func (t *task) deliver(event race.Event, ended *task) {
	r := t.runner
	if r.post(event, ended); r.w.strikes(repeatedReply, 12) {
		r.agent.after(r.w.upTo(time.Minute), func() { r.post(event, nil) })
	}
}

// try sends a command. Once sent, it lands whatever becomes of the effect or the agent.
func (t *task) try() {
	w, a := t.runner.w, t.runner.agent
	if t.dropped && t.Do == race.Submit {
		t.runner.post(race.Submitted{Folder: t.Folder, Failure: race.TryLater, Reason: "no longer wanted"}, t)
	}
	if t.dropped {
		return
	}
	if w.now < w.site(t.Lane).darkUntil || w.strikes(failedCommand, 10) {
		a.after(w.upTo(patience), t.failed)
		return
	}
	land := t.command()
	if w.strikes(hangingCommand, 8) {
		w.after(w.upTo(longestHang), func() {
			w.tell("%s: %s lands late", t.runner.name(), t.Effect)
			if land(); t.Do == race.SetThrottle {
				w.tally.limits[lateThrottle] = 1
			}
		})
		a.after(patience, t.failed)
		return
	}
	w.after(w.latency(), func() {
		switch event := land(); {
		case event == nil:
			a.after(w.latency(), t.failed)
		case w.strikes(lostReply, 8):
			a.after(w.upTo(patience), t.failed)
		case !t.dropped || t.Do == race.Submit || w.oneIn(2):
			a.after(w.replyTime(), func() { t.deliver(event, t) })
		}
		w.mayMeddle()
	})
}

// failed is what the agent makes of an error.
func (t *task) failed() {
	const why = "no answer"
	switch r := t.runner; {
	case t.Do == race.Submit:
		r.post(race.Submitted{Folder: t.Folder, Reason: why}, t)
	case t.Do == race.Sweep:
		r.w.tally.limits[folderLeft] = 1
		r.post(race.Swept{Folder: t.Folder}, t)
	case t.dropped:
	case t.Do == race.Enter:
		r.post(race.Rebuffed{Lane: t.Lane, Reason: why}, t)
	case t.Do == race.Refresh:
		r.post(race.Refreshed{Folder: t.Folder, Failure: why}, t)
	default:
		r.post(race.Stalled{Effect: t.Effect, Text: why}, nil)
		t.pause = min(max(2*t.pause, 500*time.Millisecond), time.Minute)
		r.agent.after(t.pause, t.try)
	}
}

// command does what a backend does before it changes anything, and returns the rest. A nil event is an error.
func (t *task) command() func() race.Event {
	switch {
	case t.Lane == race.AtHome:
		return t.atHome()
	case t.Do == race.Submit:
		return t.submission()
	}
	return t.onPeer
}

func (t *task) submission() func() race.Event {
	w, p := t.runner.w, t.runner.w.clusters[t.Lane]
	// The folder is made by a command of its own, which may be the one that is slow.
	stagedLate, jumps := w.oneIn(2), w.clockSteps
	t.folder.exists = t.folder.exists || !stagedLate
	return func() race.Event {
		t.folder.exists = t.folder.exists || stagedLate
		answer := race.Submitted{Folder: t.Folder, Failure: race.TryLater, Reason: "over the limit"}
		if t.Lane == w.peers-1 && len(p.queue) >= w.submitLimit {
			return answer
		}
		if w.strikes(refusedSubmission, 8) {
			answer.Failure = []race.Failure{race.TryLater, race.Refused}[w.IntN(2)]
			return answer
		}
		straggler := w.now-t.storedAt > searchedFor || w.clockSteps > jumps
		j := w.accept(p, t.Folder, t.runner.unit, straggler)
		if w.strikes(twinJob, 4) {
			w.accept(p, t.Folder, t.runner.unit, straggler)
		}
		return race.Submitted{Folder: t.Folder, Job: j.ID}
	}
}

func (t *task) onPeer() race.Event {
	w, f, node := t.runner.w, t.folder, t.runner.agent.node
	switch t.Do {
	case race.Enter:
		if w.strikes(refusedEntry, 6) {
			return race.Rebuffed{Lane: t.Lane, Reason: "it lacks a module", Final: w.oneIn(3)}
		}
		return race.Prepared{Lane: t.Lane, Place: placement.Placement{Spool: "/"}}
	case race.Refresh:
		return race.Refreshed{Folder: t.Folder}
	case race.Search:
		found := race.Found{Folder: t.Folder}
		for _, j := range f.jobs {
			if !w.isForgotten(j) {
				found.Jobs = append(found.Jobs, j.Status)
			}
		}
		return found
	case race.Grant, race.Seal:
		return t.decide()
	case race.Cancel:
		for id := range strings.FieldsSeq(t.Job) {
			// A winner's cancel is sent once, so a scheduler that takes it has to carry it out.
			if j := f.job(id); j != nil && (j.unit.cancelled || !w.strikes(ignoredCancel, 4)) {
				w.checkCancel(j)
				w.cancelSibling(j)
			}
		}
		return race.CancelSent{Effect: t.Effect}
	case race.PutOnHold:
		w.requeueSibling(f.job(t.Job), true)
		return race.HoldPassed{Effect: t.Effect}
	case race.Release:
		w.releaseSibling(f.job(t.Job))
		return race.HoldPassed{Effect: t.Effect}
	case race.Fetch:
		signals := w.signals(f, node).Merge(t.state.Attempt(t.Folder).Signals)
		if j := t.runner.unit.winner; j != nil && j.folder == f && j.State.Ended() && signals.Start == gate.Began {
			j.unit.filesHome = true
		}
		return race.Fetched{Folder: t.Folder, Signals: signals}
	case race.Sweep:
		w.removeFolder(f)
		return race.Swept{Folder: t.Folder}
	}
	w.fail("the model cannot %s", t.Effect)
	return nil
}

func (t *task) decide() race.Event {
	w, f, node := t.runner.w, t.folder, t.runner.agent.node
	switch {
	case !f.exists:
		return race.FolderMissing{Folder: t.Folder}
	case t.Do == race.Grant:
		w.signal(f, &f.verdict, gate.Go(t.Job), node)
	default:
		w.signal(f, &f.verdict, gate.Lose, node)
		w.signal(f, &f.start, gate.Never, node)
	}
	signals := w.signals(f, node)
	if signals.Verdict == "" || t.Do == race.Seal && signals.Start == "" {
		return nil
	}
	return race.Signalled{Folder: t.Folder, Signals: signals}
}

func (t *task) atHome() func() race.Event {
	w, u := t.runner.w, t.runner.unit
	before := w.statusAtHome(u)
	switch t.Do {
	case race.Park, race.Repark:
		w.checkTouch(u, t.Effect)
		needed := !before.Parked && (before.Eligible() || t.Do == race.Repark)
		return func() race.Event {
			if needed && t.Do == race.Park && w.strikes(refusedParking, 10) {
				return race.Parked{N: t.N, Refusal: "the site forbids it"}
			}
			if needed {
				w.setParked(u, true)
			}
			if t.Do == race.Repark {
				return race.Reparked{Status: w.statusAtHome(u)}
			}
			return race.Parked{N: t.N, Status: w.statusAtHome(u)}
		}
	case race.Unpark:
		return func() race.Event {
			if before.Parked {
				w.checkTouch(u, t.Effect)
				w.setParked(u, false)
			}
			return race.Unparked{Status: w.statusAtHome(u)}
		}
	case race.PutOnHold, race.Release:
		w.checkTouch(u, t.Effect)
		return func() race.Event {
			w.holdAtHome(u, t.Do == race.PutOnHold)
			return race.HoldPassed{Effect: t.Effect}
		}
	case race.Cancel:
		return func() race.Event {
			w.cancelAtHome(u)
			return race.CancelSent{Effect: t.Effect}
		}
	case race.Finish:
		return t.finish(before)
	}
	return t.forArray
}

func (w *world) cancelAtHome(u *unit) {
	if !u.atHome.State.Ended() {
		w.checkCancelAtHome(u)
		w.endAtHome(u, job.Cancelled, 0)
	}
}

func (t *task) finish(before job.Status) func() race.Event {
	w, u := t.runner.w, t.runner.unit
	if t.state.Task != nil && t.state.MisleadsDependents() && w.disk.anchor == nil {
		w.disk.anchor = &u.index
	}
	return func() race.Event {
		switch {
		case u != nil && t.state.MisleadsDependents() && w.disk.anchor == &u.index:
			return race.Finished{Kept: true}
		case !before.State.Ended() && !before.Parked:
			return nil
		case u != nil:
			w.removePlaceholder(u, t.state.FinishAs())
		default:
			for _, index := range slices.Collect(w.home.tasks.Live.All()) {
				w.removePlaceholder(&w.units[index], job.Outcome{State: job.Cancelled})
			}
		}
		return race.Finished{}
	}
}
