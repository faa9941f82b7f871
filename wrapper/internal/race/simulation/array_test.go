package simulation

import (
	"time"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
)

// onDisk performs the effects by which an array deals with the races of its tasks.
func (op *operation) onDisk() {
	w, r := op.runner.w, op.runner
	if op.dropped {
		return
	}
	switch e := op.Effect.(type) {
	case race.RecordTask:
		r.post(race.TaskRecorded{Index: e.Index}, op)
	case race.RemoveTask:
		if r.agent.deposed {
			return
		}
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
	a := op.runner.agent
	switch last, told, _ := drive.Reach(op.state, index, order, taskRace{a, index}); {
	case last != nil:
		op.runner.post(last, op)
	case !told:
		a.after(10*time.Second, op.onDisk)
	}
}

// A taskRace is a drive.Task.
type taskRace struct {
	agent *agent
	index int
}

func (t taskRace) files() *record { return t.agent.w.disk.records[t.index] }

func (t taskRace) Exists() (bool, error) { return t.files() != nil, nil }

func (t taskRace) IsAnchor() bool {
	anchor := t.agent.w.disk.anchor
	return anchor != nil && *anchor == t.index
}

func (t taskRace) Add() error {
	w := t.agent.w
	if t.agent.deposed {
		return errDisk
	}
	if u := &w.units[t.index]; u.reported {
		u.stateLost = true
	}
	w.disk.add(w, t.index)
	return nil
}

func (t taskRace) Inactive() (*race.State, error) {
	if t.files().active {
		return nil, nil
	}
	return &t.files().state, nil
}

func (t taskRace) Activate() { t.agent.w.disk.setActive(t.files(), true) }

func (t taskRace) Mailbox() drive.Mailbox {
	t.agent.takeUp(t.files())
	return t.agent.mailbox(t.index)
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

// forArray performs the commands that only an array sends to home.
func (op *operation) forArray() race.Event {
	w := op.runner.w
	switch e := op.Effect.(type) {
	case race.SetThrottle:
		w.throttleLate = w.throttleLate || op.runner.agent != w.agent || op.runner.gaveUp
		w.home.throttle = e.Limit
		w.passSoon()
		return race.Throttled{Limit: e.Limit, Status: w.statusAtHome(nil)}
	case race.ReadHistory:
		return race.HistoryRead{Asked: e.Tasks.Indices(), Tasks: w.knownAtHome(), Begun: w.tasksWithFolders()}
	case race.CancelTasks:
		for index := range e.Tasks.Indices().All() {
			w.cancelAtHome(&w.units[index])
		}
		return race.CancelSent{Where: e.On()}
	}
	w.fail("the model cannot %s", race.Describe(op.Effect))
	return nil
}
