package mirror

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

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
func (s *Set) Expire(ctx context.Context, peer Peer, isOurs func(there string) bool) error {
	files, _ := filepath.Glob(filepath.Join(shell.EscapeGlob(s.Manifests), "*.json"))
	var failure error
	for _, file := range files {
		if time.Since(localStamp(file).modified()) < keepUnused {
			continue
		}
		header, _ := readManifest(file)
		if isOurs(header.Folder.There) && header.Peer == peer.Identity {
			failure = errors.Join(failure, s.clear(ctx, peer, header.Folder))
		}
	}
	return failure
}

func (s *Set) clear(ctx context.Context, peer Peer, folder placement.Prefix) error {
	m := s.mirror(peer, folder)
	if err := acquire(ctx, m.sending); err != nil {
		return err
	}
	defer m.sending.Release(1)
	e := s.begin(peer, placement.Folder{Prefix: folder})
	if len(e.activeRuns().here) > 0 || time.Since(localStamp(e.manifest.file).modified()) < keepUnused {
		return nil
	}
	var names []string
	e.locked(func() { names = slices.Collect(maps.Keys(e.manifest.records)) })
	there, err := e.stat(ctx, names)
	if err != nil {
		return err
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

// Tidy removes the kept files that are older than a week, and the notes on output that has long been home.
// It removes what has not been used of the derived folders too.
func (s *Set) Tidy(derived ...string) {
	for _, folder := range derived {
		removeOlder(folder, keepUnused)
	}
	removeOlder(s.Replaced, keepReplaced)
	removeOlder(s.Streams, 12*keepUnused)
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
