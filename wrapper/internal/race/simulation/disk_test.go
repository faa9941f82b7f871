package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/placement"
)

// A reader is a machine with a view of its own of a shared filesystem: a login node, or computeNode.
type reader = int

const (
	loginNodes         = 2
	computeNode reader = loginNodes
)

// A link is created once. For a while some readers may neither see it nor be able to create it.
type link struct {
	content     string
	hiddenUntil time.Duration
	hiddenFrom  int
}

func (w *world) read(l *link, by reader) string {
	if w.now < l.hiddenUntil && l.hiddenFrom&(1<<by) != 0 {
		return ""
	}
	return l.content
}

// create reports whether the link is new.
func (w *world) create(l *link, content string, by reader, hiding fault) bool {
	if l.content != "" {
		return false
	}
	l.content = content
	if w.strikes(hiding, 3) {
		l.hiddenUntil, l.hiddenFrom = w.now+w.upTo(longestHiding), (1+w.IntN(7))&^(1<<by)
	}
	return true
}

// wholeJob stands for the single job's or the array's own race where a task's index is expected.
const wholeJob = -1

// A disk is the state folder.
type disk struct {
	records map[int]*record
	active  int
	anchor  *int
	// No state can be stored before failsUntil.
	failsUntil time.Duration
}

// A record is one race's folder.
type record struct {
	index                                           int
	initial, state                                  race.State
	claims                                          []link
	takenUp, active, askedToCancel, askedToStayHome bool
}

var peerNames = []string{"beta", "gamma"}

func (d *disk) add(w *world, index int) {
	rules, targets := w.rules, make([]race.Target, w.peers)
	for i := range targets {
		targets[i].Cluster = peerNames[i]
	}
	if index != wholeJob {
		rules.Token, rules.HeadStart = fmt.Sprint("r.", index), 0
	}
	home := race.Home{Cluster: "alpha", Status: job.Status{Handle: job.Handle{ID: "1"}}}
	if w.remote {
		home.Place, home.Status.Folder = &placement.Placement{Spool: "/"}, w.folderAtHome(index)
	}
	state := race.New(rules, home, targets, w.timeBy(w.loginClocks[0]))
	if index != wholeJob {
		state.Task = &race.Task{}
	} else if w.tasks > 0 {
		array := job.Array{Indices: w.allTasks(), Throttle: w.limit}
		state = race.NewArray(state, array, slices.Repeat([]int{w.window}, w.peers))
	}
	if d.records == nil {
		d.records = map[int]*record{}
	}
	d.records[index] = &record{index: index, initial: state, state: state}
	d.setActive(d.records[index], true)
}

func (d *disk) setActive(r *record, active bool) {
	if active && !r.active {
		d.active++
	} else if r.active && !active {
		d.active--
	}
	r.active = active
}

func (d *disk) indices() []int { return slices.Sorted(maps.Keys(d.records)) }

// load reads a state as a new agent does.
func (w *world) load(r *record) (state race.State) {
	if !r.takenUp {
		return r.state
	}
	if w.strikes(damagedState, 8) {
		r.state = r.initial
		w.loseState(r)
	}
	data, err := json.Marshal(r.state)
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	if err != nil {
		w.fail("a state cannot be stored: %v", err)
	}
	return state
}

// loseState notes that a stored state was damaged.
func (w *world) loseState(r *record) {
	w.anyStateLost = true
	if u := w.unitOf(r); u != nil {
		u.stateLost = true
	} else {
		w.arrayStateLost = true
	}
}

// readClaims stops at the first that the node cannot see.
func (w *world) readClaims(r *record, node reader) (claims []race.Claim) {
	for i := range r.claims {
		claim, err := race.ParseClaim(w.read(&r.claims[i], node))
		if err != nil {
			break
		}
		claims = append(claims, claim)
	}
	return claims
}

// takeClaim reports whether the claim that stands could be read back.
func (w *world) takeClaim(r *record, number int, claim race.Claim, node reader) bool {
	if number > len(r.claims) {
		r.claims = append(r.claims, link{})
		w.create(&r.claims[number-1], claim.String(), node, lateClaim)
		if u := w.unitOf(r); claim.Target != race.AtHome {
			u.claimed = true
		}
	}
	return w.read(&r.claims[number-1], node) != ""
}

// unitOf returns nil for an array's own race.
func (w *world) unitOf(r *record) *unit {
	if r.index == wholeJob && w.tasks > 0 {
		return nil
	}
	return &w.units[max(r.index, 0)]
}
