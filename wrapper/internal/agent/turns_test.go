package agent

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestTurnsAreBoundedAndAllTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all turns
		// The second round finds the workers gone.
		for range 2 {
			var begun atomic.Int32
			disk := make(chan struct{})
			for range 100 {
				all.add(func() { begun.Add(1); <-disk })
			}
			synctest.Wait()
			atOnce := begun.Load()
			close(disk)
			synctest.Wait()
			if atOnce != mostTurns || begun.Load() != 100 {
				t.Errorf("%d turns at once, and %d of 100 in the end", atOnce, begun.Load())
			}
		}
	})
}
