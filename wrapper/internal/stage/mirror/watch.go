package mirror

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/placement"
)

// A watch is what lets all the pulls of one folder share its walks.
type watch struct {
	mu sync.Mutex
	// roundAt is when growing files were last pulled, and rest what the latest round or walk has asked for by its cost.
	roundAt time.Time
	rest    time.Duration

	// The rest belongs to whoever holds the turn to fetch.
	// changes are those from since on, as of walkedAt. isPartial says that other jobs' own folders were left out.
	changes         listing
	since, walkedAt time.Time
	only            string
	isPartial       bool
	// growing holds the files that two walks have shown to grow, and refused those that it is no use to try again.
	growing, refused map[string]bool
}

// takeRound reports whether it is the caller's turn to pull the growing files, of all jobs.
func (w *watch) takeRound(every time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.roundAt) < max(every, w.rest) {
		return false
	}
	w.roundAt = time.Now()
	return true
}

func (w *watch) period(every time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(every, w.rest)
}

// charge keeps the rounds of a huge folder, or of a slow disk, to a small share of the time.
func (w *watch) charge(began time.Time) {
	const free, share = 5 * time.Second, 30
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rest = share * (time.Since(began) - free)
}

func (w *watch) refuse(name string) {
	if w.growing[name] {
		w.refused[name] = true
	}
}

// note takes in a walk.
func (w *watch) note(changes listing, before map[string]record) {
	growing, refused := map[string]bool{}, map[string]bool{}
	for name, now := range changes {
		was, seen := w.changes[name]
		if r := before[name]; !seen {
			was = entry{stamp: r.There, inode: r.Inode}
		}
		if now.Kind == kindFile && was.Kind == kindFile && was.inode == now.inode &&
			(now.Size > was.Size || w.growing[name]) {
			growing[name], refused[name] = true, w.refused[name]
		}
	}
	w.changes, w.growing, w.refused = maps.Clone(changes), growing, refused
}

func (p *pull) isGrowing(name string) bool {
	theirs := p.changes[name]
	return p.watch.growing[name] && !p.watch.refused[name] && theirs.Size <= largestGrowing &&
		p.jobs.ownFolder(name, theirs.changed) == ""
}

// list walks the folder, unless a recent walk will do.
func (p *pull) list(ctx context.Context) error {
	w, others := p.watch, p.activeRuns().begun()
	if p.Every != 0 {
		for _, run := range others.here {
			if run.Began.Before(p.job.Began) {
				p.job.Began = run.Began
			}
		}
	}
	isRecent := p.Every != 0 && time.Since(w.walkedAt) < w.period(p.Every) ||
		!p.Asked.IsZero() && w.walkedAt.After(p.Asked)
	if isRecent && !w.since.After(p.job.Began) && (p.Depth == Growing || !w.isPartial) {
		if w.only != "." && p.only == "." {
			p.narrowToFile()
		}
		p.changes = maps.Clone(w.changes)
		return p.look(ctx, p.liveliest())
	}
	isPartial := p.Depth == Growing && p.leaveOwnFolders(others)
	if p.Depth != Growing {
		defer w.charge(time.Now())
	}
	if err := p.listChanges(ctx); err != nil {
		return err
	}
	w.note(p.changes, p.before)
	w.since, w.walkedAt, w.only, w.isPartial = p.job.Began, p.began, p.only, isPartial
	return nil
}

// leaveOwnFolders keeps the walk out of the folders that are walked for other jobs. It reports whether there are any.
func (p *pull) leaveOwnFolders(others activeRuns) bool {
	if p.scope == nil {
		return false
	}
	scope := *p.scope
	scope.Others = slices.Clone(scope.Others)
	for _, run := range others.here {
		for _, folder := range run.Folders {
			if own, inside := placement.Inside(p.There, folder); inside && own != "." && !scope.IsOthers(own) {
				scope.Others = append(scope.Others, own)
			}
		}
	}
	found := len(scope.Others) > len(p.scope.Others)
	p.scope = &scope
	return found
}

// liveliest returns the wished files that are likeliest to have changed since the walk.
func (p *pull) liveliest() []string {
	const most = 200
	names := slices.DeleteFunc(slices.Collect(maps.Keys(p.changes)), func(name string) bool {
		return p.changes[name].Kind != kindFile || !p.isWished(name)
	})
	slices.SortFunc(names, func(a, b string) int { return p.changes[b].changed.Compare(p.changes[a].changed) })
	return names[:min(len(names), most)]
}

// look brings up to date what is known of some names, of the open files and of the peer's clock.
func (p *pull) look(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	const part = `; printf '\0==\0'` + "\n"
	asked := time.Now()
	output, err := p.run(ctx, remote.Command{
		Script: "date +%s.%N" + part + openFiles + part + findEach(listingFormat),
		Stdin:  strings.NewReader(nameList(names)), Patience: transferPatience,
	})
	if err != nil {
		return err
	}
	now, output, _ := strings.Cut(output, "\x00==\x00")
	open, output, _ := strings.Cut(output, "\x00==\x00")
	p.job.Ended, p.open = parseTime(now), setOf(strings.Split(open, "\x00"))
	p.lead = leadOf(p.job.Ended, asked, time.Now())
	found := p.parseListing(output)
	for _, name := range names {
		p.changes[name] = found[name]
	}
	return nil
}
