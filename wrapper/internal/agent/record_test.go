package agent

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

func TestRecordsShareOnlyWhatIsEqual(t *testing.T) {
	submission := func(n int) store.Record {
		id := fmt.Sprint(n)
		return store.Record{
			SubmittedAt: time.Unix(int64(n), 0),
			Federation:  federation.Federation{Clusters: []federation.Cluster{{Name: "alpha"}, {Name: "beta"}}},
			Job:         job.Job{ID: id, Limits: []job.Limit{{Name: "CORE"}}, Components: []job.Component{{}}},
			Rules:       race.Rules{Token: "t" + id},
			Home:        race.Home{Cluster: "alpha", Status: job.Status{Handle: job.Handle{ID: id}}},
			Targets:     []race.Target{{Cluster: "beta"}},
			Call:        &store.Invocation{Words: []string{id}},
		}
	}
	for name, c := range map[string]struct {
		change func(*store.Record)
		shares bool
	}{
		"the same":         {func(*store.Record) {}, true},
		"other limits":     {func(r *store.Record) { r.Job.Limits[0].Soft = 1 }, true},
		"other options":    {func(r *store.Record) { r.Job.Components[0].Options = job.Options{{Name: "hold"}} }, true},
		"an edited file":   {func(r *store.Record) { r.Federation.Clusters[1].SSH = "other" }, false},
		"home is left out": {func(r *store.Record) { r.Rules.HomeOut = true }, false},
	} {
		first, next := hold(submission(1), heldRecord{}), submission(2)
		c.change(&next)
		second := hold(next, first)
		want := submission(2)
		c.change(&want)
		if diff := cmp.Diff(submission(1), first.whole()) + cmp.Diff(want, second.whole()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if shares := first.common == second.common; shares != c.shares {
			t.Errorf("%s: shares is %v", name, shares)
		}
	}
}
