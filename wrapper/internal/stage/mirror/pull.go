package mirror

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"jobrace/shared/pause"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// A Depth is how much a pull brings.
type Depth int

const (
	// Growing is the small files that have been seen to grow. It replaces nothing that home had.
	Growing Depth = iota
	// SoFar is all but markers, databases and what the job has renamed. It deletes nothing.
	SoFar
	// Everything is for a job that says that its files are ready for others. It follows renames and deletions.
	Everything
)

// A Wish says what a pull is to bring.
type Wish struct {
	Depth
	// Names, if there are any, are the only files and folders.
	Names []string
	// Every, if it is set, is for how long one walk of the folder serves all pulls.
	Every time.Duration
	// Asked, if it is set, lets any walk serve that has begun since.
	Asked time.Time
}

// Pulled says what a pull did, by names at home.
type Pulled struct {
	// Left have changed there, and must wait for the job's end or for a later pull.
	Brought, Left []string
	// Remarks are what the user should know, as after a fetch.
	Remarks []string
}

const (
	// largestGrowing bounds the files that come home by themselves, and largestUnfinished those that are copied while
	// they are written.
	largestGrowing, largestUnfinished = 32 << 20, 512 << 20
	// A version that was written in place counts as whole after shortRest, or after longRest if it is smaller than the
	// one that it would replace.
	shortRest, longRest = 5 * time.Second, time.Minute
)

// Pull brings home files of a run that goes on. It makes no conflict copy, and leaves the run's Fetch the same result
// to give.
func (s *Set) Pull(ctx context.Context, peer Peer, folder placement.Folder, run Run, wish Wish) (Pulled, error) {
	m, began := s.mirror(peer, folder.Prefix), time.Now()
	if wish.Depth == Growing && !m.watch.takeRound(wish.Every) {
		return Pulled{}, nil
	}
	// The slot comes first, so that no fetch waits for a pull that itself waits.
	release, err := peer.takeSlot(ctx)
	if err != nil {
		return Pulled{}, err
	}
	defer release()
	if err := acquire(ctx, m.fetching); err != nil {
		return Pulled{}, err
	}
	defer m.fetching.Release(1)
	if wish.Depth == Growing {
		defer m.watch.charge(time.Now())
	}
	p := &pull{fetch: s.beginFetch(ctx, peer, folder, run), Wish: wish, watch: &m.watch, began: began}
	p.job, p.job.Ended, p.job.Streams, p.labels, p.admits = run, time.Time{}, nil, []string{run.Label}, p.admit
	err = errors.Join(p.bringHome(ctx), p.save())
	p.remarkOnRemovals()
	p.Remarks = p.remarks
	return p.Pulled, fullAtHome(err, p.Home)
}

// A pull is a fetch whose job's Ended is the time of the latest look at the peer.
type pull struct {
	*fetch
	Wish
	Pulled
	watch *watch
	jobs  activeRuns
	began time.Time
}

func (p *pull) bringHome(ctx context.Context) error {
	p.before = p.exchangedRecords()
	if err := p.list(ctx); err != nil || p.changes == nil {
		return err
	}
	p.jobs = p.activeRuns(p.labels...)
	p.readEarly()
	if p.Depth == Everything {
		if err := p.reviewEarly(ctx); err != nil {
			return err
		}
		if err := p.followRemovals(ctx); err != nil {
			return err
		}
	} else {
		p.missDeleted()
		p.leaveRenamed()
	}
	names, err := p.choose(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(names), isMarker)
	if err := p.bring(ctx, others); err != nil || p.Depth != Everything {
		return err
	}
	if err := p.remove(func(string) bool { return true }); err != nil {
		return err
	}
	if p.followModes(); p.Left != nil {
		return nil
	}
	return p.bring(ctx, slices.DeleteFunc(names, func(name string) bool { return !isMarker(name) }))
}

func (p *pull) isWished(name string) bool {
	return len(p.Names) == 0 || slices.ContainsFunc(p.Names, func(wished string) bool {
		return wished == "." || placement.Holds(wished, name)
	})
}

func (p *pull) leave(name string) {
	if p.Depth != Growing && p.isWished(name) {
		p.Left = append(p.Left, filepath.Join(p.Home, name))
	}
}

