package store

import (
	"os"
	"slices"
)

// ListAsParked makes the race, or a task's array, one of ParkedRaces.
func (r Race) ListAsParked() error {
	if r.IsTask() {
		r, _ = r.ArrayOf()
	}
	return touch(r.store.file("parked", r.Key))
}

// ParkedRaces returns the races whose jobs may have a hold of jobrace's: all, or those of the given ids.
// The cost does not grow with the races that home has won or may still win.
func (s Store) ParkedRaces(ids []string) []Race {
	return slices.DeleteFunc(s.racesOf(s.list("parked"), ids), func(r Race) bool { return !s.isParked(r) })
}

// HasParked reports whether ParkedRaces has any, and looks no further than the first.
func (s Store) HasParked() bool {
	return slices.ContainsFunc(s.list("parked"), func(key string) bool { return s.isParked(s.Race(key)) })
}

// isParked takes a race off the list once it is settled.
func (s Store) isParked(r Race) bool {
	if r.IsActive() {
		return true
	}
	os.Remove(s.file("parked", r.Key))
	return false
}
