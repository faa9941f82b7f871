package crossover

import "jobrace/shared/job"

// Marks returns the variables that the job's own program has, and that a starter around it lacks.
func Marks(j job.Job) []string {
	if j.Dialect != job.HTCondor {
		return nil
	}
	return []string{"_CONDOR_SCRATCH_DIR"}
}
