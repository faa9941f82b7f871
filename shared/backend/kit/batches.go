package kit

import (
	"context"
	"sync"
	"time"

	"jobrace/shared/batch"
)

// Batches lets concurrent calls share their work on a cluster. The zero value is ready for use.
type Batches[Item any] struct{ byKey sync.Map }

type caller[Item any] struct {
	item  Item
	serve func([]Item) error
}

// Join adds an item to the next batch with that key, and returns the error that concerns the whole batch.
// rest is the least time between two batches. A Runner lasts only as long as its call, so the serve of the batch's
// first caller does the work, and no caller returns before it is done.
func (b *Batches[Item]) Join(key string, rest time.Duration, item Item, serve func([]Item) error) error {
	serveAll := func(_ context.Context, callers []caller[Item]) (struct{}, error) {
		items := make([]Item, len(callers))
		for i, c := range callers {
			items[i] = c.item
		}
		return struct{}{}, callers[0].serve(items)
	}
	forever := context.Background()
	stored, _ := b.byKey.LoadOrStore(key, batch.New(forever, rest, serveAll))
	_, err := stored.(*batch.Batcher[caller[Item], struct{}]).Call(forever, caller[Item]{item, serve})
	return err
}
