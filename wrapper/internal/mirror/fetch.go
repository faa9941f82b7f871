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
	"time"

	"jobrace/wrapper/internal/placement"
)

// A Run is the job whose files are fetched. Its times are by the peer's clock.
type Run struct {
	// Label goes into the names of conflict copies: CLUSTER-ID.
	Label string
	// Ended is zero if it is not known when the job last could write.
	Began, Ended time.Time
	// Streams names the job's output files within the folder, which have been delivered.
	Streams []string
	// Array is the same for the tasks of one array, which may share a fetch.
	Array string
}

const (
	// clockSlack covers coarse timestamps, and a spool and a working folder on different file servers.
	clockSlack = 2 * time.Second
	// Beside other jobs, a file counts as theirs if it changes over sharedSlack after the end. They get until
	// sharedWait after the end to show that.
	sharedSlack = 500 * time.Millisecond
	sharedWait  = 1500 * time.Millisecond
)

// Fetch brings home what changed on the peer during the run. It deletes nothing, follows no
// link, and writes only inside the folder. It returns what the user should know about the result.
func (s *Set) Fetch(ctx context.Context, peer Peer, folder placement.Folder, run Run) (remarks []string, err error) {
	m := s.mirror(peer, folder.Prefix)
	p := m.lobby.join(run)
	if err := m.fetching.take(ctx); err != nil {
		return nil, err
	}
	defer m.fetching.release()
	if p.served {
		return p.remarks, p.err
	}
	if err := turn(peer.Slots).take(ctx); err != nil {
		return nil, err
	}
	defer turn(peer.Slots).release()
	f := fetch{exchange: s.begin(peer, folder)}
	f.progress = progressOf(ctx)
	// Tasks that began together end together, and then need not be waited for there.
	for began := time.Now(); run.Array != "" && time.Since(began) < sharedSlack && f.tenancy().anyRuns(); {
		time.Sleep(sharedSlack / 10)
	}
	m.lobby.close(p)
	f.job, f.labels = p.Run, p.labels
	err = errors.Join(f.bringHome(ctx), f.save())
	f.remark("changed on both sides, so the job's version is %s", "", f.conflicts)
	f.remark("%s looks like a credential and stayed there; list its folder in `fetch` to have it copied", f.There, f.private)
	f.remark("%s changed after the job's end and stayed there", f.There, f.late)
	f.remark("%s cannot be read, and what it holds stayed there", f.There, f.closed)
	p.served, p.remarks, p.err = ctx.Err() == nil, f.remarks, fullAtHome(err, f.Home)
	return p.remarks, p.err
}

type fetch struct {
	*exchange
	job Run
	// labels are those of all the runs that job stands for.
	labels []string
	// changes is the latest that is known of each name, and restless the names that changed while they were copied.
	changes  listing
	restless []string
	// open holds the files that a process on the peer's login node has open for writing.
	open map[string]bool

	conflicts, private, late, closed []string
}

func (f *fetch) size(name string) int64 { return f.changes[name].Size }

func (f *fetch) bringHome(ctx context.Context) error {
	if err := f.listChanges(ctx); err != nil {
		return err
	}
	names, err := f.wanted(ctx)
	if err != nil {
		return err
	}
	markers := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isMarker(name) })
	for _, names := range [][]string{slices.DeleteFunc(names, isMarker), markers} {
		for pass := 1; len(names) > 0; pass++ {
			if pass > passes {
				return fmt.Errorf("%s keeps changing there", firstOf(f.There, names))
			}
			f.restless = nil
			if err := f.download(ctx, f.due(names)); err != nil {
				return err
			}
			names = f.restless
		}
	}
	return nil
}

// isMarker knows the files that workflow engines take as the sign that all else is there.
func isMarker(name string) bool {
	return slices.ContainsFunc([]string{".exitcode", ".jobfinished", ".jobfailed", "_result.pkl"}, func(marker string) bool {
		return strings.HasSuffix(name, marker)
	})
}

