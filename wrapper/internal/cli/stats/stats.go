// Package stats sums up races by cluster. It reports what was observed, and estimates nothing.
package stats

import (
	"slices"
	"time"

	"jobrace/wrapper/internal/race"
)

// A Report is a public interface in its JSON form.
type Report struct {
	// Races counts single jobs, and Arrays whole arrays. Since is when the first was submitted.
	Races    int        `json:"races"`
	Arrays   int        `json:"arrays"`
	Since    time.Time  `json:"since,omitzero"`
	Clusters []*Cluster `json:"clusters"`
}

// A Cluster is one row.
type Cluster struct {
	Name string `json:"cluster"`
	// Entered counts the races in which its queue held a sibling.
	Entered int `json:"entered"`
	Wins    int `json:"wins"`
	// The waits are those of its wins, from submission to start. They are nil if none was seen.
	MedianWait  *int64 `json:"median_wait_seconds"`
	LongestWait *int64 `json:"longest_wait_seconds"`
	// Tasks counts the tasks of arrays that ended there.
	Tasks  int         `json:"tasks"`
	Losers race.Losses `json:"losers"`

	waits []int64
}

func (r *Report) cluster(name string) *Cluster {
	if i := slices.IndexFunc(r.Clusters, func(c *Cluster) bool { return c.Name == name }); i >= 0 {
		return r.Clusters[i]
	}
	r.Clusters = append(r.Clusters, &Cluster{Name: name})
	return r.Clusters[len(r.Clusters)-1]
}

// Add counts a race. Races come oldest first.
func (r *Report) Add(submitted time.Time, state race.State) {
	if r.Since.IsZero() {
		r.Since = submitted
	}
	summary, home := state.Summary(), r.cluster(state.Home.Cluster)
	for i, target := range state.Targets {
		c := r.cluster(target.Cluster)
		c.Losers = c.Losers.Add(state.Losses(i))
	}
	if summary.Tasks != nil {
		r.Arrays++
		for _, sibling := range summary.Siblings {
			r.cluster(sibling.Cluster).Tasks += sibling.Tasks.Ended
		}
		return
	}
	r.Races++
	entered := map[*Cluster]bool{home: !state.Rules.HomeOut}
	for _, a := range state.Attempts {
		c := r.cluster(state.Targets[a.Target].Cluster)
		entered[c] = entered[c] || len(a.Jobs) > 0
	}
	for c, did := range entered {
		if did {
			c.Entered++
		}
	}
	if summary.Winner == "" {
		return
	}
	winner := r.cluster(summary.Winner)
	winner.Wins++
	if seconds, seen := wait(submitted, state); seen {
		winner.addWait(seconds)
	}
}

// wait takes both times from one clock: this machine's for a peer, and the scheduler's for home.
func wait(submitted time.Time, state race.State) (seconds int64, seen bool) {
	if winner := state.Winner(); winner != nil {
		return int64(winner.GrantedAt.Sub(submitted).Round(time.Second).Seconds()), !winner.GrantedAt.Before(submitted)
	}
	// A requeue renews both.
	status := state.Home.Status
	seconds = status.StartTime - status.SubmitTime
	return seconds, status.SubmitTime != 0 && seconds >= 0 && status.Restarts == 0
}

func (c *Cluster) addWait(seconds int64) {
	at, _ := slices.BinarySearch(c.waits, seconds)
	c.waits = slices.Insert(c.waits, at, seconds)
	n := len(c.waits)
	c.MedianWait, c.LongestWait = new((c.waits[(n-1)/2]+c.waits[n/2])/2), new(c.waits[n-1])
}
