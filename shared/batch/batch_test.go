package batch

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsThatComeDuringABatchShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(t.Context(), 0, func(_ context.Context, items []int) (int, error) {
			time.Sleep(time.Second)
			return len(items), nil
		})
		var callers sync.WaitGroup
		for i := range 11 {
			callers.Go(func() {
				if size, _ := b.Call(t.Context(), i); size != min(1+9*i, 10) {
					t.Errorf("call %d was in a batch of %d", i, size)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
	})
}
