package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A RefusedError says that the folder cannot be sent until the user does something.
type RefusedError struct{ Reason string }

func (e RefusedError) Error() string { return e.Reason }

// A Delta is what a send has to do.
type Delta struct {
	// Copy is in order, so that a folder comes before what it holds.
	Copy   []string
	Delete []string
	Bytes  int64
	// Theirs have changed on the peer alone, and Differing on both sides. Private stay home as credentials.
	Theirs, Differing, Private []string

	home, there listing
	// remoded holds the new modes of folders. private says that the copies must be their owner's alone.
	remoded map[string][2]uint32
	private bool
	// contested have changed at home, and there perhaps by a job that still runs.
	// displaced are those that must make way.
	contested, displaced []string
	// retyped says that a name to delete is to be copied afterwards, as a file in place of a folder or the reverse.
	retyped    bool
	unreadable []string
}

func (e *exchange) compare(ctx context.Context, limits Limits) (*Delta, error) {
	delta := &Delta{home: listing{}, remoded: map[string][2]uint32{}}
	tree := e.listTree(ctx)
	if err := e.walk(ctx, delta, limits); err != nil {
		return nil, err
	}
	removed := e.removed(delta.home)
	err := e.lookThere(ctx, delta, removed, tree)
	if err != nil {
		return nil, err
	}
	// A send of a folder above or below notes a file before it puts it there.
	clear(e.neighbours)
	if e.isChangedThere(delta) {
		if err := e.overhear(ctx); err != nil {
			return nil, err
		}
	}
	others := e.activeRuns()
	outdated := e.sortUnsent(delta, others)
	names := slices.DeleteFunc(e.unsettled(delta), func(name string) bool { return others.streams[name] })
	homeEntry := func(name string) entry { return delta.home[name] }
	if err := e.unmask(ctx, names, homeEntry, delta.there, false); err != nil {
		return nil, err
	}
	if names, err = e.sendAppends(ctx, delta, names, others); err != nil {
		return nil, err
	}
	var doubtful []string
	e.locked(func() {
		// What a fetch has brought since the walk began is the same on both sides, whatever the stamps say.
		skip := func(name string) bool { return others.streams[name] || e.manifest.fetchedAt[name] > e.fetchesBefore }
		e.sortRemoved(delta, slices.DeleteFunc(slices.Concat(removed, outdated), skip), others)
		doubtful = e.sortPresent(delta, e.withoutRemovedByJobs(delta, slices.DeleteFunc(names, skip), others), others)
		e.fetchesBefore = e.manifest.fetches
	})
	doubtful = append(doubtful, e.takeArriving(delta)...)
	// The peer may well have a credential of its own under the same name.
	for _, names := range []*[]string{&delta.Copy, &delta.Differing, &delta.contested, &doubtful} {
		*names = e.withhold(delta, *names)
	}
	if err := e.settleContests(ctx, delta); err != nil {
		return nil, err
	}
	for _, name := range delta.Copy {
		delta.Bytes += delta.home[name].Size
	}
	if err := e.withinLimits(delta.Copy, delta.home, limits); err != nil {
		return nil, err
	}
	if len(delta.Differing) > 0 && limits != (Limits{}) && e.scope == nil {
		return delta, nil
	}
	return delta, e.settleByContent(ctx, doubtful, delta)
}

// isChangedThere reports whether the peer lacks an exchanged name of home's, or has another version of it.
func (e *exchange) isChangedThere(delta *Delta) (changed bool) {
	e.locked(func() {
		for name := range delta.home {
			if was := e.ownOrLatest(name).There; was.exists() && was != delta.there[name].stamp {
				changed = true
				return
			}
		}
	})
	return changed
}

// takeArriving takes from the differing files those that another process may be bringing home. It returns the ones
// that have changed since the walk, which may be whole by now.
func (e *exchange) takeArriving(delta *Delta) (changed []string) {
	delta.Differing = slices.DeleteFunc(delta.Differing, func(name string) bool {
		file := filepath.Join(e.Home, name)
		if localStamp(e.set.unfinished(file)).exists() {
			return true
		}
		now := localStamp(file)
		if now == delta.home[name].stamp || now.Kind != kindFile || delta.there[name].Kind != kindFile {
			return false
		}
		changed = append(changed, name)
		return true
	})
	return changed
}

// unsettled returns home's names in order, but for the files that are in every way as they were last exchanged.
func (e *exchange) unsettled(delta *Delta) (names []string) {
	e.locked(func() {
		for name, ours := range delta.home {
			r, theirs := e.manifest.records[name], delta.there[name]
			now := exchanged(ours, theirs)
			now.Made, now.Sum, now.Renewed = r.Made, r.Sum, r.Renewed
			if ours.Kind != kindFile || r != now || ours.Size != theirs.Size ||
				e.scope != nil && slices.Contains(e.scope.Rewritten, name) {
				names = append(names, name)
			}
		}
	})
	slices.Sort(names)
	return names
}

// lookThere lists the peer's side.
func (e *exchange) lookThere(
	ctx context.Context, delta *Delta, removed []string, tree func() (listing, error),
) (err error) {
	if tree != nil {
		if delta.there, err = tree(); err != nil {
			return err
		}
		return e.keepInTree(ctx, delta)
	}
	names := slices.Concat([]string{"."}, slices.Sorted(maps.Keys(delta.home)), removed)
	if delta.there, err = e.stat(ctx, names); err != nil || e.scope != nil {
		return err
	}
	return e.guard(ctx, delta)
}

func isGone(err error) bool { return os.IsNotExist(err) || errors.Is(err, syscall.ENOTDIR) }

