package mirror

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"jobrace/shared/gate"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// An ActiveRun is a job that may have begun on a peer, and whose files are not home yet.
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
	// Unguarded is the attempt's folder of such a job if its gate asks nobody, as at a remote home. It may have begun.
	Unguarded string
	// Uses, which may be nil, reads its code.
	Uses func() jobcode.Uses
	// Folders are those that will be fetched for it, by their names on the peer. It has none on other peers.
	Folders []string
	// Expects, which may be nil, reports whether it is known to touch a name in its tree.
	Expects func(there string) bool
	// Streams are its output files, by their names at home. They travel on their own.
	Streams []string
}

// activeRuns is what other jobs mean for one folder.
type activeRuns struct {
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

func (e *exchange) activeRuns(ownLabels ...string) activeRuns {
	t := activeRuns{streams: map[string]bool{}, there: e.There}
	var runs, readable []ActiveRun
	if e.peer.ActiveRuns != nil {
		runs = e.peer.ActiveRuns()
	}
	for _, run := range runs {
		if began, found := e.overheard[run.Unguarded]; found {
			run.AtGate, run.Began = false, began
		}
		for _, stream := range run.Streams {
			if name, inside := placement.Inside(e.submittedFrom, stream); inside && !run.AtGate {
				t.streams[name] = true
			}
		}
		isOwn := slices.Contains(ownLabels, run.Label)
		switch {
		case isOwn:
			readable = slices.Insert(readable, 0, run)
		case run.overlaps(e.There):
			readable, t.crowded = append(readable, run), true
			if !run.AtGate {
				t.here = append(t.here, run)
			}
		}
	}
	t.uses = sync.OnceValue(func() (all jobcode.Uses) {
		for _, run := range readable[:min(len(readable), mostRead)] {
			if run.Uses != nil {
				all = all.With(run.Uses())
			}
		}
		return all
	})
	return t
}

// overhear finds out which unguarded jobs of the folder have begun. It is for an exchange that has met a change there,
// since the agent may be asleep, or be another process.
func (e *exchange) overhear(ctx context.Context) error {
	var attempts []string
	if e.peer.ActiveRuns != nil {
		for _, run := range e.peer.ActiveRuns() {
			if run.Unguarded != "" && run.overlaps(e.There) {
				attempts = append(attempts, run.Unguarded)
			}
		}
	}
	if attempts == nil {
		return nil
	}
	signals, err := gate.Observe(ctx, e.peer.Runner, attempts)
	e.overheard = map[string]time.Time{}
	for attempt, s := range signals {
		if s.Start == gate.Began {
			e.overheard[attempt] = s.StartedAt
		}
	}
	return err
}

func (t ActiveRun) overlaps(there string) bool {
	return slices.ContainsFunc(t.Folders, func(folder string) bool {
		_, below := placement.Inside(there, folder)
		_, above := placement.Inside(folder, there)
		return below || above
	})
}

// begun leaves out the jobs that are only being let through their gates.
func (t activeRuns) begun() activeRuns {
	t.here = slices.DeleteFunc(slices.Clone(t.here), func(run ActiveRun) bool { return run.Began.IsZero() })
	return t
}

// anyRuns reports whether another job may still write.
func (t activeRuns) anyRuns() bool {
	return slices.ContainsFunc(t.here, func(run ActiveRun) bool { return !run.Ended })
}

// mayOwn reports whether another job may have made a change of that time, and so will fetch it.
func (t activeRuns) mayOwn(name string, changed time.Time) bool {
	return slices.ContainsFunc(t.here, func(run ActiveRun) bool {
		hadBegun := !changed.Before(run.Began.Add(-clockSlack))
		return hadBegun && slices.ContainsFunc(run.Folders, func(folder string) bool {
			_, inside := placement.Inside(folder, filepath.Join(t.there, name))
			return inside
		})
	})
}

// expects reports whether a change of that time is to what another job is known to touch.
func (t activeRuns) expects(name string, changed time.Time) bool {
	return slices.ContainsFunc(t.here, func(run ActiveRun) bool {
		hadBegun := !changed.Before(run.Began.Add(-clockSlack))
		return hadBegun && run.Expects != nil && run.Expects(filepath.Join(t.there, name))
	})
}

// ownFolder returns the folder, within this one, that is mirrored for another job and will bring a change of that time.
func (t activeRuns) ownFolder(name string, changed time.Time) string {
	for _, run := range t.here {
		for _, folder := range run.Folders {
			own, inside := placement.Inside(t.there, folder)
			if inside && own != "." && placement.Holds(own, name) && !changed.Before(run.Began.Add(-clockSlack)) {
				return own
			}
		}
	}
	return ""
}

// mayBeUsing reports whether a file that came home with another job's may belong to one that still runs.
func (t activeRuns) mayBeUsing(name string, r record) bool {
	return r.Made != 0 && t.begun().mayOwn(name, time.Unix(r.Made, 0).Add(-clockSlack))
}
