package simulation

import (
	"fmt"
	"slices"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// A limit is a case in which the design promises less. Each waives one check, and is counted.
type limit int

const (
	// A sibling stays queued, to lose at its gate, if it was accepted after the searches for it
	// had ended, or if the state that named its folder was lost.
	straggler limit = iota
	unrecordedSibling
	// If the folder that holds the claim is gone, nobody can tell whether the script began. The job has failed.
	claimedFolderGone
	// A clock that jumps, or another node's, can end the wait for a gate's record, which is all that a peer without accounts leaves.
	waitCutShort
	// An array whose state was lost judges the tasks that it had settled by their placeholders.
	arrayStateLost
	// A change of home's throttle that lands late looks like the user's own. Nor is the throttle kept once a state is lost.
	lateThrottle
	// A folder gets one try at removal. The spool's tidying sees to the rest.
	folderLeft
	// An agent that has not seen that it lost the lease can replace the state of a race that is settled.
	settledStateReplaced
	// It can remove the folder of a task that its successor serves, which then stands still.
	restartNeeded
	// Its cancel of a sibling looks like the site's, which shuts the target. With home left out, the job has failed.
	targetShutByRival
	// It can claim a folder that its successor has swept, and fail the job. Promise 1 and settling still hold.
	sweptByRival
	limitKinds
)

var limitNames = [limitKinds]string{
	straggler: "sibling accepted after the last search", unrecordedSibling: "sibling whose record was lost",
	claimedFolderGone: "failed because the claimed folder was gone", arrayStateLost: "array misjudged after losing its state",
	waitCutShort: "wait for the exit status cut short", lateThrottle: "throttle changed late", folderLeft: "folder left", settledStateReplaced: "settled state replaced",
	restartNeeded: "agent had to be restarted", targetShutByRival: "target shut by another agent's cancel",
	sweptByRival: "claimed folder swept by another agent",
}

// smallArray is the most tasks for which the array's own word on each is checked.
const smallArray = 200

// begin is promise 1. j is nil at home.
func (w *world) begin(u *unit, j *sibling) {
	switch {
	case u.begun:
		w.fail("promise 1: the script began twice")
	case j == nil && w.rules.HomeOut:
		w.fail("home was left out, and ran the job")
	case u.sweptByRival:
	case u.reported:
		w.fail("promise 3: the script began after the job was reported ended")
	case j != nil && u.atHome.State.Ended() && !u.cancelled:
		w.fail("promise 3: the script began when home's id was dead")
	}
	if u.begun, u.winner = true, j; j != nil {
		w.tally.wonByPeers++
	} else {
		w.tally.wonByHome++
	}
	if w.story != nil {
		w.tell("task %d BEGINS", u.index)
	}
}

func (w *world) checkThrottle() {
	if w.limit == 0 || w.tally.limits[lateThrottle] > 0 || w.anyStateLost {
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
	if running > w.limit {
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
	if u := j.unit; u.winner == j && !j.State.Ended() && !u.cancelled && !u.sweptByRival {
		w.fail("promise 3: the winner was cancelled, and not by the user")
	}
}

func (w *world) checkRemoval(u *unit) {
	switch {
	case u.sweptByRival, u.atHome.succeeded:
	case u.winner != nil && w.rules.Placeholder && !u.winner.State.Ended():
		w.fail("promise 3: the placeholder was removed while the job was alive")
	case u.winner != nil && w.rules.Placeholder && !u.filesHome:
		w.fail("promise 4: the placeholder was removed before the files were home")
	case u.winner == nil && !u.cancelled && !w.rules.HomeOut && (!u.claimed || !u.purged):
		w.fail("promise 2: home's job was removed though no peer had run it")
	}
}

// checkStay is the promise to dependents that come late.
func (w *world) checkStay(u *unit) {
	if u.atHome.succeeded && w.now < u.fetchedAt+w.memory && w.clockSteps == 0 && !w.anyStateLost {
		w.fail("the placeholder of a success went before home would have forgotten the job")
	}
}

// checkReport looks at what a state that has just been stored tells the user.
func (w *world) checkReport(files *record, before *race.State) {
	s := &files.state
	if u := w.unitOf(files); u != nil {
		if winner := s.Winner(); winner != nil && winner.Missing && u.stateLost && w.tally.faults[lateLease] > 0 {
			u.sweptByRival, w.tally.limits[sweptByRival] = true, 1
		}
		if s.Outcome != nil && before.Outcome == nil {
			w.checkOutcome(u, *s.Outcome, false)
		}
		return
	}
	if w.tasks > smallArray || s.Array.Over.Len() == before.Array.Over.Len() {
		return
	}
	for index := range s.Array.Over.All() {
		w.checkOutcome(&w.units[index], job.Outcome{State: job.State(s.TaskSummary(index, race.PeerJob{}).State)}, true)
	}
}

// checkOutcome is promises 3 and 4. An array tells no exit status for a task.
func (w *world) checkOutcome(u *unit, told job.Outcome, byArray bool) {
	again := u.reported
	u.reported = true
	untruth := w.untruth(u, told, byArray)
	switch falseSuccess := told.State == job.Completed; {
	case untruth == "":
	case falseSuccess:
		w.fail("%s", untruth)
	case u.sweptByRival:
	case byArray && w.arrayStateLost && u.winner != nil:
		w.tally.limits[arrayStateLost] = 1
	case again && u.stateLost:
		w.tally.limits[settledStateReplaced] = 1
	case u.begun && !u.truth().State.Ended() || u.winner != nil && !u.filesHome:
		w.fail("%s", untruth)
	case u.claimed && u.purged:
		w.tally.limits[claimedFolderGone] = 1
	case !u.begun && w.rules.HomeOut && u.stateLost && w.tally.faults[lateLease] > 0:
		w.tally.limits[targetShutByRival] = 1
	case u.winner != nil && w.isForgotten(u.winner) && u.winner.exitHidden && w.clockSteps > 0:
		w.tally.limits[waitCutShort] = 1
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
	case !u.begun && !u.cancelled && (!w.rules.HomeOut || !w.mayBeShutOut()):
		return "the job was lost: it was reported ended, and never ran"
	case !u.begun:
	case u.winner != nil && w.isForgotten(u.winner) && truth.ExitCode == 0 && truth.State != job.Completed:
		// Only the gate's record is left, which cannot tell a cancel from a dead node.
	case told.State != truth.State && (told.State != job.Cancelled || !u.cancelled || truth.State == job.Completed):
		return fmt.Sprintf("promise 3: a job that is %s was reported %s", truth.State, told.State)
	case !byArray && truth.ExitCode != 0 && (told.ExitCode == nil || *told.ExitCode != truth.ExitCode):
		return "promise 3: the exit status is not the script's"
	}
	return ""
}

// mayBeShutOut reports whether a peer has given a reason to be left out for good.
func (w *world) mayBeShutOut() bool {
	reasons := []fault{refusedEntry, refusedSubmission, unfitNode, deadGate, purgedFolder}
	return slices.ContainsFunc(reasons, func(f fault) bool { return w.tally.faults[f] > 0 })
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
		w.tally.limits[straggler] = 1
	case j.unit.stateLost:
		w.tally.limits[unrecordedSibling] = 1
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
	case !whole.state.Summary().Ended() && (w.arrayStateLost || w.units[0].stateLost):
		w.tally.limits[settledStateReplaced] = 1
	case !whole.state.Summary().Ended():
		w.fail("the race settled, and does not say that it has ended")
	case len(w.disk.records) > 1 && !w.arrayStateLost && !slices.ContainsFunc(w.agents, func(a *agent) bool { return a.deposed }):
		w.fail("a task's race was left on the disk")
	}
	for _, p := range w.clusters {
		if len(p.queue) > 0 {
			w.fail("a sibling never leaves its queue")
		}
	}
}
