package race

import (
	"maps"
	"slices"
	"time"

	"jobrace/shared/job"
)

// An Array is the part of an array's race that spreads its tasks. Home has all of them and works from the
// front. Each task that is offered to a peer, from the back, gets a race of its own. Nothing here is kept for
// every task, so the cost of a step does not grow with the array.
type Array struct {
	All job.Indices `json:"all"`
	// Waiting and Running are as home last showed them. Taken tasks have ended or have races of their own.
	// Home judges all others.
	Waiting job.Indices `json:"waiting,omitzero"`
	Taken   job.Indices `json:"taken,omitzero"`
	Running job.Indices `json:"running,omitzero"`
	// Dealt says that some task has been offered.
	Dealt   bool     `json:"dealt,omitempty"`
	Offers  []Offer  `json:"offers,omitempty"`
	Windows []Window `json:"windows"`

	// Over holds every task that has ended, Failed and Cancelled those that did not succeed, and
	// Elsewhere those that succeeded on a peer and that home shows as cancelled.
	Over      job.Indices `json:"over,omitzero"`
	Failed    job.Indices `json:"failed,omitzero"`
	Cancelled job.Indices `json:"cancelled,omitzero"`
	Elsewhere job.Indices `json:"elsewhere,omitzero"`
	// Ended counts the tasks that have ended on each cluster, and FailedOn those of them that failed.
	Ended    map[string]int `json:"ended,omitempty"`
	FailedOn map[string]int `json:"failed_on,omitempty"`
	ExitCode int            `json:"exit_code,omitempty"`
	Wasted   int            `json:"wasted,omitempty"`
	// First is the cluster where a task began first, and Remark the last word on any task's files.
	First  string `json:"first,omitempty"`
	Remark string `json:"remark,omitempty"`

	// Anchor is the task whose placeholder stays until all have ended. Without one, home would judge
	// the jobs that depend on the whole array by the placeholders that it has seen cancelled.
	Anchor  *int    `json:"anchor,omitempty"`
	Remains Remains `json:"remains,omitzero"`
	// Blocking holds tasks of Elsewhere for which another job still waits.
	Blocking job.Indices `json:"misled,omitzero"`
	// Forgotten holds the tasks that left home's queue unseen.
	Forgotten job.Indices `json:"forgotten,omitzero"`
	// Unfetched holds the tasks that have ended on a remote home, and wait for races to bring their files.
	Unfetched job.Indices `json:"unfetched,omitzero"`

	// BegunAt is when the last task began, if all have. Mailed says that the end has been reported.
	BegunAt time.Time `json:"begun_at,omitzero"`
	Mailed  bool      `json:"mailed,omitempty"`

	Throttle Throttle `json:"throttle"`
}

// An Offer is a task that has a race of its own.
type Offer struct {
	Index      int        `json:"index"`
	Assignment Assignment `json:"terms"`
	Report     TaskReport `json:"news"`
	Since      time.Time  `json:"since"`
	// Lent says that it holds one of the throttle's places.
	Lent bool `json:"lent,omitempty"`
	// Unfit lists the targets that will never take it.
	Unfit []int `json:"unfit,omitempty"`
	// Recorded says that its result is in the array's own files.
	Recorded bool `json:"filed,omitempty"`
}

// A Window is how many tasks one target gets.
type Window struct {
	// Size bounds the pending ones. Cap, if it is set, bounds those pending or running,
	// because the cluster has refused more.
	Size    int       `json:"size"`
	Cap     int       `json:"cap,omitempty"`
	WidenAt time.Time `json:"widen_at,omitzero"`
	// RefillAt is when a window that has become half empty is topped up.
	RefillAt time.Time `json:"refill_at,omitzero"`
	// Refusals counts the tasks in a row that the cluster has refused for good.
	Refusals int `json:"refusals,omitempty"`
}

// NewArray returns the state of an array's race. sizes holds each target's window.
func NewArray(plain State, array job.Array, sizes []int) State {
	throttle := Throttle{Limit: array.Throttle, AtHome: array.Throttle, Asked: array.Throttle}
	plain.Array = &Array{All: array.Indices, Throttle: throttle}
	for _, size := range sizes {
		plain.Array.Windows = append(plain.Array.Windows, Window{Size: size})
	}
	return plain
}

// The slices within an Offer are replaced, never changed.
func (a Array) clone() *Array {
	a.Offers, a.Windows, a.Ended = slices.Clone(a.Offers), slices.Clone(a.Windows), maps.Clone(a.Ended)
	a.FailedOn = maps.Clone(a.FailedOn)
	return &a
}

// Offer returns the offer of a task, or nil.
func (a *Array) Offer(index int) *Offer {
	if i := slices.IndexFunc(a.Offers, func(o Offer) bool { return o.Index == index }); i >= 0 {
		return &a.Offers[i]
	}
	return nil
}

func (a *Array) count(matches func(*Offer) bool) (n int) {
	for i := range a.Offers {
		if matches(&a.Offers[i]) {
			n++
		}
	}
	return n
}

func (o *Offer) isUndecided() bool { return o.Report.Undecided }

func (o *Offer) pendsOn(target int) bool {
	return o.Report.Undecided && slices.Contains(o.Assignment.Targets, target)
}

func (o *Offer) isQueuedOn(target int) bool {
	return o.Report.Target == target || slices.Contains(o.Report.Contest, Standing{Target: target, Queued: true})
}

