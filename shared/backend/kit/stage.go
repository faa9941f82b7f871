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
	files, err := Files(cluster, submission, dialect, variables)
	if err != nil {
		return err
	}
	if err := gate.Put(ctx, cluster.Runner, submission.Folder, files); err != nil {
		return backend.Later(err)
	}
	return nil
}

// Files returns what Stage would put in the attempt's folder, for a backend that stages several with gate.PutAll.
func Files(
	cluster backend.Cluster, submission backend.Submission, dialect gate.Dialect, variables func(job.Job) []string,
) (map[string]string, error) {
	submission, err := crossover.ToSlurm(submission)
	if err != nil {
		return nil, err
	}
	attempt := submission.Attempt
	attempt.Job.Env = slices.Concat(attempt.Job.Env, variables(attempt.Job))
	files, err := gate.Files(cluster.Name, attempt, dialect)
	if err != nil {
		return nil, backend.Later(err)
	}
	return files, nil
}
