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
