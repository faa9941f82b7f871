package stage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

var errSandboxed = errors.New("the job works on a copy of its files on its node, which comes back only when it ends")

// Running returns the run of a race, if it has begun and its files are not home.
func (s *Stager) Running(record store.Record) (*Cluster, Run, bool) {
	if runs, known := s.active.Load(record.Rules.Token); known {
		run := runs.([]activeRun)[0]
		return run.cluster, run.Run, !run.atGate && run.Signals.Start == gate.Began
	}
	return nil, Run{}, false
}

// PullGrowing brings home the small files that grow, until ctx ends. All the jobs of a folder share one round in
// each period. It tells warn of the first failure of a series.
func (c *Cluster) PullGrowing(ctx context.Context, run Run, every time.Duration, warn func(error)) {
	// The first round mostly learns sizes, so it comes early.
	for rest, failing := every/3, false; !run.Signals.Loaded && pause.For(ctx, rest); rest = every {
		_, err := c.Pull(ctx, run, mirror.Wish{Depth: mirror.Growing, Every: every})
		if err != nil && !failing && ctx.Err() == nil {
			warn(err)
		}
		failing = err != nil
	}
}

// HandOver brings home all that a running job has done to its files so far, for other jobs to work with.
// It returns the files that could not come.
func (c *Cluster) HandOver(ctx context.Context, run Run) (left []string, err error) {
	pulled, err := c.Pull(ctx, run, mirror.Wish{Depth: mirror.Everything})
	_, unsaid := c.all.store.AddNotices(store.NoticeName(run.Job.ID, run.Attempt), pulled.Remarks)
	if unsaid != nil {
		fmt.Fprintf(c.all.log, "cannot leave a notice for job %s: %v\n", run.Job.ID, unsaid)
	}
	return pulled.Left, err
}

// Pull brings home files of a job that still runs. The wish's names are absolute paths at home.
func (c *Cluster) Pull(ctx context.Context, run Run, wish mirror.Wish) (all mirror.Pulled, err error) {
	peer, folders, err := c.foldersOf(ctx, run)
	if err != nil {
		return all, err
	}
	for _, name := range wish.Names {
		if !slices.ContainsFunc(folders, func(f presentFolder) bool { return f.Fetch && f.share(name) != "" }) {
			return all, fmt.Errorf("%s is in none of the folders that come home from %s", name, c.Name)
		}
	}
	if wish.Depth == mirror.Growing {
		peer.Slots = c.pulling
	}
	for _, folder := range slices.Backward(folders) {
		within := wish
		within.Names = nil
		for _, name := range wish.Names {
			if share := folder.share(name); share != "" {
				within.Names = append(within.Names, share)
			}
		}
		if !folder.Fetch || folder.Shared || len(within.Names) == 0 && len(wish.Names) > 0 {
			continue
		}
		pulled, err := c.all.mirrors.Pull(ctx, peer, folder.Folder, c.mirrorRun(run, folder), within)
		all.Brought, all.Left = append(all.Brought, pulled.Brought...), append(all.Left, pulled.Left...)
		if all.Remarks = append(all.Remarks, pulled.Remarks...); err != nil {
			return all, fmt.Errorf("pulling from %s: %w", folder.There, err)
		}
	}
	return all, nil
}

// Push gives a running job home's version of some small files, which are named by their absolute paths.
func (c *Cluster) Push(ctx context.Context, run Run, names []string) error {
	peer, folders, err := c.foldersOf(ctx, run)
	if err != nil {
		return err
	}
	// The innermost folder that holds a name is the one that copies it.
	slices.SortFunc(folders, func(a, b presentFolder) int { return len(b.now) - len(a.now) })
	for _, name := range names {
		i := slices.IndexFunc(folders, func(f presentFolder) bool { return f.inside(name) != "" })
		switch {
		case i < 0 || folders[i].Borrowed || folders[i].Repository != "":
			err = errors.Join(err, fmt.Errorf("%s is in none of the folders that are copied to %s", name, c.Name))
		case !folders[i].Shared:
			folder := folders[i]
			err = errors.Join(err,
				c.all.mirrors.Push(ctx, peer, folder.Folder, c.mirrorRun(run, folder), folder.inside(name)))
		}
	}
	return err
}

// A presentFolder is one of a run's folders, with the name that it now has at home.
type presentFolder struct {
	placement.Folder
	now string
}

// inside returns a path's name within the folder, or nothing.
func (f presentFolder) inside(name string) string {
	for _, spelling := range []string{name, physicalStart(name)} {
		for _, folder := range []string{f.now, physicalStart(f.now)} {
			if rest, found := placement.Inside(folder, spelling); found {
				return rest
			}
		}
	}
	return ""
}

// share is inside for a path that may also hold the whole folder.
func (f presentFolder) share(name string) string {
	if holds(physicalStart(name), physicalStart(f.now)) {
		return "."
	}
	return f.inside(name)
}

// physicalStart resolves the links in as much of a path as exists.
func physicalStart(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if above := filepath.Dir(name); above != name {
		return filepath.Join(physicalStart(above), filepath.Base(name))
	}
	return name
}

// foldersOf leaves out those that home has deleted.
func (c *Cluster) foldersOf(ctx context.Context, run Run) (peer mirror.Peer, folders []presentFolder, err error) {
	if run.Signals.Loaded {
		return peer, nil, errSandboxed
	}
	if peer, err = c.peer(ctx, run.Place, true); err != nil {
		return peer, nil, err
	}
	for _, folder := range run.Place.Folders {
		now := folder.Home
		if !folder.Shared && !folder.Borrowed {
			now = c.all.mirrors.Locate(peer, folder)
		}
		if now != "" {
			folders = append(folders, presentFolder{folder, now})
		}
	}
	return peer, folders, nil
}

func (c *Cluster) mirrorRun(run Run, folder presentFolder) mirror.Run {
	named := mirror.Run{Label: c.label(run), Began: run.Signals.StartedAt}
	if folder.now != folder.Home {
		named.MovedTo = folder.now
	}
	return named
}
