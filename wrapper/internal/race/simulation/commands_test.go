package simulation

import (
	"cmp"
	"slices"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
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
	*drive.Operation
	race.Where
	runner *runner
	// state is as it was when the effect was asked for. It is nil for one that only observes.
	state    *race.State
	storedAt time.Duration
	folder   *folder
	dropped  bool
	serving  bool
	pause    time.Duration
	heard    gate.Signals
}

func is[E race.Effect](effect race.Effect) bool {
	_, found := effect.(E)
	return found
}

func (op *operation) rescues() int {
	if op.Effect == (race.Finish{Again: true}) {
		return 1
	}
	return 0
}

func (op *operation) stop() {
	op.dropped = true
	op.runner.w.rescues -= op.rescues()
	if is[race.WatchOutput](op.Effect) {
		op.runner.watchesOutput--
	}
	if r := op.runner; r.w.story != nil {
		r.w.tell("%s   - %s", r.name(), race.Describe(op.Effect))
	}
}

func (r *runner) Start(started *drive.Operation) (stop func()) {
	w, a, effect := r.w, r.agent, started.Effect
	op := &operation{Operation: started, Where: effect.On(), runner: r, storedAt: r.storedAt}
	if w.story != nil {
		w.tell("%s   + %s", r.name(), race.Describe(effect))
	}
	w.rescues += op.rescues()
	if op.Folder != "" {
		op.folder = w.folder(op.Folder)
	}
	switch effect.(type) {
	case race.Follow:
	case race.Serve:
		op.folder.servers = append(op.folder.servers, op)
		op.serve()
	case race.WatchOutput:
		r.watchesOutput++
	case race.Wake:
		op.wake()
	case race.Poll:
		p := &a.pollers[op.Target+1]
		p.watchers, p.prompted = append(p.watchers, op), p.prompted || r.stale && op.Resumed
		a.planQuery(op.Target)
	case race.Look:
		op.look(500 * time.Millisecond)
	case race.Listen:
		op.folder.listeners = append(op.folder.listeners, op)
		op.listen()
	case race.StartTask, race.SuperviseTask, race.RecordTask, race.RemoveTask:
		op.state = new(r.driver.State())
		a.after(w.upTo(20*time.Millisecond), op.onDisk)
	case race.Finish, race.FinishTasks, race.Linger, race.Fetch:
		op.state = new(r.driver.State())
		a.after(0, op.try)
	default:
		a.after(0, op.try)
	}
	return op.stop
}

func (w *world) replyTime() time.Duration {
	if w.strikes(staleReply, 8) {
		return w.upTo(patience)
	}
	return w.latency()
}

func (op *operation) deliver(event race.Event, ended *operation) {
	r := op.runner
	r.post(event, ended)
	if r.w.strikes(repeatedReply, 12) {
		r.agent.after(r.w.upTo(time.Minute), func() { r.post(event, nil) })
	}
}

// try sends a command. Once sent, it lands whatever becomes of the effect or the agent.
func (op *operation) try() {
	w, a := op.runner.w, op.runner.agent
	if op.dropped && is[race.Submit](op.Effect) {
		op.runner.post(race.Submitted{Folder: op.Folder, Failure: race.TryLater, Reason: "no longer wanted"}, op)
	}
	if op.dropped {
		return
	}
	if w.now < w.site(op.Target).darkUntil || w.strikes(failedCommand, 10) {
		a.after(w.upTo(patience), op.failed)
		return
	}
	land := op.command()
	if w.strikes(hangingCommand, 8) {
		w.after(w.upTo(longestHang), func() {
			w.tell("%s: %s lands late", op.runner.name(), race.Describe(op.Effect))
			land()
			w.throttleLate = w.throttleLate || is[race.SetThrottle](op.Effect)
		})
		a.after(patience, op.failed)
		return
	}
	w.after(w.latency(), func() {
		switch event := land(); {
		case event == nil:
			a.after(w.latency(), op.failed)
		case w.strikes(lostReply, 8):
			a.after(w.upTo(patience), op.failed)
		case !op.dropped || is[race.Submit](op.Effect) || w.oneIn(2):
			a.after(w.replyTime(), func() { op.deliver(event, op) })
		}
		w.mayMeddle()
	})
}

// failed is what the agent makes of an error.
func (op *operation) failed() {
	const why = "no answer"
	switch r := op.runner; {
	case is[race.Submit](op.Effect):
		r.post(race.Submitted{Folder: op.Folder, Reason: why}, op)
	case is[race.Sweep](op.Effect):
		r.w.waive(folderLeft)
		r.post(race.Swept{Folder: op.Folder}, op)
	case op.dropped:
	case is[race.Enter](op.Effect):
		r.post(race.EntryFailed{Target: op.Target, Reason: why}, op)
	case is[race.Refresh](op.Effect):
		r.post(race.Refreshed{Folder: op.Folder, Failure: why}, op)
	default:
		r.post(race.Stalled{Effect: op.Effect, Text: why}, nil)
		op.pause = min(max(2*op.pause, 500*time.Millisecond), time.Minute)
		r.agent.after(op.pause, op.try)
	}
}

