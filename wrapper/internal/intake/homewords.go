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
	dependency, _ := c.Request.Job.Components[0].Options.Get("dependency")
	if c.Record.Rules.HomeOut {
		for _, option := range c.Parking() {
			added = append(added, sbatch.Word(option))
		}
	}
	return line.WordsWith(added, TrueDependency(c.Store, dependency))
}

// Parking returns the options that submit a job parked. On Slurm a hold is the second lock, unless the user's own hold
// or a dependency is, or the user's --delay-boot would replace its mark. The agent then adds it in time.
func (c *Call) Parking() job.Options {
	options := job.Options{{Name: "begin", Value: sbatch.ParkingTime}}
	if c.Home.Scheduler != slurm || slices.ContainsFunc([]string{"hold", "dependency", "delay-boot"}, c.Request.Has) {
		return options
	}
	return append(options, job.Option{Name: "hold", Bare: true}, job.Option{Name: "delay-boot", Value: sbatch.OwnHold.String()})
}
