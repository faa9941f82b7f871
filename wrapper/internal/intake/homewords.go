package intake

import (
	"slices"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// HomeWords returns the arguments for the real sbatch. Home's configured options come before line's,
// so they beat the script's and yield to the user's own.
func (c *Call) HomeWords(line sbatch.CommandLine) []string {
	added := slices.Clone(c.Home.OptionSets()[0])
	if c.Record.Rules.HomeOut {
		added = append(added, sbatch.Word(Parking))
	}
	dependency, _ := c.Request.Job.Components[0].Options.Get("dependency")
	return line.WordsWith(added, TrueDependency(c.Store, dependency))
}

// Parking is the option that submits a job parked.
var Parking = job.Option{Name: "begin", Value: sbatch.ParkingTime}
