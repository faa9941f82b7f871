package agent

import (
	"context"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/mirror"
)

const (
	firstRetry = 500 * time.Millisecond
	maxRetry   = time.Minute
	// firstLook gives a scheduler a moment to notice what its job has just told us.
	firstLook = 200 * time.Millisecond
	// lastWord is how long a peer that is no longer wanted may take to say why it could not be entered.
	lastWord = 30 * time.Second
)

// An errand is an effect under way. It holds no state, since one that watches or waits may last as long as its race.
type errand struct {
	*drive.Operation
	race.Where
	runner *runner
	site   *stage.Cluster
}

// An operation is an errand that sees the state as it was when the effect was asked for.
type operation struct {
	*errand
	state race.State
}

func (r *runner) Start(started *drive.Operation) (stop func()) {
	light := &errand{Operation: started, Where: started.Effect.On(), runner: r}
	if wake, wakes := started.Effect.(race.Wake); wakes {
		ctx, stop := context.WithCancel(r.agent.ctx)
		light.wake(ctx, wake.At)
		return stop
	}
	light.site = r.site(light.Target)
	op := &operation{errand: light, state: r.driver.State()}
	switch e := op.Effect.(type) {
	case race.Poll:
		stop = light.poll(op.handle(e.Job))
		if op.Resumed && r.stale {
			prompt := op.prompter()
			prompt()
		}
	case race.WatchOutput:
		stop = light.watchOutput(e.Urgent)
	default:
		var ctx context.Context
		ctx, stop = context.WithCancel(r.agent.ctx)
		op.start(ctx)
	}
	return stop
}

func (op *errand) end(event race.Event) {
	op.runner.send(drive.Message{Event: event, Ended: op.Operation})
}

func (op *operation) start(ctx context.Context) {
	switch e := op.Effect.(type) {
	case race.Listen:
		op.listen(ctx, e.Folder)
	case race.Look:
		op.look(ctx, op.prompter())
	case race.Follow:
		go op.repeat(ctx, op.follow)
	case race.Serve:
		go op.repeat(ctx, op.serve)
	case race.StartTask, race.SuperviseTask, race.RecordTask, race.RemoveTask,
		race.SetThrottle, race.ReadHistory, race.ReleaseDependents, race.CancelTasks:
		go op.repeat(ctx, op.forArray)
	case race.Enter:
		op.applyToEnter(ctx)
	default:
		op.runner.log.Info(race.Name(e), "cluster", op.cluster().Name, "effect", race.Describe(e))
		go op.repeat(ctx, op.perform)
	}
}

func (op *errand) listen(ctx context.Context, folder string) {
	op.site.Listener.Heed(op.runner.record().Rules.GateTimeout)
	op.site.Listener.Listen(ctx, folder, func(signals gate.Signals, err error) {
		op.report(race.Signalled{Folder: folder, Signals: signals}, err)
	})
}

func (op *errand) applyToEnter(ctx context.Context) {
	enter := func() { go op.repeat(ctx, op.enter) }
	if !op.site.Queue.Apply(op.runner.quotaName(op.Target), op.cluster().MaxQueued, enter) {
		op.runner.post(race.ClusterFull{Target: op.Target})
	}
}

func (op *errand) cluster() federation.Cluster { return op.runner.cluster(op.Target) }

// A try is one go at an effect that ends with an event. An error means "try again".
type try func(context.Context) (race.Event, error)

// repeat tries until there is an event to end with, or the effect is no longer wanted.
func (op *errand) repeat(ctx context.Context, try try) {
	defer op.runner.contain()
	pauses := pause.Backoff{First: firstRetry, Longest: maxRetry}
	for first := true; ; first = false {
		event, err := op.gauged(ctx, try)
		if err == nil {
			op.end(event)
			return
		}
		if ctx.Err() != nil {
			return
		}
		if first {
			op.warn(err)
		}
		op.report(nil, err)
		if !pauses.Wait(ctx) {
			return
		}
	}
}

