package mirror

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"
)

// This file is what a send does differently while other jobs run in the peer's folder. A job that starts beside them
// should find what it would at home: their changes, and home's too.

// sendAppends extends the peer's files in place by what has been appended at home, since a rename would take them from
// under those jobs. It returns the names that are left to sort.
func (e *exchange) sendAppends(ctx context.Context, delta *Delta, names []string, others activeRuns) ([]string, error) {
	// A file that has grown by more is worth a transfer that the limits count, if no job has written to it there.
	const largestAppend = 64 << 20
	var grown []string
	e.locked(func() {
		for _, name := range names {
			ours, theirs, r := delta.home[name], delta.there[name], e.manifest.records[name]
			hasNothingNew := ours.stamp == r.Home && (r.Merge == nil || theirs.stamp == r.There)
			if ours.Kind != kindFile || theirs.Kind != kindFile || hasNothingNew {
				continue
			}
			hasGrown := ours.Size > r.Home.Size && (ours.Size-r.Home.Size < largestAppend || theirs.stamp != r.There)
			if r.Merge != nil || others.crowded && hasGrown {
				grown = append(grown, name)
			}
		}
	})
	grown = e.withoutCredentials(grown)
	merged := setOf(grown)
	if !e.isPreview {
		var err error
		if merged, err = e.passOnAppends(ctx, atHome, grown, others, nil); err != nil {
			return nil, FullOnPeer(err, e.There)
		}
	}
	if others.crowded || e.isPreview {
		return slices.DeleteFunc(names, func(name string) bool { return merged[name] }), nil
	}
	// With no job there, a whole copy can give the lines home's order.
	now, err := e.stat(ctx, grown)
	maps.Copy(delta.there, now)
	return names, err
}

// compareBesideMerges does not take the work of a merge for a stranger's change in a tree. A nested mirror may be in
// the middle of one, or an agent may have died there. It finishes such merges, and compares again.
func (e *exchange) compareBesideMerges(ctx context.Context, limits Limits) (*Delta, error) {
	for pass := 1; ; pass++ {
		began := time.Now().UnixNano()
		delta, err := e.compareStrictly(ctx, limits)
		if err != nil || e.scope == nil || pass == passes {
			return delta, err
		}
		var merging []string
		var isOutdated bool
		e.locked(func() {
			clear(e.neighbours)
			for _, name := range slices.Concat(delta.Theirs, delta.Differing) {
				r := e.latest(name)
				if r.Merge != nil && !e.rules.isIgnored(name) {
					merging = append(merging, name)
				}
				isOutdated = isOutdated || r.Renewed >= began
			}
		})
		merged, err := e.passOnAppends(ctx, atHome, e.withoutCredentials(merging), e.activeRuns(), nil)
		if err != nil || len(merged) == 0 && !isOutdated {
			return delta, FullOnPeer(err, e.There)
		}
	}
}

func (e *exchange) withoutCredentials(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		return e.rules.isCredential(name, localStamp(filepath.Join(e.Home, name)))
	})
}

// withoutRemovedByJobs leaves out the names that jobs there have removed, which sending would bring back.
// It needs the manifest's lock.
func (e *exchange) withoutRemovedByJobs(delta *Delta, names []string, others activeRuns) []string {
	if len(others.here) == 0 {
		return names
	}
	jobs := others
	jobs.here = slices.Clone(jobs.here)
	for i := range jobs.here {
		jobs.here[i].Began = cmp.Or(jobs.here[i].Began, time.Now().Add(-unheardFor))
	}
	// The jobs may have had their files from the mirror of a folder above or below.
	records := maps.Clone(e.manifest.records)
	for _, name := range names {
		if r := e.ownOrLatest(name); r.There.exists() {
			records[name] = r
		}
	}
	gone := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		r := records[name]
		return delta.there[name].exists() || !r.There.exists() || r.Home != delta.home[name].stamp
	})
	lost := loss{names: gone, records: records, there: delta.there, jobs: jobs}
	lost.stirredUntil = e.stirredUntil(gone, others)
	removed, _ := lost.split()
	isRemoved := setOf(removed)
	for _, name := range names {
		// What is to be copied needs its folders.
		if !isRemoved[name] && !delta.there[name].exists() {
			for above := filepath.Dir(name); isRemoved[above]; above = filepath.Dir(above) {
				delete(isRemoved, above)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		if r := records[name]; isRemoved[name] {
			r.Removed = true
			e.manifest.put(name, r)
		}
		return isRemoved[name]
	})
}

// ownOrLatest returns this mirror's record of a name that it has put there, or else a neighbour's.
// It needs the manifest's lock.
func (e *exchange) ownOrLatest(name string) record {
	if own := e.manifest.records[name]; own.There.exists() {
		return own
	}
	return e.latest(name)
}

// settleContests lets the later writer have the name, as on one disk. A job's file that loses is set aside, where the
// job can go on writing it, and comes home from there. A link holds nothing to lose.
func (e *exchange) settleContests(ctx context.Context, delta *Delta) error {
	if len(delta.contested) == 0 {
		return nil
	}
	lead, err := e.clockLead(ctx)
	if err != nil {
		return err
	}
	var files []string
	for _, name := range delta.contested {
		switch theirs := delta.there[name]; {
		case theirs.changed.Add(-lead).After(delta.home[name].changed):
		case theirs.Kind == kindLink:
			delta.Copy = append(delta.Copy, name)
		default:
			files = append(files, name)
		}
	}
	return e.compareContents(ctx, files, delta.there, func(name string, same bool) {
		if !same {
			delta.displaced = append(delta.displaced, name)
		}
	})
}
