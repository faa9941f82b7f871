package mirror

import "context"

type progressKey struct{}

// WithProgress has Send and Fetch tell progress of the transfers that they make under the returned context.
func WithProgress(ctx context.Context, progress Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, progress)
}

func progressOf(ctx context.Context) Progress {
	if progress, watched := ctx.Value(progressKey{}).(Progress); watched {
		return progress
	}
	return unwatched{}
}