// removed returns the names that were exchanged and are no longer at home.
// One that is merely ignored is not among them.
func (e *exchange) removed(home listing) (names []string) {
	e.locked(func() {
		for name := range e.manifest.records {
			if !home[name].exists() && !e.scope.IsOthers(name) {
				names = append(names, name)
			}
		}
	})
	return slices.DeleteFunc(names, func(name string) bool {
		for above := filepath.Dir(name); above != "."; above = filepath.Dir(above) {
			if home[above].Kind == kindLink {
				return false
			}
		}
		_, err := os.Lstat(filepath.Join(e.Home, name))
		return !isGone(err)
	})
}

func (e *exchange) sortRemoved(delta *Delta, names []string, others activeRuns) {
	// A folder comes after what it held.
	slices.Sort(names)
	for _, name := range slices.Backward(slices.Compact(names)) {
		theirs := delta.there[name].stamp
		switch r := e.manifest.records[name].given(stamp{}, theirs); {
		case others.mayBeUsing(name, r) && theirs.exists():
		case theirs.exists() && theirs == r.There:
			delta.Delete = append(delta.Delete, name)
		case r.Got.exists() && others.crowded:
			// A fetch is bringing a later version than was listed, and nested mirrors go by this note.
		case !theirs.exists() || r.Got != theirs:
			e.manifest.forget(name)
		}
	}
}

// sortPresent returns the names that only their content can decide.
func (e *exchange) sortPresent(delta *Delta, names []string, others activeRuns) (doubtful []string) {
	for _, name := range names {
		ours, theirs, r := delta.home[name], delta.there[name], e.manifest.records[name]
		if r.Removed {
			r.Removed = false
			e.manifest.put(name, r)
		}
		switch {
		case !theirs.exists():
			// If it cannot be copied, its absence must not later pass for a job's doing.
			e.manifest.forget(name)
			delta.Copy = append(delta.Copy, name)
			continue
		case ours.stamp == theirs.stamp && theirs.unmapped:
			delta.Copy = append(delta.Copy, name)
			continue
		case ours.Kind != kindFile && ours.stamp == theirs.stamp:
			same := record{Home: ours.stamp, There: ours.stamp, Made: r.Made, Inode: theirs.inode, Modes: r.Modes}
			if others.begun().mayOwn(name, theirs.changed) && r.Inode != 0 {
				// A job may have put another folder in its place, which its fetch must notice.
				same.Inode = r.Inode
			}
			if ours.Kind == kindFolder {
				same = delta.sortModes(name, same)
			}
			e.manifest.put(name, same)
			continue
		case ours.Kind == kindFolder && theirs.linksFolder && e.scope == nil &&
			theirs.stamp != r.There && !isNewLink(r, theirs, name, others):
			// The user keeps this folder elsewhere on the peer.
			e.manifest.put(name, record{Home: ours.stamp, There: ours.stamp, ThereChanged: theirs.changed.UnixNano()})
			continue
		}
		sameAtHome, sameThere := e.unchanged(name, ours.stamp, theirs.stamp)
		sameShape := (ours.Kind == kindFolder) == (theirs.Kind == kindFolder)
		switch {
		case sameThere && r.Merge == nil && (e.lacksRewriting(name, theirs) || e.cannotMerge(name, r, others)):
			delta.Copy = append(delta.Copy, name)
		case sameAtHome && sameThere && (r.Merge == nil || others.crowded):
			e.adopt(name, ours, theirs)
		case sameThere && sameShape:
			delta.Copy = append(delta.Copy, name)
		case sameThere:
			delta.Delete, delta.retyped = append(delta.Delete, name), true
		case sameAtHome && others.mayOwn(name, theirs.changed):
		case sameShape && (e.isDerived || e.scope != nil && sameAtHome && theirs.Kind == kindLink):
			delta.Copy = append(delta.Copy, name)
		case sameAtHome && sameShape:
			delta.Theirs = append(delta.Theirs, name)
		case sameShape && r.Merge == nil && others.mayOwn(name, theirs.changed):
			delta.contested = append(delta.contested, name)
		case ours.Kind == kindFile && theirs.Kind == kindFile && ours.Size == theirs.Size:
			doubtful = append(doubtful, name)
		default:
			delta.Differing = append(delta.Differing, name)
		}
	}
	return doubtful
}

// isNewLink reports whether a job that still runs may have put a link in the place of an exchanged folder.
func isNewLink(r record, link entry, name string, others activeRuns) bool {
	return r.There.Kind == kindFolder && !r.isLinkedFolder() && others.begun().mayOwn(name, link.changed)
}

// settleByContent records the files that are the same on both sides, and counts the others as differing.
func (e *exchange) settleByContent(ctx context.Context, names []string, delta *Delta) error {
	err := e.compareContents(ctx, names, delta.there, func(name string, same bool) {
		if same {
			e.manifest.put(name, exchanged(delta.home[name], delta.there[name]))
		} else {
			delta.Differing = append(delta.Differing, name)
		}
	})
	slices.Sort(delta.Differing)
	return err
}

// compareStrictly leaves the job no version but home's. In a tree the peer's makes way. Elsewhere it is the user's own
// file, and the folder is refused.
func (e *exchange) compareStrictly(ctx context.Context, limits Limits) (*Delta, error) {
	delta, err := e.compare(ctx, limits)
	if err != nil || e.scope != nil {
		return delta, err
	}
	if e.peer.MustMatch {
		delta.Differing = append(delta.Differing, delta.Theirs...)
	}
	if len(delta.Differing) == 0 {
		return delta, nil
	}
	return nil, RefusedError{fmt.Sprintf("%s differs from the version there, which jobrace did not put there; "+
		"choose with `jobrace sync --prefer home` or `--prefer peer`", firstOf(e.Home, delta.Differing))}
}
