package submit

import (
	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// A Past is a job that has ended, and is to be submitted again.
type Past struct {
	// Record's job has its script and variables.
	store.Record
	// Tasks are those of an array that are wanted. Began says that the job, or one of its tasks, had.
	Tasks job.Indices
	Began bool
	// Withheld names its secrets, which it has as they are now, or not at all.
	Withheld []string
}

// A Replay is a run of a submit command that queues some past jobs again.
type Replay struct {
	Command string
	Args    []string
	Input   []byte
	// Env holds the variables that the command must find. IsWholeEnv says that the job would get any others too.
	Env        []string
	IsWholeEnv bool
}
