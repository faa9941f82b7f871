package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/resources"
)

// memoryPerCPU is for a script that names no memory. HTCondor's own default would be the size of the gate.
const memoryPerCPU = 1024

func (s *sibling) translateSlurm() error {
	if resources.StartsSeveralTasks(s.Job) {
		return errors.New("the script has srun start several tasks, and a pool runs only one")
	}
	r, err := resources.Read(s.Submission)
	if err != nil {
		return err
	}
	if len(r.Extras) > 0 {
		return r.Extras[0].Refuse(whyNot(r.Extras[0].Kind))
	}
	r.Memory = cmp.Or(r.Memory, memoryPerCPU*r.CPUs)
	if r.Defaulted.Memory {
		// Home may not enforce a small default, and a pool does.
		r.Memory = max(r.Memory, memoryPerCPU*r.CPUs)
		s.defaultMemory = r.Memory
	}
	describeRequest(s.description, r)
	s.Job.Env = slices.Concat(s.Job.Env, r.OneTaskVariables(s.Job, s.cluster))
	id := cmp.Or(job.Number(resources.HomeName(s.Submission)), "${JOBRACE_ID%.0}")
	const scratch = "$_CONDOR_SCRATCH_DIR"
	s.Setup = resources.SeffSetup(s.Job, scratch) + resources.OneTaskSetup(id, scratch, "an HTCondor pool") + s.Setup
	return nil
}

func whyNot(kind resources.Kind) string {
	switch kind {
	case resources.SeveralNodes, resources.SeveralTasks:
		return "needs Slurm, since a pool runs one task on one node"
	case resources.HomeQueue:
		return "names a partition of home"
	default:
		return "has no counterpart on an HTCondor pool"
	}
}

func describeRequest(d *condor.Description, r resources.Request) {
	d.Set("getenv", "true")
	if r.BareEnvironment {
		d.Set("getenv", "PATH, USER, LOGNAME")
	}
	// Slurm would end a job for which HTCondor holds one, and nobody would release it.
	d.Set("periodic_remove", "JobStatus == 5 && HoldReasonCode != 1")
	if r.RunsOnce {
		d.Join("requirements", "MY.NumJobStarts == 0", "&&")
		d.Join("periodic_remove", "JobStatus == 1 && NumJobStarts > 0", "||")
	}
	if r.Disk > 0 {
		d.Set("request_disk", fmt.Sprintf("%dK", r.Disk*1024))
	}
	d.Set("request_cpus", strconv.Itoa(r.CPUs))
	d.Set("request_memory", fmt.Sprintf("%dM", r.Memory))
	if r.GPUs > 0 {
		d.Set("request_gpus", strconv.Itoa(r.GPUs))
	}
	if r.GPUType != "" {
		d.Set("require_gpus", fmt.Sprintf(`regexp(%s, DeviceName, "i")`, condor.Quote(r.GPUType)))
	}
	if r.Minutes > 0 {
		d.Set("allowed_execute_duration", strconv.Itoa(60*r.Minutes))
		d.Set("+MaxRuntime", strconv.Itoa(60*r.Minutes))
	}
}
