package mirror

import (
	"path/filepath"
	"slices"
	"time"

	"jobrace/wrapper/internal/placement"
)

// A Tenant is a job that may have begun on a peer, and whose files are not home yet.
type Tenant struct {
	// Label is the job's Run.Label.
	Label string
	// Began is zero while the job is being let through its gate.
	Began time.Time
	// Ended says that its script has exited.
	Ended bool
	// Folders are those that will be fetched for it, by their names on the peer. It has none on other peers.
	Folders []string
	// Streams are its output files, by their names at home. They travel on their own.
	Streams []string
}

// tenancy is what other jobs mean for one folder.
type tenancy struct {
	streams map[string]bool
	here    []Tenant
	there   string
}

func (e *exchange) tenancy(ownLabels ...string) tenancy {
	t := tenancy{streams: map[string]bool{}, there: e.There}
	if e.peer.Tenants == nil {
		return t
	}
	for _, tenant := range e.peer.Tenants() {
		for _, stream := range tenant.Streams {
			if name, inside := placement.Inside(e.Home, stream); inside {
				t.streams[name] = true
			}
		}
		if !slices.Contains(ownLabels, tenant.Label) && slices.ContainsFunc(tenant.Folders, func(folder string) bool {
			_, below := placement.Inside(e.There, folder)
			_, above := placement.Inside(folder, e.There)
			return below || above
		}) {
			t.here = append(t.here, tenant)
		}
	}
	return t
}

// anyRuns reports whether another job may still write.
func (t tenancy) anyRuns() bool {
	return slices.ContainsFunc(t.here, func(tenant Tenant) bool { return !tenant.Ended })
}

// mayOwn reports whether another job may have made a change of that time, and so will fetch it.
func (t tenancy) mayOwn(name string, changed time.Time) bool {
	return slices.ContainsFunc(t.here, func(tenant Tenant) bool {
		return !changed.Before(tenant.Began.Add(-clockSlack)) && slices.ContainsFunc(tenant.Folders, func(folder string) bool {
			_, inside := placement.Inside(folder, filepath.Join(t.there, name))
			return inside
		})
	})
}

// mayBeUsing reports whether a file that came home with another job's may belong to one that still runs.
func (t tenancy) mayBeUsing(name string, r record) bool {
	begun := t
	begun.here = slices.DeleteFunc(slices.Clone(t.here), func(tenant Tenant) bool { return tenant.Began.IsZero() })
	return r.Made != 0 && begun.mayOwn(name, time.Unix(r.Made, 0).Add(-clockSlack))
}
