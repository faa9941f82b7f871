package mirror

import (
	"path/filepath"
	"slices"
	"time"

	"jobrace/wrapper/internal/stage/jobcode"
)

const (
	// purgeAge is the least time for which sites let a file lie before they purge it.
	purgeAge = 7 * 24 * time.Hour
	// fewFiles is how many files a job is believed to remove without naming them.
	fewFiles = 10
)

// A loss is the exchanged names that the peer no longer has, with what tells a job's work from a purge's, a clean-up's
// or an unmounted disk's. Only the first may be repeated at home.
type loss struct {
	names   []string
	records map[string]record
	// there holds at least the nearest folder, or whatever has taken its place, above each name.
	there listing
	jobs  activeRuns
	// stirredUntil is how late a change of the folder can be jobrace's own, or that of a job that is not among those.
	stirredUntil time.Time
}

// split returns the names that a job has removed, and the others.
func (l loss) split() (removed, doubted []string) {
	var files, unnamed []string
	for _, name := range l.names {
		if r := l.records[name]; r.There.Kind != kindFolder {
			files = append(files, name)
			if !r.Removed && !l.jobs.mayBeUsing(name, r) && l.jobs.uses().Removes(name) != jobcode.Named {
				unnamed = append(unnamed, name)
			}
		}
	}
	if l.isWholesale(files, unnamed) {
		return nil, l.names
	}
	spared := map[string]bool{}
	spare := func(name string) {
		for ; name != "."; name = filepath.Dir(name) {
			spared[name] = true
		}
	}
	oldestLeft := l.oldestLeft()
	for _, name := range unnamed {
		if l.mayBePurged(name, oldestLeft) {
			spare(name)
		}
	}
	for _, name := range l.names {
		if !l.records[name].Removed && !l.wentWhileAJobRan(name) {
			spare(name)
		}
	}
	for _, name := range l.names {
		if spared[name] {
			doubted = append(doubted, name)
		} else {
			removed = append(removed, name)
		}
	}
	return removed, doubted
}

// isWholesale reports whether more has gone than the jobs' code accounts for: everything, code itself, or many files.
func (l loss) isWholesale(files, unnamed []string) bool {
	if len(unnamed) == 0 {
		return false
	}
	all := 0
	for _, r := range l.records {
		if r.There.exists() && r.There.Kind != kindFolder {
			all++
		}
	}
	cannotRemove := func(name string) bool { return l.jobs.uses().Removes(name) == jobcode.Unknown }
	isMany := len(unnamed) > fewFiles && (2*len(files) > all || slices.ContainsFunc(unnamed, cannotRemove))
	return isMany || len(files) == all || slices.ContainsFunc(unnamed, jobcode.IsCodeName)
}

func (l loss) oldestLeft() time.Time {
	gone, oldest := setOf(l.names), time.Now()
	for name, r := range l.records {
		if r.There.Kind == kindFile && !gone[name] && r.There.modified().Before(oldest) {
			oldest = r.There.modified()
		}
	}
	return oldest
}

// mayBePurged reports whether the file had lain on the peer for long, or went as a purge by age would take it:
// with all that are older.
func (l loss) mayBePurged(name string, oldestLeft time.Time) bool {
	r := l.records[name]
	if r.ThereChanged != 0 && time.Since(time.Unix(0, r.ThereChanged)) > purgeAge {
		return true
	}
	modified := r.There.modified()
	return r.There.Kind == kindFile && time.Since(modified) > purgeAge && modified.Before(oldestLeft) &&
		l.jobs.uses().Removes(name) == jobcode.Unknown
}

// wentWhileAJobRan goes by the folder that held the name.
// A disk that is unmounted leaves that as it was before any job.
func (l loss) wentWhileAJobRan(name string) bool {
	above := filepath.Dir(name)
	for above != "." && !l.there[above].exists() {
		above = filepath.Dir(above)
	}
	changed := l.there[above].changed
	return slices.ContainsFunc(l.jobs.here, func(t ActiveRun) bool {
		isLate := !t.Until.IsZero() && changed.After(t.Until.Add(clockSlack)) &&
			changed.After(l.stirredUntil.Add(clockSlack))
		return !changed.IsZero() && !changed.Before(t.Began.Add(-clockSlack)) && !isLate
	})
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
