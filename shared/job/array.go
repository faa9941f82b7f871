package job

// An Array is what makes a job stand for many tasks.
type Array struct {
	Indices Indices `json:"indices"`
	// Throttle is how many tasks may run at a time, or 0 for any number.
	Throttle int `json:"throttle,omitempty"`
	// Context is what else home's backend needs in order to make a task, in terms of its own.
	Context string `json:"context,omitempty"`
}

// A Task is what makes a job one task of an array. Its job's id is home's name for that task.
type Task struct {
	Array string `json:"array"`
	Index int    `json:"index"`
	// Env holds the NAME=value pairs by which home would have told the task which one it is.
	Env []string `json:"env,omitempty"`
	// StaysHome says why this task cannot go to a peer, if it cannot.
	StaysHome string `json:"stays_home,omitempty"`
}

// UnknownThrottle is the Throttle of Tasks that were read from where it does not show.
const UnknownThrottle = -1

// Tasks is what a scheduler knows of an array's tasks. It forgets those that ended a while ago.
type Tasks struct {
	// Waiting tasks have never started, and are eligible but for any parking. Live is all that have not ended.
	Waiting, Live                Indices
	Completed, Failed, Cancelled Indices
	// Running tasks hold resources. ExitCode is the highest of those that failed.
	Running  Indices
	ExitCode int
	Throttle int
	// Awaited tasks are those on whose own end another pending job depends.
	Awaited Indices
}

// A Part is some tasks that have one status.
type Part struct {
	Indices
	Status Status
}

// SortTasks sorts an array's tasks by their states.
func SortTasks(parts []Part) (tasks Tasks) {
	sets := map[*Indices][]Indices{}
	for _, part := range parts {
		set := &tasks.Live
		switch status := part.Status; {
		case status.State == Completed:
			set = &tasks.Completed
		case status.State == Failed:
			set, tasks.ExitCode = &tasks.Failed, max(tasks.ExitCode, status.ExitCode)
		case status.State == Cancelled:
			set = &tasks.Cancelled
		case status.State == Running:
			sets[&tasks.Running] = append(sets[&tasks.Running], part.Indices)
		case status.Eligible():
			sets[&tasks.Waiting] = append(sets[&tasks.Waiting], part.Indices)
		}
		sets[set] = append(sets[set], part.Indices)
	}
	for set, members := range sets {
		*set = set.With(members...)
	}
	return tasks
}
