// Package model replays jobs on modelled clusters, in simulated time. The schedulers, the gates and the agent's I/O are
// models. Each race is decided by the packages race and drive, and max_queued is kept by the agent's own quota.
package model

import (
	"errors"
	"fmt"
	"time"
)

// A Way is how the jobs that may leave home are submitted.
type Way string

// The ways.
const (
	HomeAlone Way = "home alone"
	// EarliestStart submits to the one cluster that expects to start the job first.
	EarliestStart Way = "sbatch -M"
	// Federation queues the job everywhere, and the controllers agree at no cost on which of them starts it.
	Federation Way = "Slurm's federation"
	Jobrace    Way = "jobrace"
	// SharedQueue has one queue for all clusters and all jobs. A job still runs within one cluster.
	SharedQueue Way = "one shared queue"
)

// The delays add up to those in docs/speed.md, with 50 ms for a round trip between sites.
const (
	// launch is from a plain job's start to its first line.
	launch = 40 * time.Millisecond
	// These four lie between a sibling's start and its first line.
	bell    = 200 * time.Millisecond
	refresh = 80 * time.Millisecond
	park    = 40 * time.Millisecond
	grant   = 60 * time.Millisecond
	// command is any other that the agent runs. Two of them seal and cancel a loser.
	command = 65 * time.Millisecond
	fetch   = 700 * time.Millisecond
	// grace is added to each limit, so that no job outlasts its own by those delays.
	grace = 2 * time.Second
	// minJobAge is Slurm's default, for which a placeholder lingers.
	minJobAge = 5 * time.Minute

	// UsualCopyTime is that of a job whose files and software the peer mostly has.
	UsualCopyTime = 500 * time.Millisecond
)

// endOfTime keeps the clock from overflowing.
const endOfTime = 200 * 365 * 24 * time.Hour

// A Job fits on its home, which is an index of Setup.CPUs.
type Job struct {
	Home, CPUs int
	// User is a number that no user of another home has.
	User               int
	Submit, Run, Limit time.Duration
}

// Settings are those of every user who races.
type Settings struct {
	HeadStart time.Duration
	MaxQueued int
	// CopyTime is how long a job's files take to reach a peer.
	CopyTime time.Duration
}

// A Setup is all that a replay depends on.
type Setup struct {
	Settings
	Way  Way
	CPUs []int
	// Jobs are in the order of their submission.
	Jobs []Job
	// Racers says, by user, whose jobs are submitted in that way. The others stay at home.
	Racers []bool
}

// Load is what one cluster has been asked to do.
type Load struct {
	// Changes are cancellations, parkings and other edits of a job.
	Submissions, Changes, Queries int
	// WastedStarts counts the siblings that were given CPUs and lost, and Wasted is their CPU seconds.
	WastedStarts int
	Wasted       float64
}

// A Start is where a job's script began, and how long after its submission.
type Start struct {
	Cluster int
	Wait    time.Duration
}

// A Result has a Start for each job, and a Load for each cluster.
type Result struct {
	Starts []Start
	Loads  []Load
}

type world struct {
	Setup
	clock
	clusters []*cluster
	accounts map[accountKey]*account
	starts   []Start
	// runs counts those of each job, and unsettled the races under way.
	runs      []int
	unsettled int
	err       error
}

// Replay runs every job to its end. It fails if one does not run exactly once.
func Replay(setup Setup) (Result, error) {
	w := newWorld(setup)
	for w.err == nil && w.step() {
		if w.now > endOfTime {
			return Result{}, errors.New("the jobs would take centuries on clusters of that size")
		}
	}
	return w.result()
}

func newWorld(setup Setup) *world {
	w := &world{
		Setup: setup, accounts: map[accountKey]*account{},
		starts: make([]Start, len(setup.Jobs)), runs: make([]int, len(setup.Jobs)),
	}
	var q *queue
	for i, cpus := range setup.CPUs {
		if q == nil || setup.Way != SharedQueue {
			q = &queue{clock: &w.clock}
		}
		c := &cluster{index: i, cpus: cpus, free: cpus, queue: q}
		w.clusters, q.clusters = append(w.clusters, c), append(q.clusters, c)
	}
	w.await(0)
	return w
}

func (w *world) result() (Result, error) {
	if w.err != nil {
		return Result{}, w.err
	}
	for index, runs := range w.runs {
		if runs != 1 {
			return Result{}, fmt.Errorf("job %d of the replay ran %d times", index, runs)
		}
	}
	if w.unsettled > 0 {
		return Result{}, fmt.Errorf("%d races of the replay never ended", w.unsettled)
	}
	result := Result{Starts: w.starts}
	for _, c := range w.clusters {
		result.Loads = append(result.Loads, c.Load)
	}
	return result, nil
}

// await submits the jobs from that one on, each at its time.
func (w *world) await(index int) {
	if index < len(w.Jobs) {
		w.after(w.Jobs[index].Submit-w.now, func() {
			w.submit(index)
			w.await(index + 1)
		})
	}
}

func (w *world) submit(index int) {
	j := w.Jobs[index]
	switch home := w.clusters[j.Home]; {
	case w.Way == HomeAlone || w.Way == SharedQueue || !w.Racers[j.User]:
		w.submitTo(index, home)
	case w.Way == EarliestStart:
		w.submitTo(index, earliest(w.clustersFor(j), j.CPUs))
	case w.Way == Federation:
		w.submitTo(index, w.clustersFor(j)...)
	default:
		w.race(index)
	}
}

// clustersFor lists those that are large enough, in turn from home on, so that none is everyone's first choice.
func (w *world) clustersFor(j Job) (fitting []*cluster) {
	for i := range w.clusters {
		if c := w.clusters[(j.Home+i)%len(w.clusters)]; j.CPUs <= c.cpus {
			fitting = append(fitting, c)
		}
	}
	return fitting
}

func earliest(clusters []*cluster, cpus int) (best *cluster) {
	for _, c := range clusters {
		c.Queries++
		if best == nil || c.expectedStart(cpus) < best.expectedStart(cpus) {
			best = c
		}
	}
	return best
}

// submitTo queues a job on each of the clusters. The first to start it takes it from the others.
func (w *world) submitTo(index int, clusters ...*cluster) {
	requests := make([]request, len(clusters))
	for i, c := range clusters {
		r := &requests[i]
		*r = w.Jobs[index].request(func() {
			for other, c := range clusters {
				if other != i {
					c.Changes++
					c.queue.remove(&requests[other])
				}
			}
			w.run(index, r.on, launch, r.release)
		})
		c.Submissions++
		c.queue.add(r)
	}
}

func (j Job) request(started func()) request {
	return request{cpus: j.CPUs, limit: j.Limit + grace, started: started}
}

// run begins a job's script after the delay.
func (w *world) run(index int, on *cluster, delay time.Duration, ended func()) {
	j := w.Jobs[index]
	w.runs[index]++
	w.starts[index] = Start{on.index, w.now + delay - j.Submit}
	w.after(delay+j.Run, ended)
}
