package agent

import (
	"context"
	"errors"
	"fmt"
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

// tellArray passes a task's report to its array's race, if it has changed or the array has asked.
func (r *runner) tellArray(event race.Event, settled bool) {
	if r.state.Task == nil {
		return
	}
	_, asked := event.(race.Assigned)
	report := r.state.Report(settled)
	files, index := r.files.ArrayOf()
	if array := r.agent.runnerOf(files); array != nil && (asked || !reflect.DeepEqual(report, r.told)) {
		array.post(race.TaskReported{Index: index, Report: report})
		r.told = report
	}
}

// propose gives a task its race if it has none, and that race its assignment. It ends only with the effect,
// or with the last report of a race that is over.
func (op *operation) propose(ctx context.Context, index int, order race.Order) (race.Event, error) {
	const startingEvery = 10 * time.Millisecond
	agent := op.runner.agent
	files := op.runner.files.Task(index)
	if exists, err := files.Exists(); err != nil {
		return nil, err
	} else if !exists && files.IsAnchor() {
		// The array's state has been lost, and home still shows this task as pending.
		return race.TaskReported{Index: index, Report: race.TaskReport{Target: race.AtHome, Outcome: &job.Outcome{State: job.Completed}, Kept: true, Settled: true}}, nil
	} else if !exists {
		if err := op.addTask(ctx, index); err != nil {
			return nil, err
		}
	}
	for delay := startingEvery; agent.runnerOf(files) == nil; delay = min(2*delay, time.Second) {
		if report, over := lastReport(files); over {
			return race.TaskReported{Index: index, Report: report}, nil
		}
		if agent.nudge(); !pause.For(ctx, delay) {
			return nil, ctx.Err()
		}
	}
	if r := agent.runnerOf(files); r != nil {
		r.post(race.Assigned{Assignment: op.state.Array.Offer(index).Assignment})
		switch {
		case order == race.CancelOrder:
			r.post(race.CancelAsked{})
		case order == race.StayHomeOrder:
			r.post(race.StayHomeAsked{Reason: op.state.KeptHome})
		}
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

// lastReport reads the report of a task's race that no runner will take up.
func lastReport(files store.Race) (report race.TaskReport, over bool) {
	record, err := files.Record()
	if errors.As(err, &store.DamagedError{}) {
		return race.TaskReport{Target: race.AtHome, Settled: true, Trouble: err.Error()}, true
	}
	if err != nil || files.IsActive() {
		return report, false
	}
	state, _ := files.State(record)
	if state.Outcome == nil {
		// An agent was killed between writing the record and listing it.
		_ = files.Activate()
		return report, false
	}
	return state.Report(true), true
}

func (op *operation) addTask(ctx context.Context, index int) error {
	array, whole, err := op.runner.readBack(ctx)
	if err != nil {
		return err
	}
	home, cluster, err := op.site.AsSpreading(ctx)
	if err == nil {
		whole, err = home.Task(ctx, cluster, whole, index)
	}
	if err != nil {
		return err
	}
	return op.runner.files.AddTask(array, whole, op.state.Home.Status.Submitted)
}

// forArray performs the effects that only an array has.
func (op *operation) forArray(ctx context.Context) (race.Event, error) {
	files, handle := op.runner.files, op.state.Home.Status.Handle
	switch e := op.effect.(type) {
	case race.StartTask:
		return op.propose(ctx, e.Index, "")
	case race.SuperviseTask:
		return op.propose(ctx, e.Index, e.Order)
	case race.RecordTask:
		return race.TaskRecorded{Index: e.Index}, files.RecordTask(e.Index)
	case race.RemoveTask:
		return race.TaskRemoved{Index: e.Index}, files.Task(e.Index).Remove()
	}
	home, cluster, err := op.site.AsSpreading(ctx)
	if err != nil {
		return nil, err
	}
	switch e := op.effect.(type) {
	case race.SetThrottle:
		status, err := home.Throttle(ctx, cluster, handle, e.Limit)
		return race.Throttled{Limit: e.Limit, Status: status}, err
	case race.ReadHistory:
		recalled, err := home.Recall(ctx, cluster, handle, e.Tasks.Indices())
		return race.HistoryRead{Asked: e.Tasks.Indices(), Tasks: recalled}, err
	case race.CancelTasks:
		return race.CancelSent{Where: e.On()}, home.CancelTasks(ctx, cluster, handle, e.Tasks.Indices())
	case race.ReleaseDependents:
		tasks := e.Tasks.Indices()
		return race.DependentsReleased{Tasks: tasks}, home.Acquit(ctx, cluster, handle, tasks)
	}
	return nil, fmt.Errorf("%s is not an array's effect", race.Name(op.effect))
}

// keepAsAnchor finishes the first task that has succeeded on a peer without removing its placeholder.
func (op *operation) keepAsAnchor(ctx context.Context, cluster backend.Cluster) (kept bool, err error) {
	task := op.runner.record.Job.Task
	if task == nil || !op.state.HidesSuccess() {
		return false, nil
	}
	if kept, err = op.runner.files.DecideAnchor(); !kept || err != nil {
		return false, err
	}
	home, _, err := op.site.AsSpreading(ctx)
	if err != nil {
		return false, err
	}
	array := job.Handle{ID: task.Array, Server: op.state.Home.Status.Server}
	return true, home.Acquit(ctx, cluster, array, job.IndicesOf(task.Index))
}
