package sharing

import (
	"slices"
	"sync"

	"jobrace/wrapper/internal/store"
)

// A Neighbour is another job of the user that has not ended, with one of its ties.
type Neighbour struct {
	Tie
	ID string
	// Cluster is the one that its ties keep it on.
	Cluster string
	race    store.Race
}

// Neighbours knows what the unfinished jobs wait for, and which databases they write. It reads each job once,
// when it is first asked. The zero value is ready for use.
type Neighbours struct {
	// mu guards unread, and reading the rest.
	mu, reading sync.Mutex
	unread      []store.Race
	listed      bool
	known       map[string][]Neighbour
}

// Add notes a race that has become active. Those that are active at the first Find need not be added.
func (n *Neighbours) Add(race store.Race) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !race.IsTask() {
		n.unread = append(n.unread, race)
	}
}

// Find returns the neighbours that match, oldest first.
func (n *Neighbours) Find(st store.Store, matches func(Neighbour) bool) (found []Neighbour) {
	n.reading.Lock()
	defer n.reading.Unlock()
	n.mu.Lock()
	unread := n.unread
	n.unread = nil
	n.mu.Unlock()
	if !n.listed {
		active, err := st.ActiveInOrder()
		unread, n.listed, n.known = append(unread, active...), err == nil, map[string][]Neighbour{}
	}
	slices.SortFunc(unread, store.Race.Compare)
	for _, race := range slices.Compact(unread) {
		if ties := neighboursIn(race); ties != nil {
			n.known[race.Key] = ties
		}
	}
	for key, ties := range n.known {
		for _, neighbour := range ties {
			if !matches(neighbour) {
				continue
			}
			if !neighbour.race.IsActive() {
				delete(n.known, key)
			} else if !hasEnded(neighbour.race) {
				found = append(found, neighbour)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Neighbour) int { return a.race.Compare(b.race) })
	return found
}

func hasEnded(race store.Race) bool {
	summary, err := race.Summary()
	return err == nil && summary.Ended()
}

func neighboursIn(race store.Race) (neighbours []Neighbour) {
	record, err := race.Record()
	if err != nil || race.IsTask() {
		return nil
	}
	whole, err := race.WholeJob(record)
	if err != nil {
		return nil
	}
	for _, tie := range Read(whole).Ties {
		if tie.Use == Awaits || tie.Use == Writes {
			neighbours = append(neighbours, Neighbour{tie, race.ID(), Ground(record), race})
		}
	}
	return neighbours
}

// Ground returns the one cluster for a job that has ties: home, whose job may start at any moment,
// or if the user has left home out, the first of the chosen.
func Ground(record store.Record) string {
	for _, target := range record.Targets {
		if record.Rules.HomeOut && target.Out == "" {
			return target.Cluster
		}
	}
	return record.Home.Cluster
}
