package software

import (
	"path"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/secret"
)

// settings begin the names of the files in which a user, and no package, may have put a token.
var settings = strings.Fields("etc/ conda-meta/state conda-meta/history bin/activate bin/postactivate")

// Credentials returns the files in the bundle that look like the user's secrets. Packages are not searched: they are
// public, and many hold keys for their tests.
func (b *Bundle) Credentials() (names []string) {
	for _, f := range b.content.Files {
		isSettings := slices.ContainsFunc(settings, func(start string) bool { return strings.HasPrefix(f.Name, start) })
		isUsers := isSettings && !strings.HasPrefix(f.Name, "etc/conda/test-files/") ||
			path.Dir(f.Name) == "." && b.Kind != Cache
		if f.IsSecret || isUsers && f.Mode.IsRegular() && f.IsText && secret.IsFile(b.source(f), f.Size) {
			names = append(names, b.source(f))
		}
	}
	return names
}
