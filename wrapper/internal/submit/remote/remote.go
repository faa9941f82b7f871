// Package remote is what the shims hand over to, for a home that the real commands of this machine do not reach.
// It has the two deliveries over SSH, and runs home's other commands there.
// It also has the calls that take their user into a job, wherever home is.
package remote

import (
	"context"

	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/shim/winner"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/condor"
	"jobrace/wrapper/internal/submit/forward"
	"jobrace/wrapper/internal/submit/slurm"
	"jobrace/wrapper/internal/ui"
)

const commandNotFound = 127

// Main runs the shim with that name, and returns the exit status.
func Main(name string, args []string) int {
	if name == winner.Command && len(args) == 2 {
		return ui.Status(0, steer(args[0], args[1]))
	}
	if name == forward.Keeper && len(args) > 0 {
		return forward.Keep(args)
	}
	if name == slurm.Ties {
		return printTies()
	}
	if status, isInteractive := interact(name, args); isInteractive {
		return status
	}
	front := shim.Frontend(name, args)
	if front == nil {
		return runAtHome(name, args)
	}
	if err := submit.Open(front, true); err != nil {
		return ui.Fail(err)
	}
	var status int
	err := stage.With(front.Common().Store, func(_ context.Context, sites *stage.Stager) error {
		status = submit.Run(front, deliveryOf(front, sites))
		return nil
	})
	return ui.Status(status, err)
}

// deliveryOf gives a gate to a job that is known before it is queued. Only its own command can read any other.
func deliveryOf(front submit.Frontend, sites *stage.Stager) submit.Delivery {
	if f, isKnown := front.(*slurm.Frontend); isKnown {
		return &gated{Frontend: f, sites: sites}
	}
	return &pool{Frontend: front.(*condor.Frontend), sites: sites}
}
