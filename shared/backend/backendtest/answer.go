package backendtest

import (
	"context"

	"jobrace/shared/remote"
)

// An Answer is a cluster that prints the same whatever it is asked, for fuzzing what reads it.
type Answer string

// Run implements remote.Runner.
func (a Answer) Run(context.Context, remote.Command) (remote.Result, error) {
	return remote.Result{Stdout: []byte(a)}, nil
}
