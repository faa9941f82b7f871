package drive

import (
	"reflect"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// tellArray passes a task's report to its array's race, if it has changed or the array has asked.
func (d *Driver) tellArray(settled bool) {
	if d.state.Task == nil {
		return
	}
	array, index := d.host.Array()
	if array == nil {
		return
	}
	if report := d.state.Report(settled); d.asked || !reflect.DeepEqual(&report, d.told) {
		d.told = &report
		array(race.TaskReported{Index: index, Report: report})
	}
}

// taskGivenUp has an array tell a task's race everything anew, since that may have lost what it had been told.
type taskGivenUp struct {
	race.Tick
	index int
}

func (t taskGivenUp) concerns(op *Operation) bool {
	switch e := op.Effect.(type) {
	case race.StartTask:
		return e.Index == t.index
	case race.SuperviseTask:
		return e.Index == t.index
	}
	return false
}

// A Task is the race of one task, as its array's finds it.
type Task interface {
	Exists() (bool, error)
	// IsAnchor holds even when the task's race has been removed.
	IsAnchor() bool
	// Add makes the race, as one that needs an agent.
	Add() error
	// Inactive returns the stored state of a race that is not marked as needing an agent, or else nil.
	// It fails only if the race can never be read.
	Inactive() (*race.State, error)
	// Activate marks it so.
	Activate()
	// Mailbox returns nil if the race has no driver yet, and then has the agent take it up.
	Mailbox() Mailbox
}

// Reach makes one try at an array's StartTask or SuperviseTask. If the task's race is over, it returns the event
// with which the effect ends. Otherwise it reports whether that race has been told all; if not, try again.
func Reach(array *race.State, index int, order race.Order, task Task) (last race.Event, told bool, err error) {
	ended := func(report race.TaskReport) (race.Event, bool, error) {
		return race.TaskReported{Index: index, Report: report}, false, nil
	}
	switch exists, err := task.Exists(); {
	case err != nil:
		return nil, false, err
	case exists:
	case task.IsAnchor():
		// The array's state has been lost, and home still shows this task as pending.
		success := &job.Outcome{State: job.Completed}
		return ended(race.TaskReport{Target: race.AtHome, Outcome: success, Kept: true, Settled: true})
	case array.Array.Offer(index).Report.Round > 0:
		// Its claims have gone with it, so a new race could begin the task a second time.
		return ended(race.TaskReport{Target: race.AtHome, Settled: true, Trouble: ErrRemoved.Error()})
	default:
		if err := task.Add(); err != nil {
			return nil, false, err
		}
	}
	post := task.Mailbox()
	if post == nil {
		switch state, err := task.Inactive(); {
		case err != nil:
			return ended(race.TaskReport{Target: race.AtHome, Settled: true, Trouble: err.Error()})
		case state == nil:
			return nil, false, nil
		case state.Outcome != nil:
			return ended(state.Report(true))
		}
		// An agent was killed between writing the record and listing it.
		task.Activate()
		post = task.Mailbox()
		if post == nil {
			return nil, false, nil
		}
	}
	post(race.Assigned{Assignment: array.Array.Offer(index).Assignment})
	switch order {
	case race.CancelOrder:
		post(race.CancelAsked{})
	case race.StayHomeOrder:
		post(race.StayHomeAsked{Reason: array.KeptHome})
	}
	return nil, true, nil
}
