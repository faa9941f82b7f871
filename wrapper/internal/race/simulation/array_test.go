package simulation

import (
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// onDisk performs the effects by which an array deals with the races of its tasks.
func (t *operation) onDisk() {
	w, r := t.runner.w, t.runner
	switch files := w.disk.records[t.N]; {
	case t.dropped:
	case t.Do == race.File:
		r.post(race.TaskRecorded{Index: t.N}, t)
	case t.Do == race.Discard:
		if files != nil {
			w.discard(files)
		}
		r.post(race.TaskRemoved{Index: t.N}, t)
	case files == nil && w.disk.anchor != nil && *w.disk.anchor == t.N:
		r.post(race.TaskReported{Index: t.N, Report: race.TaskReport{Target: race.AtHome, Outcome: &job.Outcome{State: job.Completed}, Kept: true, Settled: true}}, t)
	case files == nil:
		if u := &w.units[t.N]; u.reported {
			u.stateLost = true
		}
		w.disk.add(w, t.N)
		if len(w.agents) > 1 {
			w.wakeAgents()
		}
		fallthrough
	default:
		t.propose(w.disk.records[t.N])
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

func (t *operation) propose(files *record) {
	a := t.runner.agent
	if a.runners[t.N] == nil && !files.active {
		if files.state.Outcome != nil {
			t.runner.post(race.TaskReported{Index: t.N, Report: files.state.Report(true)}, t)
			return
		}
		a.w.disk.setActive(files, true)
	}
	a.takeUp(files)
	r := a.runners[t.N]
	if r == nil {
		a.after(10*time.Second, t.onDisk)
		return
	}
	r.post(race.Assigned{Assignment: t.state.Array.Offer(t.N).Assignment}, nil)
	switch {
	case t.Do != race.Oversee:
	case t.Round == race.CancelOrder:
		r.post(race.CancelAsked{}, nil)
	case t.Round == race.StayHomeOrder:
		r.post(stayHome, nil)
	}
}

// forArray performs the commands that only an array sends to home.
func (t *operation) forArray() race.Event {
	w := t.runner.w
	switch tasks, _ := job.ParseIndices(t.Job); t.Do {
	case race.SetThrottle:
		if t.runner.agent != w.agent {
			w.tally.limits[lateThrottle] = 1
		}
		w.home.throttle = t.N
		w.passSoon()
		return race.Throttled{N: t.N, Status: w.statusAtHome(nil)}
	case race.Recall:
		return race.HistoryRead{Asked: tasks, Tasks: w.home.tasks}
	case race.CancelTasks:
		for index := range tasks.All() {
			w.cancelAtHome(&w.units[index])
		}
		return race.CancelSent{Effect: t.Effect}
	}
	w.fail("the model cannot %s", t.Effect)
	return nil
}
