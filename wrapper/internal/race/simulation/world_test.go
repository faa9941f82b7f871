package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// A scenario is all that is fixed before a history begins.
type scenario struct {
	rules race.Rules
	peers int
	// tasks is 0 for a single job. limit is the array's throttle, and window each peer's max_queued.
	tasks, limit, window int
	// slots is how many jobs each cluster runs at once, and submitLimit how many the last peer takes.
	slots, submitLimit int
	// Home starts nothing before homeWait. A sibling waits up to peerWait, and a script runs up to runTime.
	homeWait, peerWait, runTime time.Duration
	// faults holds a bit for each kind that may strike before calmAt. One that is not tied to a command
	// strikes once in meddleOdds steps.
	faults     uint64
	meddleOdds int
	calmAt     time.Duration
	// downTime bounds the wait for the next agent.
	downTime time.Duration
	// memory is how long home remembers a job that has ended, or 0 if its backend lets no placeholder linger.
	memory time.Duration
	// remote says that home got the job's files as a peer does. Only a single job may have dependents.
	remote, hasDependents bool
}

func drawScenario(r *rand.Rand) scenario {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	seconds := func(choices ...time.Duration) time.Duration { return choices[r.IntN(len(choices))] * time.Second }
	s := scenario{
		rules: race.Rules{
			Token: "r", HeadStart: seconds(0, 5), GateTimeout: seconds(20, 60),
			Placeholder: !oneIn(10), HomeOut: oneIn(6), HomeTakesOutcome: oneIn(3),
		},
		peers:       1 + r.IntN(2),
		slots:       2 + r.IntN(2),
		submitLimit: 1000,
		homeWait:    time.Duration(r.Int64N(int64(seconds(10, 60, 300, 600)))),
		peerWait:    seconds(1, 1, 10, 60),
		runTime:     seconds(2, 20, 120),
		faults:      r.Uint64(),
		meddleOdds:  20 << r.IntN(4),
		calmAt:      seconds(30, 120, 400),
		downTime:    seconds(1, 10, 120),
		memory:      seconds(0, 20, 300),
	}
	// Few kinds at a time let a history get further than all at once.
	if oneIn(2) {
		s.faults &= r.Uint64()
	}
	if oneIn(40) {
		s.faults, s.runTime, s.calmAt = 1<<lockUndone, 10*time.Minute, 15*time.Minute
	}
	if oneIn(8) {
		s.tasks, s.limit, s.window, s.meddleOdds = 2+r.IntN(3), r.IntN(4), 1+r.IntN(2), 3*s.meddleOdds
		if oneIn(4) {
			s.submitLimit = 1
		}
		s.remote = oneIn(2)
	} else {
		s.remote, s.hasDependents = oneIn(4), s.rules.Placeholder && oneIn(2)
	}
	return s
}

// A world is one history. Its time is true time, which none of its clocks shows.
type world struct {
	*rand.Rand
	scenario
	now    time.Duration
	agenda agenda

	dependents                   []*dependent
	calls                        []*call
	units                        []unit
	home                         home
	clusters                     []*peer
	folders                      map[string]*folder
	disk                         disk
	arrayStateLost, anyStateLost bool
	// throttleLate says that a change of home's throttle has landed after its agent had stopped waiting for it.
	throttleLate bool
	// rescues counts the effects under way that put late dependents right.
	rescues int
	// agent holds the lease, or held it last. loginClocks are the errors of the nodes on which agents run.
	agent       *agent
	agents      []*agent
	loginClocks [loginNodes]time.Duration
	// clockSteps counts the times that a race may have seen the time jump.
	clockSteps int

	tally   tally
	failure string
	// story is nil unless the history is being replayed for a reader.
	story io.Writer
	// stored is called with each state that reaches the disk, if it is set.
	stored func(race.State)
}

