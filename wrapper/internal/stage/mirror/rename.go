package mirror

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"jobrace/wrapper/internal/stage/placement"
)

// followFolders finds each folder under its new name, by its inode, and renames it whole, with what the peer never
// had of it. Its old name may be in use again.
func (f *fetch) followFolders(gone []string) (renamed bool, err error) {
	var waiting []renaming
	byInode, isGone, isLeftOut := f.namesByInode(), setOf(gone), f.leavesOut(f.rules, f.isEnvironment)
	for _, from := range slices.Sorted(maps.Keys(f.before)) {
		r, now := f.before[from], f.changes[from]
		to, found := byInode[r.Inode]
		hasLeft := isGone[from] || now.exists() && now.inode != r.Inode
		if !found || !hasLeft || r.There.Kind != kindFolder || r.isLinkedFolder() || f.before[to].Inode == r.Inode {
			continue
		}
		isAtHome := localStamp(filepath.Join(f.Home, from)).Kind == kindFolder
		if isAtHome && f.isSameFolder(from, to) && !isLeftOut(to, true) {
			waiting = append(waiting, renaming{from, to})
		}
	}
	// One rename may free the name for another, as when numbered folders are shifted.
	for i := 0; i < len(waiting); i++ {
		m := waiting[i]
		done, err := f.rename(m.from, m.to)
		if err != nil {
			return renamed, err
		}
		if done {
			waiting, i, renamed = m.appliedTo(slices.Delete(waiting, i, i+1)), -1, true
		}
	}
	// All are listed first, or two folders that have changed places would hand the same files back.
	children := map[string][]os.DirEntry{}
	for _, m := range waiting {
		children[m.from], _ = os.ReadDir(filepath.Join(f.Home, m.from))
	}
	for _, m := range waiting {
		f.moveUnsent(m, children[m.from])
	}
	return renamed, nil
}

type renaming struct{ from, to string }

// appliedTo returns what is left to do of other renamings, once this one is done.
func (m renaming) appliedTo(others []renaming) (left []renaming) {
	for _, other := range others {
		if rest, inside := placement.Inside(m.from, other.from); inside {
			other.from = filepath.Join(m.to, rest)
		}
		if other.from != other.to {
			left = append(left, other)
		}
	}
	return left
}

func (f *fetch) namesByInode() map[uint64]string {
	names := map[uint64]string{}
	for name, theirs := range f.changes {
		names[theirs.inode] = name
	}
	delete(names, 0)
	return names
}

// isSameFolder tells a folder that was renamed from a new one that was given a deleted one's inode.
func (f *fetch) isSameFolder(from, to string) bool {
	folder := f.changes[to]
	if folder.Kind != kindFolder || folder.linksFolder || to == "." {
		return false
	}
	if folder.modified.Before(f.job.Began) {
		return true
	}
	for name, r := range f.before {
		rest, inside := placement.Inside(from, name)
		if !inside || r.There.Kind != kindFile {
			continue
		}
		if now := f.changes[filepath.Join(to, rest)]; now.inode == r.Inode && now.stamp == r.There {
			return true
		}
	}
	return false
}

// moveUnsent is for a folder whose new name is taken at home. What the peer had of it is fetched and deleted as usual.
func (f *fetch) moveUnsent(m renaming, children []os.DirEntry) {
	from, to := filepath.Join(f.Home, m.from), filepath.Join(f.Home, m.to)
	if !f.liesInFolders(filepath.Join(m.from, "x")) || !f.liesInFolders(filepath.Join(m.to, "x")) {
		return
	}
	f.locked(func() {
		for _, child := range children {
			name, target := filepath.Join(m.from, child.Name()), filepath.Join(to, child.Name())
			isUnsent := !f.manifest.records[name].There.exists() && !f.changes[name].exists()
			if isUnsent && !localStamp(target).exists() {
				_ = os.Rename(filepath.Join(from, child.Name()), target)
			}
		}
		// No later fetch may take this for another rename.
		for _, name := range []string{m.from, m.to} {
			if r, known := f.manifest.records[name]; known && f.changes[name].Kind == kindFolder {
				r.Inode = f.changes[name].inode
				f.manifest.put(name, r)
			}
		}
	})
}

// followRenames finds each file that has gone under its new name, by its inode, and so spares it the trip.
func (f *fetch) followRenames(gone []string) (renamed bool, err error) {
	byInode, isLeftOut := f.namesByInode(), f.leavesOut(f.rules, f.isEnvironment)
	for _, from := range gone {
		r := f.before[from]
		to, found := byInode[r.Inode]
		if !found || r.There.Kind != kindFile || f.changes[to].stamp != r.There || r.Merge != nil {
			continue
		}
		if localStamp(filepath.Join(f.Home, from)) != r.Home || isLeftOut(to, false) {
			continue
		}
		done, err := f.rename(from, to)
		if err != nil {
			return renamed, err
		}
		renamed = renamed || done
	}
	return renamed, nil
}

// rename does nothing if the new name is taken at home, or on another disk.
// The file is then fetched and deleted as any other.
func (f *fetch) rename(from, to string) (done bool, err error) {
	if !f.liesInFolders(from) || !f.liesInFolders(to) || localStamp(filepath.Join(f.Home, to)).exists() ||
		f.isBarred(to) {
		return false, nil
	}
	if _, err := f.makeFolder(filepath.Dir(to)); err != nil {
		return false, err
	}
	f.locked(func() {
		done = os.Rename(filepath.Join(f.Home, from), filepath.Join(f.Home, to)) == nil
		if !done {
			return
		}
		moved := []string{from}
		if f.manifest.records[from].There.Kind == kindFolder {
			moved = slices.Collect(maps.Keys(f.manifest.records))
		}
		for _, name := range moved {
			if rest, inside := placement.Inside(from, name); inside {
				r := f.manifest.records[name]
				r.Removed = false
				if rest == "." && r.There.Kind == kindFile {
					r.HomeChanged = localEntry(filepath.Join(f.Home, to)).changed.UnixNano()
					r.ThereChanged = f.changes[to].changed.UnixNano()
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
