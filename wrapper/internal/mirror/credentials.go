package mirror

import (
	"path/filepath"
	"slices"
	"sync"

	"jobrace/wrapper/internal/secret"
)

// isCredentialName knows only folders. A file is judged when it is about to be copied.
func isCredentialName(base string, isFolder bool) bool { return isFolder && secret.IsFolder(base) }

func (r rules) isCredential(name string, s stamp) bool {
	return !r.listed && s.Kind == kindFile && secret.IsFile(filepath.Join(r.root, name), s.Size)
}

// withhold moves the credentials among the files to copy, and among those that differ, to delta.Private.
// The peer may well have a credential of its own under the same name.
func (e *exchange) withhold(delta *Delta) {
	// On a network filesystem most of the time goes to waiting for each file.
	const readers = 8
	names := slices.Concat(delta.Copy, delta.Differing)
	var found sync.Map
	var reading sync.WaitGroup
	for share := range slices.Chunk(names, len(names)/readers+1) {
		reading.Go(func() {
			for _, name := range share {
				if e.rules.isCredential(name, delta.home[name]) {
					found.Store(name, true)
				}
			}
		})
	}
	reading.Wait()
	isPrivate := func(name string) bool {
		_, private := found.Load(name)
		if private {
			delta.Private = append(delta.Private, name)
		}
		return private
	}
	delta.Copy, delta.Differing = slices.DeleteFunc(delta.Copy, isPrivate), slices.DeleteFunc(delta.Differing, isPrivate)
}

func (r rules) isPrivateKey(name string, s stamp) bool { return r.isCredential(name, s) }
