package slurmview

import (
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// TasksByArray returns, by array, the tasks that have peer jobs.
func TasksByArray[Value any](peerJobs map[string]Value) map[string]job.Indices {
	numbers := map[string][]int{}
	for name := range peerJobs {
		if id, task := job.SplitTasks(name); !task.IsZero() {
			numbers[id] = slices.AppendSeq(numbers[id], task.All())
		}
	}
	tasks := map[string]job.Indices{}
	for id, indices := range numbers {
		tasks[id] = job.IndicesOf(indices...)
	}
	return tasks
}

// WholeName returns the value of squeue's %i, which it cuts short, with all of the tasks that %K lists.
func WholeName(name, tasks string) string {
	if id, _, isRange := strings.Cut(name, "_["); isRange {
		return id + "_[" + tasks + "]"
	}
	return name
}

// unfold gives a row of its own to each placeholder that squeue has folded into its array's pending tasks.
func (v View) unfold(rows []queueRow, l layout) (unfolded []queueRow) {
	elsewhere := TasksByArray(v.PeerJobs)
	for _, row := range rows {
		id, tasks := job.SplitTasks(WholeName(row.hidden[hiddenID], row.hidden[hiddenTasks]))
		placeholders := tasks.Intersect(elsewhere[id])
		if placeholders.IsZero() || !strings.Contains(row.hidden[hiddenID], "[") {
			unfolded = append(unfolded, row)
			continue
		}
		add := func(name, list string) {
			part := queueRow{before: row.before, hidden: slices.Clone(row.hidden), seen: slices.Clone(row.seen)}
			part.hidden[hiddenID], row.before = name, ""
			for i, column := range l.columns {
				if value, names := map[string]string{"jobarrayid": name, "arraytaskid": list}[column.field]; names {
					part.seen[i] = fit(value, column.width, column.right)
				}
			}
			unfolded = append(unfolded, part)
		}
		if rest := tasks.Without(placeholders); !rest.IsZero() {
			add(id+"_["+rest.String()+"]", rest.String())
		}
		for index := range placeholders.All() {
			add(id+"_"+strconv.Itoa(index), strconv.Itoa(index))
		}
	}
	return unfolded
}

// taskOr returns the name of the task that a document describes, or if it is no part of an array, the given id.
// list is what the document holds for pending tasks that share a record.
func taskOr(array, index, list any, id string) string {
	switch {
	case strings.TrimPrefix(text(array), "0") == "":
		return id
	case text(list) != "":
		return text(array) + "_[" + text(list) + "]"
	}
	return text(array) + "_" + text(index)
}
