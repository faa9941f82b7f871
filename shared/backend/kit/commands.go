// Package kit holds what most backends need: running a scheduler's commands, classing their failures, staging a gate,
// and letting concurrent calls share a query. Package resources says what a job asks for.
package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/remote"
)

// StatusNotFound is bash's exit status for a command that is not on PATH.
const StatusNotFound = 127

// AtEnd is a suffix that makes a phrase match only at the end of a command's error output.
const AtEnd = "\x00"

// Commands describes the commands of one scheduler.
type Commands struct {
	// Scheduler is its name, for people. Names is a regular expression for the commands without which it is not there.
	Scheduler, Names string
	// Prelude holds shell lines to run before each script.
	Prelude string
	// Patience is how long a script may be silent, if not remote.DefaultPatience.
	Patience time.Duration
	// LostAnswers are phrases by which a command says that its request may have arrived all the same.
	// PassingRefusals say that it was turned down for a reason that passes.
	LostAnswers, PassingRefusals []string
	// FailsWith255 says that this status is an ordinary failure, and does not mean that a command was killed.
	FailsWith255 bool
}

// Run runs a script on the cluster. It fails if there is no exit status, or if the scheduler is not installed.
func (c Commands) Run(ctx context.Context, cluster backend.Cluster, script string) (remote.Result, error) {
	result, err := cluster.Runner.Run(ctx, remote.Command{Script: c.Prelude + script, Patience: c.Patience})
	if err != nil || result.Status != StatusNotFound {
		return result, err
	}
	if missing := regexp.MustCompile(`line \d+: (` + c.Names + `): `).FindSubmatch(result.Stderr); missing != nil {
		err = fmt.Errorf("%s was not found there: a login shell has no %s on its PATH; check `ssh` and `scheduler`",
			c.Scheduler, missing[1])
	}
	return result, err
}

// Output is Run for a script that must succeed. Any status but 0 gives a remote.ExitError.
func (c Commands) Output(ctx context.Context, cluster backend.Cluster, script string) (string, error) {
	result, err := c.Run(ctx, cluster, script)
	return string(result.Stdout), cmp.Or(err, result.Err())
}

// Submit is Output for a script that queues a job with the named command.
// Its error is classed as Peer.Submit's must be.
func (c Commands) Submit(ctx context.Context, cluster backend.Cluster, name, script string) (string, error) {
	result, err := c.Run(ctx, cluster, script)
	if err != nil {
		return "", backend.LaterIfNotRun(fmt.Errorf("%s: %w", name, err))
	}
	if result.Status != 0 {
		return "", c.Classify(result)
	}
	return string(result.Stdout), nil
}

// Classify returns the error of a command that failed. Its outcome is unknown if the command was killed, said nothing
// or lost its answer.
func (c Commands) Classify(result remote.Result) error {
	complaint := errors.New(result.Complaint())
	mentions := func(phrase string) bool { return strings.Contains(string(result.Stderr)+AtEnd, phrase) }
	killed := result.Status > 128 && (result.Status < 255 || !c.FailsWith255)
	switch {
	case killed || len(result.Stderr) == 0 || slices.ContainsFunc(c.LostAnswers, mentions):
		return complaint
	case slices.ContainsFunc(c.PassingRefusals, mentions):
		return backend.Later(complaint)
	default:
		return backend.Refused(complaint)
	}
}
