package store

import (
	"os"
	"path/filepath"
	"slices"
)

// ListAsParked makes the race, or a task's array, one of ParkedRaces.
func (r Race) ListAsParked() error {
	if r.IsTask() {
		r, _ = r.ArrayOf()
	}
	return touch(filepath.Join(r.store.Dir, "parked", r.Key))
}

// ParkedRaces returns the races whose jobs may have a hold of jobrace's: all, or those of the given ids.
// The cost does not grow with the races that home has won or may still win.
func (s Store) ParkedRaces(ids []string) []Race {
	keys, _ := names(filepath.Join(s.Dir, "parked"))
	return slices.DeleteFunc(s.racesOf(keys, ids), func(r Race) bool { return !s.isParked(r) })
}

// HasParked reports whether ParkedRaces has any, and looks no further than the first.
func (s Store) HasParked() bool {
	keys, _ := names(filepath.Join(s.Dir, "parked"))
	return slices.ContainsFunc(keys, func(key string) bool { return s.isParked(s.Race(key)) })
}

// isParked takes a race off the list once it is settled.
func (s Store) isParked(r Race) bool {
	if r.IsActive() {
		return true
	}
	os.Remove(filepath.Join(s.Dir, "parked", r.Key))
	return false
}
