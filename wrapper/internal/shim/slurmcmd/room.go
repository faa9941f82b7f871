package slurmcmd

import (
	"slices"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/shim/slurmview"
)

// MakeRoom cancels the placeholders of successes, and reports whether there were any. It spares those that a job still
// waits for, and the anchor of an array that has not ended.
func (q Queue) MakeRoom() bool {
	pending, _ := q.listPending()
	needed := map[string]bool{}
	for _, j := range pending {
		for _, term := range j.dependency.Terms {
			needed[term.Job] = needed[term.Job] || !term.Failed
		}
	}
	var spare []string
	for _, j := range pending {
		id := slurmview.JobID(j.name)
		array, _ := job.SplitTasks(id)
		if j.mark == sbatch.Succeeded && !needed[id] && !needed[array] {
			spare = append(spare, id)
		}
	}
	for _, r := range q.Store.ParkedRaces(nil) {
		if array := r.Array(); array != nil && array.Over.Len() < array.All.Len() {
			spare = slices.DeleteFunc(spare, func(id string) bool {
				owner, task := job.SplitTasks(id)
				index, _ := task.Bounds()
				return owner == r.ID() && r.Task(index).IsAnchor()
			})
		}
	}
	if len(spare) == 0 {
		return false
	}
	_, err := q.Query("scancel", append([]string{"--quiet", "--"}, slices.Compact(spare)...))
	_ = q.Store.AskToLook(q.Name)
	return err == nil
}
