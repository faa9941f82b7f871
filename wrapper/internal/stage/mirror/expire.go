package mirror

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// keepUnused is how long a mirror in the spool outlasts its last use.
const keepUnused = 30 * 24 * time.Hour

// markUsed dates the manifest, to within a day.
func (e *exchange) markUsed() {
	if saved := localStamp(e.manifest.file); saved.exists() && time.Since(saved.modified()) > 24*time.Hour {
		_ = os.Chtimes(e.manifest.file, time.Time{}, time.Now())
	}
}

// Expire clears the peer's unused mirrors of every file that is as it was last exchanged. It spares those whose
// places there isOurs does not accept.
func (s *Set) Expire(ctx context.Context, peer Peer, isOurs func(there string) bool) (failure error) {
	before := time.Now().Add(-keepUnused)
	for _, m := range s.UsedBefore(peer, before) {
		if isOurs(m.There) {
			failure = errors.Join(failure, s.Clear(ctx, peer, m.Prefix, before))
		}
	}
	return failure
}

// A Used is a mirror, and when it was last used, to within a day.
type Used struct {
	placement.Prefix
	At time.Time
}

// UsedBefore lists the peer's mirrors that have not been used since a time.
func (s *Set) UsedBefore(peer Peer, before time.Time) (all []Used) {
	files, _ := filepath.Glob(filepath.Join(shell.EscapeGlob(s.Manifests), "*.json"))
	for _, file := range files {
		if at := localStamp(file).modified(); at.Before(before) {
			if header, _ := readManifest(file); header.Peer == peer.Identity {
				all = append(all, Used{header.Folder, at})
			}
		}
	}
	return all
}

// Clear removes from the peer each file of a mirror that is as it was last exchanged, and forgets the mirror.
// It does nothing if a job runs there, or if the mirror has been used since a time.
func (s *Set) Clear(ctx context.Context, peer Peer, folder placement.Prefix, before time.Time) error {
	m := s.mirror(peer, folder)
	if err := acquire(ctx, m.sending); err != nil {
		return err
	}
	defer m.sending.Release(1)
	e := s.begin(peer, placement.Folder{Prefix: folder})
	if len(e.activeRuns().here) > 0 || !localStamp(e.manifest.file).modified().Before(before) {
		return nil
	}
	var names []string
	e.locked(func() { names = slices.Collect(maps.Keys(e.manifest.records)) })
	there, err := e.stat(ctx, names)
	if err != nil {
		return err
	}
	if placement.IsInTree(folder.There) {
		if err := e.dropBehindLinks(ctx, there); err != nil {
			return err
		}
	}
	u := upload{exchange: e, Delta: &Delta{there: there}}
	e.locked(func() { e.sortRemoved(u.Delta, names, activeRuns{}) })
	if len(u.Delete) > 0 {
		err = u.install(ctx, freshStaging(), nil, nil, u.Delete)
	}
	if err == nil {
		err = e.save()
	}
	if err != nil {
		return err
	}
	return os.Remove(e.manifest.file)
}

// dropBehindLinks takes out of a tree's listing what a later job's link has put in its place: the user's own files.
func (e *exchange) dropBehindLinks(ctx context.Context, there listing) error {
	if len(there) == 0 {
		return nil
	}
	links, err := e.run(ctx, remote.Command{
		Script: `at=$PWD; while [[ ${at%/*} == */` + placement.TreesFolder + `/* ]]; do
  [[ ! -L $at ]] || printf '.\0'; at=${at%/*}
done
find . -type l -xtype d -printf '%P\0' 2>/dev/null; :`, Patience: slowCommand,
	})
	isLink := setOf(strings.Split(links, "\x00"))
	maps.DeleteFunc(there, func(name string, _ entry) bool {
		for name != "." {
			if name = filepath.Dir(name); isLink[name] {
				return true
			}
		}
		return false
	})
	return err
}

// Tidy removes the kept files that are older than a week, and the notes on output that has long been home.
// It removes what has not been used of the derived folders too.
func (s *Set) Tidy(derived ...string) {
	for _, folder := range derived {
		removeOlder(folder, keepUnused)
	}
	removeOlder(s.Replaced, keepReplaced)
	removeOlder(s.Streams, 12*keepUnused)
	removeOlder(s.earlyNotes(), 12*keepUnused)
	removeOlder(s.stirNotes(), keepUnused)
}

func removeOlder(folder string, age time.Duration) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			removeNearby(filepath.Join(folder, entry.Name()))
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}
