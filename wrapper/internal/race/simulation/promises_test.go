package simulation

import (
	"fmt"
	"slices"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// smallArray is the most tasks for which the array's own word on each is checked.
const smallArray = 200

// begin is promise 1. j is nil at home.
func (w *world) begin(u *unit, j *sibling) {
	switch {
	case u.begun:
		w.fail("promise 1: the script began twice")
	case j == nil && w.rules.HomeOut:
		w.fail("home was left out, and ran the job")
	case u.reported:
		w.fail("promise 3: the script began after the job was reported ended")
	case j != nil && u.atHome.State.Ended() && !u.cancelled:
		w.fail("promise 3: the script began when home's id was dead")
	}
	u.begun, u.winner = true, j
	if j != nil {
		w.tally.wonByPeers++
	} else {
		w.tally.wonByHome++
	}
	if w.story != nil {
		w.tell("task %d BEGINS", u.index)
	}
}

func (w *world) checkThrottle() {
	if w.limit == 0 {
		return
	}
	running := w.home.running
	for _, p := range w.clusters {
		for _, j := range p.queue {
			if j.gate.passed && !j.stopping {
				running++
			}
		}
	}
	switch {
	case running <= w.limit:
	case w.throttleLate:
		w.waive(lateThrottle)
	case w.anyStateLost:
		w.waive(throttleLost)
	default:
		w.fail("more tasks run at once than the throttle allows")
	}
}

// checkTouch is promise 2.
func (w *world) checkTouch(u *unit, e race.Effect) {
	if !w.rules.HomeOut && !u.claimed {
		w.fail("promise 2: home's job got %q with no peer's claim", race.Name(e))
	}
}

func (w *world) checkCancelAtHome(u *unit) {
	if !u.cancelled && (!w.rules.HomeOut || u.begun) {
		w.fail("promise 2: home's job was cancelled, and not by the user")
	}
}

func (w *world) checkCancel(j *sibling) {
	if u := j.unit; u.winner == j && !j.State.Ended() && !u.cancelled {
		w.fail("promise 3: the winner was cancelled, and not by the user")
	}
}

func (w *world) checkRemoval(u *unit) {
	switch {
	case u.atHome.succeeded:
	case u.winner != nil && w.rules.Placeholder && !u.winner.State.Ended():
		w.fail("promise 3: the placeholder was removed while the job was alive")
	case u.winner != nil && w.rules.Placeholder && !u.filesHome:
		w.fail("promise 4: the placeholder was removed before the files were home")
	case u.winner != nil || u.cancelled || w.rules.HomeOut:
	case u.claimed && u.purged:
		w.waive(claimedFolderGone)
	default:
		w.fail("promise 2: home's job was removed though no peer had run it")
	}
}

// checkStay is the promise to dependents that come late.
func (w *world) checkStay(u *unit) {
	switch {
	case !u.atHome.succeeded || w.now >= u.fetchedAt+w.memory:
	case w.clockSteps > 0 || w.anyStateLost:
		w.waive(stayCutShort)
	default:
		w.fail("the placeholder of a success went before home would have forgotten the job")
	}
}

// checkReport looks at what a state that has just been stored tells the user.
func (w *world) checkReport(files *record, before *race.State) {
	s := &files.state
	if u := w.unitOf(files); u != nil {
		if s.Outcome != nil && before.Outcome == nil {
			w.checkOutcome(u, *s.Outcome, false)
		}
		return
	}
	if w.tasks > smallArray || s.Array.Over.Len() == before.Array.Over.Len() {
		return
	}
	for index := range s.Array.Over.All() {
		told := job.State(s.TaskSummary(index, race.PeerJob{}).State)
		w.checkOutcome(&w.units[index], job.Outcome{State: told}, true)
	}
}

// checkOutcome is promises 3 and 4. An array tells no exit status for a task.
func (w *world) checkOutcome(u *unit, told job.Outcome, byArray bool) {
	again := u.reported
	u.reported = true
	w.checkFetchedFromHome(u)
	untruth := w.untruth(u, told, byArray)
	if untruth == "" {
		return
	}
	u.misjudged = true
	switch {
	case told.State == job.Completed:
		w.fail("%s", untruth)
	case byArray && w.arrayStateLost && (u.winner != nil || w.isForgottenAtHome(u)):
		w.waive(arrayStateLost)
	case again && u.stateLost:
		w.waive(rebuiltWrongly)
	case u.begun && !u.truth().State.Ended() || u.winner != nil && !u.filesHome:
		w.fail("%s", untruth)
	case u.claimed && u.purged:
		w.waive(claimedFolderGone)
	case !u.begun && w.rules.HomeOut && !slices.ContainsFunc(w.clusters, func(p *peer) bool { return !p.refused }):
		w.waive(shutOut)
	case u.winner == nil && w.isForgottenAtHome(u) && u.atHome.State == job.Cancelled:
		w.waive(endUnknown)
	case u.winner == nil || !w.isForgotten(u.winner):
		w.fail("%s", untruth)
	case u.winner.ExitCode == 0 && u.winner.State != job.Completed:
		// Only the gate's record is left, which cannot tell a cancel from a dead node.
		w.waive(endUnknown)
	case u.winner.exitHidden && w.clockSteps > 0:
		w.waive(waitCutShort)
	default:
		w.fail("%s", untruth)
	}
}

// truth returns the status of the job in which the script began, or else of home's.
func (u *unit) truth() job.Status {
	if u.winner != nil {
		return u.winner.Status
	}
	return u.atHome.Status
}

// untruth says what is wrong with an outcome, if anything.
func (w *world) untruth(u *unit, told job.Outcome, byArray bool) string {
	switch truth := u.truth(); {
	case u.begun && !truth.State.Ended():
		return "promise 3: a job that is alive was reported ended"
	case u.winner != nil && !u.filesHome:
		return "promise 4: the job was reported ended before its files were home"
	case told.State == job.Completed && (!u.begun || truth.State != job.Completed):
		return "promise 3: a job that did not succeed was reported completed"
	case !u.begun && !u.cancelled:
		return "the job was lost: it was reported ended, and never ran"
	case !u.begun:
	case told.State != truth.State && (told.State != job.Cancelled || !u.cancelled || truth.State == job.Completed):
		return fmt.Sprintf("promise 3: a job that is %s was reported %s", truth.State, told.State)
	case !byArray && truth.ExitCode != 0 && (told.ExitCode == nil || *told.ExitCode != truth.ExitCode):
		return "promise 3: the exit status is not the script's"
	}
	return ""
}

func (w *world) checkSettled(r *runner) {
	if r.saved.Outcome == nil {
		w.fail("the race settled with no outcome")
	}
	for _, p := range w.clusters {
		for _, j := range p.queue {
			w.checkOrphan(j)
		}
	}
}

// checkOrphan fails if a sibling is in a queue, and no agent will see to it.
func (w *world) checkOrphan(j *sibling) {
	index := j.unit.index
	if w.tasks == 0 {
		index = wholeJob
	}
	switch files := w.disk.records[index]; {
	case files != nil && files.active || j.stopping:
	case j.straggler:
		w.waive(straggler)
	case j.unit.stateLost:
		w.waive(unrecordedSibling)
	default:
		w.fail("a sibling was left in a queue")
	}
}

// checkEnd looks at what is left once nothing more can happen.
func (w *world) checkEnd() {
	whole := w.disk.records[wholeJob]
	switch {
	case w.failure != "":
	case w.home.whenDone != nil && w.home.live > 0:
		w.fail("promise 2: home's job did not run without an agent")
	case w.disk.active > 0:
		w.fail("the race never settles")
	case w.home.live > 0:
		w.fail("home's job was left in its queue")
	case !whole.state.Summary().Ended():
		w.fail("the race settled, and does not say that it has ended")
	case len(w.disk.records) > 1 && w.arrayStateLost:
		w.waive(taskRaceLeft)
	case len(w.disk.records) > 1:
		w.fail("a task's race was left on the disk")
	}
	w.checkDependentsLeft()
	w.checkCalls()
	for _, p := range w.clusters {
		if len(p.queue) > 0 {
			w.fail("a sibling never leaves its queue")
		}
	}
}
