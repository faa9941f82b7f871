// Package scheduler lists the kinds of cluster that jobrace comes with, and what the rest of it must know of each.
// A backend that is not listed works too, with the zero values.
package scheduler

import (
	"slices"

	"jobrace/shared/job"
)

// A Kind is one scheduler.
type Kind struct {
	// Name is the value of `scheduler`, and the end of its backend's name.
	Name string
	// IsBatchSystem says that it has a queue of its own, which `jobrace init` asks for. Any other kind has `slots`.
	IsBatchSystem bool
	// TakesArguments says that a cluster's `options` are command-line arguments, and not lines of a file.
	TakesArguments bool
	// OptionForm shows how one of those changes a request.
	OptionForm string
	// IsPeerOnly says that it cannot be home.
	IsPeerOnly bool
	// Provides lists the commands that its backend gives a job, which the cluster therefore need not have.
	Provides []string
	// HasPartitions says that its survey lists the names that a cluster's `partitions` and `gpus` map to.
	HasPartitions bool
	// HasDependencies says that a job can be submitted to wait for the end of another.
	HasDependencies bool
	// Forwards says that its backend gives a job stand-ins that pass its submissions on to home.
	Forwards bool
	// CarriesFolders says that its backend may carry a job's folder to a node and back, and so must be told which
	// files the job writes.
	CarriesFolders bool
	// Variables are those that its commands need in order to reach it.
	Variables []string
	// JobVariable is set inside each of its jobs.
	JobVariable string
	// TaskSeparator stands between an array's id and a task's index.
	TaskSeparator string
	// ShowsTrueResult says that its own commands need no correcting for a job that a peer ran.
	ShowsTrueResult bool
}

// PlainMachine is the kind of a machine that has no scheduler.
const PlainMachine = "host"

// Kinds are in the order in which `jobrace init` looks for them.
var Kinds = []Kind{
	{
		Name:            job.Slurm,
		IsBatchSystem:   true,
		TakesArguments:  true,
		OptionForm:      "--NAME=VALUE",
		HasPartitions:   true,
		HasDependencies: true,
		Forwards:        true,
		Variables:       []string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"},
		JobVariable:     "SLURM_JOB_ID",
		TaskSeparator:   "_",
	},
	{
		Name:            job.HTCondor,
		IsBatchSystem:   true,
		Provides:        []string{"srun"},
		CarriesFolders:  true,
		Variables:       []string{"CONDOR_CONFIG"},
		JobVariable:     "_CONDOR_JOB_AD",
		TaskSeparator:   ".",
		ShowsTrueResult: true,
	},
	{
		Name:           "sge",
		IsBatchSystem:  true,
		TakesArguments: true,
		OptionForm:     "-l NAME=VALUE",
		IsPeerOnly:     true,
		Provides:       []string{"srun"},
		HasPartitions:  true,
		Variables:      []string{"SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT"},
		JobVariable:    "SGE_JOB_SPOOL_DIR",
	},
	{Name: PlainMachine, TakesArguments: true, OptionForm: "--NAME=VALUE"},
}

// Named returns the kind with that name.
func Named(name string) Kind {
	if i := slices.IndexFunc(Kinds, func(kind Kind) bool { return kind.Name == name }); i >= 0 {
		return Kinds[i]
	}
	return Kind{Name: name}
}

// Names returns those of all Kinds.
func Names() (names []string) {
	for _, kind := range Kinds {
		names = append(names, kind.Name)
	}
	return names
}
