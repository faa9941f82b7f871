package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// A Run is the job whose files are fetched. Its times are by the peer's clock.
type Run struct {
	// Label goes into the names of conflict copies: CLUSTER-ID.
	Label string
	// Ended is zero if it is not known when the job last could write.
	Began, Ended time.Time
	// Until, if it is known, is when the last of its processes must have gone.
	Until time.Time
	// MovedTo is set if the folder has been renamed at home since the job began.
	MovedTo string
	// Streams names the job's output files within the folder, which have been delivered.
	Streams []string
	// Array is the same for the tasks of one array, which may share a fetch.
	Array string
	// Learn, which may be nil, is told of what the job has written outside the folder's scope, before that is fetched.
	Learn func(names []string) error
}

const (
	// clockSlack covers coarse timestamps, and a spool and a working folder on different file servers.
	clockSlack = 2 * time.Second
	// Settling is how long before a job's start a file must have last changed, not to be taken for the job's.
	Settling = clockSlack + time.Second
	// Beside other jobs, a file counts as theirs if it changes over sharedSlack after the end. They get until
	// sharedWait after the end to show that.
	sharedSlack = 500 * time.Millisecond
	sharedWait  = 1500 * time.Millisecond
)

// Fetch brings home what changed on the peer during the run. It follows no link, and writes only inside the folder.
// It returns what the user should know about the result, with an error too.
func (s *Set) Fetch(ctx context.Context, peer Peer, folder placement.Folder, run Run) (remarks []string, err error) {
	m := s.mirror(peer, folder.Prefix)
	group := m.groups.join(run)
	if err := acquire(ctx, m.fetching); err != nil {
		return nil, err
	}
	defer m.fetching.Release(1)
	if group.served {
		return group.remarks, group.err
	}
	release, err := peer.takeSlot(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	f := s.beginFetch(ctx, peer, folder, run)
	// Tasks that began together end together, and then need not be waited for there.
	for began := time.Now(); run.Array != "" && time.Since(began) < sharedSlack && f.activeRuns().anyRuns(); {
		time.Sleep(sharedSlack / 10)
	}
	m.groups.close(group)
	f.job, f.labels = group.Run, group.labels
	err = errors.Join(f.bringHome(ctx), f.save())
	if f.isMissing {
		f.remarks = append(f.remarks,
			f.There+" is gone there, and so are the job's results; nothing was deleted at home")
	}
	f.remark("changed on both sides, so the job's version is %s", "", f.conflicts)
	f.remark("%s was rewritten alike at home and by the job, so one of two updates may be lost", f.Home, f.doubled)
	f.remarkOnRemovals()
	f.remark("the job made %s afresh, without what home has in it; both are kept, and later jobs get all of it",
		f.Home, f.missed)
	f.remark("%s holds paths of "+peer.Name+", which name nothing at home", f.Home, f.misleading)
	f.remark("%s changed after the job's end and stayed there", f.There, f.late)
	f.remark("%s cannot be read, and what it holds stayed there", f.There, f.closed)
	group.served, group.remarks, group.err = ctx.Err() == nil, f.remarks, fullAtHome(err, f.Home)
	return group.remarks, group.err
}

func (f *fetch) remarkOnRemovals() {
	f.remark("%s went missing there, perhaps by a purge or a clean-up, and was not deleted at home", f.Home, f.spared)
	f.remark("the job removed %s, but home's has changed or holds other files, and was kept", f.Home, f.outlived)
}

// beginMoved is begin for a folder that may have been renamed at home since the run began.
func (s *Set) beginMoved(peer Peer, folder placement.Folder, run Run) *exchange {
	e := s.begin(peer, folder)
	if run.MovedTo != "" {
		e.Home = run.MovedTo
		e.setRules(folder.Listed)
	}
	return e
}

func (s *Set) beginFetch(ctx context.Context, peer Peer, folder placement.Folder, run Run) *fetch {
	f := newFetch(s.beginMoved(peer, folder, run))
	f.progress = ProgressOf(ctx)
	return f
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

	// before holds the records of what the peer had, as of before its folder was listed.
	before map[string]record
	// lead is how far the peer's clock is ahead. isMissing says that the peer has lost the whole folder.
	lead      time.Duration
	isMissing bool
	// sendRules are those of the other direction.
	sendRules rules
	// environments holds the peer's, and madeByJob the new ones of those and of its repositories.
	environments, madeByJob map[string]bool
	// rewritten holds the files whose change is known not to be an append.
	rewritten map[string]bool
	// databases caches isDatabaseInUse.
	databases map[string]bool
	// removed is what the job has removed, and home has yet to.
	removed []string
	// early holds what pulls have touched. admits is set in a pull, and judges each version that has arrived.
	early  earlyCopies
	admits func(name, temp string) (bool, error)

	conflicts, late, closed, spared, outlived, doubled, missed, misleading, barred []string
}

func newFetch(e *exchange) *fetch {
	f := &fetch{
		exchange: e, sendRules: e.rules, environments: map[string]bool{},
		madeByJob: map[string]bool{}, rewritten: map[string]bool{},
	}
	f.databases = map[string]bool{}
	f.rules.isFetch, f.rules.isResult, f.rules.takesIgnored = true, f.isResult, e.scope != nil
	return f
}

func (f *fetch) isResult(folder string) bool {
	return f.madeByJob[folder] || f.before[folder].There.exists()
}

// isEnvironment reports whether a folder is an environment that belongs to its machine, on either side.
func (f *fetch) isEnvironment(folder string) bool {
	return (f.environments[folder] || f.rules.isEnvironmentAtHome(folder)) && !f.isResult(folder)
}

func (f *fetch) isPull() bool { return f.admits != nil }

func (f *fetch) size(name string) int64 { return f.changes[name].Size }

func (f *fetch) exchangedRecords() (records map[string]record) {
	f.locked(func() { records = maps.Clone(f.manifest.records) })
	maps.DeleteFunc(records, func(name string, r record) bool { return !r.There.exists() || f.scope.IsOthers(name) })
	return records
}

// activeRunsWith counts the fetch's own run among the jobs that have begun there.
func (f *fetch) activeRunsWith(own Run) activeRuns {
	jobs := f.activeRuns(f.labels...).begun()
	jobs.here = append(jobs.here, ActiveRun{Began: own.Began, Until: own.Until, Folders: []string{f.There}})
	return jobs
}

func (f *fetch) bringHome(ctx context.Context) error {
	f.before = f.exchangedRecords()
	if err := f.listChanges(ctx); err != nil || f.changes == nil {
		return err
	}
	f.readEarly()
	if err := f.reviewEarly(ctx); err != nil {
		return err
	}
	if err := f.followRemovals(ctx); err != nil {
		return err
	}
	names, err := f.wanted(ctx)
	if err != nil {
		return err
	}
	if names, err = f.sweep(f.withoutBarred(names)); err != nil {
		return err
	}
	all := slices.Clone(names)
	defer f.noteTreePaths(all)
	markers := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isMarker(name) })
	if err := f.bring(ctx, slices.DeleteFunc(names, isMarker)); err != nil {
		return err
	}
	if err := f.remove(func(string) bool { return true }); err != nil {
		return err
	}
	f.followModes()
	if err := f.bring(ctx, markers); err != nil {
		return err
	}
	if err := f.hideBarred(ctx); err != nil {
		return err
	}
	if err := f.settleEarly(all); err != nil {
		return err
	}
	return f.reviewLate(ctx)
}

