package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
	"jobrace/wrapper/internal/store"
)

// mailboxOf returns nil for a race that has no runner at present.
func (a *agent) mailboxOf(files store.Race) drive.Mailbox {
	if r, found := a.live.Load(files.Key); found && r.(*runner).ctx.Err() == nil {
		return r.(*runner).post
	}
	return nil
}

// reach ends only with the effect, or with the last report of a race that is over.
func (op *operation) reach(ctx context.Context, index int, order race.Order) (race.Event, error) {
	task := taskRace{
		Race:  op.runner.files.Task(index),
		agent: op.runner.agent,
		add:   func() error { return op.addTask(ctx, index) },
	}
	for pauses := (pause.Backoff{First: 10 * time.Millisecond, Longest: time.Second}); ; {
		last, told, err := drive.Reach(&op.state, index, order, task)
		if last != nil || err != nil {
			return last, err
		}
		if told || !pauses.Wait(ctx) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
	}
}

// A taskRace is a drive.Task.
type taskRace struct {
	store.Race
	agent *agent
	add   func() error
}

func (t taskRace) Add() error { return t.add() }

func (t taskRace) Activate() { _ = t.Race.Activate() }

func (t taskRace) Inactive() (*race.State, error) {
	record, err := t.Record()
	if errors.As(err, &store.DamagedError{}) {
		return nil, err
	}
	if readable := err == nil; !readable || t.IsActive() {
		return nil, nil
	}
	state, _ := t.State(record)
	return &state, nil
}

func (t taskRace) Mailbox() drive.Mailbox {
	post := t.agent.mailboxOf(t.Race)
	if post == nil {
		t.agent.nudged.Ring()
	}
	return post
}

func (op *operation) addTask(ctx context.Context, index int) error {
	array, whole, err := op.runner.readBack(ctx)
	if err != nil {
		return err
	}
	home, cluster, err := op.site.Backend(ctx)
	if err == nil {
		whole, err = home.Task(ctx, cluster, whole, index)
	}
	if err != nil {
		return err
	}
	return op.runner.files.AddTask(op.runner.agent.lease, array, whole, op.state.Home.Status.Submitted)
}

// forArray performs the effects that only an array has.
func (op *operation) forArray(ctx context.Context) (race.Event, error) {
	files, handle := op.runner.files, op.state.Home.Status.Handle
	switch e := op.Effect.(type) {
	case race.StartTask:
		return op.reach(ctx, e.Index, "")
	case race.SuperviseTask:
		return op.reach(ctx, e.Index, e.Order)
	case race.RecordTask:
		return race.TaskRecorded{Index: e.Index}, files.RecordTask(e.Index)
	case race.RemoveTask:
		return race.TaskRemoved{Index: e.Index}, files.Task(e.Index).Remove(op.runner.agent.lease)
	}
	home, cluster, err := op.site.Backend(ctx)
	if err != nil {
		return nil, err
	}
	switch e := op.Effect.(type) {
	case race.SetThrottle:
		status, err := home.Throttle(ctx, cluster, handle, e.Limit)
		return race.Throttled{Limit: e.Limit, Status: status}, err
	case race.ReadHistory:
		recalled, err := home.Recall(ctx, cluster, handle, e.Tasks.Indices())
		history := race.HistoryRead{Asked: e.Tasks.Indices(), Tasks: recalled}
		if err == nil && op.state.Home.Place != nil {
			history.Begun, err = gate.BegunTasks(ctx, op.site, handle.Folder)
		}
		return history, err
	case race.CancelTasks:
		return race.CancelSent{Where: e.On()}, home.CancelTasks(ctx, cluster, handle, e.Tasks.Indices())
	case race.ReleaseDependents:
		tasks := e.Tasks.Indices()
		return race.DependentsReleased{Tasks: tasks}, home.ReleaseDependents(ctx, cluster, handle, tasks)
	}
	return nil, fmt.Errorf("%s is not an array's effect", race.Name(op.Effect))
}

// keepAsAnchor finishes the first task that has succeeded on a peer without removing its placeholder.
func (op *operation) keepAsAnchor(ctx context.Context, h homeJob) (kept bool, err error) {
	task := op.runner.record().Job.Task
	if task == nil || !op.state.HidesSuccess() {
		return false, nil
	}
	if kept, err = op.runner.files.DecideAnchor(); !kept || err != nil {
		return false, err
	}
	array := job.Handle{ID: task.Array, Server: op.state.Home.Status.Server}
	return true, h.backend.ReleaseDependents(ctx, h.cluster, array, job.IndicesOf(task.Index))
}
