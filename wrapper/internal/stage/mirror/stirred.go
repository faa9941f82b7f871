package mirror

import (
	"math"
	"path/filepath"
	"slices"
	"time"

	"jobrace/wrapper/internal/stage/placement"
)

// A folder's change time tells only of its last change. If that is after a job's end, it is a sign of a clean-up only
// if neither a send nor another job can have made it.

// unheardFor is how long a job, or a command whose agent has died, can be at work on a peer without news of it.
const unheardFor = 10 * time.Minute

// stir notes that a send changes the peer's folder, until done is called.
func (e *exchange) stir() (done func()) {
	e.mirror.stirredUntil.Store(math.MaxInt64)
	return func() { e.mirror.stirredUntil.Store(time.Now().UnixNano()) }
}

// stirredUntil returns until when the peer's folders that hold the names may have been changed by an exchange of any
// mirror, in any process, or by a job whose start has not been heard of. It needs the manifest's lock.
func (e *exchange) stirredUntil(names []string, others activeRuns) time.Time {
	if slices.ContainsFunc(others.here, func(run ActiveRun) bool { return run.Began.IsZero() }) {
		return time.Now().Add(unheardFor)
	}
	times := []time.Time{lastChange(e.manifest.records, e.savedAt), time.Unix(0, e.mirror.stirredUntil.Load())}
	holders, seen := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		holders[filepath.Join(e.Home, filepath.Dir(name))] = true
	}
	for _, name := range names {
		folder := placement.Prefix{Home: filepath.Join(e.Home, name), There: filepath.Join(e.There, name)}
		for folder.Home != "/" && folder.There != "/" && !seen[filepath.Dir(folder.Home)] {
			folder = placement.Prefix{Home: filepath.Dir(folder.Home), There: filepath.Dir(folder.There)}
			seen[folder.Home] = true
			file := e.set.manifestFile(e.peer.Identity, folder)
			if m, known := e.set.mirrors.Load(file); known {
				times = append(times, time.Unix(0, m.(*mirror).stirredUntil.Load()))
			}
			delete(e.neighbours, folder)
			records := e.neighbour(folder)
			for theirs := range records {
				if holders[folder.Home] || holders[filepath.Join(folder.Home, filepath.Dir(theirs))] {
					times = append(times, lastChange(records, localStamp(file).modified()))
					break
				}
			}
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// lastChange returns how late a mirror may have changed the peer's folder, by its records and when they were saved.
func lastChange(records map[string]record, savedAt time.Time) time.Time {
	for _, r := range records {
		if r.Sent.exists() {
			return savedAt.Add(unheardFor)
		}
	}
	return savedAt
}