// leaveRenamed keeps the names free that the fetch will need to repeat the job's renames.
func (p *pull) leaveRenamed() {
	byInode, isRenamed := p.namesByInode(), map[string]bool{}
	for from, r := range p.withoutEarly() {
		switch to, found := byInode[r.Inode]; {
		case !found || p.before[to].Inode == r.Inode:
		case r.There.Kind == kindFolder && p.isSameFolder(from, to):
			isRenamed[from], isRenamed[to] = true, true
			p.leave(to)
		case r.There.Kind == kindFile && p.changes[to].stamp == r.There:
			isRenamed[to] = true
			p.leave(to)
		}
	}
	maps.DeleteFunc(p.changes, func(name string, _ entry) bool {
		for name != "." && !isRenamed[name] {
			name = filepath.Dir(name)
		}
		return name != "."
	})
}

// choose returns the changes that are wished for, in the order in which they were made.
func (p *pull) choose(ctx context.Context) ([]string, error) {
	all, chosen := p.changes, listing{}
	for name := range all {
		isOthers := p.jobs.streams[name] || p.scope.IsOthers(name)
		if p.isWished(name) && !isOthers && (p.Depth != Growing || p.isGrowing(name)) {
			chosen[name] = all[name]
		}
	}
	p.changes = chosen
	names, err := p.wanted(ctx)
	maps.Copy(all, p.changes)
	p.changes = all
	if names = p.unexchanged(names); p.Depth != Growing {
		names = p.withoutOthers(names)
	}
	return slices.DeleteFunc(names, p.isBarred), err
}

// bring sorts the names by what home has of them.
func (p *pull) bring(ctx context.Context, names []string) error {
	if err := p.lookAtRest(ctx, names); err != nil {
		return err
	}
	names = p.unexchanged(names)
	had := map[string]stamp{}
	var shared []string
	names = slices.DeleteFunc(names, func(name string) bool {
		ours, theirs := localStamp(filepath.Join(p.Home, name)), p.changes[name]
		if !p.liesInFolders(name) || ours.exists() && (ours.Kind == kindFolder) != (theirs.Kind == kindFolder) {
			p.leave(name)
			return true
		}
		if r := p.record(name); theirs.Kind == kindFile && (r.Merge != nil || ours != r.Home) {
			shared = append(shared, name)
		}
		had[name] = ours
		return ours.Kind == kindFolder
	})
	if err := p.noteEarly(names, p.Depth == Everything); err != nil {
		return err
	}
	unmerged, err := p.fetchAppends(ctx, slices.Clone(shared), false)
	if err != nil {
		return err
	}
	isShared, isUnmerged := setOf(shared), setOf(unmerged)
	rest := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return isShared[name] && !isUnmerged[name]
	})
	if err := p.copy(ctx, rest); err != nil {
		return err
	}
	isLeft := setOf(p.unexchanged(rest))
	for _, name := range names {
		switch full := filepath.Join(p.Home, name); {
		case p.changes[name].Kind == kindFolder:
		case localStamp(full) != had[name]:
			p.Brought = append(p.Brought, full)
		case isLeft[name]:
			p.leave(name)
		}
	}
	return nil
}

func (p *pull) record(name string) (r record) {
	p.locked(func() { r = p.latest(name) })
	return r
}

// lookAtRest looks at the names afresh, and gives a version that is new the time to show that it is whole.
func (p *pull) lookAtRest(ctx context.Context, names []string) error {
	if err := p.look(ctx, names); err != nil || p.Depth != SoFar || p.Every != 0 {
		return err
	}
	isFresh := func(name string) bool {
		ours := localStamp(filepath.Join(p.Home, name))
		return ours.Kind == kindFile && !p.open[name] && !p.isAtRest(name) && p.size(name) >= ours.Size &&
			!p.watch.growing[name] && !p.isAppendedTo(name)
	}
	if !slices.ContainsFunc(names, isFresh) {
		return nil
	}
	pause.For(ctx, shortRest)
	return p.look(ctx, names)
}

