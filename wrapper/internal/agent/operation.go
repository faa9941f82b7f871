package agent

import (
	"context"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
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

// An operation is an effect under way. It sees the state as it was when the effect was asked for.
type operation struct {
	runner *runner
	effect race.Effect
	state  race.State
	site   *stage.Site
	stop   context.CancelFunc
}

func (r *runner) start(ctx context.Context, effect race.Effect) *operation {
	op := &operation{runner: r, effect: effect, state: r.state}
	ctx, op.stop = context.WithCancel(ctx)
	if effect.Do == race.Wake {
		op.wake(ctx)
		return op
	}
	op.site = r.site(effect.Target)
	switch effect.Do {
	case race.Poll:
		op.poll(ctx)
	case race.Listen:
		op.site.Listener.Listen(ctx, effect.Folder, func(signals gate.Signals, err error) {
			op.report(race.Signalled{Folder: effect.Folder, Signals: signals}, err)
		})
	case race.Look:
		go op.look(ctx)
	case race.Follow:
		go op.repeat(ctx, op.follow)
	case race.Propose, race.Oversee, race.File, race.Discard, race.SetThrottle, race.Recall, race.Acquit, race.CancelTasks:
		go op.repeat(ctx, op.forArray)
	case race.WatchOutput:
		op.watchOutput(ctx)
	case race.Enter:
		if !op.site.Queue.Apply(r.quotaName(effect.Target), r.cluster(effect.Target).MaxQueued, func() { go op.repeat(ctx, op.enter) }) {
			r.post(race.ClusterFull{Target: effect.Target})
		}
	default:
		r.log.Info(string(effect.Do), "cluster", r.cluster(effect.Target).Name, "sibling", effect.Job)
		go op.repeat(ctx, op.perform)
	}
	return op
}

// repeat tries until there is an event to end with, or the effect is no longer wanted.
func (op *operation) repeat(ctx context.Context, try func(context.Context) (race.Event, error)) {
	defer op.runner.contain()
	for delay := firstRetry; ; delay = min(2*delay, maxRetry) {
		event, err := op.gauged(ctx, try)
		if err == nil {
			op.runner.send(message{event, op})
			return
		}
		if ctx.Err() != nil {
			return
		}
		if delay == firstRetry {
			op.warn(err)
		}
		op.report(nil, err)
		if !pause.For(ctx, delay) {
			return
		}
	}
}

// gauged lets other processes see how far the files of one try have come.
func (op *operation) gauged(ctx context.Context, try func(context.Context) (race.Event, error)) (race.Event, error) {
	if do := op.effect.Do; do != race.Enter && do != race.Refresh && do != race.Fetch {
		return try(ctx)
	}
	gauge := op.runner.files.Gauge(op.runner.cluster(op.effect.Target).Name)
	defer gauge.Close()
	return try(mirror.WithProgress(ctx, gauge))
}

func (op *operation) warn(err error) {
	op.runner.log.Warn("cannot "+string(op.effect.Do), "cluster", op.runner.cluster(op.effect.Target).Name, "error", err)
}

// report passes on an observation, or why there is none.
func (op *operation) report(event race.Event, err error) {
	if err != nil {
		op.runner.post(race.Stalled{Effect: op.effect, Text: err.Error()})
		return
	}
	op.runner.post(race.Observed{Effect: op.effect, Event: event})
}

// wake goes by the wall clock, which unlike a timer runs on while a laptop sleeps.
func (op *operation) wake(ctx context.Context) {
	switch left := time.Until(op.effect.At); {
	case ctx.Err() != nil:
	case left > 0:
		time.AfterFunc(min(left, 30*time.Second), func() { op.wake(ctx) })
	default:
		op.runner.send(message{race.Tick{}, op})
	}
}

func (op *operation) handle(id string) job.Handle {
	if op.effect.Target == race.AtHome {
		return op.state.Home.Status.Handle
	}
	return job.Handle{ID: id, Folder: op.effect.Folder}
}

func (op *operation) poll(ctx context.Context) {
	handle, interval := op.handle(op.effect.Job), op.runner.cluster(op.effect.Target).Poll
	var last job.Status
	op.site.Poller.Watch(ctx, handle, interval, func(status job.Status, asOf time.Time, err error) {
		if status.Handle = handle; isMuchTheSame(last.ExpectedStart, status.ExpectedStart) {
			status.ExpectedStart = last.ExpectedStart
		}
		// A sibling that goes on waiting is no news. At home the time of a query counts too.
		if op.effect.Target != race.AtHome && status == last && status.Eligible() {
			return
		}
		last = status
		op.report(race.Reported{Target: op.effect.Target, Status: status, AsOf: asOf.UTC()}, err)
	})
	if op.effect.Target == race.AtHome && op.runner.record.EventLog.File != "" {
		op.watchEventLog(ctx)
	}
	if op.runner.stale {
		op.prompt()
	}
}

// isMuchTheSame compares two guesses at a start. Schedulers change theirs at every pass, and each change that a race
// hears of is a write to the disk.
func isMuchTheSame(earlier, later int64) bool {
	const minute = 60
	return earlier != 0 && later != 0 && max(earlier-later, later-earlier) < max((later-time.Now().Unix())/10, minute)
}

func (op *operation) prompt() {
	s := op.state
	if s.Array == nil && s.Task == nil && len(s.Attempts) == 0 && s.Home.Place == nil && !s.Home.Status.Started && !s.Cancelled {
		op.site.Poller.PromptAtLeisure()
	} else {
		op.site.Poller.Prompt()
	}
}

// look prompts until the pauses are as long as those of the poll.
func (op *operation) look(ctx context.Context) {
	if op.effect.Target != race.AtHome && !pause.For(ctx, firstLook) {
		return
	}
	for delay := firstRetry; ; delay *= 2 {
		op.prompt()
		if delay > op.runner.cluster(op.effect.Target).Poll || !pause.For(ctx, delay) {
			return
		}
	}
}
