package kit

import (
	"context"
	"slices"

	"jobrace/shared/backend"
	"jobrace/shared/crossover"
	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// ShortHostname is the usual Node of a gate.Dialect.
const ShortHostname = "${HOSTNAME%%.*}"

// Stage puts the gate for a job of either dialect at gate.Path, for the backend to queue. variables returns what to
// add to the job's environment; resources.Variables is such a function. The error says that nothing was queued.
func Stage(
	ctx context.Context, cluster backend.Cluster, submission backend.Submission,
	dialect gate.Dialect, variables func(job.Job) []string,
) error {
	submission, err := crossover.ToSlurm(submission)
	if err != nil {
		return err
	}
	attempt := submission.Attempt
	attempt.Job.Env = slices.Concat(attempt.Job.Env, variables(attempt.Job))
	if err := gate.Stage(ctx, cluster.Runner, cluster.Name, attempt, dialect); err != nil {
		return backend.Later(err)
	}
	return nil
}
