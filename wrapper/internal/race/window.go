package race

import (
	"cmp"
	"slices"
	"time"

	"jobrace/shared/job"
)

const (
	// A target is out once it has refused this many tasks in a row for good. One may have a fault of its own.
	refusalsToGiveUp = 3
	// widenEvery is how often a window that a submit limit has narrowed is tried at twice the size.
	widenEvery = time.Minute
	// ownTurn is how long a target has a task to itself.
	// An idle cluster starts it in that time, and so it does not start twice.
	ownTurn = 5 * time.Second
	// refillDelay lets tasks that start together pass their gates, and then be replaced by one batch.
	refillDelay = 2 * time.Second
)

// refill deals tasks to the targets in turn.
func (s *State) refill(now time.Time) {
	rooms := make([]int, len(s.Targets))
	for target := range rooms {
		rooms[target] = s.room(target, now)
	}
	for dealt := true; dealt; {
		dealt = false
		for target := range rooms {
			rooms[target]--
			if rooms[target] < 0 {
				continue
			}
			if o := s.nextFor(target, now); o != nil {
				o.revise(func(next *Assignment) { next.Targets = append(slices.Clone(next.Targets), target) })
				o.Since, dealt = now, true
			}
		}
	}
}

// strand ends the tasks that all the targets left have refused, in an array that home may not run.
func (s *State) strand() {
	for i := range s.Array.Offers {
		o := &s.Array.Offers[i]
		hopeless := o.Report.Undecided && len(o.Assignment.Targets) == 0 && !o.Assignment.Stranded
		for target := range s.Targets {
			hopeless = hopeless && (s.Targets[target].Out != "" || slices.Contains(o.Unfit, target))
		}
		if hopeless {
			o.revise(func(assignment *Assignment) { assignment.Stranded = true })
		}
	}
}

// room returns how many tasks a target is to get now. Its window is topped up only once it is half empty, so that
// tasks are submitted in batches. One that is empty waits for nothing.
func (s *State) room(target int, now time.Time) int {
	a, l, w := s.Array, s.Targets[target], &s.Array.Windows[target]
	if l.Out != "" || now.Before(l.RetryAt) {
		return 0
	}
	if w.Cap > 0 && !now.Before(w.WidenAt) {
		w.Cap, w.WidenAt = min(2*w.Cap, 1<<20), now.Add(widenEvery)
	}
	size := min(w.Size, s.share())
	if l.Note != "" && !l.Limited {
		// One task finds out whether the trouble has passed.
		size = min(size, 1)
	}
	pending := a.count(func(o *Offer) bool { return o.pendsOn(target) })
	if pending > size/2 {
		w.RefillAt = time.Time{}
		return 0
	}
	if pending > 0 && w.RefillAt.IsZero() {
		w.RefillAt = now.Add(refillDelay)
	}
	switch {
	case pending > 0 && now.Before(w.RefillAt):
		return 0
	case w.Cap > 0:
		return min(size, w.Cap-a.count(func(o *Offer) bool { return o.Report.Target == target })) - pending
	}
	return size - pending
}

// nextFor picks a task that no target has; else the last one at home;
// else the one that another target would reach last, once that has had its turn. Any other could start on both.
func (s *State) nextFor(target int, now time.Time) *Offer {
	a := s.Array
	var best *Offer
	for i := range a.Offers {
		o := &a.Offers[i]
		open := o.Assignment.Targets
		if !o.Report.Undecided || o.Report.AtGate || slices.Contains(open, target) || slices.Contains(o.Unfit, target) {
			continue
		}
		if best == nil || cmp.Or(len(open)-len(best.Assignment.Targets), o.Index-best.Index) < 0 {
			best = o
		}
	}
	if best != nil && len(best.Assignment.Targets) == 0 {
		return best
	}
	if fresh := a.Waiting.Without(a.Taken); !fresh.IsZero() {
		_, index := fresh.Bounds()
		return a.deal(index)
	}
	if best != nil && now.Before(best.Since.Add(ownTurn)) {
		return nil
	}
	return best
}

// deal gives a task a race of its own, with no target open yet.
func (a *Array) deal(index int) *Offer {
	a.Taken, a.Dealt = a.Taken.With(job.IndicesOf(index)), true
	a.Offers = append(a.Offers, Offer{
		Index:      index,
		Assignment: Assignment{Free: a.Throttle.Limit == 0},
		Report:     TaskReport{Undecided: true, Target: AtHome},
	})
	return &a.Offers[len(a.Offers)-1]
}

// noteStanding narrows or shuts a window by what one task has met there.
func (s *State) noteStanding(o *Offer, standing Standing, now time.Time) {
	a, target := s.Array, standing.Target
	l, w := &s.Targets[target], &a.Windows[target]
	if standing.Queued {
		w.Refusals = 0
		if !l.Limited {
			l.Note, l.Setbacks = "", 0
		}
		if w.Cap > 0 {
			w.Cap = max(w.Cap, a.count(func(o *Offer) bool { return o.isQueuedOn(target) }))
		}
	}
	if standing.Refusal == "" {
		return
	}
	o.revise(func(next *Assignment) {
		next.Targets = slices.DeleteFunc(slices.Clone(next.Targets), func(open int) bool { return open == target })
	})
	if !now.Before(l.RetryAt) {
		l.setBack(standing.Refusal, false, now)
	}
	l.Limited = standing.Limited
	switch {
	case standing.Final:
		o.Unfit = append(slices.Clone(o.Unfit), target)
		w.Refusals++
		if w.Refusals >= min(refusalsToGiveUp, a.All.Len()) {
			l.Out = standing.Refusal
		}
	case standing.Limited:
		w.Cap, w.WidenAt = max(a.count(func(o *Offer) bool { return o.isQueuedOn(target) }), 1), now.Add(widenEvery)
	}
}
