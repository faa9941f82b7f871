package sbatch

import (
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/split"
)

// DefaultsFile lies in the user's home folder. Slurm's commands read it where CliFilterPlugins has DefaultsPlugin.
const (
	DefaultsFile   = ".slurm/defaults"
	DefaultsPlugin = "user_defaults"
)

// ParseDefaults returns the options that DefaultsFile gives a command on a cluster. Its lines are
// [[COMMAND:]CLUSTER:]OPTION=VALUE. Like Slurm, it passes over those that it cannot read.
func ParseDefaults(text, command, cluster string) job.Options {
	var options job.Options
	for line := range strings.Lines(text) {
		key, value, found := strings.Cut(strings.TrimSpace(line), "=")
		parts := split.At(key, ":")
		if !found || strings.HasPrefix(key, "#") || len(parts) == 0 {
			continue
		}
		for len(parts) < 3 {
			parts = slices.Insert(parts, 0, "*")
		}
		forCommand := strings.TrimSpace(parts[0])
		forCluster := strings.TrimSpace(parts[1])
		name := strings.TrimSpace(parts[2])
		spec, known := lookupLong(name)
		switch {
		case !known || spec.Name != name && aliases[name] == "":
		case forCommand != "*" && !strings.EqualFold(forCommand, command):
		case !strings.HasPrefix(forCluster, "*") && forCluster != cluster:
		case spec.argument == none || spec.Name == "requeue":
			options = append(options, job.Option{Name: spec.Name, Bare: true})
		default:
			options = append(options, job.Option{Name: spec.Name, Value: strings.TrimSpace(value)})
		}
	}
	return options
}
