package sbatch

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// ParseArray reads a value of --array, or the tasks that Slurm's commands show after an id: [1-9:2%4].
func ParseArray(text string) (job.Array, error) {
	list, throttle, throttled := strings.Cut(strings.Trim(text, "[]"), "%")
	indices, err := job.ParseIndices(list)
	array := job.Array{Indices: indices}
	if err == nil && throttled {
		array.Throttle, err = strconv.Atoi(throttle)
	}
	if err != nil || indices.IsZero() || array.Throttle < 0 {
		return job.Array{}, fmt.Errorf("%q is not a list of an array's tasks", text)
	}
	if _, greatest := indices.Bounds(); greatest > maxTask {
		return job.Array{}, fmt.Errorf("the task %d is above %d", greatest, maxTask)
	}
	return array, nil
}

// SplitTasks reads ID_7 and ID_[5-9]. For any other name it returns that name and no tasks.
func SplitTasks(name string) (id string, tasks job.Indices) {
	id, list, _ := strings.Cut(name, "_")
	if list == "" {
		return name, job.Indices{}
	}
	array, err := ParseArray(list)
	if err != nil {
		return name, job.Indices{}
	}
	return id, array.Indices
}

// JoinTasks is the reverse of SplitTasks. It writes no steps, which scancel and scontrol do not take.
func JoinTasks(id string, tasks job.Indices) string {
	if tasks.Len() == 1 {
		return id + "_" + tasks.String()
	}
	items := strings.Split(tasks.String(), ",")
	for k, item := range items {
		if strings.Contains(item, ":") {
			stepped, _ := job.ParseIndices(item)
			var numbers []string
			for i := range stepped.All() {
				numbers = append(numbers, strconv.Itoa(i))
			}
			items[k] = strings.Join(numbers, ",")
		}
	}
	return id + "_[" + strings.Join(items, ",") + "]"
}

// Task returns one task of an array that has its id.
func Task(array job.Job, index int) job.Job {
	task, all := array, array.Array.Indices
	task.ID, task.Array = fmt.Sprint(array.ID, "_", index), nil
	least, greatest := all.Bounds()
	step := 1
	// Slurm tells a step only for a range that was given with one.
	text, _ := array.Components[0].Options.Get("array")
	if _, after, stepped := strings.Cut(text, ":"); stepped {
		step, _ = strconv.Atoi(after[:strings.IndexAny(after+",", ",%]")])
	}
	task.Task = &job.Task{Array: array.ID, Index: index, Env: strings.Fields(fmt.Sprintf(
		"SLURM_ARRAY_JOB_ID=%s SLURM_ARRAY_TASK_ID=%d SLURM_ARRAY_TASK_COUNT=%d SLURM_ARRAY_TASK_MIN=%d SLURM_ARRAY_TASK_MAX=%d SLURM_ARRAY_TASK_STEP=%d",
		array.ID, index, all.Len(), least, greatest, step))}
	for _, pattern := range []*job.Pattern{&task.Stdin, &task.Stdout, &task.Stderr} {
		// %j stays for the task's name, which shows that the file is the task's alone.
		parts := strings.Split(string(*pattern), "%%")
		for i, part := range parts {
			pieces := strings.Split(strings.ReplaceAll(part, "%A_%a", "%j"), "%j")
			for k, piece := range pieces {
				pieces[k] = FillTask(piece, *task.Task)
			}
			parts[i] = strings.Join(pieces, "%j")
		}
		*pattern = job.Pattern(strings.Join(parts, "%%"))
	}
	return task
}

// FillTask fills in %A, %a and %b. A task has no number of its own until Slurm gives it one, so %j becomes its name.
func FillTask(pattern string, task job.Task) string {
	return regexp.MustCompile(`%(%|[0-9]*[Aabj])`).ReplaceAllStringFunc(pattern, func(field string) string {
		width, _ := strconv.Atoi(field[1 : len(field)-1])
		switch width = min(width, 10); field[len(field)-1] {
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
type Selection map[string]*job.Indices

// Select reads names such as 12, 13_7 and 13_[5-9]. With none it selects all.
func Select(names []string) Selection {
	if names == nil {
		return nil
	}
	s, parts := Selection{}, map[string][]job.Indices{}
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
	return s == nil || named && (some == nil || tasks.IsZero() || !tasks.Among(*some).IsZero())
}

// WithoutThrottle removes the %N that squeue shows in a range of array tasks, and that no command takes back.
func WithoutThrottle(name string) string {
	before, rest, _ := strings.Cut(name, "%")
	return before + strings.TrimLeft(rest, "0123456789")
}
