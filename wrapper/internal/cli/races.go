package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

func openStore() (store.Store, error) {
	m, err := machine.This()
	return m.Store, err
}

// withStore makes a command's RunE from a function of this machine's store and the arguments.
func withStore(run func(store.Store, []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		st, err := openStore()
		if err != nil {
			return err
		}
		return run(st, args)
	}
}

// resuming is withStore, and first starts an agent if races are waiting for one.
func resuming(run func(store.Store, []string) error) func(*cobra.Command, []string) error {
	return withStore(func(st store.Store, args []string) error {
		if err := st.NotifyIfActive(); err != nil {
			ui.Warn("cannot start the agent: %v", err)
		}
		return run(st, args)
	})
}

// recentRaces is how many settled races are listed beside the active ones.
const recentRaces = 10

// selectRaces returns the races named. With no ids it returns the active and the latest, or all.
func selectRaces(st store.Store, ids []string, all bool) ([]store.Race, error) {
	if len(ids) > 0 {
		return findRaces(st, ids)
	}
	races, err := st.Races()
	if err != nil {
		return nil, err
	}
	races = slices.DeleteFunc(races, store.Race.IsTask)
	active, err := st.Active()
	var shown []store.Race
	for i, r := range races {
		if _, isActive := active[r.Key]; all || isActive || i >= len(races)-recentRaces {
			shown = append(shown, r)
		}
	}
	return shown, err
}

// findRaces returns the newest race for each id that has one, and an error for each other.
func findRaces(st store.Store, ids []string) ([]store.Race, error) {
	latest, err := st.Latest()
	if err != nil {
		return nil, err
	}
	var races []store.Race
	for _, id := range ids {
		array, task := job.SplitTasks(strings.Replace(id, ".", "_", 1))
		if r, found := latest[id]; found {
			races = append(races, r)
		} else if task.Len() == 1 && latest[array].Key != "" {
			index, _ := task.Bounds()
			races = append(races, latest[array].Task(index))
		} else if procs := procsOf(latest, id); procs != nil {
			races = append(races, procs...)
		} else {
			err = errors.Join(err, fmt.Errorf("job %s is not a race of yours; "+
				"`jobrace explain` with its sbatch arguments or submit file says why a job is not raced", id))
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
	slices.SortFunc(races, func(a, b store.Race) int {
		return cmp.Or(len(a.ID())-len(b.ID()), cmp.Compare(a.ID(), b.ID()))
	})
	return races
}
