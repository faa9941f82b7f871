package race

import (
	"slices"
	"time"

	"jobrace/shared/job"
)

// A Throttle keeps an array to its user's limit across clusters. Each task on a peer takes one place from home's
// own throttle before it begins. Home keeps one place, since a throttle of 0 is none.
type Throttle struct {
	// Limit is the user's, or 0.
	Limit int `json:"limit,omitempty"`
	// AtHome is what home is known to have, and Asked what it has been or is being given.
	AtHome  int  `json:"at_home,omitempty"`
	Asked   int  `json:"asked,omitempty"`
	Pending bool `json:"pending,omitempty"`
	// SetAt is when home last confirmed a change. Only a later query can show one by the user.
	SetAt time.Time `json:"set_at,omitzero"`
	// Running holds the latest counts of the tasks that run at home, the newest first.
	Running [3]int `json:"running"`
}

func (t *Throttle) noteRunning(n int) { t.Running = [3]int{n, t.Running[0], t.Running[1]} }

// spare returns how many more tasks may begin on peers if home runs so many.
func (s *State) spare(atHome int) int {
	if !s.Rules.HomeOut {
		atHome = max(atHome, 1)
	}
	return s.Array.Throttle.Limit - atHome - s.Array.count(func(o *Offer) bool { return o.Lent })
}

// share returns how many tasks may pend on one target without starting only to wait. Home's count dips
// between two of its tasks, so the highest of the latest counts.
func (s *State) share() int {
	const unbounded = 1 << 30
	if s.Array.Throttle.Limit == 0 {
		return unbounded
	}
	targets := len(slices.DeleteFunc(slices.Clone(s.Targets), func(l Target) bool { return l.Out != "" }))
	return (max(s.spare(slices.Max(s.Array.Throttle.Running[:])), 0) + targets - 1) / targets
}

// lend gives places to the tasks that wait at a gate, and takes back those that are no longer used.
func (s *State) lend() {
	a, t := s.Array, &s.Array.Throttle
	for i := range a.Offers {
		o := &a.Offers[i]
		if free := t.Limit == 0; o.Assignment.Free != free && o.Report.Undecided {
			o.revise(func(assignment *Assignment) { assignment.Free = free })
		}
		switch heard := o.Report.Round == o.Assignment.Round; {
		case o.Report.Target != AtHome:
			o.Lent = true
		case o.Report.Settled || heard && !o.Report.Permit && (o.Assignment.Permit || !o.Report.AtGate):
			o.Lent, o.Assignment.Permit = false, false
		}
	}
	for i := range a.Offers {
		o := &a.Offers[i]
		if o.Report.AtGate && !o.Lent && !o.Assignment.Free && !t.Pending && s.spare(t.Running[0]) > 0 {
			o.Lent = true
		}
	}
	want := 0
	if t.Limit > 0 {
		want = max(s.spare(0)+1, 1)
	}
	if s.Rules.HomeOut {
		t.AtHome, t.Asked = want, want
		s.permit(true)
	} else if !t.Pending {
		// Even a throttle that stays as it is has to be read back with the count of home's tasks.
		t.Asked, t.Pending = want, want != t.AtHome || a.count((*Offer).awaitsPermit) > 0
	}
}

func (o *Offer) awaitsPermit() bool {
	return o.Lent && !o.Assignment.Permit && o.Report.AtGate && !o.Assignment.Free
}

// permit lets the tasks begin that have been lent a place, or takes those places back.
func (s *State) permit(granted bool) {
	for i := range s.Array.Offers {
		if o := &s.Array.Offers[i]; o.awaitsPermit() && granted {
			o.revise(func(assignment *Assignment) { assignment.Permit = true })
		} else if o.awaitsPermit() {
			o.Lent = false
		}
	}
}

// Throttled is the array's status after home's throttle was set to Limit.
type Throttled struct {
	Limit  int
	Status job.Status
}

func (e Throttled) apply(s *State, now time.Time) {
	t := &s.Array.Throttle
	if !t.Pending || e.Limit != t.Asked {
		return
	}
	t.AtHome, t.Pending, t.SetAt = e.Limit, false, now
	if e.Status.Tasks != nil {
		t.noteRunning(e.Status.Tasks.Running.Len())
	}
	s.permit(e.Limit > 0 && s.spare(max(e.Limit, t.Running[0])) >= 0)
}

// ThrottleAsked is the user's new limit for the whole array.
type ThrottleAsked struct{ Limit int }

func (e ThrottleAsked) apply(s *State, _ time.Time) { s.Array.Throttle.Limit = e.Limit }

// noteThrottle takes a throttle that jobrace did not set for the user's new limit.
func (s *State) noteThrottle(tasks job.Tasks, asOf time.Time) {
	t := &s.Array.Throttle
	if asOf.Before(t.SetAt) {
		return
	}
	t.noteRunning(tasks.Running.Len())
	if seen := tasks.Throttle; seen != job.UnknownThrottle && seen != t.AtHome && seen != t.Asked && !s.Rules.HomeOut {
		t.Limit, t.AtHome = seen, seen
	}
}
