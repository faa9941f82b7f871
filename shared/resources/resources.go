// Package resources says what a job asks for in no scheduler's words, and gives a script the surroundings that it
// expects of Slurm. A backend that uses it reads neither sbatch's options nor HTCondor's commands.
package resources

import (
	"fmt"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// A Request is what a job asks for. Its amounts are those of the job on a single node.
type Request struct {
	// Nodes, Tasks and CPUs are at least 1. CPUs is for all of the tasks.
	Nodes, Tasks, CPUs int
	// Sizes are in MiB, and 0 if the job names none. MemoryPerCPU is set if the job asks in that form.
	Memory, MemoryPerCPU, Disk int
	GPUs                       int
	// GPUType and Queue are under this cluster's names. Empty means any type, and the cluster's default queue.
	GPUType, Queue string
	// Minutes is the time limit, or 0 for none.
	Minutes int
	// Defaulted says which amounts home chose, and not the user. A backend may fit those to its cluster.
	Defaulted Defaulted

	// RunsOnce says that the job must not be started again after it has lost its node.
	RunsOnce bool
	// BareEnvironment says that the job wants none of the login's variables but the most basic.
	BareEnvironment bool
	// Parked says that this is home's own job, and that it is to wait for Unpark.
	Parked bool

	// Extras are what one task with these amounts would not honour, in the job's order.
	// A backend carries each out, or refuses the job.
	Extras []Extra
}

// Defaulted has a flag for each amount that home may choose.
type Defaulted struct{ CPUs, Memory, Time bool }

// An Extra is an option that a backend must decide on.
type Extra struct {
	job.Option
	Kind Kind
}

// A Kind says what an Extra asks for.
type Kind int

// The kinds of Extra.
const (
	// Unexpressed is whatever a Request has no field for, or a value that its field cannot hold.
	Unexpressed Kind = iota
	// SeveralNodes and SeveralTasks are counted in Nodes and Tasks.
	SeveralNodes
	SeveralTasks
	// HomeQueue names one of home's partitions, which the federation file does not map to this cluster.
	HomeQueue
	// Deferred makes home's own job wait: for a time, another job or a release.
	Deferred
	// HomeOnly keeps a job out of any race, so only home's own job has it.
	HomeOnly
)

// String returns the option as the user could have written it.
func (e Extra) String() string { return sbatch.Word(e.Option) }

// Refuse returns the refusal of a job for this option, with the remedy. why continues a sentence that starts with it.
func (e Extra) Refuse(why string) error {
	return backend.Refused(fmt.Errorf("%s %s; if the job can do without it there, `drop: [%s]`", e, why, e.Name))
}