func (o *Offer) revise(change func(*Assignment)) {
	change(&o.Assignment)
	o.Assignment.Round++
}

// end records the result of some tasks that are not over yet.
func (a *Array) end(tasks job.Indices, state job.State, cluster string) {
	if tasks.IsZero() {
		return
	}
	a.Over, a.Taken = a.Over.With(tasks), a.Taken.With(tasks)
	switch state {
	case job.Completed:
	case job.Failed:
		a.Failed = a.Failed.With(tasks)
	default:
		a.Cancelled = a.Cancelled.With(tasks)
	}
	if cluster != "" {
		if a.Ended == nil {
			a.Ended = map[string]int{}
		}
		a.Ended[cluster] += tasks.Len()
	}
	if cluster != "" && state == job.Failed {
		if a.FailedOn == nil {
			a.FailedOn = map[string]int{}
		}
		a.FailedOn[cluster] += tasks.Len()
	}
}

func (s *State) concludeArray(now time.Time) {
	a := s.Array
	a.Remains.age()
	a.noteLastStart(now)
	switch {
	case s.Outcome != nil:
		return
	case a.Over.Len() >= a.All.Len():
		s.end(a.outcome(), now)
		return
	case s.Rules.HomeOut && !s.hasTargetLeft():
		a.end(a.All.Without(a.Taken), job.Failed, "")
		a.Remark = nowhereToRun
	case s.Home.Open && !s.Cancelled && s.KeptHome == "":
		s.refill(now)
		if s.Rules.HomeOut {
			s.strand()
		}
	}
	if s.fetchesFromHome() {
		a.takeUpBegun()
	}
	s.lend()
	if a.Over.Len() >= a.All.Len() {
		s.end(a.outcome(), now)
	}
}

func (a *Array) outcome() job.Outcome {
	outcome := job.Outcome{State: job.Completed, ExitCode: new(a.ExitCode), Reason: a.Remark}
	switch {
	case !a.Failed.IsZero():
		outcome.State = job.Failed
	case !a.Cancelled.IsZero():
		outcome.State = job.Cancelled
	}
	if outcome.State != job.Completed && a.ExitCode == 0 {
		outcome.ExitCode = nil
	}
	return outcome
}

func (p *planner) planArray() {
	a, home := p.Array, &p.Home
	for i := range a.Offers {
		p.planOffer(&a.Offers[i])
	}
	if !a.Blocking.IsZero() {
		p.add(ReleaseDependents{Tasks: setOf(a.Blocking)})
	}
	p.planLastStart()
	if p.Outcome != nil {
		p.planMail()
		p.planHome()
		return
	}
	p.watchArray()
	if p.fetchesFromHome() {
		p.add(Listen{home.where()})
	}
	if p.Cancelled && !home.CancelSent {
		p.add(CancelTasks{Tasks: setOf(a.All.Without(a.Taken))})
	}
	if !a.Remains.Oldest.IsZero() && p.due(a.Remains.OldestUntil) {
		p.add(FinishTasks{Tasks: setOf(a.Remains.Oldest)})
	}
	if !a.Forgotten.IsZero() {
		p.add(ReadHistory{Tasks: setOf(a.Forgotten)})
	}
	if a.Throttle.Pending {
		p.add(SetThrottle{Limit: a.Throttle.Asked})
	}
	allDealt := a.Waiting.Without(a.Taken).IsZero()
	for i, target := range p.Targets {
		if target.Out == "" && !a.Waiting.IsZero() {
			p.due(target.RetryAt)
			p.due(a.Windows[i].WidenAt)
			p.due(a.Windows[i].RefillAt)
		}
	}
	if len(p.Targets) > 1 && allDealt {
		for _, o := range a.Offers {
			if o.Report.Undecided {
				p.due(o.Since.Add(ownTurn))
			}
		}
	}
}

func (p *planner) planOffer(o *Offer) {
	switch {
	case o.Recorded:
		p.add(RemoveTask{Index: o.Index})
	case o.Report.Settled:
		p.add(RecordTask{Index: o.Index})
	case o.Report.Round != o.Assignment.Round:
		p.add(StartTask{Index: o.Index, Round: o.Assignment.Round})
	default:
		p.add(SuperviseTask{Index: o.Index, Order: p.order()})
	}
}

func (p *planner) watchArray() {
	a := p.Array
	needsPeer := func(o *Offer) bool { return o.Report.Outcome == nil && o.Report.Winner != p.Home.Cluster }
	switch asks := p.watchHome(); {
	case asks:
	case p.Cancelled:
		p.lookAtHome(forCancel)
	case p.headStartIsOver():
		p.lookAtHome(forEligibility)
	case a.Anchor != nil && a.count(needsPeer) == 0 && a.Waiting.IsZero():
		// Only home's last tasks are left, and the dependents wait for us to see them end.
		p.add(Look{Where: p.Home.where(), For: forChange, Changes: a.Over.Len()})
	}
}

func (s *State) order() Order {
	runsOnPeer := func(o *Offer) bool { return o.Report.Target != AtHome }
	switch {
	case s.Cancelled || s.Rules.HomeOut && !s.hasTargetLeft() && s.Array.count(runsOnPeer) == 0:
		return CancelOrder
	case s.KeptHome != "":
		return StayHomeOrder
	}
	return ""
}