// copy takes a snapshot of each file that may be growing, and downloads the others together.
func (p *pull) copy(ctx context.Context, names []string) error {
	var growing, resting []string
	for _, name := range names {
		ours, isFile := localStamp(filepath.Join(p.Home, name)), p.changes[name].Kind == kindFile
		mayGrow := isFile && ours.Kind == kindFile && ours.Size < p.size(name)
		switch {
		case ours.exists() && p.Depth != Everything && !p.isAsExchanged(name):
			p.watch.refuse(name)
		case !isFile:
			resting = append(resting, name)
		case ours.exists() && !mayGrow && !p.mayReplace(name):
		case p.Depth == Growing, p.size(name) <= largestGrowing && (mayGrow || p.isAppendedTo(name)):
			growing = append(growing, name)
		case p.isAtRest(name) || p.size(name) <= largestGrowing && !p.open[name]:
			resting = append(resting, name)
		default:
			growing = append(growing, name)
		}
	}
	p.restless = nil
	if err := p.download(ctx, resting); err != nil {
		return err
	}
	for _, name := range p.restless {
		p.open[name] = true
	}
	return p.snapshots(ctx, slices.DeleteFunc(append(growing, p.restless...), func(name string) bool {
		return p.changes[name].Kind != kindFile || p.size(name) > largestUnfinished
	}))
}

func (p *pull) isAppendedTo(name string) bool {
	return p.Depth != Everything && p.jobs.uses().Appends(name) == jobcode.Named
}

func (p *pull) isAsExchanged(name string) (is bool) {
	ours := localEntry(filepath.Join(p.Home, name))
	p.locked(func() {
		is, _ = p.unchanged(name, ours.stamp, p.changes[name].stamp)
		is = is && p.manifest.records[name].Merge == nil
	})
	return is || p.isSuperseded(name, ours)
}

// hasRested reports whether a file is seen to be finished, or nothing has written it for a while.
// One that was renamed into place, or given its time or mode, has changed later than its content.
func (p *pull) hasRested(name string, rest time.Duration) bool {
	theirs := p.changes[name]
	isFinished := p.Depth == Everything || theirs.Size > 0 && theirs.changed.After(theirs.modified)
	return !p.open[name] && (isFinished || p.job.Ended.Sub(theirs.changed) >= rest)
}

func (p *pull) isAtRest(name string) bool { return p.hasRested(name, shortRest) }

// mayReplace reports whether the peer's version may take the place of one that it does not merely add to.
func (p *pull) mayReplace(name string) bool {
	rest := shortRest
	if p.size(name) < max(localStamp(filepath.Join(p.Home, name)).Size, p.record(name).There.Size) {
		rest = longRest
	}
	return p.hasRested(name, rest) && (p.Depth != Growing || p.early.isNew(name))
}

// admit judges a version that has arrived, and maps the paths in it.
func (p *pull) admit(name, temp string) (bool, error) {
	full := filepath.Join(p.Home, name)
	// A database that is copied while it is in use is damaged, and would keep the whole one from coming.
	if database, suffix := splitJournal(name); p.Depth != Everything &&
		(isDatabaseFile(temp) || suffix != "" && p.changes[database].exists()) {
		p.watch.refuse(name)
		return false, nil
	}
	// Lines can be merged only as long as both sides have the same bytes.
	mayBeShared := p.jobs.uses().Appends(name) >= jobcode.Perhaps || localStamp(full).Size > 0 && extends(temp, full)
	if p.Depth == Everything || !mayBeShared {
		if err := p.relocate(name, temp, p.jobs); err != nil {
			return false, err
		}
	}
	if !localStamp(full).exists() || p.mayReplace(name) || extends(temp, full) {
		return true, nil
	}
	if !p.early.isNew(name) {
		p.watch.refuse(name)
	}
	return false, nil
}

// extends reports whether a file begins with the whole of another.
func extends(name, start string) bool {
	size := localStamp(start).Size
	if localStamp(start).Kind != kindFile || localStamp(name).Size < size || !startsWith(name, start) {
		return false
	}
	ours, err := digestOfStart(start, size)
	theirs, theirErr := digestOfStart(name, size)
	return err == nil && theirErr == nil && ours == theirs
}
