package study

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"jobrace/shared/joblog"
	"jobrace/wrapper/internal/study/model"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// lightLoad is the share of the log's jobs that the lightly loaded cluster gets.
	lightLoad = 0.4
)

// A layout is a set of clusters that race with one another.
type layout struct {
	name     string
	clusters []plan
	// shifts says that all clusters have the same log, and so must begin at different points of it.
	shifts bool
}

// A plan gives a cluster the size and the users of so many copies of a log, and that share of their jobs.
type plan struct {
	name   string
	log    joblog.Log
	copies int
	load   float64
}

func equalLayout(log joblog.Log, peers int) layout {
	l := layout{name: fmt.Sprint(peers+1, " equal clusters"), shifts: true}
	for i := range peers + 1 {
		l.clusters = append(l.clusters, plan{fmt.Sprint("cluster ", i+1), log, 1, 1})
	}
	return l
}

func unequalLayout(log joblog.Log) layout {
	return layout{name: "3 unequal clusters", shifts: true, clusters: []plan{
		{"as logged", log, 1, 1}, {"twice the size", log, 2, 1}, {"lightly loaded", log, 1, lightLoad},
	}}
}

func loggedLayout(logs []joblog.Log) layout {
	l := layout{name: fmt.Sprint(len(logs), " logged clusters")}
	for _, log := range logs {
		l.clusters = append(l.clusters, plan{filepath.Base(log.Name), log, 1, 1})
	}
	return l
}

// A workload is what one seed makes of a layout.
type workload struct {
	cpus []int
	jobs []model.Job
	// users lists those of each cluster, in the order in which they take up racing.
	users [][]int
	count int
}

// draw keeps the jobs of that length of time, or all for 0.
func (l layout) draw(seed uint64, length time.Duration) workload {
	random := rand.New(rand.NewPCG(seed, 0))
	var w workload
	period, shifts := l.drawShifts(random)
	for home, p := range l.clusters {
		firstUser := w.count
		for range p.copies {
			w.add(home, p, func(submit time.Duration) (time.Duration, bool) {
				if !l.shifts {
					return submit, true
				}
				submit -= p.log.Jobs[0].Submit
				shifted := (submit + shifts[0]) % period
				return shifted, submit < period && shifted < cmp.Or(length, period) && random.Float64() < p.load
			})
			shifts = shifts[1:]
		}
		users := random.Perm(w.count - firstUser)
		for i := range users {
			users[i] += firstUser
		}
		w.cpus, w.users = append(w.cpus, p.copies*p.log.CPUs), append(w.users, users)
	}
	slices.SortStableFunc(w.jobs, func(a, b model.Job) int { return cmp.Compare(a.Submit, b.Submit) })
	for i := len(w.jobs) - 1; i >= 0; i-- {
		w.jobs[i].Submit -= w.jobs[0].Submit
	}
	return w
}

// drawShifts gives each copy of the log another point to begin at; it wraps round after the period. Both are in whole
// weeks, or days for a short log, so that the clusters are busy at the same hours. Peers that slept while home worked
// would flatter racing.
func (l layout) drawShifts(random *rand.Rand) (period time.Duration, shifts []time.Duration) {
	copies := 0
	for _, p := range l.clusters {
		copies += p.copies
	}
	first, last := l.clusters[0].log.Span()
	span := last - first + time.Second
	unit := span/time.Duration(2*copies) + 1
	period = unit * time.Duration(2*copies)
	for _, whole := range []time.Duration{day, week} {
		if int(span/whole) >= 2*copies {
			unit, period = whole, span.Truncate(whole)
		}
	}
	for _, units := range random.Perm(int(period / unit))[:copies] {
		shifts = append(shifts, time.Duration(units)*unit)
	}
	return period, shifts
}

// add adds one copy of a log, with users of its own. place returns a job's time, and whether it is kept.
func (w *workload) add(home int, p plan, place func(time.Duration) (time.Duration, bool)) {
	users := map[string]int{}
	for _, j := range p.log.Jobs {
		submit, kept := place(j.Submit)
		if !kept {
			continue
		}
		user, known := users[j.User]
		if !known || j.User == "" {
			user, users[j.User] = w.count, w.count
			w.count++
		}
		w.jobs = append(w.jobs, model.Job{
			Home: home, CPUs: j.CPUs, User: user, Submit: submit, Run: j.Run, Limit: j.Limit,
		})
	}
}

// racers picks that percentage of each cluster's users, and at least one.
func (w workload) racers(share int) []bool {
	racers := make([]bool, w.count)
	for _, users := range w.users {
		for _, user := range users[:int(math.Ceil(float64(share*len(users))/100))] {
			racers[user] = true
		}
	}
	return racers
}
