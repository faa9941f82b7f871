package mirror

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// keepReplaced is how long a file that a fetch replaced can be had back.
const keepReplaced = 7 * 24 * time.Hour

// install has create write the peer's version under a temporary name, and renames it to where it belongs:
// over home's file only if that is as it was last exchanged.
func (f *fetch) install(name string, theirs stamp, create func(temp string) error) error {
	folder, err := f.makeFolder(filepath.Dir(name))
	if err != nil {
		return err
	}
	temp := filepath.Join(folder, tempPrefix+rand.Text())
	defer os.Remove(temp)
	if err := create(temp); err != nil {
		return err
	}
	target := filepath.Join(folder, filepath.Base(name))
	ours, fetched := localStamp(target), localStamp(temp)
	switch atHome, _ := f.unchanged(name, ours, stamp{Kind: kindOther}); {
	case !ours.exists():
	case sameContent(target, temp):
		f.remember(name, ours, theirs)
		return nil
	case atHome && ours.Kind != kindFolder:
		if err := f.set.Keep(target, f.job.Label); err != nil {
			return err
		}
	default:
		target = conflictName(target, f.job.Label, func(taken string) bool { return sameContent(taken, temp) })
		f.conflicts = append(f.conflicts, target)
		// The peer's version is safe here, so the next send may put home's in its place.
		fetched = stamp{}
	}
	if err := os.Rename(temp, target); err != nil {
		return err
	}
	f.remember(name, fetched, theirs)
	return nil
}

// makeFolder returns the real folder at home for one on the peer. Where home has a link or a file
// in the way, that is a conflict copy.
func (f *fetch) makeFolder(name string) (string, error) {
	if name == "." {
		return f.Home, nil
	}
	parent, err := f.makeFolder(filepath.Dir(name))
	if err != nil {
		return "", err
	}
	isFolder := func(full string) bool { return localStamp(full).Kind == kindFolder }
	folder := filepath.Join(parent, filepath.Base(name))
	if localStamp(folder).exists() && !isFolder(folder) {
		if folder = conflictName(folder, f.job.Label, isFolder); !isFolder(folder) {
			f.conflicts = append(f.conflicts, folder)
		}
	}
	if err := os.Mkdir(folder, 0o777); err != nil && !isFolder(folder) {
		return "", err
	}
	return folder, nil
}

// conflictName returns a name beside full that is free, or whose present holder may be reused.
func conflictName(full, label string, reusable func(string) bool) string {
	name := full + conflictMarker + label
	for n := 2; localStamp(name).exists() && !reusable(name); n++ {
		name = fmt.Sprintf("%s%s%s.%d", full, conflictMarker, label, n)
	}
	return name
}

func writeFile(name string, content io.Reader, s stamp) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Chmod(os.FileMode(s.Mode)), file.Close()); err != nil {
		return err
	}
	return os.Chtimes(name, time.Time{}, time.Unix(0, s.MTime))
}

// Keep saves a file that is about to be replaced, under Replaced/LABEL and its whole path.
func (s *Set) Keep(full, label string) error {
	old := localStamp(full)
	if old.Kind != kindFile {
		return nil
	}
	kept := filepath.Join(s.Replaced, label, full)
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	if localStamp(kept).exists() {
		kept = conflictName(kept, "again", func(string) bool { return false })
	}
	if os.Link(full, kept) == nil {
		return nil
	}
	content, err := os.Open(full)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := writeFile(kept, content, old); err != nil {
		os.Remove(kept)
		return fmt.Errorf("keeping the old %s: %w", full, err)
	}
	return nil
}

// ExpireReplaced removes the kept files that are older than a week.
func (s *Set) ExpireReplaced() {
	entries, _ := os.ReadDir(s.Replaced)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepReplaced {
			_ = os.RemoveAll(filepath.Join(s.Replaced, entry.Name()))
		}
	}
}
