package simulation

import (
	"time"

	"jobrace/shared/job"
)

// home is the scheduler that owns the id. It starts an array's tasks from the front.
type home struct {
	site
	live, throttle int
	// unparked holds the tasks that are pending and not parked, and startable those of them that are not held.
	unparked, startable, loose job.Indices
	tasks                      job.Tasks
	started                    bool
	passDue                    bool
	// forgets says that it is a remote home that keeps no accounts.
	forgets bool
	// whenDone is called once no task is live, if it is set.
	whenDone func()
}

type homeJob struct {
	job.Status
	// deferred and held are the locks, and marked says that the hold is jobrace's.
	// A home that takes the outcome has only the first.
	deferred, held, marked bool
	// undeferred says that a fault has taken the first away.
	undeferred bool
	// succeeded says that it outlives its job.
	succeeded bool
	endedAt   time.Duration
}

func (w *world) submitAtHome() {
	all := w.allTasks()
	w.home.live, w.home.throttle, w.home.tasks = len(w.units), w.limit, job.Tasks{Waiting: all, Live: all}
	for i := range w.units {
		w.units[i].atHome.Status = job.Status{State: job.Pending, SubmitTime: w.timeBy(w.home.clock).Unix()}
		if j := &w.units[i].atHome; w.rules.HomeOut {
			j.Parked, j.deferred, j.held, j.marked = true, true, !w.rules.HomeTakesOutcome, !w.rules.HomeTakesOutcome
		}
	}
	if !w.rules.HomeOut {
		w.home.unparked, w.home.startable = all, all
	}
	w.passSoon()
}

func include(set *job.Indices, index int, member bool) {
	switch {
	case member == set.Has(index):
	case member:
		*set = set.With(job.IndicesOf(index))
	default:
		*set = set.Without(job.IndicesOf(index))
	}
}

// changedAtHome keeps the sets up to date, so that no query has to visit every task.
func (w *world) changedAtHome(u *unit) {
	j, tasks := &u.atHome, &w.home.tasks
	j.Parked = j.State == job.Pending && (j.deferred || j.held && j.marked)
	lacksALock := (j.deferred || j.marked) && (!j.deferred || !j.held)
	j.Loose = j.State == job.Pending && !w.rules.HomeTakesOutcome && lacksALock
	include(&w.home.loose, u.index, j.Loose)
	if w.story != nil {
		w.tell("home: task %d is %s", u.index, describe(w.statusAtHome(u)))
	}
	include(&w.home.unparked, u.index, j.State == job.Pending && !j.Parked)
	include(&w.home.startable, u.index, j.State == job.Pending && !j.Parked && !j.held)
	if w.tasks > 0 {
		include(&tasks.Waiting, u.index, j.Eligible() && (!j.held || j.marked) && !j.succeeded)
		include(&tasks.Live, u.index, !j.State.Ended() && !j.succeeded)
		include(&tasks.Running, u.index, j.State == job.Running)
		include(&tasks.Completed, u.index, j.State == job.Completed || j.State == job.Pending && j.succeeded)
		include(&tasks.Failed, u.index, j.State == job.Failed)
		include(&tasks.Cancelled, u.index, j.State == job.Cancelled)
		tasks.ExitCode = max(tasks.ExitCode, j.ExitCode)
	}
	w.passSoon()
}

func (w *world) passSoon() {
	h := &w.home
	if h.passDue || h.startable.IsZero() {
		return
	}
	h.passDue = true
	w.after(max(w.homeWait-w.now, w.upTo(2*time.Second)), func() {
		for !h.startable.IsZero() && h.running < w.slots && (h.throttle == 0 || h.running < h.throttle) {
			first, _ := h.startable.Bounds()
			w.startAtHome(&w.units[first])
		}
		h.passDue = false
	})
}

func (w *world) startAtHome(u *unit) {
	j := &u.atHome
	if !j.Started {
		w.begin(u, nil)
	}
	j.State, j.Started, w.home.started = job.Running, true, true
	w.home.running++
	w.passHomeGate(u)
	w.changedAtHome(u)
	w.checkThrottle()
	for _, a := range w.agents {
		a.noticeOutput(u)
	}
	restarts := j.Restarts
	w.after(w.scriptTime(), func() {
		if j.State == job.Running && j.Restarts == restarts && !u.endless {
			w.endAtHome(u, stateAfter(u.exitCode), u.exitCode)
		}
	})
}

func (w *world) scriptTime() time.Duration { return w.runTime/3 + w.upTo(2*w.runTime/3) }

func stateAfter(exitCode int) job.State {
	if exitCode == 0 {
		return job.Completed
	}
	return job.Failed
}

