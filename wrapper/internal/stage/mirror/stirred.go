package mirror

import (
	"math"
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

// stirredUntil returns until when the peer's folder may have been changed by an exchange, also of a folder above or
// below it, or by a job whose start has not been heard of. It needs the manifest's lock.
func (e *exchange) stirredUntil(others activeRuns) time.Time {
	if slices.ContainsFunc(others.here, func(run ActiveRun) bool { return run.Began.IsZero() }) {
		return time.Now().Add(unheardFor)
	}
	times := []time.Time{e.savedAt}
	for _, r := range e.manifest.records {
		if r.Sent.exists() {
			times[0] = e.savedAt.Add(unheardFor)
			break
		}
	}
	for _, stored := range e.set.mirrors.Range {
		m := stored.(*mirror)
		there := m.manifest.header.Folder.There
		isNested := placement.Holds(there, e.There) || placement.Holds(e.There, there)
		if isNested && m.manifest.header.Peer == e.peer.Identity {
			times = append(times, time.Unix(0, m.stirredUntil.Load()))
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
