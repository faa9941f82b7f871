package agent

import (
	"context"
	"errors"
	"reflect"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// runnerOf returns the runner of a race, or nil if it has none at present.
func (a *agent) runnerOf(files store.Race) *runner {
	stored, _ := a.live.Load(files.Key)
	r, _ := stored.(*runner)
	return r
}

// tellArray passes a task's news to its array's race, if they have changed or the array has asked.
func (r *runner) tellArray(event race.Event, settled bool) {
	if r.state.Task == nil {
		return
	}
	_, asked := event.(race.Offered)
	news := r.state.News(settled)
	files, index := r.files.ArrayOf()
	if array := r.agent.runnerOf(files); array != nil && (asked || !reflect.DeepEqual(news, r.told)) {
		array.post(race.Heard{Index: index, News: news})
		r.told = news
	}
}

// propose gives a task its race if it has none, and that race its terms. It ends only with the effect,
// or with the last news of a race that is over.
func (t *task) propose(ctx context.Context) (race.Event, error) {
	const startingEvery = 10 * time.Millisecond
	index, agent := t.effect.N, t.runner.agent
	files := t.runner.files.Task(index)
	if exists, err := files.Exists(); err != nil {
		return nil, err
	} else if !exists && files.IsAnchor() {
		// The array's state has been lost, and home still shows this task as pending.
		return race.Heard{Index: index, News: race.News{Target: race.AtHome, Outcome: &job.Outcome{State: job.Completed}, Kept: true, Settled: true}}, nil
	} else if !exists {
		if err := t.addTask(ctx); err != nil {
			return nil, err
		}
	}
	for delay := startingEvery; agent.runnerOf(files) == nil; delay = min(2*delay, time.Second) {
		if news, over := lastNews(files); over {
			return race.Heard{Index: index, News: news}, nil
		}
		if agent.nudge(); !pause.For(ctx, delay) {
			return nil, ctx.Err()
		}
	}
	if r := agent.runnerOf(files); r != nil {
		r.post(race.Offered{Terms: t.state.Array.Offer(index).Terms})
		switch {
		case t.effect.Do != race.Oversee:
		case t.effect.Round == race.CancelOrder:
			r.post(race.CancelAsked{})
		case t.effect.Round == race.StayHomeOrder:
			r.post(race.StayHomeAsked{Reason: t.state.KeptHome})
		}
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

// lastNews reads the news of a task's race that no runner will take up.
func lastNews(files store.Race) (news race.News, over bool) {
	record, err := files.Record()
	if errors.As(err, &store.DamagedError{}) {
		return race.News{Target: race.AtHome, Settled: true, Trouble: err.Error()}, true
	}
	if err != nil || files.IsActive() {
		return news, false
	}
	state, _ := files.State(record)
	if state.Outcome == nil {
		// An agent was killed between writing the record and listing it.
		_ = files.Activate()
		return news, false
	}
	return state.News(true), true
}

func (t *task) addTask(ctx context.Context) error {
	array, whole, err := t.runner.readBack(ctx)
	if err != nil {
		return err
	}
	home, cluster, err := t.site.AsSpreading(ctx)
	if err == nil {
		whole, err = home.Task(ctx, cluster, whole, t.effect.N)
	}
	if err != nil {
		return err
	}
	return t.runner.files.AddTask(array, whole, t.state.Home.Status.Submitted)
}

// forArray performs the effects that only an array has.
func (t *task) forArray(ctx context.Context) (race.Event, error) {
	files, handle, n := t.runner.files, t.state.Home.Status.Handle, t.effect.N
	switch t.effect.Do {
	case race.Propose, race.Oversee:
		return t.propose(ctx)
	case race.File:
		return race.Filed{Index: n}, files.FileTask(n)
	case race.Discard:
		return race.Discarded{Index: n}, files.Task(n).Remove()
	}
	home, cluster, err := t.site.AsSpreading(ctx)
	if err != nil {
		return nil, err
	}
	switch tasks, _ := job.ParseIndices(t.effect.Job); t.effect.Do {
	case race.SetThrottle:
		status, err := home.Throttle(ctx, cluster, handle, n)
		return race.Throttled{N: n, Status: status}, err
	case race.Recall:
		recalled, err := home.Recall(ctx, cluster, handle, tasks)
		return race.Recalled{Asked: tasks, Tasks: recalled}, err
	case race.CancelTasks:
		return race.CancelSent{Effect: t.effect}, home.CancelTasks(ctx, cluster, handle, tasks)
	default:
		return race.Acquitted{Tasks: tasks}, home.Acquit(ctx, cluster, handle, tasks)
	}
}

// keepAsAnchor finishes the first task that has succeeded on a peer without removing its placeholder.
func (t *task) keepAsAnchor(ctx context.Context, cluster backend.Cluster) (kept bool, err error) {
	task := t.runner.record.Job.Task
	if task == nil || !t.state.MisleadsDependents() {
		return false, nil
	}
	if kept, err = t.runner.files.DecideAnchor(); !kept || err != nil {
		return false, err
	}
	home, _, err := t.site.AsSpreading(ctx)
	if err != nil {
		return false, err
	}
	return true, home.Acquit(ctx, cluster, job.Handle{ID: task.Array, Server: t.state.Home.Status.Server}, job.IndicesOf(task.Index))
}