// reviewLate looks again at what has changed after the job's end, since sends beside this fetch may have done that.
func (f *fetch) reviewLate(ctx context.Context) error {
	if len(f.late) == 0 {
		return nil
	}
	turn := f.set.mergingTurn(f.peer.Identity)
	if err := acquire(ctx, turn); err != nil {
		return err
	}
	defer turn.Release(1)
	now, err := f.stat(ctx, f.late)
	if err != nil {
		return err
	}
	for _, name := range f.late {
		f.changes[name] = now[name]
	}
	clear(f.neighbours)
	f.late = f.unexchanged(f.late)
	return nil
}

// bring starts over for the names that change under it.
func (f *fetch) bring(ctx context.Context, names []string) error {
	for pass := 1; len(names) > 0; pass++ {
		if pass > passes {
			return fmt.Errorf("%s keeps changing there", firstOf(f.There, names))
		}
		f.restless = nil
		rest, err := f.fetchAppends(ctx, f.unexchanged(names), pass > 1)
		if err == nil {
			err = f.download(ctx, f.due(rest))
		}
		if err != nil {
			return err
		}
		names = f.restless
	}
	return nil
}

// fetchAppends merges the files that others are appending to as well, at home or there. It returns the other names.
func (f *fetch) fetchAppends(ctx context.Context, names []string, areRestless bool) ([]string, error) {
	others := f.activeRuns(f.labels...)
	var shared []string
	for _, name := range names {
		theirs := f.changes[name]
		if theirs.Kind != kindFile || others.streams[name] || f.rewritten[name] || !f.liesInFolders(name) {
			continue
		}
		var r record
		f.locked(func() { r = f.latest(name) })
		ours := localStamp(filepath.Join(f.Home, name))
		isBusy := others.mayOwn(name, theirs.changed) && (areRestless || f.isStillWritten(name))
		if r.Merge == nil && ours == r.Home && (!isBusy || others.uses().Appends(name) < jobcode.Perhaps) {
			continue
		}
		if _, err := f.makeFolder(filepath.Dir(name)); err != nil {
			return nil, err
		}
		shared = append(shared, name)
	}
	if f.isPull() {
		// The job itself may be in the middle of a line.
		others.here = append(others.here, ActiveRun{})
	}
	merged, err := f.passOnAppends(ctx, onPeer, shared, others, nil)
	for _, name := range shared {
		f.rewritten[name] = !merged[name]
	}
	return slices.DeleteFunc(names, func(name string) bool { return merged[name] }), err
}

