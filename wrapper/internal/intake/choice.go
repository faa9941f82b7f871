package intake

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/sbatch"
)

const off = sbatch.Off

// TurnedOff reports whether the variable JOBRACE says not to race.
func TurnedOff() bool { return sbatch.IsOff(os.Getenv("JOBRACE")) }

// chosen returns off, a list of clusters, or nothing for all of them.
// The command line beats JOBRACE, which beats the script's line.
func (c *Call) chosen(scriptLine string) string {
	choice := cmp.Or(os.Getenv("JOBRACE"), scriptLine)
	for _, option := range c.Line.Race {
		switch option.Name {
		case "no-race":
			choice = off
		case "race":
			choice = cmp.Or(option.Value, ",")
		}
	}
	if sbatch.IsOff(choice) {
		return off
	}
	return choice
}

func (c *Call) whyOff() string {
	switch {
	case c.Line.Race.Has("no-race"):
		return "--no-race was given"
	case c.Line.Race.Has("race"):
		return "--race=off was given"
	case os.Getenv("JOBRACE") != "":
		return "JOBRACE is off"
	}
	return "the script says #JOBRACE off"
}

// chosenNames returns nil if the user made no choice.
func chosenNames(choice string, fed *federation.Federation) ([]string, error) {
	if choice == "" {
		return nil, nil
	}
	names := splitNames(choice)
	if len(names) == 0 {
		return nil, errors.New("--race needs the names of clusters, such as --race=" + strings.Join(fed.Names(), ","))
	}
	for _, name := range names {
		if _, known := fed.Cluster(name); !known {
			return nil, UnknownCluster(name, fed)
		}
	}
	return names, nil
}

func splitNames(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

// UnknownCluster is the error for a name that the file lacks.
func UnknownCluster(name string, fed *federation.Federation) error {
	hint := "it has " + strings.Join(fed.Names(), ", ")
	if near := federation.Suggest(name, fed.Names()); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Errorf("there is no cluster %q in %s; %s", name, fed.Path, hint)
}
