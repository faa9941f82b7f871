package race

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/placement"
)

// wholeArray stands for the array's own race where a task's index is expected.
const wholeArray = -1

// A farm is home and two peers with eight slots each, and an agent that drives the real races of one array.
type farm struct {
	*rand.Rand
	t   testing.TB
	now time.Time
	// killOdds is 0, or the number of events after which the agent dies on average.
	killOdds int
	// limit is the array's throttle, and submitLimit how many jobs the second peer takes.
	limit, submitLimit int

	races  map[int]*farmRace
	events []farmEvent
	// anchored says that a task has been made the anchor.
	anchored bool

	waiting, parked, begun job.Indices
	// recent holds the tasks that have ended at home since its last query, and running the ends of those that have not.
	recent   job.Indices
	running  map[int]time.Time
	throttle int
	queues   [2][]*farmJob
	folders  map[string]*farmJob

	steps, largestState int
	peakHeap            uint64
}

type farmRace struct {
	state    State
	underWay []Effect
	settled  bool
}

type farmEvent struct {
	to    int
	event Event
	ends  *Effect
}

type farmJob struct {
	job.Status
	task, lane int
	links      gate.Signals
	// until is when its script ends, or its gate gives up.
	until time.Time
}

func newFarm(t testing.TB, seed uint64, tasks, limit int) *farm {
	all, _ := job.ParseIndices(fmt.Sprint("1-", tasks))
	f := &farm{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, now: time.Unix(0, 0).UTC(), limit: limit, throttle: limit, submitLimit: 1000,
		waiting: all, running: map[int]time.Time{}, folders: map[string]*farmJob{},
	}
	f.races = map[int]*farmRace{wholeArray: {state: NewArray(f.newState("a"), job.Array{Indices: all, Throttle: limit}, []int{20, 20})}}
	f.restart()
	return f
}

func (f *farm) newState(token string) State {
	lanes := []Lane{{Cluster: "beta"}, {Cluster: "gamma"}}
	return New(Rules{Token: token, GateTimeout: time.Minute, Placeholder: true}, Home{Cluster: "alpha"}, lanes, f.now)
}

func (f *farm) restart() {
	f.events = nil
	for _, index := range slices.Sorted(maps.Keys(f.races)) {
		if r := f.races[index]; !r.settled {
			r.underWay = nil
			f.post(index, Resumed{Claims: r.state.Claims})
		}
	}
}

func (f *farm) post(to int, event Event) {
	f.events = append(f.events, farmEvent{to: to, event: event})
}

// run returns the array's summary once its race has settled.
func (f *farm) run() Summary {
	array := f.races[wholeArray]
	for deadline := f.now.Add(time.Duration(f.waiting.Len())*time.Minute + time.Hour); !array.settled; f.tick() {
		if f.now.After(deadline) {
			f.t.Fatalf("the array never ends: %+v\n%v", *array.state.Array, array.underWay)
		}
		for len(f.events) > 0 {
			next := f.events[0]
			f.events = f.events[1:]
			if f.deliver(next); f.killOdds > 0 && f.IntN(f.killOdds) == 0 {
				f.restart()
			}
		}
		if f.now.Unix()%64 == 0 {
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			stored, _ := json.Marshal(array.state)
			f.peakHeap, f.largestState = max(f.peakHeap, memory.Sys), max(f.largestState, len(stored))
		}
	}
	return array.state.Summary()
}

func (f *farm) deliver(e farmEvent) {
	r := f.races[e.to]
	if r == nil || r.settled {
		return
	}
	before := slices.DeleteFunc(r.underWay, func(effect Effect) bool { return e.ends != nil && effect == *e.ends })
	told := r.state
	r.state, r.underWay = Step(r.state, f.now, e.event)
	for i := slices.IndexFunc(r.underWay, func(e Effect) bool { return e.Do == TakeClaim }); i >= 0; i = -1 {
		claim := r.underWay[i]
		r.state, r.underWay = Step(r.state, f.now, Claimed{append(slices.Clone(r.state.Claims), Claim{claim.Lane, claim.Job, claim.Folder})})
	}
	f.steps++
	if r.settled = len(r.underWay) == 0; e.to != wholeArray {
		_, asked := e.event.(Offered)
		if news := r.state.News(r.settled); asked || fmt.Sprint(news) != fmt.Sprint(told.News(false)) {
			f.post(wholeArray, Heard{e.to, news})
		}
	}
	for _, effect := range r.underWay {
		if slices.Contains(before, effect) {
			continue
		}
		if answer := f.perform(e.to, effect); answer != nil {
			f.events = append(f.events, farmEvent{e.to, answer, &effect})
		}
	}
}

