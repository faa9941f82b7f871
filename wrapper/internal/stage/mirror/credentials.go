package mirror

import (
	"path/filepath"
	"slices"
	"sync"

	"jobrace/wrapper/internal/stage/secret"
)

func (r rules) isCredential(name string, s stamp) bool {
	return !r.listed && s.Kind == kindFile && secret.IsFile(filepath.Join(r.root, name), s.Size)
}

// isCredential remembers what it has found of each version of a file, since git asks about all of a project's.
func (s *Set) isCredential(r rules, name string, version stamp) bool {
	if r.listed {
		return false
	}
	type judged struct {
		version stamp
		is      bool
	}
	full := filepath.Join(r.root, name)
	if known, found := s.credentials.Load(full); found && known.(judged).version == version {
		return known.(judged).is
	}
	is := r.isCredential(name, version)
	s.credentials.Store(full, judged{version, is})
	return is
}

// withhold moves the credentials among the names to delta.Private, and returns the others.
func (e *exchange) withhold(delta *Delta, names []string) []string {
	// On a network filesystem most of the time goes to waiting for each file.
	const readers = 8
	var found sync.Map
	var reading sync.WaitGroup
	for share := range slices.Chunk(names, len(names)/readers+1) {
		reading.Go(func() {
			for _, name := range share {
				if e.rules.isCredential(name, delta.home[name].stamp) {
					found.Store(name, true)
				}
			}
		})
	}
	reading.Wait()
	return slices.DeleteFunc(names, func(name string) bool {
		_, private := found.Load(name)
		if private {
			delta.Private = append(delta.Private, name)
		}
		return private
	})
}
