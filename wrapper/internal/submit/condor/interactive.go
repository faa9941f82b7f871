package condor

import (
	"jobrace/shared/condor"
	"jobrace/wrapper/internal/submit"
)

// Interactive returns the front end for a batch job that runs command in place of an -interactive one.
// It returns nil for any other call, and for one that is not to race.
func Interactive(args, command []string) *Frontend {
	batch, races := condor.AsBatchJob(args, command)
	if !races || submit.TurnedOff() {
		return nil
	}
	return New(batch)
}

// RacesInteractively reports whether Interactive takes the call.
func RacesInteractively(args []string) bool { return Interactive(args, []string{""}) != nil }