// isMarker knows the files that workflow engines take as the sign that all else is there.
func isMarker(name string) bool {
	markers := []string{".exitcode", ".jobfinished", ".jobfailed", "_result.pkl"}
	return slices.ContainsFunc(markers, func(marker string) bool {
		return strings.HasSuffix(name, marker)
	})
}

// wanted returns the changes that the rules let through and that home has not had but from a pull,
// in the order in which they were made.
// A job at home that waits for one file then finds all that was written before it.
func (f *fetch) wanted(ctx context.Context) ([]string, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(f.changes)), func(name string) bool {
		return name == "." || f.only != "." && name != f.only || slices.Contains(f.job.Streams, name) ||
			f.isScaffold(name)
	})
	f.noteStreams()
	homeEntry := func(name string) entry { return localEntry(filepath.Join(f.Home, name)) }
	if err := f.unmask(ctx, names, homeEntry, f.changes, true); err != nil {
		return nil, err
	}
	isNew := setOf(f.unexchanged(names))
	names = slices.DeleteFunc(names, func(name string) bool {
		return !isNew[name] && (f.isPull() || !f.early.has(name))
	})
	if err := f.findMachineBound(ctx, names); err != nil {
		return nil, err
	}
	isLeftOut := f.leavesOut(f.rules, f.isEnvironment)
	f.closed = slices.DeleteFunc(f.closed, func(name string) bool { return isLeftOut(name, true) })
	names = slices.DeleteFunc(names, func(name string) bool {
		return isLeftOut(name, f.changes[name].Kind == kindFolder)
	})
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(f.changes[a].changed.Compare(f.changes[b].changed), cmp.Compare(f.size(b), f.size(a)))
	})
	return names, nil
}

// noteStreams records the job's output files, which have come home by themselves.
func (f *fetch) noteStreams() {
	f.locked(func() {
		for _, name := range f.job.Streams {
			if ours := localEntry(filepath.Join(f.Home, name)); ours.exists() && f.changes[name].exists() {
				f.manifest.put(name, exchanged(ours, f.changes[name]))
			}
		}
	})
}

// leavesOut returns a judge of names that also goes by the folders above them.
func (f *fetch) leavesOut(by rules, isEnvironment func(string) bool) func(name string, isFolder bool) bool {
	spool, _ := placement.Inside(f.There, f.peer.Spool)
	verdicts := map[string]bool{".": false}
	var isLeftOut func(name string, isFolder bool) bool
	isLeftOut = func(name string, isFolder bool) bool {
		if _, judged := verdicts[name]; !judged {
			verdicts[name] = isLeftOut(filepath.Dir(name), true) ||
				name == spool || filepath.Base(name) == IgnoreFile ||
				by.omits(name, isFolder, isEnvironment) != ""
		}
		return verdicts[name]
	}
	return isLeftOut
}

func (f *fetch) unexchanged(names []string) (kept []string) {
	f.locked(func() {
		kept = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			theirs := f.changes[name]
			if !theirs.exists() || theirs.Kind == kindOther {
				return true
			}
			_, sameThere := f.unchanged(name, localStamp(filepath.Join(f.Home, name)), theirs.stamp)
			return sameThere
		})
	})
	return kept
}

// due leaves out what was written after the job's end, and what other jobs are seen to be still writing.
func (f *fetch) due(names []string) []string {
	others := f.activeRuns(f.labels...)
	return slices.DeleteFunc(f.unexchanged(names), func(name string) bool {
		theirs := f.changes[name]
		switch {
		case others.streams[name]:
			return true
		case theirs.Kind == kindFolder:
			return false
		case others.mayOwn(name, theirs.changed):
			return f.isStillWritten(name)
		case theirs.written().After(f.job.Ended.Add(clockSlack)):
			f.late = append(f.late, name)
			return true
		}
		return false
	})
}

func (f *fetch) isStillWritten(name string) bool {
	return f.open[name] || f.changes[name].written().After(f.job.Ended.Add(sharedSlack))
}