func (f *farm) perform(index int, e Effect) Event {
	j := f.folders[e.Folder]
	switch e.Do {
	case Look, Listen:
		f.observe(index)
	case Enter:
		return Prepared{Lane: e.Lane, Place: placement.Placement{Spool: "/"}}
	case Submit:
		if e.Lane == 1 && len(f.queues[1]) >= f.submitLimit {
			return Submitted{Folder: e.Folder, Failure: TryLater, Reason: "limit"}
		}
		j = &farmJob{Status: job.Status{Handle: job.Handle{ID: "j", Folder: e.Folder}, State: job.Pending}, task: index, lane: e.Lane}
		f.folders[e.Folder], f.queues[e.Lane] = j, append(f.queues[e.Lane], j)
		return Submitted{Folder: e.Folder, Job: j.ID}
	case Search:
		if j == nil {
			return Found{Folder: e.Folder}
		}
		return Found{Folder: e.Folder, Jobs: []job.Status{j.Status}}
	case Refresh:
		return Refreshed{Folder: e.Folder}
	case Park:
		f.parked = f.parked.With(job.IndicesOf(index).Among(f.waiting))
		return Parked{N: e.N, Status: f.atHome(index)}
	case Unpark:
		f.parked = f.parked.Without(job.IndicesOf(index))
		return Unparked{Status: f.atHome(index)}
	case Grant, Seal:
		if j == nil {
			return FolderMissing{e.Folder}
		}
		if e.Do == Grant {
			create(&j.links.Verdict, gate.Go(e.Job))
		} else {
			create(&j.links.Verdict, gate.Lose)
			create(&j.links.Start, gate.Never)
		}
		return Signalled{e.Folder, j.links}
	case Cancel:
		cancel(&j.Status)
		return CancelSent{e}
	case Fetch:
		return Fetched{Folder: e.Folder}
	case Sweep:
		delete(f.folders, e.Folder)
		return Swept{e.Folder}
	case Finish:
		return f.finish(index)
	default:
		return f.performForArray(e)
	}
	return nil
}

func (f *farm) finish(index int) Event {
	switch {
	case index == wholeArray && (f.waiting.Len() > 1 || len(f.running) > 0):
		f.t.Fatalf("the array was finished with %s waiting", f.waiting)
	case index == wholeArray:
		f.waiting = job.Indices{}
	case !f.anchored:
		f.anchored = true
		return Finished{Kept: true}
	}
	f.waiting, f.parked = f.waiting.Without(job.IndicesOf(max(index, 0))), f.parked.Without(job.IndicesOf(max(index, 0)))
	return Finished{}
}

func (f *farm) performForArray(e Effect) Event {
	switch e.Do {
	case Propose, Oversee:
		if f.races[e.N] == nil {
			f.races[e.N] = &farmRace{state: f.newState(fmt.Sprint("a.", e.N))}
			f.races[e.N].state.Task = &Task{}
		}
		if task := f.races[e.N]; task.settled {
			return Heard{e.N, task.state.News(true)}
		}
		f.post(e.N, Offered{f.races[wholeArray].state.Array.Offer(e.N).Terms})
	case File:
		return Filed{e.N}
	case Discard:
		delete(f.races, e.N)
		return Discarded{e.N}
	case SetThrottle:
		f.throttle = e.N
		return Throttled{N: e.N, Status: f.atHome(wholeArray)}
	case Recall:
		asked, _ := job.ParseIndices(e.Job)
		return Recalled{asked, job.Tasks{Completed: f.begun.Without(job.IndicesOf(slices.Collect(maps.Keys(f.running))...))}}
	}
	return nil
}

func (f *farm) atHome(index int) job.Status {
	_, runs := f.running[index]
	switch {
	case index == wholeArray:
		running := job.IndicesOf(slices.Collect(maps.Keys(f.running))...)
		live := f.waiting.With(running)
		status := job.Status{State: job.Pending, Tasks: &job.Tasks{Waiting: f.waiting, Live: live, Completed: f.recent, Running: running, Throttle: f.throttle}}
		if live.IsZero() {
			status.State = job.Completed
		}
		return status
	case runs:
		return job.Status{State: job.Running, Started: true}
	case f.waiting.Has(index):
		return job.Status{State: job.Pending, Parked: f.parked.Has(index)}
	case f.races[index].state.Winner() != nil:
		return job.Status{State: job.Cancelled}
	}
	return job.Status{State: job.Completed, Started: true}
}