// command does what a backend does before it changes anything, and returns the rest. A nil event is an error.
func (op *operation) command() func() race.Event {
	switch {
	case op.Target == race.AtHome:
		return op.atHome()
	case is[race.Submit](op.Effect):
		return op.submission()
	}
	return op.onPeer
}

func (op *operation) submission() func() race.Event {
	w, p := op.runner.w, op.runner.w.clusters[op.Target]
	// The folder is made by a command of its own, which may be the one that is slow.
	stagedLate, jumps := w.oneIn(2), w.clockSteps
	op.folder.exists = op.folder.exists || !stagedLate
	return func() race.Event {
		op.folder.exists = op.folder.exists || stagedLate
		answer := race.Submitted{Folder: op.Folder, Failure: race.TryLater, Reason: "over the limit"}
		if op.Target == w.peers-1 && len(p.queue) >= w.submitLimit {
			return answer
		}
		if w.strikes(refusedSubmission, 8) {
			answer.Failure = []race.Failure{race.TryLater, race.Refused}[w.IntN(2)]
			p.refused = p.refused || answer.Failure == race.Refused
			return answer
		}
		straggler := w.now-op.storedAt > searchedFor || w.clockSteps > jumps
		j := w.accept(p, op.Folder, op.runner.unit, straggler)
		if w.strikes(twinJob, 4) {
			w.accept(p, op.Folder, op.runner.unit, straggler)
		}
		return race.Submitted{Folder: op.Folder, Job: j.ID}
	}
}

func (op *operation) onPeer() race.Event {
	w, f, node := op.runner.w, op.folder, op.runner.agent.node
	switch e := op.Effect.(type) {
	case race.Enter:
		if w.strikes(refusedEntry, 6) {
			p, final := w.clusters[op.Target], w.oneIn(3)
			p.refused = p.refused || final
			return race.EntryFailed{Target: op.Target, Reason: "it lacks a module", Final: final}
		}
		return race.Prepared{Target: op.Target, Place: placement.Placement{Spool: "/"}}
	case race.Refresh:
		return race.Refreshed{Folder: op.Folder}
	case race.Search:
		found := race.Found{Search: e}
		for _, j := range f.jobs {
			if !w.isForgotten(j) {
				found.Jobs = append(found.Jobs, j.Status)
			}
		}
		return found
	case race.Grant, race.Seal:
		return op.decide()
	case race.Cancel:
		for _, id := range e.Jobs.IDs() {
			// A winner's cancel is sent once, so a scheduler that takes it has to carry it out.
			if j := f.job(id); j != nil && (j.unit.cancelled || !w.strikes(ignoredCancel, 4)) {
				w.checkCancel(j)
				w.cancelSibling(j)
			}
		}
		return race.CancelSent{Where: e.Where, Jobs: e.Jobs}
	case race.SetHold:
		if e.Held {
			w.requeueSibling(f.job(e.Job), true)
		} else {
			w.releaseSibling(f.job(e.Job))
		}
		return race.HoldPassed{Target: e.Target, Held: e.Held}
	case race.Fetch:
		signals := w.signals(f, node).Merge(op.state.Attempt(op.Folder).Signals)
		if j := op.runner.unit.winner; j != nil && j.folder == f && j.State.Ended() && signals.Start == gate.Began {
			j.unit.filesHome, j.unit.fetchedAt = true, cmp.Or(j.unit.fetchedAt, w.now)
		}
		if !op.servesLast(race.Run{Signals: signals, Status: op.state.Run(op.Where).Status}) {
			return nil
		}
		return race.Fetched{Folder: op.Folder, Signals: signals}
	case race.Sweep:
		w.removeFolder(f)
		return race.Swept{Folder: op.Folder}
	}
	w.fail("the model cannot %s", race.Describe(op.Effect))
	return nil
}

func (op *operation) decide() race.Event {
	w, f, node := op.runner.w, op.folder, op.runner.agent.node
	switch {
	case !f.exists:
		return race.FolderMissing{Folder: op.Folder}
	case is[race.Grant](op.Effect):
		w.signal(f, &f.verdict, gate.Go(op.Effect.(race.Grant).Job), node)
	default:
		w.signal(f, &f.verdict, gate.Lose, node)
		w.signal(f, &f.start, gate.Never, node)
	}
	signals := w.signals(f, node)
	if signals.Verdict == "" || is[race.Seal](op.Effect) && signals.Start == "" {
		return nil
	}
	return race.Signalled{Folder: op.Folder, Signals: signals}
}

