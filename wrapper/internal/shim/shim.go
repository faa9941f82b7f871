// Package shim is what runs in place of a scheduler's command. It picks that command's stand-in by name.
package shim

import (
	"errors"
	"fmt"
	"slices"

	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/shim/condorcmd"
	"jobrace/wrapper/internal/shim/entercmd"
	"jobrace/wrapper/internal/shim/slurmcmd"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/condor"
	"jobrace/wrapper/internal/submit/slurm"
	"jobrace/wrapper/internal/ui"
)

// Frontend returns the front end of a submit command, or nil for another name.
func Frontend(name string, args []string) submit.Frontend {
	switch name {
	case "sbatch":
		return slurm.New(args)
	case "condor_submit":
		return condor.New(args)
	}
	return nil
}

// Main runs the shim with that name. It returns the exit status, unless another program has replaced the process.
func Main(name string, args []string) int {
	if name == tree.ShimName && len(args) == 2 && args[0] == cliFilter {
		return takeOverSbatch(args[1])
	}
	if entercmd.Has(name) {
		return entercmd.Main(name, args)
	}
	ui.ShowNotices()
	if name == "condor_submit" && condor.RacesInteractively(args) {
		return machine.HandOver(name, args)
	}
	if front := Frontend(name, args); front != nil {
		switch err := submit.Open(front, false); {
		case errors.Is(err, submit.ErrRemoteHome):
			return machine.HandOver(name, args)
		case err != nil:
			return ui.Fail(err)
		}
		return submit.Run(front, front)
	}
	if name == "condor_submit_dag" {
		return condor.SubmitDAG(args)
	}
	if !slurmcmd.Has(name) && !condorcmd.Has(name) && !slices.Contains(condor.JobCommands, name) {
		return ui.Fail(fmt.Errorf("this program stands in for Slurm's and HTCondor's commands, and was run as %s",
			name))
	}
	called := machine.FindReal(name)
	// Many a Slurm lacks seff.
	if called.Path == "" && (name != "seff" || machine.FindReal("sbatch").Path == "") {
		return machine.HandOver(name, args)
	}
	m, hasRaces := machine.WithRaces(called)
	switch {
	case !hasRaces && called.Path == "":
		return slurmcmd.LacksSeff()
	case !hasRaces:
		return called.Exec(args)
	case slurmcmd.Has(name):
		return slurmcmd.AtThisMachine(m).Run(name, args)
	case condorcmd.Has(name):
		return condorcmd.Queue{Machine: m, Commands: machine.Local{}}.Run(name, args)
	}
	return m.ChangeJobs(machine.Local{}, store.ThisCluster, nil, name, args)
}
