package footprint

import (
	"path"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/placement"
)

// addText notes the paths that a text spells out, each as far as it is plain.
func (f *Footprint) addText(text string) { f.spelt = append(f.spelt, placement.Spelt(text)...) }

// outermostSpelt returns the shortest name in the job's texts from which the job may build a path, as it builds
// /scratch/ada/x from /scratch/$USER. It is the path itself if there is none. spelt must be sorted.
func (f *Footprint) outermostSpelt(name string) string {
	for end := 2; end <= len(name); end++ {
		if _, isSpelt := slices.BinarySearch(f.spelt, name[:end]); !isSpelt {
			continue
		}
		folder := strings.TrimSuffix(name[:end], "/")
		if !placement.Holds(folder, name) {
			folder = path.Dir(folder)
		}
		if folder != "/" && !slices.Contains(temporary, folder) && !isSystem(folder) {
			return folder
		}
	}
	return name
}
