package sbatch

import (
	"fmt"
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

// Task returns one task of an array that has its id.
func Task(array job.Job, index int) job.Job {
	task, all := array, array.Array.Indices
	task.ID, task.Array = fmt.Sprint(array.ID, "_", index), nil
	least, greatest := all.Bounds()
	step := 1
	// Slurm tells a step only for a range that was given with one.
	if _, after, stepped := strings.Cut(array.Components[0].Options.Value("array"), ":"); stepped {
		step, _ = strconv.Atoi(after[:strings.IndexAny(after+",", ",%]")])
	}
	task.Task = &job.Task{Array: array.ID, Index: index, Env: strings.Fields(fmt.Sprintf(
		"SLURM_ARRAY_JOB_ID=%s SLURM_ARRAY_TASK_ID=%d SLURM_ARRAY_TASK_COUNT=%d SLURM_ARRAY_TASK_MIN=%d "+
			"SLURM_ARRAY_TASK_MAX=%d SLURM_ARRAY_TASK_STEP=%d",
		array.ID, index, all.Len(), least, greatest, step))}
	for _, pattern := range []*job.Pattern{&task.Stdin, &task.Stdout, &task.Stderr} {
		// %j stays for the task's name, which shows that the file is the task's alone.
		parts := strings.Split(string(*pattern), "%%")
		for i, part := range parts {
			pieces := strings.Split(strings.ReplaceAll(part, "%A_%a", "%j"), "%j")
			for k, piece := range pieces {
				pieces[k] = job.FillTask(piece, *task.Task)
			}
			parts[i] = strings.Join(pieces, "%j")
		}
		*pattern = job.Pattern(strings.Join(parts, "%%"))
	}
	return task
}
