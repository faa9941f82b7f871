package simulation

import (
	"slices"
	"time"

	"jobrace/shared/job"
)

// watchedFor is how long after the removal of a success's placeholder its new dependents are still put right.
const watchedFor = 30 * time.Second

// A dependent is a job at home that waits for the single job, as afterok or as afternotok.
type dependent struct {
	afterOK bool
	// corrected says that its dependency has been rewritten for a success, so that home's job no longer counts.
	corrected bool
	began     bool
	// lateBy is how long the placeholder had been gone when it came, if it came after that.
	late   bool
	lateBy time.Duration
	// second says that the agent was putting another late one right, and may take this one for that.
	second bool
}

func (d *dependent) kind() string {
	if d.afterOK {
		return "afterok"
	}
	return "afternotok"
}

// submitDependents has each come at once, or later. A late one is timed from the script's end.
func (w *world) submitDependents(late bool) {
	if !w.hasDependents {
		return
	}
	for range w.IntN(3) {
		wait := w.upTo(10 * time.Second)
		if late {
			wait = w.upTo([]time.Duration{time.Second, max(w.memory, time.Minute)}[w.IntN(2)])
		}
		d, byShim := &dependent{afterOK: w.oneIn(2)}, w.oneIn(2)
		w.after(wait, func() { w.submitDependent(d, byShim) })
	}
}

// submitDependent is the shim's sbatch, which reads the stored state, or the real one.
func (w *world) submitDependent(d *dependent, byShim bool) {
	u, files := &w.units[0], w.disk.records[wholeJob]
	if u.atHome.State.Ended() && w.memory > 0 && w.now > u.endedAt+w.memory {
		// Home would have forgotten a job of its own too.
		return
	}
	in, onPeer := files.state.PeerJob()
	d.corrected = byShim && !w.rules.HomeTakesOutcome && onPeer && in.State == "COMPLETED"
	if u.atHome.State.Ended() && !d.corrected {
		d.late, d.lateBy = true, w.now-u.atHome.endedAt
		d.second = w.rescues > 0
	}
	w.tell("a dependent comes: %s, corrected %t", d.kind(), d.corrected)
	w.tally.dependents++
	w.dependents = append(w.dependents, d)
	w.judgeDependents()
}

func (d *dependent) waitsOnHome() bool { return !d.began && !d.corrected }

// isAwaited is what a query tells of the dependents. A home that takes the outcome has none to put right.
func (w *world) isAwaited() bool {
	return !w.rules.HomeTakesOutcome && slices.ContainsFunc(w.dependents, (*dependent).waitsOnHome)
}

// correctDependents is what a backend's Linger and Finish do first.
func (w *world) correctDependents(outcome job.Outcome) {
	if outcome.State != job.Completed || w.rules.HomeTakesOutcome {
		return
	}
	for _, d := range w.dependents {
		d.corrected = d.corrected || !d.began
	}
	w.judgeDependents()
}

// judgeDependents is home's scheduler. A dependent that can never begin stays in the queue.
func (w *world) judgeDependents() {
	state := w.units[0].atHome.State
	for _, d := range w.dependents {
		succeeded := d.corrected || state == job.Completed
		if !d.began && (d.corrected || state.Ended()) && d.afterOK == succeeded {
			d.began = true
			w.tell("%s BEGINS", d.kind())
			w.checkDependent(d)
		}
	}
}

// checkDependent is the second half of promise 4, for a dependent that begins.
func (w *world) checkDependent(d *dependent) {
	u := &w.units[0]
	truth := u.truth().State
	switch early := u.winner != nil && !u.filesHome; {
	case !early && d.afterOK == (truth == job.Completed):
	case d.afterOK && early:
		w.fail("promise 4: a dependent began before the files were home")
	case d.afterOK:
		w.fail("promise 4: afterok began after a job that did not succeed")
	default:
		w.excuseDependent(d, "promise 4: afternotok began before the files were home, or after a success")
	}
}

// checkDependentsLeft fails if one that should have begun never has.
func (w *world) checkDependentsLeft() {
	for _, d := range w.dependents {
		if !d.began && d.afterOK == (w.units[0].truth().State == job.Completed) {
			w.excuseDependent(d, "promise 4: "+d.kind()+" never began")
		}
	}
}

func (w *world) excuseDependent(d *dependent, failure string) {
	switch u := &w.units[0]; {
	case u.scancelled || u.cancelled && u.stateLost:
		w.waive(placeholderCancelled)
	case u.misjudged:
		w.waive(dependentMisjudged)
	case !d.late:
		w.fail("%s", failure)
	case w.memory > 0 && w.clockSteps == 0 && !u.stateLost:
		w.fail("%s", failure)
	case !d.afterOK || d.lateBy > watchedFor || d.second || w.clockSteps > 0 || u.stateLost:
		w.waive(dependentTooLate)
	default:
		w.fail("%s", failure)
	}
}
