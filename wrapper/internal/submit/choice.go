package submit

import (
	"errors"
	"os"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/machine"
)

// TurnedOff reports whether the variable JOBRACE says not to race.
func TurnedOff() bool { return job.IsOff(os.Getenv("JOBRACE")) }

// SplitNames reads a list of clusters.
func SplitNames(list string) []string {
	return split.At(list, ", \t")
}

// ChosenNames is SplitNames for a list that must name clusters of the federation. It returns nil for no choice.
func (c *Call) ChosenNames(list string) ([]string, error) {
	names := SplitNames(list)
	switch {
	case list == "":
		return nil, nil
	case len(names) == 0:
		all := strings.Join(c.Federation.Names(), ",")
		return nil, errors.New("--race needs the names of clusters, such as --race=" + all)
	}
	for _, name := range names {
		if _, known := c.Federation.Cluster(name); !known {
			return nil, machine.UnknownCluster(name, c.Federation)
		}
	}
	return names, nil
}
