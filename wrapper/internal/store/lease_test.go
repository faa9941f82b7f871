package store

import (
	"errors"
	"os"
	"testing"

	"jobrace/shared/job"
)

func TestADeposedAgentStoresNothing(t *testing.T) {
	s := Store{t.TempDir()}
	record, err := Store{"testdata"}.Race("1075-hpeycvjfiwa50e6f").Record()
	array, addErr := s.Add(record)
	first, leaseErr := s.TakeLease(Holder{}, Holder{Host: "login1", PID: 1, Runtime: "/tmp/jobrace-1"})
	addTask := func(by Holder, index int) error {
		task := record.Job
		task.Array, task.Task = nil, &job.Task{Array: record.Job.ID, Index: index}
		return array.AddTask(by, record, task, 0)
	}
	err = errors.Join(err, addErr, leaseErr, array.SaveState(first, []byte("first")), addTask(first, 1))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.TakeLease(Holder{}, Holder{Host: "login3", PID: 3, Runtime: "/tmp/jobrace-3"}); err == nil {
		t.Fatal("two agents have one lease")
	}
	if !s.Holds(first) {
		t.Fatal("an agent that was too slow has deposed the holder")
	}

	second, err := s.TakeLease(first, Holder{Host: "login2", PID: 2, Runtime: "/tmp/jobrace-2"})
	if err = errors.Join(err, array.SaveState(second, []byte("second"))); err != nil {
		t.Fatal(err)
	}
	// None of these asks whether it holds the lease, just as if the filesystem hid the answer.
	for what, err := range map[string]error{
		"stored a state": array.SaveState(first, []byte("stale")),
		"added a task":   addTask(first, 2),
		"removed a task": array.Task(1).Remove(first),
	} {
		if err == nil {
			t.Error("the deposed agent", what)
		}
	}
	state, _ := os.ReadFile(array.file("state.json"))
	if string(state) != "second" || !exists(array.Task(1).file("")) || exists(array.Task(2).file("")) {
		t.Errorf("the deposed agent has changed the races; the state is %q", state)
	}

	err = errors.Join(array.Task(1).Remove(second), array.Task(1).Remove(second), s.Vacate(second))
	if err != nil || exists(array.Task(1).file("")) || exists(s.drafts(second)) {
		t.Error("the successor has left something behind:", err)
	}
}
