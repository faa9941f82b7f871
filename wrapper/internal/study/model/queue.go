package model

import (
	"container/list"
	"slices"
	"sort"
	"time"
)

// backfillDepth is how many waiting jobs a pass looks at, as with the default of Slurm's bf_max_job_test.
const backfillDepth = 500

// A cluster is a pool of CPUs, any of which will do for a job.
type cluster struct {
	index, cpus, free int
	queue             *queue
	// running is in the order of the times at which the limits run out.
	running []*request
	Load
}

// A request is one job in a queue.
type request struct {
	cpus  int
	limit time.Duration
	// started is called once the request has CPUs, which it keeps until they are released.
	started func()

	place *list.Element
	on    *cluster
	until time.Duration
}

// A queue starts its requests in order, with EASY backfilling: the first that has to wait gets a reservation, and
// later ones may pass it if, by their limits, they cannot delay that. It reacts to each change at once.
type queue struct {
	*clock
	// clusters has more than one element only for the shared queue.
	clusters []*cluster
	waiting  list.List
	// work is the CPU seconds that the waiting requests ask for.
	work    float64
	passDue bool
}

// A reservation is when a request can start at the latest, and how many CPUs it will leave spare then.
type reservation struct {
	on    *cluster
	at    time.Duration
	spare int
}

func (r *request) work() float64 { return float64(r.cpus) * r.limit.Seconds() }

func (q *queue) add(r *request) {
	r.place = q.waiting.PushBack(r)
	q.work += r.work()
	q.changed()
}

// remove does nothing to a request that is not waiting.
func (q *queue) remove(r *request) {
	if r.place != nil {
		q.waiting.Remove(r.place)
		r.place, q.work = nil, q.work-r.work()
		q.changed()
	}
}

func (q *queue) changed() {
	if !q.passDue {
		q.passDue = true
		q.after(0, q.pass)
	}
}

func (q *queue) pass() {
	var first reservation
	passedOver, widest := 0, q.mostFree()
	for place := q.waiting.Front(); place != nil && passedOver < backfillDepth && widest > 0; {
		r := place.Value.(*request)
		place = place.Next()
		if r.cpus <= widest && q.tryToStart(r, &first) {
			widest = q.mostFree()
		} else if passedOver++; passedOver == 1 {
			first = q.reserve(r.cpus)
		}
	}
	q.passDue = false
}

func (q *queue) mostFree() (most int) {
	for _, c := range q.clusters {
		most = max(most, c.free)
	}
	return most
}

// tryToStart takes the cluster that the request fills best.
func (q *queue) tryToStart(r *request, first *reservation) bool {
	var best *cluster
	outlasts := func(c *cluster) bool { return c == first.on && q.now+r.limit > first.at }
	for _, c := range q.clusters {
		if r.cpus <= c.free && (!outlasts(c) || r.cpus <= first.spare) && (best == nil || c.free < best.free) {
			best = c
		}
	}
	if best == nil {
		return false
	}
	if outlasts(best) {
		first.spare -= r.cpus
	}
	q.remove(r)
	r.on, r.until, best.free = best, q.now+r.limit, best.free-r.cpus
	best.running = slices.Insert(best.running, best.endingBy(r.until), r)
	r.started()
	return true
}

// endingBy counts the running requests whose limits have run out by then.
func (c *cluster) endingBy(at time.Duration) int {
	return sort.Search(len(c.running), func(i int) bool { return c.running[i].until > at })
}

func (r *request) release() {
	c := r.on
	from := c.endingBy(r.until - 1)
	i := from + slices.Index(c.running[from:], r)
	c.running, c.free = slices.Delete(c.running, i, i+1), c.free+r.cpus
	c.queue.changed()
}

// reserve finds the earliest time at which the limits of the running requests leave that many CPUs free.
func (q *queue) reserve(cpus int) (best reservation) {
	for _, c := range q.clusters {
		found := reservation{c, q.now, c.free - cpus}
		for _, r := range c.running {
			if found.spare >= 0 && r.until > found.at {
				break
			}
			found.at, found.spare = max(found.at, r.until), found.spare+r.cpus
		}
		if found.spare >= 0 && (best.on == nil || found.at < best.at) {
			best = found
		}
	}
	return best
}

// expectedStart is Slurm's answer to sbatch -M, in whole seconds: when the running jobs leave room, plus the time that
// the whole cluster would need for the waiting ones.
func (c *cluster) expectedStart(cpus int) int64 {
	return int64(c.queue.reserve(cpus).at/time.Second) + int64(c.queue.work/float64(c.cpus))
}
