package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// This file is what a mirror does differently in a tree. There a job must find home's version of a file or none,
// whatever earlier jobs were sent, and all that it writes comes home.

// listTree begins to list all that the peer has in a folder of a tree, so that home can be walked meanwhile.
// It returns nil for any other folder.
func (e *exchange) listTree(ctx context.Context) (await func() (listing, error)) {
	if e.scope == nil || e.only != "." {
		return nil
	}
	script := fmt.Sprintf(`cd -- %s 2>/dev/null || exit 0
find ./. -maxdepth 0 %[2]s; find . -mindepth 1 -ignore_readdir_race \( %[3]s \) -prune -o %[2]s 2>/dev/null; :`,
		shell.Quote(e.There), listingFormat, shell.Join(e.pruned(e.rules.isEnvironmentAtHome)...))
	await = sync.OnceValues(func() (listing, error) {
		output, err := remote.Output(ctx, e.peer.Runner, remote.Command{Script: script, Patience: transferPatience})
		return e.parseListing(string(output)), err
	})
	go func() { _, _ = await() }()
	return await
}

// keepInTree takes out of the send what lies behind jobrace's links.
func (e *exchange) keepInTree(ctx context.Context, delta *Delta) error {
	var unlisted []string
	for name := range delta.home {
		switch theirs := delta.there[name]; {
		case theirs.exists() && !theirs.leadsOut:
		case delta.there.nearest(name).leadsOut:
			delete(delta.home, name)
			e.locked(func() { e.manifest.forget(name) })
		case delta.there[filepath.Dir(name)].Kind == kindFolder && filepath.Base(name) == bytecodeCache:
			unlisted = append(unlisted, name)
		}
	}
	return e.addWhole(ctx, delta.there, unlisted)
}

// nearest returns the entry of a name, or of the first above it that the listing has.
func (l listing) nearest(name string) entry {
	for !l[name].exists() && name != "." {
		name = filepath.Dir(name)
	}
	return l[name]
}

// sortUnsent looks at what the peer has from earlier exchanges, and this send does not cover. It returns the names
// that are no longer as at home. Beside a running job, which may be reading one, they are sent after all.
func (e *exchange) sortUnsent(delta *Delta, others activeRuns) (outdated []string) {
	if e.scope == nil || e.only != "." {
		return nil
	}
	e.locked(func() {
		for name, theirs := range delta.there {
			if name == "." || delta.home[name].exists() || theirs.leadsOut || others.streams[name] {
				continue
			}
			r := e.manifest.records[name]
			if r.There != theirs.stamp {
				r = e.latest(name)
				for arriving := range e.neighbourRecords(name) {
					if arriving.Sent.arrivedAs(theirs.stamp) {
						r = arriving.given(stamp{}, theirs.stamp)
					}
				}
			}
			if !r.There.exists() || r.Removed {
				continue
			}
			ours := localEntry(filepath.Join(e.Home, name))
			switch {
			case r.There != theirs.stamp:
				if (theirs.Kind != kindFolder || r.There.Kind == kindOther && !ours.exists()) &&
					!others.mayOwn(name, theirs.changed) {
					delta.Theirs = append(delta.Theirs, name)
				}
			case r.Home == ours.stamp && r.Merge == nil:
			case !others.crowded || !ours.exists():
				e.manifest.put(name, r)
				outdated = append(outdated, name)
			case ours.Kind == kindFile && !e.rules.isIgnored(name):
				delta.home[name] = ours
			}
		}
		for name, r := range e.manifest.records {
			// Its absence must not later pass for a job's doing.
			isLost := !delta.there[name].exists() && !delta.home[name].exists() && !e.scope.IsOthers(name)
			if isLost && !r.Removed && (!others.crowded || delta.there.nearest(name).leadsOut) {
				e.manifest.forget(name)
			}
		}
	})
	return outdated
}

func (r rules) isIgnored(name string) bool {
	for isFolder := false; name != "."; name, isFolder = filepath.Dir(name), true {
		if pattern := r.byIgnoreFiles(name, isFolder); pattern != nil && !pattern.includes {
			return true
		}
	}
	return false
}

// makeWay removes from the job's sight the versions that somebody has changed in the tree.
func (e *exchange) makeWay(ctx context.Context, names []string) error {
	slices.Sort(names)
	kept, err := e.stow(ctx, names, time.Now().Format("20060102-150405"))
	if err == nil {
		e.remarks = append(e.remarks, firstOf(e.Home, names)+
			" had been changed there; the job got home's version, and that one is kept there in "+kept)
	}
	return err
}

// stow moves sorted names to a folder at the tree's top, where no job's wildcard finds them, and returns that folder.
func (e *exchange) stow(ctx context.Context, names []string, label string) (kept string, err error) {
	above, below, _ := strings.Cut(e.There, e.peer.Trees)
	kept = filepath.Join(above, e.peer.Trees, ".jobrace-kept", label, below)
	script := "umask 077; kept=" + shell.Quote(kept) + `
while IFS= read -r -d '' name; do
  [[ -e $name || -L $name ]] || continue
  mkdir -p -- "$kept/${name%/*}" && mv -T --backup=numbered -- "$name" "$kept/$name" || exit
done`
	if err := e.move(ctx, script, names); err != nil {
		return "", err
	}
	e.locked(func() {
		for _, name := range names {
			e.manifest.forget(name)
		}
	})
	return kept, nil
}

