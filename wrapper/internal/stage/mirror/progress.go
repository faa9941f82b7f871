package mirror

import "context"

// A Progress follows a transfer.
type Progress interface {
	Expect(bytes int64)
	Advance(bytes int64)
}

type unwatched struct{}

func (unwatched) Expect(int64)  {}
func (unwatched) Advance(int64) {}

type progressKey struct{}

// WithProgress has Send and Fetch tell progress of the transfers that they make under the returned context.
func WithProgress(ctx context.Context, progress Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, progress)
}

// ProgressOf returns the progress that WithProgress has set, or one that does nothing.
func ProgressOf(ctx context.Context) Progress {
	if progress, watched := ctx.Value(progressKey{}).(Progress); watched {
		return progress
	}
	return unwatched{}
}