func (w *world) endAtHome(u *unit, state job.State, exitCode int) {
	j, h := &u.atHome, &w.home
	if j.State.Ended() {
		return
	}
	if j.State == job.Running {
		h.running--
		if state == job.Cancelled {
			w.recordExitAtHome(u, terminated)
		} else {
			w.recordExitAtHome(u, exitCode)
		}
	}
	j.State, j.ExitCode, j.held, j.endedAt = state, exitCode, false, w.now
	w.changedAtHome(u)
	if u.winner == nil {
		w.scriptEnded(u)
	}
	w.judgeDependents()
	h.live--
	if h.live == 0 && h.whenDone != nil {
		w.after(0, h.whenDone)
	}
}

func (w *world) scriptEnded(u *unit) {
	u.endedAt = w.now
	w.submitDependents(true)
}

func (w *world) requeueAtHome(u *unit) bool {
	j := &u.atHome
	if j.State != job.Running {
		return false
	}
	w.recordExitAtHome(u, terminated)
	j.State = job.Pending
	j.Restarts++
	w.home.running--
	w.changedAtHome(u)
	return true
}

// holdAtHome is the shim's scontrol, which makes jobrace's hold the user's. A release waits for a lost lock to be
// back, since it would be a second change.
func (w *world) holdAtHome(u *unit, held bool) {
	j := &u.atHome
	if j.State != job.Pending || j.succeeded {
		return
	}
	if held || !j.undeferred {
		j.held, j.marked = held, j.marked && !held
		w.changedAtHome(u)
	}
	w.releaseLater(u)
}

// park does nothing to a job that is not pending. Only HTCondor spares one that has been requeued. The first lock is
// taken atomically, and park reports whether the command lived to add the second.
func (w *world) park(u *unit) bool {
	j := &u.atHome
	if j.State != job.Pending || j.Started && w.rules.HomeTakesOutcome {
		return true
	}
	defer w.changedAtHome(u)
	j.deferred, j.undeferred = true, false
	if w.rules.HomeTakesOutcome || j.held {
		return true
	}
	if w.strikes(failedCommand, 10) {
		return false
	}
	j.held, j.marked = true, true
	return true
}

func (w *world) unpark(u *unit) {
	if j := &u.atHome; j.State == job.Pending {
		j.deferred, j.held, j.marked = false, j.held && !j.marked, false
		w.changedAtHome(u)
	}
}

// undoLock takes one of two locks away. Where nothing else goes wrong, the other follows when the agent has had time
// to put the first back.
func (w *world) undoLock(u *unit) bool {
	j, first := &u.atHome, w.oneIn(2)
	if w.rules.HomeTakesOutcome || j.State != job.Pending || !j.deferred || !j.held || u.undoing {
		return false
	}
	undo := func(first bool) {
		j.deferred, j.undeferred, j.held = j.deferred && !first, first && j.deferred, j.held && first
		w.changedAtHome(u)
	}
	undo(first)
	if w.faults == 1<<lockUndone {
		u.undoing = true
		w.after(3*time.Minute, func() {
			undo(!first)
			u.undoing = false
		})
	}
	return true
}

// statusAtHome describes the whole array if u is nil.
func (w *world) statusAtHome(u *unit) job.Status {
	if u != nil {
		status := u.atHome.Status
		if w.isForgottenAtHome(u) {
			status = job.Status{State: job.Gone}
		}
		status.Awaited.Success = w.isAwaited()
		if u.atHome.held && !u.atHome.marked {
			status.Blocked, status.Held = "held", w.rules.HomeTakesOutcome || status.Started
		}
		return status
	}
	tasks := w.knownAtHome()
	tasks.Throttle = w.home.throttle
	status := job.Status{
		State:      job.Completed,
		Started:    w.home.started,
		SubmitTime: w.units[0].atHome.SubmitTime,
		Loose:      !w.home.loose.IsZero(),
		Tasks:      &tasks,
	}
	switch {
	case w.home.running > 0:
		status.State = job.Running
	case w.home.live > 0:
		status.State, status.Parked = job.Pending, w.home.unparked.IsZero()
	case !tasks.Failed.IsZero():
		status.State = job.Failed
	case !tasks.Cancelled.IsZero():
		status.State = job.Cancelled
	}
	return status
}

// removePlaceholder is the last step of a backend's Finish.
func (w *world) removePlaceholder(u *unit, outcome job.Outcome) {
	if u.atHome.State.Ended() {
		return
	}
	w.checkRemoval(u)
	w.checkStay(u)
	if w.rules.HomeTakesOutcome && outcome.ExitCode != nil && outcome.State == stateAfter(*outcome.ExitCode) {
		w.endAtHome(u, outcome.State, *outcome.ExitCode)
	} else {
		w.endAtHome(u, job.Cancelled, 0)
	}
}
