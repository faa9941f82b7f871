package simulation

import (
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// onDisk performs the effects by which an array deals with the races of its tasks.
func (op *operation) onDisk() {
	w, r := op.runner.w, op.runner
	if op.dropped {
		return
	}
	switch e := op.effect.(type) {
	case race.RecordTask:
		r.post(race.TaskRecorded{Index: e.Index}, op)
	case race.RemoveTask:
		if files := w.disk.records[e.Index]; files != nil {
			w.discard(files)
		}
		r.post(race.TaskRemoved{Index: e.Index}, op)
	case race.StartTask:
		op.reach(e.Index, "")
	case race.SuperviseTask:
		op.reach(e.Index, e.Order)
	}
}

func (op *operation) reach(index int, order race.Order) {
	w, r := op.runner.w, op.runner
	switch files := w.disk.records[index]; {
	case files == nil && w.disk.anchor != nil && *w.disk.anchor == index:
		r.post(race.TaskReported{Index: index, Report: race.TaskReport{Target: race.AtHome, Outcome: &job.Outcome{State: job.Completed}, Kept: true, Settled: true}}, op)
	case files == nil:
		if u := &w.units[index]; u.reported {
			u.stateLost = true
		}
		w.disk.add(w, index)
		if len(w.agents) > 1 {
			w.wakeAgents()
		}
		fallthrough
	default:
		op.propose(w.disk.records[index], index, order)
	}
}

func (w *world) discard(files *record) {
	w.disk.setActive(files, false)
	delete(w.disk.records, files.index)
	if w.tasks > smallArray && !files.state.Task.Kept {
		// No fault strikes a large array, and its memory is measured.
		w.units[files.index].winner = nil
		for _, attempt := range files.state.Attempts {
			delete(w.folders, attempt.Folder)
		}
	}
}

func (op *operation) propose(files *record, index int, order race.Order) {
	a := op.runner.agent
	if a.runners[index] == nil && !files.active {
		if files.state.Outcome != nil {
			op.runner.post(race.TaskReported{Index: index, Report: files.state.Report(true)}, op)
			return
		}
		a.w.disk.setActive(files, true)
	}
	a.takeUp(files)
	r := a.runners[index]
	if r == nil {
		a.after(10*time.Second, op.onDisk)
		return
	}
	r.post(race.Assigned{Assignment: op.state.Array.Offer(index).Assignment}, nil)
	switch {
	case order == race.CancelOrder:
		r.post(race.CancelAsked{}, nil)
	case order == race.StayHomeOrder:
		r.post(stayHome, nil)
	}
}

// forArray performs the commands that only an array sends to home.
func (op *operation) forArray() race.Event {
	w := op.runner.w
	switch e := op.effect.(type) {
	case race.SetThrottle:
		if op.runner.agent != w.agent {
			w.tally.limits[lateThrottle] = 1
		}
		w.home.throttle = e.Limit
		w.passSoon()
		return race.Throttled{Limit: e.Limit, Status: w.statusAtHome(nil)}
	case race.ReadHistory:
		return race.HistoryRead{Asked: e.Tasks.Indices(), Tasks: w.home.tasks}
	case race.CancelTasks:
		for index := range e.Tasks.Indices().All() {
			w.cancelAtHome(&w.units[index])
		}
		return race.CancelSent{Where: e.On()}
	}
	w.fail("the model cannot %s", race.Describe(op.effect))
	return nil
}
