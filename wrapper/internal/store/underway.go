package store

import (
	"slices"
	"strings"

	"jobrace/shared/job"
)

// UnderWay returns the active race of a job, or of a task such as 12_7 or 12.7, whose own race need not exist.
// The cost does not grow with history.
func (s Store) UnderWay(id string) (Race, bool) {
	array, task := job.SplitTasks(strings.Replace(id, ".", "_", 1))
	for _, r := range slices.Backward(s.ActiveRaces([]string{id, array})) {
		switch {
		case r.ID() == id:
			return r, true
		case r.ID() == array && task.Len() == 1:
			index, _ := task.Bounds()
			return r.Task(index), true
		}
	}
	return Race{}, false
}
