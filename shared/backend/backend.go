// Package backend is the API between the agent and the programs that speak to schedulers.
//
// A backend implements Peer, and Home too if its scheduler can own a job's id, and calls Serve.
// It is stateless: it may be killed and restarted between any two calls. It holds no credentials:
// all it does on a cluster goes through Cluster.Runner. Calls arrive concurrently.
// Package backendtest checks a backend against the contracts below.
package backend

import (
	"context"
	"errors"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

// ProgramPrefix and a scheduler's name make the name of its backend's program.
const ProgramPrefix = "jobrace-backend-"

// A Cluster is the target of one call.
type Cluster struct {
	Name string
	// Spool is an absolute path on the cluster that belongs to jobrace.
	Spool string
	// Slots is how many jobs a machine without a scheduler runs at a time.
	Slots int
	// Runner runs scripts on the cluster's login node until the call returns.
	Runner remote.Runner
}

// A Submission is an attempt and the cluster's settings from the federation file.
type Submission struct {
	gate.Attempt
	// Options override the job's own. They are in the scheduler's syntax.
	Options []string
	// Drop names the job's options that this cluster must not get.
	Drop []string
	// Partitions and GPUs map home's names to this cluster's.
	Partitions, GPUs map[string]string
	// Container is the command that runs a program in an image there, if the cluster has one.
	Container string
	// Needs lists the paths outside the working folder that the job names, and that the login node has.
	Needs []string
	// Assume is the cluster's list of what need not be looked for.
	Assume []string
	// Writes says how the job's code writes files. Each is appends, overwrites or tests, a space, and a pattern for
	// a base name in which * stands for any text. It is for a backend that runs the job in a copy of its folder.
	Writes []string
}

// Peer is what every backend can do.
type Peer interface {
	// Check says whether the job can be expressed on this cluster, and returns the command that
	// Submit would run, for people to read. It changes nothing, and the job's files may not be there yet.
	Check(ctx context.Context, cluster Cluster, submission Submission) (command string, err error)
	// Submit queues the job behind a gate in the attempt's folder. It is the one call that is not
	// safe to repeat: after an unknown outcome the caller uses Find.
	Submit(ctx context.Context, cluster Cluster, submission Submission) (id string, err error)
	// Find returns, from one query, every job of these attempts that has not ended, and maybe some that have.
	Find(ctx context.Context, cluster Cluster, folders []string) ([]job.Status, error)
	// Status returns, from one query, a status for each job in the same order.
	// A job is Gone only on the scheduler's word: a missing or garbled answer is an error.
	Status(ctx context.Context, cluster Cluster, jobs []job.Handle) ([]job.Status, error)
	// Cancel asks for the jobs to end. Those that have ended or are unknown are no error.
	Cancel(ctx context.Context, cluster Cluster, jobs []job.Handle) error
}

// Home is what a backend adds so that its cluster can own a race. Every call is safe to repeat.
type Home interface {
	// Read completes the job with what only home's scheduler knows: what it has made of the request, and which of the
	// caller's limits it passes on. The agent stores the answer. A job that is not queued gets what can be foreseen.
	Read(ctx context.Context, cluster Cluster, submitted job.Job) (job.Job, error)
	// Park keeps an eligible job from starting, atomically, and returns its status as read afterwards.
	// A status that is Parked and Eligible promises that the job has not started, and will not until Unpark.
	Park(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error)
	// Unpark undoes Park and nothing else, and returns the status as read afterwards.
	Unpark(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error)
	// Announce releases the jobs that wait for a parked job to start, as if it had been running that long.
	Announce(ctx context.Context, cluster Cluster, handle job.Handle, running time.Duration) error
	// Finish removes a parked job so that those that depend on it proceed as if it had had this outcome.
	// It may fail for a job that is neither parked nor over; the caller then parks or cancels that job.
	Finish(ctx context.Context, cluster Cluster, handle job.Handle, outcome job.Outcome) error
}

// Reparking is what a Home adds if its Park leaves a held or deferred job alone.
type Reparking interface {
	// Repark is Park for a job that runs elsewhere and has lost its parking. It parks any pending job.
	Repark(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error)
}

// Steering is what a backend adds so that users' commands other than a cancel reach its jobs.
type Steering interface {
	// Steer is not repeated by the caller. An order that the scheduler does not have is refused.
	Steer(ctx context.Context, cluster Cluster, handle job.Handle, order job.Order) error
}

// The classes of errors. An error that is neither leaves the call's outcome unknown.
var (
	// ErrRefused means that nothing was done and that asking again is of no use.
	ErrRefused = errors.New("refused")
	// ErrLater means that nothing was done and that the same call may succeed later.
	ErrLater = errors.New("try later")
)

// Refused marks err with ErrRefused and keeps its text.
func Refused(err error) error { return classedError{err, ErrRefused} }

// Later marks err with ErrLater and keeps its text.
func Later(err error) error { return classedError{err, ErrLater} }

// LaterIfNotRun classes the error of a command that would have been the call's only effect.
func LaterIfNotRun(err error) error {
	if errors.Is(err, remote.ErrNotRun) {
		return Later(err)
	}
	return err
}

type classedError struct {
	error
	class error
}

func (e classedError) Unwrap() []error { return []error{e.error, e.class} }
