package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"jobrace/wrapper/internal/enter"
	"jobrace/wrapper/internal/shim/entercmd"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/condor"
	"jobrace/wrapper/internal/submit/slurm"
	"jobrace/wrapper/internal/ui"
)

// interact is Main for the calls that take their user into a job. It reports false for any other.
func interact(name string, args []string) (status int, isInteractive bool) {
	switch {
	case entercmd.Has(name):
		return reachInto(name, args), true
	case name == enter.ShellCommand:
		return raceShell(args), true
	case name == "condor_submit":
		return raceInteractive(args)
	}
	return 0, false
}

// shellDefaults come before the user's options. A job that was requeued would hold an allocation for nobody.
var shellDefaults = []string{"--race-wait", "--job-name=shell", "--output=/dev/null", "--no-requeue"}

// holderOfSlurm is sbatch with the holder for its script.
type holderOfSlurm struct{ *slurm.Frontend }

func (h holderOfSlurm) Read(io.Reader) error {
	if err := h.Frontend.Read(strings.NewReader("#!/bin/bash\n" + enter.Holder + "\n")); err != nil {
		return err
	}
	for _, option := range []string{"array", "wait"} {
		if h.Bypass.IsZero() && h.Request.Has(option) {
			return fmt.Errorf("a shell cannot have --%s", option)
		}
	}
	return nil
}

// raceShell is jobrace shell.
func raceShell(args []string) int {
	f := slurm.New(slices.Concat(shellDefaults, args))
	f.NeedsRace = "jobrace shell"
	switch {
	case f.Line.Unknown != nil:
		return ui.Fail(f.Line.Unknown)
	case len(f.Line.Operands) > 0 || f.Line.Has("wrap"):
		return ui.Fail(errors.New("jobrace shell takes sbatch's options, and no command; submit that with sbatch"))
	}
	if err := submit.Open(holderOfSlurm{f}, true); err != nil {
		return ui.Fail(err)
	}
	return attend(f)
}

// raceInteractive is condor_submit -interactive, and reports false if the description does not ask for a race.
func raceInteractive(args []string) (status int, raced bool) {
	f := condor.Interactive(args, []string{"/bin/bash", "-c", enter.Holder})
	if f == nil {
		return 0, false
	}
	switch err := submit.Open(f, true); {
	case err != nil:
		return ui.Fail(err), true
	case !f.Bypass.IsZero():
		f.Bypass.Tell()
		return f.Real.Exec(args), true
	}
	return attend(f), true
}

// An attended call gives its user a shell in the job that it submits.
type attended struct {
	submit.Frontend
	host enter.Host
}

func (a attended) Await(races []store.Race) int {
	if len(races) == 0 {
		return ui.Fail(errors.New("the job has no race to follow, and ends by itself if nobody enters it"))
	}
	return a.host.Attend(context.Background(), races[0])
}

func attend(front submit.Frontend) (status int) {
	c := front.Common()
	err := stage.With(c.Store, func(_ context.Context, sites *stage.Stager) error {
		var delivery submit.Delivery = front
		if !c.Local {
			delivery = deliveryOf(front, sites)
		}
		status = submit.Run(attended{front, enter.NewHost(c.Store, sites.Sites)}, delivery)
		return nil
	})
	return ui.Status(status, err)
}