// wanted returns, in order, the changes that the rules let through and that home has not had.
func (f *fetch) wanted(ctx context.Context) ([]string, error) {
	names := f.unexchanged(slices.Sorted(maps.Keys(f.changes)))
	// The peer's own virtual environments show by markers that need not have changed.
	asked := map[string]bool{}
	for _, name := range names {
		for folder := name; folder != "." && !asked[folder+"/"+environmentMarkers[0]]; folder = filepath.Dir(folder) {
			for _, marker := range environmentMarkers {
				asked[folder+"/"+marker] = folder != name || f.changes[name].Kind == kindFolder
			}
		}
	}
	maps.DeleteFunc(asked, func(_ string, isFolder bool) bool { return !isFolder })
	found, err := f.stat(ctx, slices.Concat(slices.Collect(maps.Keys(asked)), f.job.Streams))
	if err != nil {
		return nil, err
	}
	f.locked(func() {
		for _, name := range f.job.Streams {
			if ours := localStamp(filepath.Join(f.Home, name)); ours.exists() && found[name].exists() {
				f.manifest.put(name, record{Home: ours, There: found[name].stamp})
			}
		}
	})
	isEnvironment := func(folder string) bool {
		return f.rules.isEnvironmentAtHome(folder) ||
			slices.ContainsFunc(environmentMarkers, func(marker string) bool { return found[folder+"/"+marker].exists() })
	}
	spool, _ := placement.Inside(f.There, f.peer.Spool)
	verdicts := map[string]bool{".": false}
	var leftOut func(name string, isFolder bool) bool
	leftOut = func(name string, isFolder bool) bool {
		if _, judged := verdicts[name]; !judged {
			verdicts[name] = leftOut(filepath.Dir(name), true) || name == spool || filepath.Base(name) == IgnoreFile
			if !verdicts[name] {
				why := f.rules.omits(name, isFolder, isEnvironment)
				if verdicts[name] = why != ""; why == Credential {
					f.private = append(f.private, name)
				}
			}
		}
		return verdicts[name]
	}
	f.closed = slices.DeleteFunc(f.closed, func(name string) bool { return leftOut(name, true) })
	return slices.DeleteFunc(names, func(name string) bool {
		return f.only != "." && name != f.only || leftOut(name, f.changes[name].Kind == kindFolder) || slices.Contains(f.job.Streams, name)
	}), nil
}

func (f *fetch) unexchanged(names []string) (kept []string) {
	f.locked(func() {
		kept = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			theirs := f.changes[name]
			if !theirs.exists() || theirs.Kind == kindOther {
				return true
			}
			_, onPeer := f.unchanged(name, localStamp(filepath.Join(f.Home, name)), theirs.stamp)
			return onPeer
		})
	})
	return kept
}

// due leaves out what was written after the job's end, and what other jobs are seen to be still writing.
func (f *fetch) due(names []string) []string {
	others := f.tenancy(f.labels...)
	return slices.DeleteFunc(f.unexchanged(names), func(name string) bool {
		theirs := f.changes[name]
		written := theirs.modified
		if theirs.changed.Before(written) {
			written = theirs.changed
		}
		switch {
		case others.streams[name]:
			return true
		case theirs.Kind == kindFolder:
			return false
		case others.mayOwn(name, theirs.changed):
			return f.open[name] || written.After(f.job.Ended.Add(sharedSlack))
		case written.After(f.job.Ended.Add(clockSlack)):
			f.late = append(f.late, name)
			return true
		}
		return false
	})
}

// download brings the named versions home, and notes those that have changed on the peer meanwhile.
func (f *fetch) download(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := os.MkdirAll(f.Home, 0o777); err != nil {
		return err
	}
	staging, err := f.newStaging()
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	var files []string
	var bytes int64
	f.locked(func() {
		for _, name := range names {
			r := f.manifest.records[name]
			r.Got = f.changes[name].stamp
			f.manifest.put(name, r)
		}
	})
	if err := f.save(); err != nil {
		return err
	}
	for _, name := range names {
		switch theirs := f.changes[name]; theirs.Kind {
		case kindFolder:
			_, err = f.makeFolder(name)
		case kindLink:
			link := filepath.Join(staging, "link")
			if err = os.Symlink(theirs.target(), link); err == nil {
				err = f.install(name, link)
			}
		default:
			files, bytes = append(files, name), bytes+theirs.Size
		}
		if err != nil {
			return err
		}
	}
	f.progress.Expect(bytes)
	small, large := f.bySize(files, f.size)
	err = f.pace.inSlices(small, f.size, func(names []string) error { return f.downloadSmall(ctx, names, staging) })
	for _, names := range split(large, f.size, largeBatch) {
		if err == nil {
			err = f.downloadLarge(ctx, names)
		}
	}
	return err
}
