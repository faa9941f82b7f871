package shim

import (
	"jobrace/shared/job"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/condor"
	"jobrace/wrapper/internal/submit/slurm"
)

// Again has the front end of some jobs, which have one id, say how they are submitted again.
// If on is set, it lists the only clusters that may run them.
func Again(jobs []submit.Past, on string) ([]submit.Replay, error) {
	if jobs[0].Job.Dialect == job.HTCondor {
		return condor.Again(jobs, on)
	}
	replay, err := slurm.Again(jobs[0], on)
	return []submit.Replay{replay}, err
}
