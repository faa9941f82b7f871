// Package cli is the jobrace command. Results go to standard output; errors and warnings go to
// standard error, after the program's name.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/store"
)

// Main returns the exit status.
func Main(version string, args []string) int {
	if len(args) > 0 && args[0] == shim.StagedCommand {
		return submitStaged(args[1:])
	}
	if len(args) > 1 && args[0] == shim.AtHomeCommand {
		return runAtHome(args[1], args[2:])
	}
	if len(args) > 0 && args[0] == shim.StagedCondorCommand {
		return submitToDistantPool(args[1:])
	}
	if len(args) > 1 && args[0] == shim.AtPoolCommand {
		return runAtPool(args[1], args[2:])
	}
	root := &cobra.Command{
		Use:   "jobrace",
		Short: "Race a job across clusters; the first to start it runs it",
		Long: "jobrace's sbatch and condor_submit queue a job on every cluster of your federation file, let the first to\n" +
			"start it run it, cancel the rest and bring the results home. This command shows and steers those races.",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(statusCommand(), cancelCommand(), explainCommand(), logsCommand(), syncCommand(), agentCommand(), demoCommand(), steerCommand())
	root.AddCommand(append(loginCommands(), initCommand(), doctorCommand(), schemaCommand(), manualsCommand())...)
	root.AddCommand(watchCommand(), disableCommand(), enableCommand(), statsCommand())
	arrange(root)
	root.SetArgs(args)
	err := root.Execute()
	if status := exitStatus(0); errors.As(err, &status) {
		return int(status)
	}
	if err != nil {
		return shim.Fail(err)
	}
	return 0
}

// An exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func openStore() (store.Store, error) {
	machine, err := intake.ThisMachine(intake.FindReal("sbatch"))
	return machine.Store, err
}

// resumeStore also starts an agent if races are waiting for one, as every command does that looks at them.
func resumeStore() (store.Store, error) {
	st, err := openStore()
	if err == nil {
		if err := st.Resume(); err != nil {
			fmt.Fprintln(os.Stderr, "jobrace: warning: cannot start the agent:", err)
		}
	}
	return st, err
}

// findRaces returns the newest race for each id that has one, and an error for each other.
func findRaces(st store.Store, ids []string) ([]store.Race, error) {
	latest, err := st.Latest()
	if err != nil {
		return nil, err
	}
	var races []store.Race
	for _, id := range ids {
		if r, found := latest[id]; found {
			races = append(races, r)
		} else if array, task := sbatch.SplitTasks(strings.Replace(id, ".", "_", 1)); task.Len() == 1 && latest[array].Key != "" {
			index, _ := task.Bounds()
			races = append(races, latest[array].Task(index))
		} else if procs := procsOf(latest, id); procs != nil {
			races = append(races, procs...)
		} else {
			err = errors.Join(err, fmt.Errorf("job %s is not a race of yours; `jobrace explain` with its sbatch arguments or submit file says why a job is not raced", id))
		}
	}
	return races, err
}

// procsOf returns the races of an HTCondor cluster's jobs, in order.
func procsOf(latest map[string]store.Race, cluster string) (races []store.Race) {
	for id, r := range latest {
		if strings.HasPrefix(id, cluster+".") {
			races = append(races, r)
		}
	}
	slices.SortFunc(races, func(a, b store.Race) int { return cmp.Or(len(a.ID())-len(b.ID()), cmp.Compare(a.ID(), b.ID())) })
	return races
}
