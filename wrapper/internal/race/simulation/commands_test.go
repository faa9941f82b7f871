package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/placement"
)

const (
	// patience is how long an agent waits for a silent command.
	patience = 30 * time.Second
	// searchedFor is how long a race looks for a job whose submission was not answered.
	searchedFor = 2 * time.Minute
)

// An operation is an effect under way.
type operation struct {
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

func (r *runner) start(e race.Effect) *operation {
	w, a, t := r.w, r.agent, &operation{Effect: e, runner: r, storedAt: r.storedAt}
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
		p := &a.pollers[e.Target+1]
		p.watchers, p.prompted = append(p.watchers, t), p.prompted || r.stale
		a.planQuery(e.Target)
	case race.Look:
		t.look(500 * time.Millisecond)
	case race.Listen:
		t.folder.listeners = append(t.folder.listeners, t)
		t.listen()
	case race.Propose, race.Oversee, race.File, race.Discard:
		t.state = new(r.state)
		a.after(w.upTo(20*time.Millisecond), t.onDisk)
	case race.Finish, race.Linger, race.Fetch:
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

func (t *operation) deliver(event race.Event, ended *operation) {
	r := t.runner
	if r.post(event, ended); r.w.strikes(repeatedReply, 12) {
		r.agent.after(r.w.upTo(time.Minute), func() { r.post(event, nil) })
	}
}

// try sends a command. Once sent, it lands whatever becomes of the effect or the agent.
func (t *operation) try() {
	w, a := t.runner.w, t.runner.agent
	if t.dropped && t.Do == race.Submit {
		t.runner.post(race.Submitted{Folder: t.Folder, Failure: race.TryLater, Reason: "no longer wanted"}, t)
	}
	if t.dropped {
		return
	}
	if w.now < w.site(t.Target).darkUntil || w.strikes(failedCommand, 10) {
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
func (t *operation) failed() {
	const why = "no answer"
	switch r := t.runner; {
	case t.Do == race.Submit:
		r.post(race.Submitted{Folder: t.Folder, Reason: why}, t)
	case t.Do == race.Sweep:
		r.w.tally.limits[folderLeft] = 1
		r.post(race.Swept{Folder: t.Folder}, t)
	case t.dropped:
	case t.Do == race.Enter:
		r.post(race.EntryFailed{Target: t.Target, Reason: why}, t)
	case t.Do == race.Refresh:
		r.post(race.Refreshed{Folder: t.Folder, Failure: why}, t)
	default:
		r.post(race.Stalled{Effect: t.Effect, Text: why}, nil)
		t.pause = min(max(2*t.pause, 500*time.Millisecond), time.Minute)
		r.agent.after(t.pause, t.try)
	}
}

// command does what a backend does before it changes anything, and returns the rest. A nil event is an error.
func (t *operation) command() func() race.Event {
	switch {
	case t.Target == race.AtHome:
		return t.atHome()
	case t.Do == race.Submit:
		return t.submission()
	}
	return t.onPeer
}

func (t *operation) submission() func() race.Event {
	w, p := t.runner.w, t.runner.w.clusters[t.Target]
	// The folder is made by a command of its own, which may be the one that is slow.
	stagedLate, jumps := w.oneIn(2), w.clockSteps
	t.folder.exists = t.folder.exists || !stagedLate
	return func() race.Event {
		t.folder.exists = t.folder.exists || stagedLate
		answer := race.Submitted{Folder: t.Folder, Failure: race.TryLater, Reason: "over the limit"}
		if t.Target == w.peers-1 && len(p.queue) >= w.submitLimit {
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

func (t *operation) onPeer() race.Event {
	w, f, node := t.runner.w, t.folder, t.runner.agent.node
	switch t.Do {
	case race.Enter:
		if w.strikes(refusedEntry, 6) {
			return race.EntryFailed{Target: t.Target, Reason: "it lacks a module", Final: w.oneIn(3)}
		}
		return race.Prepared{Target: t.Target, Place: placement.Placement{Spool: "/"}}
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
			j.unit.filesHome, j.unit.fetchedAt = true, cmp.Or(j.unit.fetchedAt, w.now)
		}
		return race.Fetched{Folder: t.Folder, Signals: signals}
	case race.Sweep:
		w.removeFolder(f)
		return race.Swept{Folder: t.Folder}
	}
	w.fail("the model cannot %s", t.Effect)
	return nil
}

func (t *operation) decide() race.Event {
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

func (t *operation) atHome() func() race.Event {
	w, u := t.runner.w, t.runner.unit
	before := w.statusAtHome(u)
	switch t.Do {
	case race.Park:
		w.checkTouch(u, t.Effect)
		needed := (!before.Parked || before.Loose) && before.Eligible()
		return func() race.Event {
			if needed && w.strikes(refusedParking, 10) {
				return race.Parked{N: t.N, Refusal: "the site forbids it"}
			}
			if needed && !w.park(u) {
				return nil
			}
			return race.Parked{N: t.N, Status: w.statusAtHome(u)}
		}
	case race.Repark:
		return t.repark()
	case race.Unpark:
		marked := u.atHome.marked
		return func() race.Event {
			if u.atHome.undeferred = false; before.Parked || marked {
				w.checkTouch(u, t.Effect)
				w.unpark(u)
			}
			return race.Unparked{Status: w.statusAtHome(u)}
		}
	case race.Linger:
		return t.linger()
	case race.Account:
		return func() race.Event { return race.Accounted{Effect: t.Effect} }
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

// pending returns the jobs that the effect is about, and that are pending at home.
func (t *operation) pending() (units []*unit) {
	w := t.runner.w
	tasks, _ := job.ParseIndices(t.Tasks)
	if u := t.runner.unit; u != nil {
		tasks = job.IndicesOf(u.index)
	} else if t.Tasks == "" {
		tasks = w.allTasks()
	}
	for index := range tasks.All() {
		if u := &w.units[index]; u.atHome.State == job.Pending {
			units = append(units, u)
		}
	}
	return units
}

func isUnparked(u *unit) bool { return !u.atHome.Parked }

func (t *operation) repark() func() race.Event {
	w := t.runner.w
	units := slices.DeleteFunc(t.pending(), func(u *unit) bool { return u.atHome.Parked && !u.atHome.Loose })
	for _, u := range units {
		w.checkTouch(u, t.Effect)
	}
	return func() race.Event {
		for _, u := range units {
			if !w.park(u) {
				return nil
			}
		}
		return race.Reparked{Status: w.statusAtHome(t.runner.unit)}
	}
}

func (t *operation) linger() func() race.Event {
	w, units := t.runner.w, t.pending()
	left := w.memory - max(w.timeBy(w.loginClocks[t.runner.agent.node]).Sub(t.state.EndedAt), 0)
	succeeded, unparked := t.state.FinishAs().State == job.Completed, slices.ContainsFunc(units, isUnparked)
	return func() race.Event {
		switch {
		case w.memory == 0 || len(units) == 0:
			return race.Lingered{}
		case succeeded && unparked:
			return nil
		}
		for _, u := range units {
			if !succeeded && !u.atHome.succeeded {
				return race.Lingered{}
			}
			if u.atHome.State == job.Pending {
				w.checkRemoval(u)
				u.atHome.succeeded, u.atHome.marked = true, true
				w.changedAtHome(u)
			}
		}
		if left <= 0 || t.state.Task == nil {
			return race.Lingered{Left: left}
		}
		w.disk.anchor = cmp.Or(w.disk.anchor, &units[0].index)
		return race.Lingered{Left: left, Anchor: w.disk.anchor == &units[0].index}
	}
}

func (t *operation) finish(before job.Status) func() race.Event {
	w, u, units := t.runner.w, t.runner.unit, t.pending()
	if t.state.Task != nil && t.state.HidesSuccess() && w.disk.anchor == nil {
		w.disk.anchor = &u.index
	}
	unparked := !before.State.Ended() && !before.Parked
	if t.Tasks != "" {
		unparked = slices.ContainsFunc(units, isUnparked)
	}
	return func() race.Event {
		switch {
		case u != nil && t.state.HidesSuccess() && w.disk.anchor == &u.index:
			return race.Finished{Kept: true}
		case unparked:
			return nil
		case u != nil:
			w.removePlaceholder(u, t.state.FinishAs())
		default:
			for _, u := range units {
				w.removePlaceholder(u, job.Outcome{State: job.Cancelled})
			}
		}
		if tasks, _ := job.ParseIndices(t.Tasks); t.Tasks != "" {
			return race.Cleared{Tasks: tasks}
		}
		return race.Finished{}
	}
}
