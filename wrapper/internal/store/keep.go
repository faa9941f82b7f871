package store

import (
	"os"
	"path/filepath"
	"time"
)

const (
	// keepGrace is how long the file may take to appear, and keepLimit how long one that was left behind counts.
	keepGrace = 10 * time.Minute
	keepLimit = 30 * 24 * time.Hour
)

// KeepWhile has an idle agent stay for as long as a file exists, such as the lock of a workflow whose own
// processes could start only an agent that ends with them.
func (s Store) KeepWhile(file string) error {
	if err := os.MkdirAll(s.file("keep"), 0o700); err != nil {
		return err
	}
	return os.Symlink(file, s.file("keep", NewToken()))
}

// IsKept reports whether such a request still stands, and removes those that do not.
func (s Store) IsKept() (kept bool) {
	const seen = ".seen"
	for _, name := range s.list("keep") {
		link := s.file("keep", name)
		switch awaited, age := filepath.Ext(name) != seen, time.Since(written(link)); {
		case exists(link) && awaited:
			kept, _ = true, os.Rename(link, link+seen)
		case exists(link) && age < keepLimit, awaited && age < keepGrace:
			kept = true
		default:
			os.Remove(link)
		}
	}
	return kept
}
