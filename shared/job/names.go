package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// SplitTasks reads ID_7 and ID_[5-9]. For any other name it returns that name and no tasks.
func SplitTasks(name string) (id string, tasks Indices) {
	id, list, _ := strings.Cut(name, "_")
	if list == "" {
		return name, Indices{}
	}
	list, _, _ = strings.Cut(strings.Trim(list, "[]"), "%")
	tasks, err := ParseIndices(list)
	if err != nil || tasks.IsZero() {
		return name, Indices{}
	}
	return id, tasks
}

// JoinTasks is the reverse of SplitTasks. It writes no steps, which scancel and scontrol do not take.
func JoinTasks(id string, tasks Indices) string {
	if tasks.Len() == 1 {
		return id + "_" + tasks.String()
	}
	items := strings.Split(tasks.String(), ",")
	for k, item := range items {
		if strings.Contains(item, ":") {
			stepped, _ := ParseIndices(item)
			var numbers []string
			for i := range stepped.All() {
				numbers = append(numbers, strconv.Itoa(i))
			}
			items[k] = strings.Join(numbers, ",")
		}
	}
	return id + "_[" + strings.Join(items, ",") + "]"
}

// FillTask fills in %A, %a and %b. A task has no number of its own until Slurm gives it one, so %j becomes its name.
func FillTask(pattern string, task Task) string {
	return regexp.MustCompile(`%(%|[0-9]*[Aabj])`).ReplaceAllStringFunc(pattern, func(field string) string {
		width, _ := strconv.Atoi(field[1 : len(field)-1])
		width = min(width, 10)
		switch field[len(field)-1] {
		case 'A':
			return fmt.Sprintf("%0*s", width, task.Array)
		case 'a':
			return fmt.Sprintf("%0*d", width, task.Index)
		case 'b':
			return fmt.Sprintf("%0*d", width, task.Index%10)
		case 'j':
			return fmt.Sprintf("%0*s_%d", width, task.Array, task.Index)
		}
		return field
	})
}

// A Selection is the jobs and tasks that some names stand for. The nil Selection has all.
type Selection map[string]*Indices

// Select reads names such as 12, 13_7 and 13_[5-9]. With none it selects all.
func Select(names []string) Selection {
	if names == nil {
		return nil
	}
	s, parts := Selection{}, map[string][]Indices{}
	for _, name := range names {
		if id, tasks := SplitTasks(name); tasks.IsZero() {
			s[id] = nil
		} else {
			parts[id] = append(parts[id], tasks)
		}
	}
	for id, sets := range parts {
		if _, whole := s[id]; !whole {
			tasks := sets[0].With(sets[1:]...)
			s[id] = &tasks
		}
	}
	return s
}

// HasTask reports whether that task is selected, by itself or with its array.
func (s Selection) HasTask(id string, index int) bool {
	some, named := s[id]
	return s == nil || named && (some == nil || some.Has(index))
}

// Touches reports whether any of what a name stands for is selected.
func (s Selection) Touches(name string) bool {
	id, tasks := SplitTasks(name)
	some, named := s[id]
	return s == nil || named && (some == nil || tasks.IsZero() || !tasks.Intersect(*some).IsZero())
}

// Number returns SLURM_JOB_ID on a peer for the job or task that home calls by that name, as 12 or 12_7.
//
// Home has given a waiting task no id yet. Scripts compute with it, so the task gets a number above any of Slurm's:
// the array's id, followed by eight digits. Those count up from the array's id, because scripts take ports from them.
func Number(name string) string {
	array, index, isTask := strings.Cut(name, "_")
	if !isTask {
		return name
	}
	first, _ := strconv.Atoi(array)
	offset, _ := strconv.Atoi(index)
	return fmt.Sprintf("%s%08d", array, (first+offset)%1e8)
}
