package main

import (
	"errors"
	"fmt"
	"strconv"

	"jobrace/shared/condor"
	"jobrace/shared/resources"
)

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
	// HTCondor's own default would be the size of the gate.
	r.Memory = r.EnforcedMemory()
	if r.Defaulted.Memory {
		s.defaultMemory = r.Memory
	}
	describeRequest(s.description, r)
	s.Submission = r.AsOneTask(s.Submission, s.cluster, "$_CONDOR_SCRATCH_DIR", "an HTCondor pool")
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
