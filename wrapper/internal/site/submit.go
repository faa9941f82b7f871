package site

import (
	"cmp"
	"context"
	"slices"
	"time"

	"jobrace/shared/backend"
)

// gatherTasks is how long the first task of a window waits for the others.
const gatherTasks = 100 * time.Millisecond

// Submit waits for its turn under ctx. From then on it runs to its end, so that the job's id is not lost.
func (s *Site) Submit(ctx context.Context, submission backend.Submission) (string, error) {
	if s.submitting.Acquire(ctx, 1) != nil {
		return "", backend.Later(context.Cause(ctx))
	}
	defer s.submitting.Release(1)
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return "", err
	}
	return client.Submit(s.all.ctx, cluster, submission)
}

// SubmitTask is Submit for a task of an array. Those that come together are submitted together.
// isSpare says that another peer has had it first.
func (s *Site) SubmitTask(ctx context.Context, submission backend.Submission, isSpare bool) (string, error) {
	own := &queuing{ctx: ctx, submission: submission, isSpare: isSpare}
	_, _ = s.tasks.Call(context.WithoutCancel(ctx), own)
	return own.result.ID, own.result.Err
}

type queuing struct {
	ctx        context.Context
	submission backend.Submission
	isSpare    bool
	result     backend.Submitted
}

// inTurn orders tasks so that two clusters reach the same one as late as possible. Home works from the front, so a peer
// takes its own from the back. It then takes the spare ones from the front, which their own peer reaches last.
func inTurn(a, b *queuing) int {
	rank := func(q *queuing) int {
		if q.isSpare {
			return q.submission.Job.Task.Index + 1
		}
		return -q.submission.Job.Task.Index
	}
	return cmp.Compare(rank(a), rank(b))
}

func (s *Site) submitTasks(ctx context.Context, batch []*queuing) (struct{}, error) {
	client, cluster, err := s.Backend(ctx)
	slices.SortFunc(batch, inTurn)
	var wanted []*queuing
	var submissions []backend.Submission
	for _, q := range batch {
		switch {
		case q.ctx.Err() != nil:
			q.result.Err = backend.Later(q.ctx.Err())
		case err != nil:
			q.result.Err = err
		default:
			wanted, submissions = append(wanted, q), append(submissions, q.submission)
		}
	}
	if wanted != nil {
		for i, result := range client.SubmitBatch(ctx, cluster, submissions) {
			wanted[i].result = result
		}
	}
	return struct{}{}, nil
}