// gauged lets other processes see how far the files of one try have come.
func (op *errand) gauged(ctx context.Context, try try) (race.Event, error) {
	switch op.Effect.(type) {
	case race.Enter, race.Refresh, race.Fetch:
		gauge := op.runner.files.Gauge(op.cluster().Name)
		defer gauge.Close()
		ctx = mirror.WithProgress(ctx, gauge)
	}
	return try(ctx)
}

func (op *errand) warn(err error) {
	op.runner.log.Warn("cannot "+race.Name(op.Effect), "cluster", op.cluster().Name, "error", err)
}

// report passes on an observation, or why there is none.
func (op *errand) report(event race.Event, err error) {
	if err != nil {
		op.runner.post(race.Stalled{Effect: op.Effect, Text: err.Error()})
		return
	}
	op.runner.post(race.Observed{Effect: op.Effect, Event: event})
}

// wake goes by the wall clock, which unlike a timer runs on while a laptop sleeps.
func (op *errand) wake(ctx context.Context, at time.Time) {
	switch left := time.Until(at); {
	case ctx.Err() != nil:
	case left > 0:
		time.AfterFunc(min(left, 30*time.Second), func() { op.wake(ctx, at) })
	default:
		op.end(race.Tick{})
	}
}

func (op *operation) handle(id string) job.Handle {
	if op.Target == race.AtHome {
		return op.state.Home.Status.Handle
	}
	return job.Handle{ID: id, Folder: op.Folder}
}

func (op *errand) poll(handle job.Handle) (stop func()) {
	var expected int64
	var last *job.Status
	stop = op.site.Poller.Watch(handle, op.cluster().Poll, func(status job.Status, asOf time.Time, err error) {
		if !isMuchTheSame(expected, status.ExpectedStart) {
			expected = status.ExpectedStart
		}
		status.Handle, status.ExpectedStart = handle, expected
		// A sibling that goes on waiting is no news. At home the time of a query counts too.
		if op.Target != race.AtHome {
			if last != nil && status == *last && status.Eligible() {
				return
			}
			if status.State == job.Running && (last == nil || last.State != job.Running) {
				op.site.Listener.Expect()
			}
			last = new(status)
		}
		op.report(race.Reported{Target: op.Target, Status: status, AsOf: asOf.UTC()}, err)
	})
	if op.Target != race.AtHome || op.runner.record().EventLog.File == "" {
		return stop
	}
	stopPoll, stopLog := stop, op.watchEventLog()
	return func() { stopPoll(); stopLog() }
}

// isMuchTheSame compares two guesses at a start. Schedulers change theirs at every pass, and each change that a race
// hears of is a write to the disk.
func isMuchTheSame(earlier, later int64) bool {
	const minute = 60
	tolerance := max((later-time.Now().Unix())/10, minute)
	return earlier != 0 && later != 0 && max(earlier-later, later-earlier) < tolerance
}

// prompter returns what asks for a query, as urgently as the state calls for.
func (op *operation) prompter() func() {
	s := op.state
	onlyAtHome := s.Array == nil && s.Task == nil && len(s.Attempts) == 0 && s.Home.Place == nil
	if onlyAtHome && !s.Home.Status.Started && !s.Cancelled {
		return op.site.Poller.PromptAtLeisure
	}
	return op.site.Poller.Prompt
}

// look prompts until the pauses are as long as those of the poll. It goes by timers and has no goroutine, since all
// the races of a long loop wait for the same query.
func (op *errand) look(ctx context.Context, prompt func()) {
	poll := op.cluster().Poll
	pauses := pause.Backoff{First: firstRetry, Longest: 2 * poll}
	var again func()
	again = func() {
		if ctx.Err() != nil {
			return
		}
		prompt()
		if delay := pauses.Next(); delay <= poll {
			time.AfterFunc(delay, again)
		}
	}
	if op.Target == race.AtHome {
		again()
	} else {
		time.AfterFunc(firstLook, again)
	}
}
