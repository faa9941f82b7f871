// Package outputfile finds and watches a job's output file at home.
package outputfile

import (
	"io/fs"
	"os"
	"path/filepath"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/atomicfile"
)

// Newest returns the last written of the files that the pattern names for a job on any node.
// info is nil if there is none.
func Newest(output job.Pattern, id string) (name string, info fs.FileInfo) {
	names := []string{output.Expand(id, "")}
	if names[0] != output.Expand(id, "node") {
		names, _ = filepath.Glob(job.Pattern(shell.EscapeGlob(string(output))).Expand(id, "*"))
	} else {
		atomicfile.Revalidate(filepath.Dir(names[0]))
	}
	for _, candidate := range names {
		if found, err := os.Stat(candidate); err == nil && (info == nil || found.ModTime().After(info.ModTime())) {
			name, info = candidate, found
		}
	}
	return name, info
}
