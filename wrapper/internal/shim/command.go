package shim

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/store"
)

// Main runs the shim with that name. It returns the exit status, unless the real command has replaced the process.
func Main(name string, args []string) int {
	ShowNotices()
	if name == "sbatch" {
		return submitJob(args)
	}
	if handler := condorHandlers[name]; handler != nil {
		return handler(name, args)
	}
	if handlers[name] == nil {
		return Fail(fmt.Errorf("this program stands in for Slurm's and HTCondor's commands, and was run as %s", name))
	}
	called := intake.FindReal(name)
	if called.Path == "" {
		return handOver(AtHomeCommand, append([]string{name}, args...))
	}
	machine, hasRaces := resume(called)
	if !hasRaces {
		return execReal(called, args)
	}
	return Correct(HomeCommands{Machine: machine, Slurm: localSlurm{called}, Name: store.ThisCluster, UID: os.Getuid()}, name, args)
}

var handlers = map[string]func(command) int{"squeue": squeue, "sacct": sacct, "scancel": scancel, "scontrol": scontrol}

// AtHomeCommand is the hidden jobrace command that stands in for a Slurm command that this machine lacks.
const AtHomeCommand = "at-home"

// A HomeCommands is the cluster whose ids the user has.
type HomeCommands struct {
	intake.Machine
	Slurm Slurm
	// Name is what the agent knows it by.
	Name string
	UID  int
}

// Correct runs squeue, sacct, scancel or scontrol at home, corrected for the jobs that peers have won.
func Correct(home HomeCommands, name string, args []string) int {
	handler := handlers[name]
	if handler == nil {
		return Fail(fmt.Errorf("jobrace does not stand in for %s", name))
	}
	return handler(command{HomeCommands: home, name: name, args: args})
}

// A command is one call of a shim other than sbatch.
type command struct {
	HomeCommands
	name string
	args []string
}

// resume starts an agent if races are waiting for one, and reports whether the user may have any races.
// Races outlive both JOBRACE=off and the federation file.
func resume(called intake.RealCommand) (intake.Machine, bool) {
	base, _ := store.Base()
	if _, err := os.Stat(base); err != nil || called.Nested || os.Getenv(intake.ShimsVariable) == "off" {
		return intake.Machine{}, false
	}
	sbatch := called
	if filepath.Base(called.Path) != "sbatch" {
		sbatch = intake.FindReal("sbatch")
	}
	machine, err := intake.ThisMachine(sbatch)
	if err != nil {
		return machine, false
	}
	_ = machine.Store.StartIfDead()
	return machine, true
}

func (c command) execReal() int { return c.Slurm.Exec(c.name, c.args) }

// runReal returns the real command's exit status.
func (c command) runReal(args []string) int {
	status, err := c.Slurm.Run(c.name, args, os.Stdout)
	if err != nil {
		return Fail(err)
	}
	return status
}

// changeAtHome runs a command that may change these jobs, or with no ids any, and has the agent look at them afterwards.
func (c command) changeAtHome(ids, args []string) int {
	if len(c.Store.ActiveRaces(ids)) == 0 {
		return c.Slurm.Exec(c.name, args)
	}
	status := c.runReal(args)
	_ = c.Store.AskToLook(c.Name)
	return status
}

// A failedQuery is the real command's own failure, which reaches the user as it is.
type failedQuery struct{ status int }

func (failedQuery) Error() string { return "the real command failed" }

// query returns the real command's output. Its error output goes to the user.
func query(slurm Slurm, name string, args []string) (string, error) {
	var stdout bytes.Buffer
	status, err := slurm.Run(name, args, &stdout)
	if err == nil && status != 0 {
		err = failedQuery{status}
	}
	return stdout.String(), err
}

func (c command) view(peerJobs map[string]store.PeerJob) slurmview.View {
	return slurmview.View{
		Cluster: c.Cluster, UID: strconv.Itoa(c.UID), PeerJobs: peerJobs, Now: time.Now(),
		Run: func(args []string) (string, error) { return query(c.Slurm, c.name, args) },
	}
}

// show prints a corrected answer.
func (c command) show(output string, err error) int {
	var failed failedQuery
	switch {
	case errors.As(err, &failed):
		return failed.status
	case errors.Is(err, slurmview.ErrUncorrected):
		return c.execReal()
	case err != nil:
		return Fail(err)
	}
	_, _ = os.Stdout.WriteString(output)
	return 0
}
