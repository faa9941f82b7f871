package site

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"jobrace/shared/job"
)

// These tests run on synctest's clock, so their hours take no time and depend on no machine's speed.

func watchedPoller(t *testing.T, jobs int, failure error) (*Poller, *atomic.Int32) {
	var queries atomic.Int32
	p := newPoller(t.Context(), func(_ context.Context, handles []job.Handle) ([]job.Status, error) {
		queries.Add(1)
		if len(handles) != jobs {
			t.Errorf("a query named %d of %d jobs", len(handles), jobs)
		}
		return make([]job.Status, len(handles)), failure
	})
	for i := range jobs {
		p.Watch(job.Handle{ID: fmt.Sprint(i)}, time.Minute, func(job.Status, time.Time, error) {})
	}
	return p, &queries
}

func TestManyJobsCostOneQueryAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, queries := watchedPoller(t, 200, nil)
		time.Sleep(time.Hour)
		if n := queries.Load(); n != 60 {
			t.Errorf("%d queries in an hour", n)
		}
	})
}

func TestPromptsArePaced(t *testing.T) {
	for failure, most := range map[error]int32{nil: 60 + promptBurst, errors.New("down"): 6} {
		synctest.Test(t, func(t *testing.T) {
			p, queries := watchedPoller(t, 1, failure)
			for range 6000 {
				p.Prompt()
				time.Sleep(10 * time.Millisecond)
			}
			if n := queries.Load(); n > most || n < most-2 {
				t.Errorf("with failure %v: %d queries in a minute, want about %d", failure, n, most)
			}
		})
	}
}

func TestAQuotaAdmitsInOrderAndCountsWhatIsAlreadyQueued(t *testing.T) {
	var q Quota
	q.Hold("resumed")
	admitted := ""
	for _, name := range []string{"a", "b", "c", "d"} {
		q.Apply(name, 2, func() { admitted += name })
	}
	for _, step := range [][2]string{{"nobody", "a"}, {"b", "a"}, {"resumed", "ac"}, {"a", "acd"}} {
		q.Release(step[0])
		if admitted != step[1] {
			t.Errorf("after releasing %s, %q have been admitted, want %q", step[0], admitted, step[1])
		}
	}
}
