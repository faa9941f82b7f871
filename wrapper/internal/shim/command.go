package shim

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/slurmview"
	"jobrace/wrapper/internal/store"
)

// Main runs the shim with that name. It returns the exit status, unless the real command has replaced the process.
func Main(name string, args []string) int {
	if name == "sbatch" {
		return submitJob(args)
	}
	run, known := map[string]func(command) int{"squeue": squeue, "sacct": sacct, "scancel": scancel, "scontrol": scontrol}[name]
	if !known {
		return Fail(fmt.Errorf("this program stands in for Slurm's commands, and was run as %s", name))
	}
	c := command{name: name, args: args, real: intake.FindReal(name)}
	if c.real.Path == "" {
		Fail(fmt.Errorf("this machine has no %s; `jobrace status` and `jobrace cancel` work here", name))
		return commandNotFound
	}
	var hasRaces bool
	if c.Machine, hasRaces = resume(c.real); !hasRaces {
		return c.execReal()
	}
	return run(c)
}

const commandNotFound = 127

// A command is one call of a shim other than sbatch.
type command struct {
	name string
	args []string
	real intake.RealCommand
	intake.Machine
}

// resume starts an agent if races are waiting for one, and reports whether the user may have any races.
// The agent's own commands run with JOBRACE=off, and have none.
func resume(called intake.RealCommand) (intake.Machine, bool) {
	base, _ := store.Base()
	if _, err := os.Stat(base); err != nil || called.Nested || os.Getenv("JOBRACE") == "off" {
		return intake.Machine{}, false
	}
	machine, err := intake.ThisMachine(intake.FindReal("sbatch"))
	if _, federated := federation.Locate(); err != nil || !federated {
		return machine, false
	}
	_ = machine.Store.Resume()
	return machine, true
}

func (c command) execReal() int { return execReal(c.real, c.args) }

// execReal replaces this process, and returns only if it cannot.
func execReal(called intake.RealCommand, args []string) int {
	called.MarkTrail()
	err := syscall.Exec(called.Path, append([]string{os.Args[0]}, args...), os.Environ())
	if errors.Is(err, syscall.ENOEXEC) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", called.Path}, args...), os.Environ())
	}
	return Fail(fmt.Errorf("running %s: %w", called.Path, err))
}

// runReal returns the real command's exit status.
func (c command) runReal(args []string) int {
	child, err := startReal(c.real, args, os.Stdin, os.Stdout, os.Stderr)
	if err != nil {
		return Fail(err)
	}
	return child.wait()
}

// changeAtHome runs a command that may change home's jobs, and has the agent look at them afterwards.
func (c command) changeAtHome(args []string) int {
	if active, _ := c.Store.Active(); len(active) == 0 {
		return execReal(c.real, args)
	}
	status := c.runReal(args)
	_ = c.Store.AskToLook(store.ThisCluster)
	return status
}

// A failedQuery is the real command's own failure, which reaches the user as it is.
type failedQuery struct{ status int }

func (failedQuery) Error() string { return "the real command failed" }

// query returns the real command's output. Its error output goes to the user.
func query(called intake.RealCommand, args []string) (string, error) {
	var stdout bytes.Buffer
	child, err := startReal(called, args, nil, &stdout, os.Stderr)
	if err != nil {
		return "", err
	}
	if status := child.wait(); status != 0 {
		return "", failedQuery{status}
	}
	return stdout.String(), nil
}

func (c command) view(standIns map[string]store.StandIn) slurmview.View {
	return slurmview.View{
		Cluster: c.Cluster, StandIns: standIns, Now: time.Now(),
		Run: func(args []string) (string, error) { return query(c.real, args) },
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
