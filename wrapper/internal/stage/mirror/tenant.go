package mirror

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// A ActiveRun is a job that may have begun on a peer, and whose files are not home yet.
type ActiveRun struct {
	// Label is the job's Run.Label.
	Label string
	// Began is zero while the job is being let through its gate.
	Began time.Time
	// Ended says that its script has exited. Until, if it is known, is when it could last change a file.
	Ended bool
	Until time.Time
	// AtGate says that it has not been let through, and could be at any moment.
	AtGate bool
	// Uses, which may be nil, reads its code.
	Uses func() jobcode.Uses
	// Folders are those that will be fetched for it, by their names on the peer. It has none on other peers.
	Folders []string
	// Streams are its output files, by their names at home. They travel on their own.
	Streams []string
}

// tenancy is what other jobs mean for one folder.
type tenancy struct {
	streams map[string]bool
	here    []ActiveRun
	there   string
	// crowded says that some job may have a file there open before this exchange is over.
	crowded bool
	// uses is what the code of those jobs does, and of the fetch's own.
	uses func() jobcode.Uses
}

// mostRead bounds the jobs whose code is read for one exchange. Those of one folder are mostly alike.
const mostRead = 8

func (e *exchange) tenancy(ownLabels ...string) tenancy {
	t := tenancy{streams: map[string]bool{}, there: e.There}
	var tenants, readable []ActiveRun
	if e.peer.ActiveRuns != nil {
		tenants = e.peer.ActiveRuns()
	}
	for _, tenant := range tenants {
		for _, stream := range tenant.Streams {
			if name, inside := placement.Inside(e.submittedFrom, stream); inside {
				t.streams[name] = true
			}
		}
		isOwn := slices.Contains(ownLabels, tenant.Label)
		switch {
		case isOwn:
			readable = slices.Insert(readable, 0, tenant)
		case tenant.overlaps(e.There):
			readable, t.crowded = append(readable, tenant), true
			if !tenant.AtGate {
				t.here = append(t.here, tenant)
			}
		}
	}
	t.uses = sync.OnceValue(func() (all jobcode.Uses) {
		for _, tenant := range readable[:min(len(readable), mostRead)] {
			if tenant.Uses != nil {
				all = all.With(tenant.Uses())
			}
		}
		return all
	})
	return t
}

func (t ActiveRun) overlaps(there string) bool {
	return slices.ContainsFunc(t.Folders, func(folder string) bool {
		_, below := placement.Inside(there, folder)
		_, above := placement.Inside(folder, there)
		return below || above
	})
}

// begun leaves out the jobs that are only being let through their gates.
func (t tenancy) begun() tenancy {
	t.here = slices.DeleteFunc(slices.Clone(t.here), func(tenant ActiveRun) bool { return tenant.Began.IsZero() })
	return t
}

// anyRuns reports whether another job may still write.
func (t tenancy) anyRuns() bool {
	return slices.ContainsFunc(t.here, func(tenant ActiveRun) bool { return !tenant.Ended })
}

// mayOwn reports whether another job may have made a change of that time, and so will fetch it.
func (t tenancy) mayOwn(name string, changed time.Time) bool {
	return slices.ContainsFunc(t.here, func(tenant ActiveRun) bool {
		return !changed.Before(tenant.Began.Add(-clockSlack)) && slices.ContainsFunc(tenant.Folders, func(folder string) bool {
			_, inside := placement.Inside(folder, filepath.Join(t.there, name))
			return inside
		})
	})
}

// mayBeUsing reports whether a file that came home with another job's may belong to one that still runs.
func (t tenancy) mayBeUsing(name string, r record) bool {
	return r.Made != 0 && t.begun().mayOwn(name, time.Unix(r.Made, 0).Add(-clockSlack))
}
