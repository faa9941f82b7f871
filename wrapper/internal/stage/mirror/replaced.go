package mirror

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// keepReplaced is how long a file that a fetch replaced or deleted can be had back.
const keepReplaced = 7 * 24 * time.Hour

// keptName returns a free name for a file that is about to be replaced or deleted: Replaced/LABEL and its whole path.
func (s *Set) keptName(full, label string) (string, error) {
	kept := filepath.Join(s.Replaced, label, full)
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return "", err
	}
	_ = setModified(filepath.Join(s.Replaced, label), time.Now())
	if localStamp(kept).exists() {
		kept = conflictName(kept, "again", func(string) bool { return false })
	}
	return kept, nil
}

// KeepCopy saves a file that is about to be changed in place.
func (s *Set) KeepCopy(full, label string) error {
	if old := localStamp(full); old.Kind != kindFile && old.Kind != kindLink {
		return nil
	}
	kept, err := s.keptName(full, label)
	if err == nil {
		err = copyFile(full, kept)
	}
	if err != nil {
		return fmt.Errorf("keeping the old %s: %w", full, err)
	}
	return nil
}

// nearby is where a folder on another filesystem than the state folder's keeps its large old files,
// which would not fit there.
const nearby = ".jobrace/replaced"

// keep saves a file that is about to be replaced or deleted, by a second name unless it will be changed in place.
func (f *fetch) keep(full string, inPlace bool) error {
	const largestCopied = 16 << 20
	kept, err := f.set.keptName(full, f.job.Label)
	if !inPlace && err == nil {
		if os.Link(full, kept) == nil {
			return nil
		}
		near := filepath.Join(f.Home, nearby, rand.Text())
		isLarge := localStamp(full).Size > largestCopied
		if isLarge && os.MkdirAll(filepath.Dir(near), 0o700) == nil && os.Link(full, near) == nil {
			return os.Symlink(near, kept)
		}
	}
	return f.set.KeepCopy(full, f.job.Label)
}

// removeNearby removes the large files that the links in a folder of Replaced stand for.
func removeNearby(folder string) {
	_ = filepath.WalkDir(folder, func(name string, _ fs.DirEntry, _ error) error {
		near, err := os.Readlink(name)
		if err == nil && filepath.IsAbs(near) && strings.HasSuffix(filepath.Dir(near), "/"+nearby) {
			for range strings.Count(nearby, "/") + 2 {
				_ = os.Remove(near)
				near = filepath.Dir(near)
			}
		}
		return nil
	})
}

// copyFile copies a file or a link to a new name, and leaves nothing if it fails.
func copyFile(from, to string) error {
	s := localStamp(from)
	if s.Kind == kindLink {
		return os.Symlink(s.target(), to)
	}
	content, err := openPlain(from)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = finishFile(to, s)
	}
	if err != nil {
		os.Remove(to)
	}
	return err
}
