package sharing

import (
	"slices"
	"sync"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// A Neighbour is another job of the user that has not ended, with one of its ties.
type Neighbour struct {
	Tie
	ID string
	// Cluster is the one that its ties keep it on.
	Cluster string
	race    store.Race
	// namesake is the job's name, if it waits for the earlier jobs of that name.
	namesake string
}

// Neighbours knows the ties of the unfinished jobs. It reads each job once, when it is first asked.
// The zero value is ready for use.
type Neighbours struct {
	// mu guards unread, and reading the rest.
	mu, reading sync.Mutex
	unread      []store.Race
	listed      bool
	// taken holds the races that have been read.
	taken map[string]bool
	known map[string][]Neighbour
	// follows holds, by a job's id, those of the jobs that must end before it starts.
	follows map[string][]string
}

// Add notes a race that has become active. Those that are active at the first Find need not be added.
func (n *Neighbours) Add(race store.Race) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !race.IsTask() {
		n.unread = append(n.unread, race)
	}
}

// Relist makes the next Find see every race that is active by then, whether or not it has been added.
func (n *Neighbours) Relist() {
	n.reading.Lock()
	defer n.reading.Unlock()
	n.listed = false
}

// Find returns, for each use of a file, the oldest neighbour that matches and may run beside the job.
func (n *Neighbours) Find(st store.Store, beside job.Job, matches func(Neighbour) bool) (found []Neighbour) {
	n.reading.Lock()
	defer n.reading.Unlock()
	n.catchUp(st)
	own := beside.ID
	if beside.Task != nil {
		own = beside.Task.Array
	}
	var candidates []Neighbour
	for _, ties := range n.known {
		for _, other := range ties {
			if other.ID != own && matches(other) {
				candidates = append(candidates, other)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b Neighbour) int { return a.race.Compare(b.race) })
	later := map[string]bool{own: true}
	for _, other := range candidates {
		isSame := func(f Neighbour) bool { return f.Use == other.Use && f.Path == other.Path }
		takesTurns := other.namesake != "" && other.namesake == beside.Name
		switch {
		case slices.ContainsFunc(found, isSame):
		case !other.race.IsActive():
			delete(n.known, other.race.Key)
			delete(n.taken, other.race.Key)
		case !takesTurns && !n.isLater(other.ID, later) && !hasEnded(other.race):
			found = append(found, other)
		}
	}
	return found
}

// isLater reports whether a job waits for the end of one that is true in later, to which it adds what it learns.
func (n *Neighbours) isLater(id string, later map[string]bool) bool {
	if _, judged := later[id]; !judged {
		later[id] = false
		later[id] = slices.ContainsFunc(n.follows[id], func(earlier string) bool { return n.isLater(earlier, later) })
	}
	return later[id]
}

func (n *Neighbours) catchUp(st store.Store) {
	n.mu.Lock()
	unread := n.unread
	n.unread = nil
	n.mu.Unlock()
	if !n.listed {
		active, err := st.ActiveInOrder()
		unread, n.listed = append(unread, active...), err == nil
	}
	if n.taken == nil {
		n.taken, n.known, n.follows = map[string]bool{}, map[string][]Neighbour{}, map[string][]string{}
	}
	for _, race := range unread {
		if !n.taken[race.Key] {
			n.read(race)
		}
	}
}

func hasEnded(race store.Race) bool {
	summary, err := race.Summary()
	return err == nil && summary.Ended()
}

func (n *Neighbours) read(race store.Race) {
	record, err := race.Record()
	if err != nil || race.IsTask() {
		return
	}
	whole, err := race.WholeJob(record)
	if err != nil {
		return
	}
	n.taken[race.Key] = true
	neighbour := Neighbour{ID: race.ID(), Cluster: record.Ground(), race: race}
	earlier, namesakes := whole.Follows()
	if earlier != nil {
		n.follows[race.ID()] = earlier
	}
	if namesakes {
		neighbour.namesake = whole.Name
	}
	for _, tie := range Read(whole).Ties {
		neighbour.Tie = tie
		n.known[race.Key] = append(n.known[race.Key], neighbour)
	}
}

// TasksOverlap reports whether the job is an array that may run several tasks at a time, or a task of one.
func TasksOverlap(st store.Store, record store.Record) bool {
	if record.Job.Task != nil {
		race, _ := st.RaceOf(record).ArrayOf()
		var err error
		if record, err = race.Record(); err != nil {
			return true
		}
	}
	array := record.Job.Array
	return array != nil && array.Throttle != 1 && array.Indices.Len() > 1
}
