package drive

import (
	"errors"
	"testing"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// A host notes what its driver does. The methods that these tests never reach are left to the nil Host.
type host struct {
	Host
	diskErr, givenUp error
	underWay         map[race.Effect]int
	array            Mailbox
}

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func (h *host) Now() time.Time                 { return noon }
func (h *host) Stepped(race.Event, race.State) {}
func (h *host) Save(*race.State) error         { return h.diskErr }
func (h *host) GiveUp(cause error)             { h.givenUp = cause }
func (h *host) Planned([]race.Effect)          {}
func (h *host) Array() (Mailbox, int)          { return h.array, 2 }

// Start counts the starts of an effect, and negates the count when it is stopped.
func (h *host) Start(op *Operation) func() {
	h.underWay[op.Effect] = max(h.underWay[op.Effect], -h.underWay[op.Effect]) + 1
	return func() { h.underWay[op.Effect] *= -1 }
}

func deliver(d *Driver, event race.Event) (blocked int) {
	d.Post(Message{Event: event})
	for progress := Midway; progress != Idle && progress != Over && blocked < 1000; {
		progress = d.Advance()
		if progress == Blocked {
			blocked++
		}
	}
	return blocked
}

// dealt returns an array whose task 2 has been offered to a peer.
func dealt() (*Driver, *host) {
	plain := race.New(race.Rules{}, race.Home{}, make([]race.Target, 1), noon)
	all := job.IndicesOf(1, 2)
	h := &host{underWay: map[race.Effect]int{}}
	d := New(h, race.NewArray(plain, job.Array{Indices: all}, []int{1}))
	status := job.Status{State: job.Pending, Tasks: &job.Tasks{Waiting: all, Live: all}}
	deliver(d, race.Reported{Target: race.AtHome, AsOf: noon, Status: status})
	return d, h
}

func TestARaceThatCannotBeStoredIsGivenUp(t *testing.T) {
	array, arrayHost := dealt()
	state := race.New(race.Rules{}, race.Home{}, make([]race.Target, 1), noon)
	state.Task = &race.Task{}
	h := &host{underWay: map[race.Effect]int{}, array: func(event race.Event) { deliver(array, event) }}
	task := New(h, state)
	deliver(task, race.Resumed{})

	h.diskErr = errors.New("no space left on device")
	if blocked := deliver(task, race.CancelAsked{}); blocked != mostTries-1 || !errors.Is(h.givenUp, h.diskErr) {
		t.Fatalf("after %d pauses, the race was given up for %v", blocked, h.givenUp)
	}
	for effect, starts := range h.underWay {
		if _, cancels := effect.(race.Cancel); cancels || starts > 0 {
			t.Errorf("%s has the count %d", race.Describe(effect), starts)
		}
	}
	if starts := arrayHost.underWay[race.StartTask{Index: 2, Round: 1}]; starts != 2 {
		t.Errorf("the array has started the task %d times, want once more after it was given up", starts)
	}
}

type missingTask struct {
	Task
	added bool
}

func (*missingTask) Exists() (bool, error) { return false, nil }
func (*missingTask) IsAnchor() bool        { return false }
func (*missingTask) Mailbox() Mailbox      { return func(race.Event) {} }

func (m *missingTask) Add() error {
	m.added = true
	return nil
}

func TestATaskThatHasReportedNeverGetsASecondRace(t *testing.T) {
	array, _ := dealt()
	first, second := &missingTask{}, &missingTask{}
	if _, told, _ := Reach(new(array.State()), 2, "", first); !told || !first.added {
		t.Fatal("the task got no race")
	}
	deliver(array, race.TaskReported{Index: 2, Report: race.TaskReport{Round: 1, Winner: "beta"}})
	last, _, _ := Reach(new(array.State()), 2, "", second)
	if ended, _ := last.(race.TaskReported); second.added || !ended.Report.Settled {
		t.Errorf("added is %t, and the last event is %+v", second.added, last)
	}
}
