package store

import (
	"context"
	"os"
	"time"

	"jobrace/shared/pause"
)

// cleaningLife is how long the mark of a `jobrace clean` outlasts one that was killed.
const cleaningLife = 30 * time.Second

// MarkCleaning keeps jobs from being sent to a cluster until unmark.
func (s Store) MarkCleaning(cluster string) (unmark func(), err error) {
	mark := s.file("cleaning", cluster)
	if err := touch(mark); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for pause.For(ctx, cleaningLife/6) {
			_ = os.Chtimes(mark, time.Time{}, time.Now())
		}
	}()
	return func() {
		stop()
		os.Remove(mark)
	}, nil
}

// AwaitCleaning returns when the cluster has no such mark.
func (s Store) AwaitCleaning(ctx context.Context, cluster string) error {
	for time.Since(written(s.file("cleaning", cluster))).Abs() < cleaningLife {
		if !pause.For(ctx, time.Second/4) {
			return context.Cause(ctx)
		}
	}
	return nil
}