// Disown is for a folder of a tree whose results cannot come home. A later job in a folder of that name must not take
// them for home's, so they are noted as changes that have to make way.
func (s *Set) Disown(ctx context.Context, peer Peer, folder placement.Folder) error {
	e := s.begin(peer, folder)
	list := e.listTree(ctx)
	if list == nil {
		return nil
	}
	there, err := list()
	e.locked(func() {
		for name, theirs := range there {
			if name != "." && !theirs.leadsOut && e.manifest.records[name].There != theirs.stamp {
				e.manifest.put(name, record{There: stamp{Kind: kindOther}, HomeChanged: time.Now().UnixNano()})
			}
		}
	})
	return errors.Join(err, e.save())
}

// isScaffold reports whether a name is there only to hold the tree together.
func (f *fetch) isScaffold(name string) bool {
	theirs := f.changes[name]
	return theirs.leadsOut || theirs.Kind == kindFolder && f.scope.Leads(name) && !f.scope.Expects(name)
}

// withoutOthers leaves to another job what that one was known to touch, and this one was not.
func (f *fetch) withoutOthers(names []string) []string {
	if f.scope == nil {
		return names
	}
	others := f.activeRuns(f.labels...)
	return slices.DeleteFunc(names, func(name string) bool {
		// A folder that is only written in may hold another job's own, as that of a sweep holds its runs.
		own := others.ownFolder(name, f.changes[name].changed)
		isBeside := own != "" && !f.scope.Sends(name) && !f.scope.Leads(own) && !slices.Contains(f.scope.Made, own)
		return isBeside || !f.scope.Expects(name) && others.expects(name, f.changes[name].changed)
	})
}

// sweep sorts out what the job was not known to touch. Of what is not another job's, it has the outermost learnt.
func (f *fetch) sweep(names []string) ([]string, error) {
	if f.scope == nil {
		return names, nil
	}
	names = f.withoutOthers(names)
	found, before := map[string]bool{}, f.withoutEarly()
	for _, name := range names {
		theirs := f.changes[name]
		if f.scope.Sends(name) || f.scope.Overwrites(name) || theirs.Kind == kindFolder ||
			theirs.stamp == localStamp(filepath.Join(f.Home, name)) && !f.early.has(name) {
			continue
		}
		for above := filepath.Dir(name); above != "."; above = filepath.Dir(above) {
			if before[above].There.exists() || f.scope.Leads(above) || slices.Contains(f.scope.Unsent, above) ||
				f.isNeighbours(above) {
				break
			}
			name = above
		}
		found[name] = true
	}
	var learnt []string
	for _, name := range slices.Sorted(maps.Keys(found)) {
		isMissed := f.hadFilesBefore(name)
		if isMissed {
			f.missed = append(f.missed, name)
		}
		// Of a folder of runs, only one that home has too is worth sending.
		if isMissed || !f.scope.Expects(name) || f.isOlder(name) {
			learnt = append(learnt, filepath.Join(f.Home, name))
		}
	}
	if learnt == nil || f.job.Learn == nil {
		return names, nil
	}
	return names, f.job.Learn(learnt)
}

// isNeighbours reports whether another mirror has put a folder into the tree, so that the job has not made it.
func (f *fetch) isNeighbours(name string) bool {
	folder := placement.Prefix{Home: filepath.Join(f.Home, name), There: filepath.Join(f.There, name)}
	if len(f.neighbour(folder)) > 0 {
		return true
	}
	for r := range f.neighbourRecords(name) {
		if r.There.exists() {
			return true
		}
	}
	return false
}

// isSuperseded reports whether home's file is an earlier result, which was not sent since the job writes it afresh.
func (f *fetch) isSuperseded(name string, ours entry) bool {
	return ours.Kind == kindFile && f.scope.Overwrites(name) && !f.before[name].There.exists() &&
		f.isOlder(name) && f.activeRuns(f.labels...).uses().Appends(name) < jobcode.Named
}

// isOlder reports whether home has had a name since before the job, and nothing but a pull has changed it.
func (f *fetch) isOlder(name string) bool {
	found := localEntry(filepath.Join(f.Home, name))
	if c := f.early[name]; c.Changed != 0 && found.Kind == kindFolder {
		found.changed = time.Unix(0, c.Changed)
	}
	return found.exists() && found.changed.Before(f.job.Began.Add(-f.lead))
}

// hadFilesBefore reports whether a folder at home holds something that is older than the job.
func (f *fetch) hadFilesBefore(folder string) bool {
	children, _ := os.ReadDir(filepath.Join(f.Home, folder))
	return slices.ContainsFunc(children, func(child os.DirEntry) bool {
		return f.isOlder(filepath.Join(folder, child.Name()))
	})
}
