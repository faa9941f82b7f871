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

// A task is an effect under way. It sees the state as it was when the effect was asked for.
type task struct {
	runner *runner
	effect race.Effect
	state  race.State
	site   *stage.Site
	stop   context.CancelFunc
}

func (r *runner) start(ctx context.Context, effect race.Effect) *task {
	t := &task{runner: r, effect: effect, state: r.state}
	ctx, t.stop = context.WithCancel(ctx)
	if effect.Do == race.Wake {
		t.wake(ctx)
		return t
	}
	t.site = r.site(effect.Target)
	switch effect.Do {
	case race.Poll:
		t.poll(ctx)
	case race.Listen:
		t.site.Listener.Listen(ctx, effect.Folder, func(signals gate.Signals, err error) {
			t.report(race.Signalled{Folder: effect.Folder, Signals: signals}, err)
		})
	case race.Look:
		go t.look(ctx)
	case race.Follow:
		go t.repeat(ctx, t.follow)
	case race.Propose, race.Oversee, race.File, race.Discard, race.SetThrottle, race.Recall, race.Acquit, race.CancelTasks:
		go t.repeat(ctx, t.forArray)
	case race.WatchOutput:
		t.watchOutput(ctx)
	case race.Enter:
		if !t.site.Queue.Apply(r.quotaName(effect.Target), r.cluster(effect.Target).MaxQueued, func() { go t.repeat(ctx, t.enter) }) {
			r.post(race.ClusterFull{Target: effect.Target})
		}
	default:
		r.log.Info(string(effect.Do), "cluster", r.cluster(effect.Target).Name, "sibling", effect.Job)
		go t.repeat(ctx, t.perform)
	}
	return t
}

// repeat tries until there is an event to end with, or the effect is no longer wanted.
func (t *task) repeat(ctx context.Context, try func(context.Context) (race.Event, error)) {
	defer t.runner.contain()
	for delay := firstRetry; ; delay = min(2*delay, maxRetry) {
		event, err := t.gauged(ctx, try)
		if err == nil {
			t.runner.send(message{event, t})
			return
		}
		if ctx.Err() != nil {
			return
		}
		if delay == firstRetry {
			t.warn(err)
		}
		t.report(nil, err)
		if !pause.For(ctx, delay) {
			return
		}
	}
}

// gauged lets other processes see how far the files of one try have come.
func (t *task) gauged(ctx context.Context, try func(context.Context) (race.Event, error)) (race.Event, error) {
	if do := t.effect.Do; do != race.Enter && do != race.Refresh && do != race.Fetch {
		return try(ctx)
	}
	gauge := t.runner.files.Gauge(t.runner.cluster(t.effect.Target).Name)
	defer gauge.Close()
	return try(mirror.WithProgress(ctx, gauge))
}

func (t *task) warn(err error) {
	t.runner.log.Warn("cannot "+string(t.effect.Do), "cluster", t.runner.cluster(t.effect.Target).Name, "error", err)
}

// report passes on an observation, or why there is none.
func (t *task) report(event race.Event, err error) {
	if err != nil {
		t.runner.post(race.Stalled{Effect: t.effect, Text: err.Error()})
		return
	}
	t.runner.post(race.Observed{Effect: t.effect, Event: event})
}

// wake goes by the wall clock, which unlike a timer runs on while a laptop sleeps.
func (t *task) wake(ctx context.Context) {
	switch left := time.Until(t.effect.At); {
	case ctx.Err() != nil:
	case left > 0:
		time.AfterFunc(min(left, 30*time.Second), func() { t.wake(ctx) })
	default:
		t.runner.send(message{race.Tick{}, t})
	}
}

func (t *task) handle(id string) job.Handle {
	if t.effect.Target == race.AtHome {
		return t.state.Home.Status.Handle
	}
	return job.Handle{ID: id, Folder: t.effect.Folder}
}

func (t *task) poll(ctx context.Context) {
	handle, interval := t.handle(t.effect.Job), t.runner.cluster(t.effect.Target).Poll
	var last job.Status
	t.site.Poller.Watch(ctx, handle, interval, func(status job.Status, asOf time.Time, err error) {
		if status.Handle = handle; isMuchTheSame(last.ExpectedStart, status.ExpectedStart) {
			status.ExpectedStart = last.ExpectedStart
		}
		// A sibling that goes on waiting is no news. At home the time of a query counts too.
		if t.effect.Target != race.AtHome && status == last && status.Eligible() {
			return
		}
		last = status
		t.report(race.Reported{Target: t.effect.Target, Status: status, AsOf: asOf.UTC()}, err)
	})
	if t.effect.Target == race.AtHome && t.runner.record.EventLog.File != "" {
		t.watchJournal(ctx)
	}
	if t.runner.stale {
		t.prompt()
	}
}

// isMuchTheSame compares two guesses at a start. Schedulers change theirs at every pass, and each change that a race
// hears of is a write to the disk.
func isMuchTheSame(earlier, later int64) bool {
	const minute = 60
	return earlier != 0 && later != 0 && max(earlier-later, later-earlier) < max((later-time.Now().Unix())/10, minute)
}

func (t *task) prompt() {
	s := t.state
	if s.Array == nil && s.Task == nil && len(s.Attempts) == 0 && s.Home.Place == nil && !s.Home.Status.Started && !s.Cancelled {
		t.site.Poller.PromptAtLeisure()
	} else {
		t.site.Poller.Prompt()
	}
}

// look prompts until the pauses are as long as those of the poll.
func (t *task) look(ctx context.Context) {
	if t.effect.Target != race.AtHome && !pause.For(ctx, firstLook) {
		return
	}
	for delay := firstRetry; ; delay *= 2 {
		t.prompt()
		if delay > t.runner.cluster(t.effect.Target).Poll || !pause.For(ctx, delay) {
			return
		}
	}
}
