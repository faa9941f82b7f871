package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/remote/sshlink"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/stage"
)

const commandNotFound = 127

// runAtHome is squeue, sacct, scancel or scontrol on a machine without Slurm.
func runAtHome(name string, args []string) int {
	machine, cluster, err := distantHome()
	if err != nil {
		shim.Fail(fmt.Errorf("this machine has no %s, and %w; `jobrace status` and `jobrace cancel` work here", name, err))
		return commandNotFound
	}
	if name == "scancel" && slurmview.ScancelSyntax.Parse(args).Has("interactive") {
		return shim.Fail(fmt.Errorf("scancel runs on %s, and cannot ask questions from there", cluster.Name))
	}
	pool := remote.NewPool(sshlink.New(cluster.SSH))
	defer pool.Close()
	if os.Getenv(intake.ShimsVariable) == "off" {
		return distantSlurm{cluster.Name, pool}.Exec(name, args)
	}
	_ = machine.Store.NotifyIfActive()
	home := shim.HomeCommands{Machine: machine, Slurm: distantSlurm{cluster.Name, pool}, Name: cluster.Name}
	answer, err := remote.Output(context.Background(), pool, remote.Command{Script: `printf '%d %(%z)T' "$UID" -1`})
	if err != nil {
		return shim.Fail(fmt.Errorf("%s: %w", cluster.Name, err))
	}
	var offset int
	if _, err := fmt.Sscanf(string(answer), "%d %d", &home.UID, &offset); err != nil {
		return shim.Fail(fmt.Errorf("%s gave %q for your user id and its time zone", cluster.Name, answer))
	}
	// Corrected rows must tell the time as the others do.
	time.Local = time.FixedZone("", offset/100*3600+offset%100*60)
	return shim.Correct(home, name, args)
}

func distantHome() (machine intake.Machine, home federation.Cluster, err error) {
	if machine, err = thisMachine(); err != nil {
		return machine, home, err
	}
	path, found := federation.Locate()
	if !found || machine.Sbatch.Path != "" {
		return machine, home, errors.New("no other machine is its home")
	}
	fed, err := federation.Load(path)
	if err != nil {
		return machine, home, err
	}
	if len(fed.Clusters) == 0 {
		return machine, home, fmt.Errorf("%s lists no clusters", path)
	}
	if home, _, err = machine.Home(fed); err == nil && home.Scheduler != "slurm" {
		err = fmt.Errorf("its home, %s, does not run Slurm", home.Name)
	}
	return machine, home, err
}

// distantSlurm runs Slurm's commands over SSH, with no input, and with the preferences of this side only.
type distantSlurm struct {
	cluster string
	runner  remote.Runner
}

// slurmPreferences are how the names begin of the variables that shape what the commands select and print.
var slurmPreferences = []string{"SQUEUE_", "SACCT_", "SCANCEL_", "SCONTROL_", "SLURM_TIME_FORMAT", "SLURM_BITSTR_LEN", "SLURM_CLUSTERS", intake.ShimsVariable}

// queryPatience allows for a large query of the accounts, and for the pauses of squeue --iterate.
const queryPatience = time.Hour

func (d distantSlurm) Run(name string, args []string, stdout io.Writer) (int, error) {
	var script strings.Builder
	for _, prefix := range slurmPreferences {
		fmt.Fprintf(&script, "unset \"${!%s@}\"\n", prefix)
		for _, pair := range os.Environ() {
			if strings.HasPrefix(pair, prefix) {
				script.WriteString(shell.Join("export", pair) + "\n")
			}
		}
	}
	script.WriteString(shell.Join(append([]string{name}, args...)...))
	result, err := d.runner.Run(context.Background(), remote.Command{Script: script.String(), Stdout: stdout, Patience: queryPatience})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", d.cluster, err)
	}
	_, _ = os.Stderr.Write(result.Stderr)
	return result.Status, nil
}

func (d distantSlurm) Exec(name string, args []string) int {
	status, err := d.Run(name, args, os.Stdout)
	if err != nil {
		return shim.Fail(err)
	}
	return status
}

// runAtPool is condor_rm, condor_hold or condor_release on a machine without HTCondor.
func runAtPool(name string, args []string) int {
	call, err := intake.OpenCondor(nil)
	if err != nil || call.Plain != "" || call.Local {
		shim.Fail(fmt.Errorf("this machine has no %s, and no pool over SSH is its home", name))
		return commandNotFound
	}
	var result remote.Result
	err = withSites(call.Store, func(ctx context.Context, sites *stage.Sites) (err error) {
		script := intake.ShimsVariable + "=off " + shell.Join(append([]string{name}, args...)...)
		result, err = sites.For(call.Home).Run(ctx, remote.Command{Script: script, Stdout: os.Stdout})
		return err
	})
	if err != nil {
		return shim.Fail(fmt.Errorf("%s: %w", call.Home.Name, err))
	}
	_, _ = os.Stderr.Write(result.Stderr)
	_ = call.Store.AskToLook(call.Home.Name)
	return result.Status
}
