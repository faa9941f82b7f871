package study

import (
	"math"
	"time"

	"jobrace/wrapper/internal/study/model"
)

// A Report is the result of a study. Its JSON is a public interface.
type Report struct {
	Logs      []Log    `json:"logs"`
	Seeds     int      `json:"seeds"`
	HeadStart float64  `json:"head_start_seconds"`
	MaxQueued int      `json:"max_queued"`
	CopyTime  float64  `json:"copy_seconds"`
	Layouts   []Layout `json:"layouts"`
}

// A Log describes one as it was recorded.
type Log struct {
	Name  string  `json:"name"`
	Jobs  int     `json:"jobs"`
	Users int     `json:"users"`
	CPUs  int     `json:"cpus"`
	Days  float64 `json:"days"`
	Load  float64 `json:"load"`
	// Wait is the mean, or nil if the log has no waits.
	Wait  *float64 `json:"wait_seconds"`
	Notes []string `json:"notes"`
}

// A Layout is the results for one set of clusters.
type Layout struct {
	Name string `json:"name"`
	Rows []Row  `json:"rows"`
}

// A Row is the results when Share percent of the users submit in one way, for all clusters and for each.
type Row struct {
	Way   model.Way `json:"way"`
	Share int       `json:"share"`
	Figures
	Clusters []Cluster `json:"clusters"`
}

// A Cluster has the waits of the users whose home it is, and the load on its scheduler.
type Cluster struct {
	Name string `json:"name"`
	Figures
}

// Figures are taken over all seeds.
type Figures struct {
	// Racers and Others are nil if there are no such users.
	Racers *Waits `json:"racers"`
	Others *Waits `json:"others"`
	// These are for each job whose home is there.
	Submissions  float64 `json:"submissions_per_job"`
	Changes      float64 `json:"changes_per_job"`
	Queries      float64 `json:"queries_per_job"`
	WastedStarts float64 `json:"wasted_starts_per_job"`
	// Requests is the sum of the first three kinds, for one scheduler.
	Requests float64 `json:"requests_per_minute"`
	// Wasted is the CPU time of the wasted starts over that of the jobs.
	Wasted float64 `json:"wasted_cpu_share"`
}

// Waits are means, from submission to the script's first line.
type Waits struct {
	Mean float64 `json:"seconds"`
	// Alone is for the same jobs when nobody races.
	Alone float64 `json:"alone_seconds"`
	// Ratio is Mean over Alone, and Least and Most are its extremes among the seeds.
	Ratio float64 `json:"ratio"`
	Least float64 `json:"least_ratio"`
	Most  float64 `json:"most_ratio"`
}

// A tally is the sums for one cluster in one replay.
type tally struct {
	racers, others waitSum
	model.Load
	// work is in CPU seconds, and period lasts until the last job of any cluster has begun.
	work   float64
	period time.Duration
}

type waitSum struct{ jobs, wait, alone float64 }

func (s *waitSum) add(other waitSum) {
	s.jobs, s.wait, s.alone = s.jobs+other.jobs, s.wait+other.wait, s.alone+other.alone
}

func tallyUp(setup model.Setup, result, alone model.Result) []tally {
	tallies := make([]tally, len(setup.CPUs))
	var period time.Duration
	for i, j := range setup.Jobs {
		t := &tallies[j.Home]
		group := &t.others
		if setup.Racers[j.User] {
			group = &t.racers
		}
		group.add(waitSum{1, result.Starts[i].Wait.Seconds(), alone.Starts[i].Wait.Seconds()})
		t.work += float64(j.CPUs) * j.Run.Seconds()
		period = max(period, j.Submit+result.Starts[i].Wait)
	}
	for i := range tallies {
		tallies[i].Load, tallies[i].period = result.Loads[i], period
	}
	return tallies
}

// figures sums up a range of clusters.
func figures(bySeed [][]tally, from, to int) (f Figures) {
	var racers, others []waitSum
	var jobs, work, minutes float64
	for _, clusters := range bySeed {
		var seed tally
		for _, t := range clusters[from:to] {
			seed.racers.add(t.racers)
			seed.others.add(t.others)
			jobs, work, minutes = jobs+t.racers.jobs+t.others.jobs, work+t.work, minutes+t.period.Minutes()
			f.Submissions += float64(t.Submissions)
			f.Changes += float64(t.Changes)
			f.Queries += float64(t.Queries)
			f.WastedStarts += float64(t.WastedStarts)
			f.Wasted += t.Wasted
		}
		racers, others = append(racers, seed.racers), append(others, seed.others)
	}
	f.Racers, f.Others = waits(racers), waits(others)
	f.Requests, f.Wasted = (f.Submissions+f.Changes+f.Queries)/minutes, f.Wasted/max(work, 1)
	for _, count := range []*float64{&f.Submissions, &f.Changes, &f.Queries, &f.WastedStarts} {
		*count /= max(jobs, 1)
	}
	return f
}

func waits(bySeed []waitSum) *Waits {
	var all waitSum
	w := Waits{Least: math.Inf(1)}
	for _, seed := range bySeed {
		if seed.jobs > 0 {
			all.add(seed)
			w.Least, w.Most = min(w.Least, seed.wait/seed.alone), max(w.Most, seed.wait/seed.alone)
		}
	}
	if all.jobs == 0 {
		return nil
	}
	w.Mean, w.Alone, w.Ratio = all.wait/all.jobs, all.alone/all.jobs, all.wait/all.alone
	return &w
}
