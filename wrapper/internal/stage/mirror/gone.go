package mirror

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// findGone returns the exchanged names that the peer no longer has as what they were. It reads the folders that have
// changed, since a name that merely cannot be examined, on a failing disk for one, must not pass for removed.
func (f *fetch) findGone(ctx context.Context) (gone []string, err error) {
	searched := map[string]bool{}
	for name := range f.before {
		folder := filepath.Dir(name)
		searched[folder] = folder == "." || f.changes[folder].Kind == kindFolder
	}
	maps.DeleteFunc(searched, func(_ string, changed bool) bool { return !changed })
	if len(searched) == 0 {
		return nil, nil
	}
	const list = `find "$@" -ignore_readdir_race -mindepth 1 -maxdepth 1 -printf '%p\0'`
	output, err := f.run(ctx, remote.Command{
		Script: "xargs -0 sh -c " + shell.Quote(list) + " find",
		Stdin:  strings.NewReader(nameList(slices.Collect(maps.Keys(searched)))), Patience: slowCommand,
	})
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for name := range strings.SplitSeq(output, "\x00") {
		present[filepath.Clean(name)] = true
	}
	isMissed := func(name string) bool { return searched[filepath.Dir(name)] && !present[name] || f.isRetyped(name) }
	isAnyGone := false
	for name := range f.before {
		if isAnyGone = isMissed(name); isAnyGone {
			break
		}
	}
	if !isAnyGone {
		return nil, nil
	}
	isGone := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(f.before)) {
		isGone[name] = isGone[filepath.Dir(name)] || isMissed(name)
		if isGone[name] {
			gone = append(gone, name)
		}
	}
	return gone, nil
}

// isRetyped reports whether a folder has taken the place of something else, or the reverse.
func (f *fetch) isRetyped(name string) bool {
	was, is := f.before[name].There, f.changes[name]
	isLinkedFolder := is.linksFolder && f.before[name].isLinkedFolder()
	return was.exists() && is.exists() && (was.Kind == kindFolder) != (is.Kind == kindFolder) && !isLinkedFolder
}

// followRemovals repeats the job's renames at home, and notes what is to be deleted.
func (f *fetch) followRemovals(ctx context.Context) error {
	// What has changed since the job's end may be the work of one whose start is not known yet.
	for _, theirs := range f.changes {
		if theirs.changed.After(f.job.Ended.Add(sharedSlack)) {
			if err := f.overhear(ctx); err != nil {
				return err
			}
			break
		}
	}
	// Only what was there at the job's start can have been removed by it, and only a send sees to that.
	if !f.isSent || f.only != "." {
		return nil
	}
	gone, err := f.findGone(ctx)
	if err != nil {
		return err
	}
	movedFolders, err := f.followFolders(gone)
	if err != nil {
		return err
	}
	if movedFolders {
		f.before = f.exchangedRecords()
		if gone, err = f.findGone(ctx); err != nil {
			return err
		}
	}
	movedFiles, err := f.followRenames(gone)
	if err != nil {
		return err
	}
	if movedFiles {
		f.before = f.exchangedRecords()
		if gone, err = f.findGone(ctx); err != nil {
			return err
		}
	}
	isUnsent := f.leavesOut(f.sendRules, f.rules.isEnvironmentAtHome)
	gone = slices.DeleteFunc(gone, func(name string) bool {
		return isUnsent(name, f.before[name].There.Kind == kindFolder) || f.isDatabaseInUse(name)
	})
	var doubted []string
	lost := loss{names: gone, records: f.withoutEarly(), there: f.changes}
	// In this order, a job whose start is heard of meanwhile counts one way or the other.
	f.locked(func() { lost.stirredUntil = f.stirredUntil(gone, f.activeRuns(f.labels...)) })
	lost.jobs = f.activeRunsWith(f.job)
	f.removed, doubted = lost.split()
	f.locked(func() {
		for _, name := range f.removed {
			if r := f.manifest.records[name]; r.There == f.before[name].There {
				r.Removed = true
				f.manifest.put(name, r)
			}
		}
		for _, name := range doubted {
			f.manifest.forget(name)
		}
	})
	f.spared = slices.DeleteFunc(doubted, func(name string) bool {
		found := localStamp(filepath.Join(f.Home, name))
		return !found.exists() || found.Kind == kindFolder
	})
	// What something else has replaced must be out of its way.
	return f.remove(func(name string) bool {
		for ; name != "."; name = filepath.Dir(name) {
			if f.isRetyped(name) {
				return true
			}
		}
		return false
	})
}

// remove deletes at home the chosen ones of the names that the job removed. A file must be as it was last exchanged,
// and is kept for a week. A folder must be empty.
func (f *fetch) remove(chosen func(name string) bool) (err error) {
	for _, name := range slices.Backward(f.removed) {
		if chosen(name) && err == nil {
			f.locked(func() { err = f.removeOne(name) })
		}
	}
	f.removed = slices.DeleteFunc(f.removed, chosen)
	return err
}

// removeOne needs the manifest's lock.
func (f *fetch) removeOne(name string) error {
	r, full := f.manifest.records[name], filepath.Join(f.Home, name)
	// A send may have put the name there again.
	if !r.Removed || !f.liesInFolders(name) {
		return nil
	}
	f.set.naming.Lock()
	defer f.set.naming.Unlock()
	ours := localStamp(full)
	isAsExchanged, _ := f.unchanged(name, ours, stamp{})
	switch {
	case !ours.exists():
	case !isAsExchanged:
		f.outlived = append(f.outlived, name)
	case ours.Kind == kindFolder:
		if children, _ := os.ReadDir(full); len(children) == 1 && children[0].Name() == bytecodeCache {
			_ = os.RemoveAll(filepath.Join(full, bytecodeCache))
		}
		if os.Remove(full) != nil && len(f.outlived) == 0 {
			f.outlived = append(f.outlived, name)
		}
	default:
		if err := f.keep(full, false); err != nil {
			return err
		}
		if err := os.Remove(full); err != nil {
			f.outlived = append(f.outlived, name)
		}
	}
	f.manifest.forget(name)
	f.manifest.noteFetched(name)
	return nil
}

// liesInFolders reports whether nothing but folders stands at home above a name, so that no link leads elsewhere.
func (e *exchange) liesInFolders(name string) bool {
	for above := filepath.Dir(name); above != "."; above = filepath.Dir(above) {
		if found := localStamp(filepath.Join(e.Home, above)); found.exists() && found.Kind != kindFolder {
			return false
		}
	}
	return true
}
