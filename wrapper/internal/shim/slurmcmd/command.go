// Package slurmcmd is squeue, sacct, sstat, seff, scancel and scontrol, corrected for the jobs that peers have won.
package slurmcmd

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"time"

	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

var handlers = map[string]func(command) int{
	"squeue": squeue, "sacct": sacct, "sstat": sstat, "seff": seff, "scancel": scancel, "scontrol": scontrol,
}

// Has reports whether the package stands in for that command.
func Has(name string) bool { return handlers[name] != nil }

// A Queue is that of the Slurm cluster whose ids the user has.
type Queue struct {
	machine.Machine
	Commands machine.Commands
	// Name is what the agent knows it by.
	Name string
	UID  int
}

// AtThisMachine returns the queue that the real commands reach.
func AtThisMachine(m machine.Machine) Queue {
	return Queue{Machine: m, Commands: machine.Local{}, Name: store.ThisCluster, UID: os.Getuid()}
}

// Run runs a command that the package Has, and returns the exit status.
func (q Queue) Run(name string, args []string) int {
	return handlers[name](command{Queue: q, name: name, args: args})
}

// A command is one call.
type command struct {
	Queue
	name string
	args []string
}

func (c command) execReal() int { return c.Commands.Exec(c.name, c.args) }

// runReal returns the real command's exit status.
func (c command) runReal(args []string) int {
	return ui.Status(c.Commands.Run(c.name, args, os.Stdout))
}

func (c command) changeAtHome(ids, args []string) int {
	return c.ChangeJobs(c.Commands, c.Name, ids, c.name, args)
}

// A failedQuery is the real command's own failure, which reaches the user as it is.
type failedQuery struct{ status int }

func (failedQuery) Error() string { return "the real command failed" }

// Query returns the real command's output. Its error output goes to the user.
func (q Queue) Query(name string, args []string) (string, error) {
	var stdout bytes.Buffer
	status, err := q.Commands.Run(name, args, &stdout)
	if err == nil && status != 0 {
		err = failedQuery{status}
	}
	return stdout.String(), err
}

func (c command) view(peerJobs map[string]store.PeerJob) slurmview.View {
	return slurmview.View{
		Cluster: c.Cluster, UID: strconv.Itoa(c.UID), PeerJobs: peerJobs, Now: time.Now(),
		Figures: store.FigureReader{}.Of,
		Run:     func(args []string) (string, error) { return c.Query(c.name, args) },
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
		return ui.Fail(err)
	}
	_, _ = os.Stdout.WriteString(output)
	return 0
}
