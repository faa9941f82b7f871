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

func TestABurstSkipsRestsThatAreMadeUpForLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(t.Context(), time.Second, func(context.Context, []int) (time.Time, error) { return time.Now(), nil })
		b.Burst = 2
		for range 2 {
			began := time.Now()
			for i, want := range []time.Duration{0, 0, 0, time.Second, 2 * time.Second} {
				if at, _ := b.Call(t.Context(), i); at.Sub(began) != want {
					t.Errorf("call %d was made after %s", i, at.Sub(began))
				}
			}
			time.Sleep(3 * time.Second)
		}
	})
}
