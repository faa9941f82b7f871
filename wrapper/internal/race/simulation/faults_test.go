package simulation

import (
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// A fault is anything that makes a race harder, the user's own acts included.
type fault int

const (
	// These may come between any two steps.
	killed fault = iota
	frozen
	secondAgent
	clockJump
	darkCluster
	failingDisk
	deadGate
	requeuedSibling
	requeuedAtHome
	heldWinner
	purgedFolder
	lockUndone
	userCancels
	userScancels
	userHolds
	userStaysHome
	userDisablesPeer
	betweenSteps

	// These come with a command, a link, a job or a new agent.
	noAgent fault = iota - 1
	lateLease
	damagedState
	clockSkew
	failedCommand
	hangingCommand
	lostReply
	staleReply
	repeatedReply
	ignoredCancel
	refusedEntry
	refusedSubmission
	refusedParking
	twinJob
	stuckQueue
	slowGate
	unfitNode
	lateLink
	lateClaim
	noAccounts
	failingScript
	faultKinds
)

var faultNames = [faultKinds]string{
	killed:            "agent killed",
	frozen:            "agent frozen",
	secondAgent:       "second agent",
	clockJump:         "clock jump",
	darkCluster:       "dark cluster",
	failingDisk:       "disk fails",
	deadGate:          "dead gate or node",
	requeuedSibling:   "sibling requeued",
	requeuedAtHome:    "home's job requeued",
	heldWinner:        "winner held by its site",
	lockUndone:        "one lock of the parking undone",
	purgedFolder:      "folder purged",
	userCancels:       "jobrace cancel",
	userScancels:      "real scancel",
	userHolds:         "hold and release",
	userStaysHome:     "asked to stay home",
	userDisablesPeer:  "peer disabled",
	noAgent:           "no agent until home is done",
	lateLease:         "lease seen late",
	damagedState:      "state damaged",
	clockSkew:         "clock skew",
	failedCommand:     "failed command",
	hangingCommand:    "command lands late",
	lostReply:         "lost reply",
	staleReply:        "stale reply",
	repeatedReply:     "repeated reply",
	ignoredCancel:     "cancel ignored",
	refusedEntry:      "entry refused",
	refusedSubmission: "submission refused",
	refusedParking:    "parking refused",
	twinJob:           "twin job",
	stuckQueue:        "stuck queue",
	slowGate:          "slow gate",
	unfitNode:         "unfit node",
	lateLink:          "link seen late",
	lateClaim:         "claim seen late",
	noAccounts:        "peer without accounts",
	failingScript:     "script fails",
}

const (
	// longestHiding is how long a filesystem may keep a new name from a reader.
	longestHiding = 110 * time.Second
	longestHang   = 5 * time.Minute
)

func (w *world) allows(f fault) bool { return w.now < w.calmAt && w.faults&(1<<f) != 0 }

func (w *world) strikes(f fault, oneIn int) bool {
	if !w.allows(f) || !w.oneIn(oneIn) {
		return false
	}
	w.note(f)
	return true
}

func (w *world) note(f fault) {
	w.tally.faults[f]++
	if w.story != nil {
		w.tell("FAULT: %s", faultNames[f])
	}
}

func (w *world) skew() time.Duration {
	if w.strikes(clockSkew, 2) {
		return w.upTo(6*time.Minute) - 3*time.Minute
	}
	return 0
}

// mayMeddle is called between any two steps of an agent, and whenever a command lands.
func (w *world) mayMeddle() {
	if w.now < w.calmAt && w.oneIn(w.meddleOdds) {
		w.meddle()
	}
}

func (w *world) meddle() {
	f := fault(w.IntN(int(betweenSteps) + 4))
	if f >= betweenSteps {
		f = []fault{killed, secondAgent}[f%2]
	}
	if w.allows(f) && w.disk.active > 0 && w.inflict(f, &w.units[w.IntN(len(w.units))]) {
		w.note(f)
	}
}

// inflict reports whether the fault found something to strike.
func (w *world) inflict(f fault, u *unit) bool {
	switch f {
	case killed, frozen, secondAgent:
		return w.agent != nil && !w.agent.dead && w.harm(w.agent, f)
	case clockJump:
		clocks := []*time.Duration{&w.site(w.IntN(w.peers+1) - 1).clock, &w.loginClocks[0], &w.loginClocks[1]}
		w.clockSteps++
		*clocks[w.IntN(len(clocks))] = w.upTo(6*time.Minute) - 3*time.Minute
		return true
	case darkCluster:
		w.site(w.IntN(w.peers+1) - 1).darkUntil = w.now + w.upTo(4*time.Minute)
		return true
	case failingDisk:
		w.disk.failsUntil = w.now + w.upTo(2*time.Minute)
		return true
	case requeuedAtHome:
		return w.requeueAtHome(u)
	case lockUndone:
		return w.undoLock(u)
	case deadGate, requeuedSibling, heldWinner, purgedFolder:
		queue := w.clusters[w.IntN(w.peers)].queue
		return len(queue) > 0 && w.upset(queue[w.IntN(len(queue))], f)
	default:
		return w.actAsUser(f, u)
	}
}

func (w *world) harm(a *agent, f fault) bool {
	switch f {
	case killed:
		a.dead = true
		alone := !slices.ContainsFunc(w.agents, func(other *agent) bool { return !other.dead })
		unclaimed := !slices.ContainsFunc(w.units, func(u unit) bool { return u.claimed || u.cancelled })
		if alone && unclaimed && !w.rules.HomeOut && w.home.live > 0 && w.strikes(noAgent, 8) {
			w.home.whenDone = func() { w.startAgent(0) }
			break
		}
		w.after(w.upTo(w.downTime), func() { w.startAgent(w.IntN(loginNodes)) })
	case frozen:
		a.frozenUntil = w.now + w.upTo(3*time.Minute)
		// Its beats stop, so another node may take the lease.
		if a.frozenUntil > w.now+30*time.Second && w.allows(secondAgent) {
			w.after(30*time.Second, func() { w.depose(a) })
		}
	default:
		w.after(0, func() { w.depose(a) })
	}
	return true
}

func (w *world) upset(j *sibling, f fault) bool {
	switch {
	case f == purgedFolder:
		j.unit.purged = true
		w.removeFolder(j.folder)
	case j.State != job.Running || j.stopping:
		return false
	case f == deadGate:
		j.peer.refused = true
		w.endSibling(j, job.Failed, 0)
	case f == requeuedSibling:
		w.requeueSibling(j, false)
	case j.unit.winner == j && w.rules.HomeTakesOutcome:
		w.requeueSibling(j, true)
	default:
		return false
	}
	return true
}

func (w *world) actAsUser(f fault, u *unit) bool {
	whole := w.disk.records[wholeJob]
	switch {
	case f == userCancels && whole.active:
		whole.askedToCancel = true
		for i := range w.units {
			w.wantCancelled(&w.units[i], true)
		}
		w.wakeAgents()
	case f == userStaysHome && whole.active && !w.rules.HomeOut:
		whole.askedToStayHome = true
		w.wakeAgents()
	case f == userDisablesPeer && w.agent != nil:
		cluster := peerNames[w.IntN(w.peers)]
		w.tellAll(race.ClusterDisabled{Cluster: cluster, Reason: "disabled"})
		w.after(w.upTo(time.Minute), func() { w.tellAll(race.ClusterEnabled{Cluster: cluster}) })
	case f == userScancels && w.home.live > 0:
		all := w.oneIn(2)
		for i := range w.units {
			if other := &w.units[i]; (all || other == u) && !other.atHome.State.Ended() {
				w.wantCancelled(other, w.rules.Placeholder)
				other.scancelled = true
				w.endAtHome(other, job.Cancelled, 0)
			}
		}
	case f == userHolds && u.atHome.State == job.Pending:
		w.holdAtHome(u, true)
		w.after(w.upTo(time.Minute), func() { w.holdAtHome(u, false) })
	default:
		return false
	}
	return true
}

// wantCancelled makes a cancel that jobrace must carry out the only way for the script to end.
func (w *world) wantCancelled(u *unit, binding bool) {
	u.cancelled, u.endless = true, u.endless || binding && w.oneIn(2)
}

// releaseLater is the user who finds the job held. While home's id is alive, it is all that they use.
func (w *world) releaseLater(u *unit) {
	w.after(3*time.Minute, func() {
		switch held := u.held != nil && u.held.Held; {
		case u.atHome.held && !u.atHome.marked:
			w.holdAtHome(u, false)
		case held && u.atHome.State.Ended():
			w.releaseSibling(u.held)
		case held:
			w.releaseLater(u)
		}
	})
}

// A site is what home and the peers have in common.
type site struct {
	clock, darkUntil time.Duration
	running          int
}

func (w *world) site(target int) *site {
	if target == race.AtHome {
		return &w.home.site
	}
	return &w.clusters[target].site
}
