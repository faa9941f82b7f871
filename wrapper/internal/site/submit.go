package site

import (
	"context"
	"slices"
	"time"

	"jobrace/shared/backend"
)

// gatherTasks is how long the first task of a window waits for the others.
const gatherTasks = 100 * time.Millisecond

// Submit waits for its turn under ctx. From then on it runs to its end, so that the job's id is not lost.
// The tasks of arrays that come together are submitted together.
func (s *Site) Submit(ctx context.Context, submission backend.Submission) (string, error) {
	if submission.Job.Task != nil {
		own := &queuing{ctx: ctx, submission: submission}
		_, _ = s.tasks.Call(context.WithoutCancel(ctx), own)
		return own.result.ID, own.result.Err
	}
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

type queuing struct {
	ctx        context.Context
	submission backend.Submission
	result     backend.Submitted
}

func (s *Site) submitTasks(ctx context.Context, batch []*queuing) (struct{}, error) {
	client, cluster, err := s.Backend(ctx)
	// A cluster starts them in this order, and home works from the other end.
	slices.SortFunc(batch, func(a, b *queuing) int {
		return b.submission.Job.Task.Index - a.submission.Job.Task.Index
	})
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
