package simulation

import (
	"slices"
	"strconv"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// A peer is a scheduler that takes siblings.
type peer struct {
	site
	target, accepted int
	// queue holds the jobs that have not ended.
	queue []*sibling
	// forgets says that it keeps no accounts, so that a job is gone soon after its end.
	forgets bool
	// refused says that it has given a reason to be left out for good.
	refused bool
}

type sibling struct {
	job.Status
	peer   *peer
	folder *folder
	unit   *unit
	// eligibleAt is when its wait in the queue is over, and goneAt when a peer without accounts forgets it.
	eligibleAt, goneAt time.Duration
	// stopping says that it has been cancelled, and still holds its node.
	stopping bool
	// straggler says that it was accepted later than the race is meant to look for it.
	straggler bool
	// exitHidden says that the record of its last run was slow to show.
	exitHidden bool
	gate       gateRun
}

// A gateRun is gate.bash in one run of a job.
type gateRun struct {
	givesUpAt, stalledUntil time.Duration
	passed                  bool
}

// A folder is an attempt's. It is kept when it does not exist, since a late submission can make it anew.
type folder struct {
	exists                bool
	ready, verdict, start link
	startedAt             time.Time
	// exits has an element for each run.
	exits     []link
	jobs      []*sibling
	listeners []*operation
	// called is made by the first of the calls, which servers answer.
	called  link
	calls   []*call
	servers []*operation
	// tally counts the starts of an array's tasks on a remote home.
	tally int
}

func (w *world) folder(name string) *folder {
	f := w.folders[name]
	if f == nil {
		f = &folder{}
		w.folders[name] = f
	}
	return f
}

func (w *world) removeFolder(f *folder) {
	*f = folder{jobs: f.jobs, listeners: f.listeners}
	w.ring(f)
}

func (w *world) signal(f *folder, l *link, content string, by reader) {
	if !f.exists || !w.create(l, content, by, lateLink) {
		return
	}
	if w.story != nil {
		w.tell("link: %s", content)
	}
	w.ring(f)
	if l.hiddenUntil > w.now {
		w.after(l.hiddenUntil-w.now, func() { w.ring(f) })
	}
}

// ring stands for the polling of a folder by its gates and listeners.
func (w *world) ring(f *folder) {
	w.after(w.latency(), func() {
		for _, j := range f.jobs {
			w.runGate(j)
		}
		for _, op := range f.listeners {
			op.listen()
		}
	})
}

func (w *world) signals(f *folder, by reader) gate.Signals {
	s := gate.Signals{Ready: w.read(&f.ready, by), Verdict: w.read(&f.verdict, by), Start: w.read(&f.start, by)}
	s.Turns, s.Called = f.tally, w.read(&f.called, by)
	if s.Start != "" {
		s.StartedAt = f.startedAt
	}
	for i := range f.exits {
		if text := w.read(&f.exits[i], by); text != "" {
			s.Runs = i + 1
			s.ExitCode, _ = strconv.Atoi(text)
		}
	}
	return s
}

func (w *world) accept(p *peer, name string, u *unit, straggler bool) *sibling {
	p.accepted++
	j := &sibling{peer: p, folder: w.folder(name), unit: u, straggler: straggler}
	j.ID, j.Folder, j.State = strconv.Itoa(100*(p.target+1)+p.accepted), name, job.Pending
	p.queue, j.folder.jobs = append(p.queue, j), append(j.folder.jobs, j)
	w.enqueue(j)
	w.checkOrphan(j)
	return j
}

func (w *world) changedOnPeer(j *sibling) {
	if w.story != nil {
		w.tell("%s: %s", peerNames[j.peer.target], describe(j.Status))
	}
}

func (w *world) enqueue(j *sibling) {
	wait := w.upTo(w.peerWait)
	if !j.Started && w.strikes(stuckQueue, 3) {
		wait += 10 * time.Minute
	}
	j.eligibleAt = w.now + wait
	w.changedOnPeer(j)
	w.after(wait, func() { w.schedule(j.peer) })
}

func (w *world) schedule(p *peer) {
	for _, j := range p.queue {
		if j.State == job.Pending && !j.Held && w.now >= j.eligibleAt && p.running < w.slots {
			p.running++
			j.State, j.Started, j.StartTime, j.gate = job.Running, true, w.timeBy(p.clock).Unix(), gateRun{}
			w.changedOnPeer(j)
			w.after(w.latency(), func() { w.runGate(j) })
		}
	}
}

// runGate takes a job's gate as far as it can go now.
func (w *world) runGate(j *sibling) {
	f, g := j.folder, &j.gate
	if j.State != job.Running || j.stopping || g.passed || w.now < g.stalledUntil {
		return
	}
	if !f.exists {
		j.peer.refused = true
		w.endSibling(j, job.Failed, 1)
		return
	}
	switch {
	case w.read(&f.verdict, computeNode) != "":
	case g.givesUpAt == 0 && w.strikes(unfitNode, 12):
		j.peer.refused = true
		w.signal(f, &f.verdict, "unfit:no interpreter", computeNode)
	case g.givesUpAt == 0:
		w.signal(f, &f.ready, j.ID, computeNode)
		g.givesUpAt = w.now + w.rules.GateTimeout
		w.after(w.rules.GateTimeout, func() { w.runGate(j) })
	case w.now >= g.givesUpAt:
		w.signal(f, &f.verdict, gate.GaveUp, computeNode)
	}
	switch verdict := w.read(&f.verdict, computeNode); {
	case verdict == "":
	case verdict != gate.Go(j.ID):
		w.endSibling(j, job.Completed, 0)
	case g.stalledUntil == 0 && w.strikes(slowGate, 3):
		g.stalledUntil = w.now + w.upTo(longestHang)
		w.after(g.stalledUntil-w.now, func() { w.runGate(j) })
	default:
		w.decideStart(j)
	}
}

func (w *world) decideStart(j *sibling) {
	f, u := j.folder, j.unit
	if f.start.content == "" {
		f.startedAt = w.timeBy(j.peer.clock)
	}
	w.signal(f, &f.start, gate.Began, computeNode)
	switch w.read(&f.start, computeNode) {
	case gate.Never:
		w.endSibling(j, job.Completed, 0)
	case gate.Began:
		j.gate.passed = true
		if u.winner != j {
			w.begin(u, j)
		}
		w.checkThrottle()
		restarts := j.Restarts
		end := func() {
			if j.State == job.Running && j.Restarts == restarts && !j.stopping && !u.endless {
				w.recordExit(j, u.exitCode)
				w.endSibling(j, stateAfter(u.exitCode), u.exitCode)
			}
		}
		w.drawCalls(j)
		w.after(w.scriptTime(), func() { w.afterCalls(j, end) })
	}
}

// terminated is the status of a script that its scheduler has stopped.
const terminated = 143

func (w *world) recordExit(j *sibling, code int) {
	if f := j.folder; j.gate.passed && f.exists {
		f.exits = append(f.exits, make([]link, max(j.Restarts+1-len(f.exits), 0))...)
		w.signal(f, &f.exits[j.Restarts], strconv.Itoa(code), computeNode)
		j.exitHidden = f.exits[j.Restarts].hiddenUntil > w.now
	}
}

func (w *world) vacate(j *sibling) {
	j.gate.passed = false
	if j.State == job.Running {
		j.peer.running--
		w.after(0, func() { w.schedule(j.peer) })
	}
}

func (w *world) endSibling(j *sibling, state job.State, exitCode int) {
	w.vacate(j)
	j.State, j.ExitCode, j.Held, j.EndTime = state, exitCode, false, w.timeBy(j.peer.clock).Unix()
	j.goneAt = w.now + w.upTo(10*time.Second)
	j.peer.queue = slices.DeleteFunc(j.peer.queue, func(other *sibling) bool { return other == j })
	w.changedOnPeer(j)
	if j.unit.winner == j {
		w.scriptEnded(j.unit)
	}
}

func (w *world) cancelSibling(j *sibling) {
	switch {
	case j.State == job.Pending:
		w.endSibling(j, job.Cancelled, 0)
	case j.State == job.Running && !j.stopping:
		j.stopping = true
		w.recordExit(j, terminated)
		w.after(w.upTo(time.Second), func() { w.endSibling(j, job.Cancelled, 0) })
	}
}

func (w *world) requeueSibling(j *sibling, held bool) {
	if j.State.Ended() || j.stopping {
		return
	}
	if j.State == job.Running {
		w.recordExit(j, terminated)
		w.vacate(j)
		j.Restarts++
	}
	j.State, j.Held = job.Pending, held
	w.enqueue(j)
	if held {
		j.unit.held = j
		w.releaseLater(j.unit)
	}
}

func (w *world) releaseSibling(j *sibling) {
	if j.Held {
		j.Held = false
		w.enqueue(j)
	}
}

func (w *world) isForgotten(j *sibling) bool {
	return j.peer.forgets && j.State.Ended() && w.now >= j.goneAt
}

func (f *folder) job(id string) *sibling {
	if i := slices.IndexFunc(f.jobs, func(j *sibling) bool { return j.ID == id }); i >= 0 {
		return f.jobs[i]
	}
	return nil
}

func (w *world) statusOnPeer(f *folder, id string) job.Status {
	if j := f.job(id); j != nil && !w.isForgotten(j) {
		return j.Status
	}
	return job.Status{State: job.Gone}
}