// observe answers all that a race polls and listens for.
func (f *farm) observe(index int) {
	r := f.races[index]
	for _, e := range r.underWay {
		switch j := f.folders[e.Folder]; {
		case e.Do == Poll && e.Lane == AtHome:
			f.post(index, Reported{Lane: AtHome, Status: f.atHome(index), AsOf: f.now})
		case e.Do == Poll && j != nil:
			f.post(index, Reported{Lane: e.Lane, Status: j.Status, AsOf: f.now})
		case e.Do == Listen && j != nil:
			f.post(index, Signalled{e.Folder, j.links})
		}
	}
}

func (f *farm) begin(index int) time.Time {
	if f.begun.Has(index) {
		f.t.Fatalf("task %d began twice", index)
	}
	f.begun = f.begun.With(job.IndicesOf(index))
	running := len(f.running) + 1
	for _, j := range slices.Concat(f.queues[:]...) {
		if j.links.Start == gate.Began && !j.State.Ended() {
			running++
		}
	}
	if f.limit > 0 && running > f.limit {
		f.t.Fatalf("%d tasks run at once", running)
	}
	return f.now.Add(time.Duration(5+f.IntN(10)) * time.Second)
}

// tick lets a second pass on every cluster.
func (f *farm) tick() {
	const slots = 8
	f.now, f.recent = f.now.Add(time.Second), job.Indices{}
	changed := map[int]bool{wholeArray: true}
	for index, end := range f.running {
		if !f.now.Before(end) {
			delete(f.running, index)
			f.recent, changed[index] = f.recent.With(job.IndicesOf(index)), true
		}
	}
	for index := range f.waiting.Without(f.parked).All() {
		if len(f.running) >= slots || f.throttle > 0 && len(f.running) >= f.throttle {
			break
		}
		end := f.begin(index)
		f.running[index], f.waiting, changed[index] = end, f.waiting.Without(job.IndicesOf(index)), true
	}
	for lane, queue := range f.queues {
		for place, j := range queue {
			if before := *j; place < slots && f.move(j) != before {
				changed[j.task] = true
			}
		}
		f.queues[lane] = slices.DeleteFunc(queue, func(j *farmJob) bool { return j.State.Ended() })
	}
	for _, index := range slices.Sorted(maps.Keys(f.races)) {
		if slices.ContainsFunc(f.races[index].underWay, func(e Effect) bool { return e.Do == Wake && !f.now.Before(e.At) }) {
			f.post(index, Tick{})
		}
		if changed[index] || f.now.Unix()%60 == 0 {
			f.observe(index)
		}
	}
}

func (f *farm) move(j *farmJob) farmJob {
	switch {
	case j.State == job.Pending:
		j.State, j.Started, j.links.Ready, j.until = job.Running, true, j.ID, f.now.Add(time.Minute)
	case j.State.Ended() || (j.links.Verdict == "" || j.links.Start == gate.Began) && f.now.Before(j.until):
	case j.links.Granted() != "" && j.links.Start == "":
		j.until = f.begin(j.task)
		j.links.Start = gate.Began
	default:
		create(&j.links.Verdict, gate.GaveUp)
		j.State = job.Completed
	}
	return *j
}

func TestEveryTaskBeginsOnceWithinTheThrottleWhateverDies(t *testing.T) {
	t.Parallel()
	for seed := range uint64(24) {
		const tasks = 120
		f := newFarm(t, seed, tasks, []int{0, 1, 10, 12}[seed%4])
		f.killOdds, f.submitLimit = []int{0, 300, 1000}[seed%3], []int{1000, 4}[seed/12]
		summary := f.run()
		if summary.State != "completed" || summary.Tasks.Completed != tasks || f.begun.Len() != tasks || len(f.races) > 1 || len(f.folders) > 0 {
			t.Fatalf("seed %d: %+v, %+v", seed, summary, summary.Tasks)
		}
		if ended := f.races[wholeArray].state.Array.Ended; (ended["beta"] > 0 && ended["gamma"] > 0) == (f.limit == 1) {
			t.Errorf("seed %d: the tasks ran on %v", seed, ended)
		}
	}
}

// BenchmarkArray gives the cost of a task in arrays of three sizes, and the most memory that the process has held.
func BenchmarkArray(b *testing.B) {
	for _, tasks := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			var f *farm
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				f = newFarm(b, 1, tasks, 0)
				if summary := f.run(); summary.Tasks.Completed != tasks {
					b.Fatalf("%+v", summary.Tasks)
				}
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N*tasks), "allocs/task")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*tasks), "µs/task")
			b.ReportMetric(float64(f.steps)/float64(tasks), "steps/task")
			b.ReportMetric(float64(f.largestState)/1024, "state-KiB")
			b.ReportMetric(float64(f.peakHeap)/(1<<20), "peak-MiB")
		})
	}
}
