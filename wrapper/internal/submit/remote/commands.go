package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/remote/sshlink"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/shim/condorcmd"
	"jobrace/wrapper/internal/shim/slurmcmd"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/ui"
)

// runAtHome is one of the commands that list or change jobs, on a machine that lacks it.
func runAtHome(name string, args []string) int {
	dialect := job.HTCondor
	if slurmcmd.Has(name) {
		dialect = job.Slurm
	}
	home, err := machine.FindHome(dialect)
	switch {
	case errors.Is(err, machine.ErrNoFile) || home.Local || dialect == job.Slurm && home.Sbatch.Path != "":
		err = errors.New("no other machine is its home")
	case err == nil && home.Entry.Scheduler != dialect:
		err = fmt.Errorf("its home, %s, does not run Slurm", home.Entry.Name)
	}
	if err != nil {
		ui.Fail(fmt.Errorf("this machine has no %s, and %w; `jobrace status` and `jobrace cancel` work here",
			name, err))
		return commandNotFound
	}
	if name == "scancel" && slurmview.ScancelSyntax.Parse(args).Has("interactive") {
		return ui.Fail(fmt.Errorf("scancel runs on %s, and cannot ask questions from there", home.Entry.Name))
	}
	shells := remote.NewPool(sshlink.New(home.Entry.SSH))
	defer shells.Close()
	there := commands{home.Entry.Name, shells}
	if machine.ShimsAreOff() {
		return there.Exec(name, args)
	}
	_ = home.Store.NotifyIfActive()
	if condorcmd.Has(name) {
		return condorcmd.Queue{Machine: home.Machine, Commands: there}.Run(name, args)
	}
	if dialect == job.HTCondor {
		return home.ChangeJobs(there, there.cluster, nil, name, args)
	}
	queue, zone, err := there.queue(home.Machine)
	if err != nil {
		return ui.Fail(err)
	}
	// Corrected rows must tell the time as the others do.
	time.Local = zone
	return queue.Run(name, args)
}

// commands runs home's over SSH, with no input from the user, and with the preferences of this side only.
type commands struct {
	cluster string
	runner  remote.Runner
}

// queue returns home's, and its time zone.
func (c commands) queue(m machine.Machine) (q slurmcmd.Queue, zone *time.Location, err error) {
	q = slurmcmd.Queue{Machine: m, Commands: c, Name: c.cluster}
	answer, err := remote.Text(context.Background(), c.runner, `printf '%d %(%z)T' "$UID" -1`)
	if err != nil {
		return q, nil, fmt.Errorf("%s: %w", c.cluster, err)
	}
	var offset int
	if _, err := fmt.Sscanf(answer, "%d %d", &q.UID, &offset); err != nil {
		return q, nil, fmt.Errorf("%s gave %q for your user id and its time zone", c.cluster, answer)
	}
	return q, time.FixedZone("", offset/100*3600+offset%100*60), nil
}

// preferences are how the names begin of the variables that shape what the commands select and print.
var preferences = []string{
	"SQUEUE_", "SACCT_", "SCANCEL_", "SCONTROL_", "SLURM_TIME_FORMAT", "SLURM_BITSTR_LEN", "SLURM_CLUSTERS",
	machine.ShimsVariable,
}

// queryPatience allows for a large query of the accounts, and for the pauses of squeue --iterate.
const queryPatience = time.Hour

func (c commands) Run(name string, args []string, stdout io.Writer) (int, error) {
	return c.Feed(name, args, nil, stdout)
}

func (c commands) Feed(name string, args []string, stdin io.Reader, stdout io.Writer) (int, error) {
	var script strings.Builder
	for _, prefix := range preferences {
		fmt.Fprintf(&script, "unset \"${!%s@}\"\n", prefix)
		for _, pair := range os.Environ() {
			if strings.HasPrefix(pair, prefix) {
				script.WriteString(shell.Join("export", pair) + "\n")
			}
		}
	}
	script.WriteString(shell.Join(append([]string{name}, args...)...))
	command := remote.Command{Script: script.String(), Stdin: stdin, Stdout: stdout, Patience: queryPatience}
	result, err := c.runner.Run(context.Background(), command)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", c.cluster, err)
	}
	_, _ = os.Stderr.Write(result.Stderr)
	return result.Status, nil
}

func (c commands) Exec(name string, args []string) int {
	return ui.Status(c.Run(name, args, os.Stdout))
}
