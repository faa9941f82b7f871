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
	"jobrace/wrapper/internal/stage/placement"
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
	output, err := f.run(ctx, remote.Command{
		Script: "xargs -0 sh -c " + shell.Quote(`find "$@" -mindepth 1 -maxdepth 1 -printf '%p\0'`) + " find",
		Stdin:  strings.NewReader(nameList(slices.Collect(maps.Keys(searched)))), Patience: slowCommand,
	})
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for name := range strings.SplitSeq(output, "\x00") {
		present[filepath.Clean(name)] = true
	}
	isGone := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(f.before)) {
		folder := filepath.Dir(name)
		isGone[name] = isGone[folder] || searched[folder] && !present[name] || f.isRetyped(name)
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
	// Only what was there at the job's start can have been removed by it, and only a send sees to that.
	if !f.isSent || f.only != "." {
		return nil
	}
	gone, err := f.findGone(ctx)
	if err != nil {
		return err
	}
	if renamed, err := f.followRenames(gone); err != nil {
		return err
	} else if renamed {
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
	f.removed, doubted = loss{names: gone, records: f.before, there: f.changes, jobs: f.tenancyWith(f.job), judgedUntil: f.savedAt}.split()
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

// followRenames finds each file that has gone under its new name, by its inode, and so spares it the trip.
// A folder that has gone with it is renamed whole, with what the peer never had of it.
func (f *fetch) followRenames(gone []string) (renamed bool, err error) {
	byInode, isGone, isLeftOut := map[uint64]string{}, setOf(gone), f.leavesOut(f.rules, f.isEnvironment)
	for name, theirs := range f.changes {
		byInode[theirs.inode] = name
	}
	for _, from := range gone {
		r := f.before[from]
		to, found := byInode[r.Inode]
		if !found || r.Inode == 0 || r.There.Kind != kindFile || f.changes[to].stamp != r.There || r.Merge != nil {
			continue
		}
		if localStamp(filepath.Join(f.Home, from)) != r.Home || isLeftOut(to, false) {
			continue
		}
		for filepath.Base(from) == filepath.Base(to) && isGone[filepath.Dir(from)] && f.before[filepath.Dir(from)].Inode == f.changes[filepath.Dir(to)].inode {
			from, to = filepath.Dir(from), filepath.Dir(to)
		}
		done, err := f.rename(from, to)
		if renamed = renamed || done; err != nil {
			return renamed, err
		}
	}
	return renamed, nil
}

// rename does nothing if the new name is taken at home, or on another disk. The file is then fetched and deleted as any other.
func (f *fetch) rename(from, to string) (done bool, err error) {
	if !f.liesInFolders(from) || !f.liesInFolders(to) || localStamp(filepath.Join(f.Home, to)).exists() {
		return false, nil
	}
	if _, err := f.makeFolder(filepath.Dir(to)); err != nil {
		return false, err
	}
	f.locked(func() {
		if done = os.Rename(filepath.Join(f.Home, from), filepath.Join(f.Home, to)) == nil; !done {
			return
		}
		moved := []string{from}
		if f.before[from].There.Kind == kindFolder {
			moved = slices.Collect(maps.Keys(f.manifest.records))
		}
		for _, name := range moved {
			if rest, inside := placement.Inside(from, name); inside {
				r := f.manifest.records[name]
				if r.Removed = false; rest == "." && r.There.Kind == kindFile {
					r.HomeChanged, r.ThereChanged = localEntry(filepath.Join(f.Home, to)).changed.UnixNano(), f.changes[to].changed.UnixNano()
				}
				f.manifest.put(filepath.Join(to, rest), r)
				f.manifest.forget(name)
				f.manifest.noteFetched(name)
				f.manifest.noteFetched(filepath.Join(to, rest))
			}
		}
	})
	return done, nil
}

// remove deletes at home the chosen ones of the names that the job removed. A file must be as it was last exchanged, and
// is kept for a week. A folder must be empty.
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