func (op *operation) atHome() func() race.Event {
	w, u := op.runner.w, op.runner.unit
	before := w.statusAtHome(u)
	switch e := op.Effect.(type) {
	case race.Park:
		w.checkTouch(u, op.Effect)
		needed := (!before.Parked || before.Loose) && before.Eligible()
		return func() race.Event {
			if needed && w.strikes(refusedParking, 10) {
				for _, p := range w.clusters {
					p.refused = true
				}
				return race.Parked{Claim: e.Claim, Refusal: "the site forbids it"}
			}
			if needed && !w.park(u) {
				return nil
			}
			return race.Parked{Claim: e.Claim, Status: w.statusAtHome(u)}
		}
	case race.Repark:
		return op.repark(e.Tasks)
	case race.Unpark:
		marked := u.atHome.marked
		return func() race.Event {
			u.atHome.undeferred = false
			if before.Parked || marked {
				w.checkTouch(u, op.Effect)
				w.unpark(u)
			}
			return race.Unparked{Status: w.statusAtHome(u)}
		}
	case race.Linger:
		return op.linger()
	case race.Mail:
		return func() race.Event { return race.Mailed{} }
	case race.Account:
		return func() race.Event { return race.Accounted{Removed: e.Removed} }
	case race.AccountTasks:
		return func() race.Event { return race.TasksAccounted{Tasks: e.Tasks.Indices()} }
	case race.SetHold:
		w.checkTouch(u, op.Effect)
		return func() race.Event {
			w.holdAtHome(u, e.Held)
			return race.HoldPassed{Target: e.Target, Held: e.Held}
		}
	case race.Cancel:
		return func() race.Event {
			w.cancelAtHome(u)
			return race.CancelSent{Where: e.Where, Jobs: e.Jobs}
		}
	case race.Fetch:
		return op.fetchFromHome
	case race.Sweep:
		return op.sweepAtHome
	case race.Finish:
		return op.finish(before, "")
	case race.FinishTasks:
		return op.finish(before, e.Tasks)
	}
	return op.forArray
}

func (w *world) cancelAtHome(u *unit) {
	if !u.atHome.State.Ended() {
		w.checkCancelAtHome(u)
		w.endAtHome(u, job.Cancelled, 0)
	}
}

// pending returns the jobs that the effect is about, and that are pending at home.
func (op *operation) pending(only race.TaskSet) (units []*unit) {
	w := op.runner.w
	tasks := only.Indices()
	if u := op.runner.unit; u != nil {
		tasks = job.IndicesOf(u.index)
	} else if only == "" {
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

func (op *operation) repark(tasks race.TaskSet) func() race.Event {
	w := op.runner.w
	units := slices.DeleteFunc(op.pending(tasks), func(u *unit) bool { return u.atHome.Parked && !u.atHome.Loose })
	for _, u := range units {
		w.checkTouch(u, op.Effect)
	}
	return func() race.Event {
		for _, u := range units {
			if !w.park(u) {
				return nil
			}
		}
		return race.Reparked{Status: w.statusAtHome(op.runner.unit)}
	}
}

func (op *operation) linger() func() race.Event {
	w, units := op.runner.w, op.pending("")
	left := w.memory - max(w.timeBy(w.loginClocks[op.runner.agent.node]).Sub(op.state.EndedAt), 0)
	succeeded, unparked := op.state.FinishAs().State == job.Completed, slices.ContainsFunc(units, isUnparked)
	return func() race.Event {
		switch {
		case w.memory == 0 || len(units) == 0:
			return race.Lingered{}
		case succeeded && unparked:
			return nil
		}
		w.correctDependents(op.state.FinishAs())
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
		if left <= 0 || op.state.Task == nil {
			return race.Lingered{Left: left}
		}
		w.disk.anchor = cmp.Or(w.disk.anchor, &units[0].index)
		return race.Lingered{Left: left, Anchor: w.disk.anchor == &units[0].index}
	}
}

func (op *operation) finish(before job.Status, only race.TaskSet) func() race.Event {
	w, u, units := op.runner.w, op.runner.unit, op.pending(only)
	if op.state.Task != nil && op.state.HidesSuccess() && w.disk.anchor == nil {
		w.disk.anchor = &u.index
	}
	unparked := !before.State.Ended() && !before.Parked
	if only != "" {
		unparked = slices.ContainsFunc(units, isUnparked)
	}
	return func() race.Event {
		switch {
		case u != nil && op.state.HidesSuccess() && w.disk.anchor == &u.index:
			return race.Finished{Kept: true}
		case unparked:
			return nil
		case u != nil:
			w.correctDependents(op.state.FinishAs())
			w.removePlaceholder(u, op.state.FinishAs())
		default:
			for _, u := range units {
				w.removePlaceholder(u, job.Outcome{State: job.Cancelled})
			}
		}
		if only != "" {
			return race.TasksFinished{Tasks: only.Indices()}
		}
		return race.Finished{}
	}
}