// A unit is what may begin once: the single job, or one task.
type unit struct {
	index  int
	atHome homeJob
	// winner is the sibling in which the script began, if it did on a peer.
	begun  bool
	winner *sibling
	// held is the sibling that was last put on hold. One that is only presumed to have won may be.
	held *sibling
	// exitCode is what the script gives if it runs to its end.
	exitCode  int
	filesHome bool
	// endedAt is when the script ended, or home's job if the script never began.
	endedAt, fetchedAt time.Duration
	// undoing says that its parking is about to lose its other lock.
	undoing bool
	// cancelled says that the user has asked for that, and endless that the script then never ends by itself.
	cancelled, endless bool
	// scancelled says that the user has removed home's job with the real command.
	scancelled bool
	// claimed says that a peer has a claim on disk, and reported that the user has been told of its end.
	claimed, reported bool
	// purged says that a site has deleted the folder of one of its attempts,
	// and stateLost that its race has lost a state.
	purged, stateLost bool
	// misjudged says that a waiver has let a wrong outcome pass.
	misjudged bool
	// startHidden says that a remote home's start link was slow to show.
	startHidden bool
}

func newWorld(r *rand.Rand, s scenario) *world {
	w := &world{Rand: r, scenario: s, units: make([]unit, max(s.tasks, 1)), folders: map[string]*folder{}}
	for i := range w.units {
		w.units[i].index = i
		if w.strikes(failingScript, 3) {
			w.units[i].exitCode = 1 + w.IntN(3)
		}
	}
	for target := range s.peers {
		p := &peer{target: target, forgets: w.strikes(noAccounts, 2), site: site{clock: w.skew()}}
		w.clusters = append(w.clusters, p)
	}
	for node := range w.loginClocks {
		w.loginClocks[node] = w.skew()
	}
	w.home.clock = w.skew()
	if s.remote {
		w.folder(homeFolder).exists = true
		w.home.forgets = w.strikes(noAccounts, 2)
	}
	w.submitAtHome()
	w.disk.add(w, wholeJob)
	return w
}

// run plays the history to its end, or to the first broken promise.
func (w *world) run() {
	w.after(w.upTo(time.Second), func() { w.startAgent(0) })
	w.submitDependents(false)
	for range 3 {
		w.after(w.upTo(w.calmAt), w.meddle)
	}
	deadline := w.calmAt + 2*time.Hour + time.Duration(w.tasks)*time.Minute
	for w.failure == "" && len(w.agenda.entries) > 0 && w.now < deadline {
		next := w.agenda.pop()
		w.now = next.at
		switch {
		case next.owner == nil:
			next.do()
		case next.owner.dead:
		case w.now < next.owner.frozenUntil:
			w.agenda.push(next.owner.frozenUntil, next.owner, next.do)
		default:
			next.do()
		}
	}
	w.checkEnd()
}

func (w *world) after(pause time.Duration, do func()) { w.agenda.push(w.now+pause, nil, do) }

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.Int64N(int64(most) + 1))
}

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

// latency is how long one way to a healthy cluster takes.
func (w *world) latency() time.Duration { return time.Millisecond + w.upTo(200*time.Millisecond) }

var epoch = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func (w *world) timeBy(clock time.Duration) time.Time { return epoch.Add(w.now + clock) }

func (w *world) tell(format string, args ...any) {
	if w.story != nil {
		fmt.Fprintf(w.story, "%9.3f  %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
		w.tell("BROKEN: %s", w.failure)
	}
}

func (w *world) allTasks() job.Indices {
	all, _ := job.ParseIndices(fmt.Sprint("0-", len(w.units)-1))
	return all
}

// An agenda is a heap of what is to happen. Entries with one time keep their order.
type agenda struct {
	entries []entry
	pushed  int
}

// An entry that has an owner dies and freezes with that agent.
type entry struct {
	at    time.Duration
	order int
	owner *agent
	do    func()
}

func (e *entry) before(other *entry) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (a *agenda) push(at time.Duration, owner *agent, do func()) {
	a.pushed++
	a.entries = append(a.entries, entry{at, a.pushed, owner, do})
	for h, i := a.entries, len(a.entries)-1; i > 0 && h[i].before(&h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (a *agenda) pop() entry {
	first, last := a.entries[0], len(a.entries)-1
	a.entries[0] = a.entries[last]
	a.entries = a.entries[:last]
	for h, i := a.entries, 0; ; {
		child := 2*i + 1
		if child+1 < last && h[child+1].before(&h[child]) {
			child++
		}
		if child >= last || !h[child].before(&h[i]) {
			return first
		}
		h[i], h[child], i = h[child], h[i], child
	}
}
