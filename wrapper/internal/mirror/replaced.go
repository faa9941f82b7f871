package mirror

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// keepReplaced is how long a file that a fetch replaced can be had back.
const keepReplaced = 7 * 24 * time.Hour

// keep saves a file that is about to be replaced, under Replaced/LABEL and its whole path.
// It copies the file if save fails, as a hard link does across filesystems.
func (s *Set) keep(full, label string, save func(from, to string) error) error {
	if old := localStamp(full); old.Kind != kindFile && old.Kind != kindLink {
		return nil
	}
	kept := filepath.Join(s.Replaced, label, full)
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	now := time.Now()
	_ = os.Chtimes(filepath.Join(s.Replaced, label), now, now)
	if localStamp(kept).exists() {
		kept = conflictName(kept, "again", func(string) bool { return false })
	}
	if save != nil && save(full, kept) == nil {
		return nil
	}
	if err := copyFile(full, kept); err != nil {
		return fmt.Errorf("keeping the old %s: %w", full, err)
	}
	return nil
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
