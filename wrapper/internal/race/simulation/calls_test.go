package simulation

import (
	"slices"
	"strconv"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// keeperSilence is how long a keeper may give no sign of life.
const keeperSilence = time.Minute

// A call is an sbatch in a job on a peer, with its folder at home.
type call struct {
	unit *unit
	// lasts says that it waits for the end of the new job.
	lasts         bool
	taken, status link
	// diedAt is when its keeper did, with its login node. abandoned says that the job is told so.
	diedAt              time.Duration
	submitted, answered bool
	abandoned           bool
}

// drawCalls has a script that has just begun call sbatch, perhaps.
func (w *world) drawCalls(j *sibling) {
	if !w.oneIn(3) {
		return
	}
	restarts := j.Restarts
	for range 1 + w.IntN(2) {
		w.after(w.upTo(w.runTime), func() {
			if f := j.folder; j.State == job.Running && j.Restarts == restarts && !j.stopping && f.exists {
				c := &call{unit: j.unit, lasts: w.oneIn(5)}
				f.calls, w.calls = append(f.calls, c), append(w.calls, c)
				w.tally.calls++
				w.tell("task %d calls sbatch", j.unit.index)
				w.signal(f, &f.called, "called", computeNode)
				for _, op := range f.servers {
					op.serve()
				}
			}
		})
	}
}

func (f *folder) openCalls() []*call {
	return slices.DeleteFunc(slices.Clone(f.calls), func(c *call) bool { return c.answered })
}

// afterCalls ends a script, which cannot while it waits for an answer. Its time limit may come first.
func (w *world) afterCalls(j *sibling, end func()) {
	restarts := j.Restarts
	switch {
	case j.State != job.Running || j.stopping || len(j.folder.openCalls()) == 0:
		end()
	case w.strikes(failingScript, 4):
		w.recordExit(j, terminated)
		w.endSibling(j, job.Failed, terminated)
	default:
		w.after(5*time.Second, func() {
			if j.Restarts == restarts {
				w.afterCalls(j, end)
			}
		})
	}
}

// serve is the effect Serve.
func (op *operation) serve() {
	a := op.runner.agent
	if op.serving || op.dropped {
		return
	}
	op.serving = true
	a.after(a.w.replyTime(), func() {
		if op.serving = false; !op.dropped && !op.answerCalls(false) {
			op.serving = true
			a.after(time.Second, func() { op.serving = false; op.serve() })
		}
	})
}

// answerCalls takes each open call a step further, and reports whether none is left.
func (op *operation) answerCalls(jobEnded bool) bool {
	w, a := op.runner.w, op.runner.agent
	if w.now < w.site(op.Target).darkUntil || w.strikes(failedCommand, 10) {
		return false
	}
	for _, c := range op.folder.openCalls() {
		facts := race.CallFacts{
			Taken: w.read(&c.taken, a.node) != "", Done: w.read(&c.status, a.node) != "",
			Silent: c.diedAt != 0 && w.now > c.diedAt+keeperSilence, Lasts: c.lasts, JobEnded: jobEnded,
		}
		switch facts.Next() {
		case race.RunCall:
			wait := w.latency()
			if w.strikes(hangingCommand, 8) {
				wait = w.upTo(longestHang)
			}
			w.after(wait, func() { w.keep(c, a) })
		case race.AbandonCall:
			c.abandoned = w.create(&c.status, "cut off", a.node, lateClaim) || c.abandoned
		case race.AnswerCall, race.LeaveCall:
			c.answered = !w.strikes(failedCommand, 10)
		case race.AwaitCall:
		}
	}
	return len(op.folder.openCalls()) == 0
}

// keep is a keeper, which outlives the agent that has started it.
func (w *world) keep(c *call, by *agent) {
	if !w.create(&c.taken, strconv.Itoa(by.number), by.node, lateClaim) {
		return
	}
	dies := w.strikes(killed, 8)
	if dies {
		c.diedAt = w.now
	}
	if dies && w.oneIn(2) {
		return
	}
	if c.submitted {
		w.fail("a job's call was submitted twice")
	}
	c.submitted = true
	w.tell("the call of task %d is submitted", c.unit.index)
	wait := w.latency()
	if c.lasts {
		wait += w.upTo(w.runTime)
	}
	if !dies {
		w.after(wait, func() { w.create(&c.status, "0", by.node, lateClaim) })
	}
}

// servesLast is the end of a Fetch. It reports whether that may end.
func (op *operation) servesLast(run race.Run) bool {
	return !run.MayHaveCalls() || op.answerCalls(true)
}

// checkCalls fails if a call was neither submitted nor answered with an error.
func (w *world) checkCalls() {
	for _, c := range w.calls {
		switch {
		case c.submitted || c.abandoned || c.lasts && c.diedAt != 0:
		case c.unit.purged:
			w.waive(callPurged)
		default:
			w.fail("a job's call was lost")
		}
	}
}
