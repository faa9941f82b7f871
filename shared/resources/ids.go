package resources

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/srun"
)

// StepFunctions defines, in bash, what a stand-in for srun needs in order to read its options and name its files.
var StepFunctions = srun.Functions

var slurmName = regexp.MustCompile(`^[1-9][0-9]*(_[0-9]+)?$`)

// HomeName returns what a Slurm script is called at home, as 12 or 12_7. It is empty for any other job, and for
// home's own, which has the scheduler's id.
func HomeName(s backend.Submission) string {
	// A pool that is home calls the script 12.0.
	name := strings.TrimSuffix(s.Job.ID, ".0")
	if s.AsHome || s.Job.Dialect == job.HTCondor || s.Job.Origin == job.HTCondor || !slurmName.MatchString(name) {
		return ""
	}
	return name
}

// JobID returns SLURM_JOB_ID for a job with that HomeName.
//
// Home has given a waiting task no id yet. Scripts compute with it, so the task gets a number above any of Slurm's:
// the array's id, followed by eight digits. Those count up from the array's id, because scripts take ports from them.
func JobID(name string) string {
	array, index, isTask := strings.Cut(name, "_")
	if !isTask {
		return name
	}
	first, _ := strconv.Atoi(array)
	offset, _ := strconv.Atoi(index)
	return fmt.Sprintf("%s%08d", array, (first+offset)%1e8)
}
