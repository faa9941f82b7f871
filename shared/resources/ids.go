package resources

import (
	"regexp"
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
