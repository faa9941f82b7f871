package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/stage/placement"
)

// Limits bound what one send may copy. A zero is no bound.
type Limits struct {
	Bytes int64
	Files int
}

func (l Limits) exceeded(files int, bytes int64) bool {
	return l.Files > 0 && files > l.Files || l.Bytes > 0 && bytes > l.Bytes
}

// A TooLargeError says that a folder has more to copy than the limits allow.
type TooLargeError struct {
	// Heavy holds the part of the folder that weighs most, by its name at home, then the heaviest part of that, and so
	// on.
	Heavy []string
	// Limit is the one that was passed, and Raise a line that doubles it until what was seen fits.
	Limit, Raise string
	Folder       placement.Folder
}

func (e TooLargeError) Error() string {
	example := ""
	if len(e.Heavy) > 1 || !strings.HasSuffix(e.Limit, "files") {
		name, _ := placement.Inside(e.Folder.Home, e.Heavy[0])
		example = fmt.Sprintf(", such as /%s,", name)
	}
	return fmt.Sprintf("%s has more than %s to copy; submit from a smaller folder, "+
		"list what the job does not need%s in %s, "+
		"copy it once with `jobrace sync`, or raise the limit (`%s`)",
		e.Folder.Home, e.Limit, example, IgnoreFile, e.Raise)
}

func (e TooLargeError) Unwrap() error { return RefusedError{e.Error()} }

// withinLimits refuses too large a copy.
func (e *exchange) withinLimits(names []string, home listing, limits Limits) error {
	var bytes int64
	for _, name := range names {
		bytes += home[name].Size
	}
	if !limits.exceeded(len(names), bytes) {
		return nil
	}
	enough := 2 * limits.Bytes
	for enough > 0 && enough < bytes {
		enough *= 2
	}
	failure := TooLargeError{
		Limit: federation.FormatSize(limits.Bytes), Raise: "max_send: " + federation.FormatSize(enough),
		Folder: placement.Folder{Prefix: e.Prefix, Scope: e.scope},
	}
	weigh := func(name string) int64 { return home[name].Size }
	if limits.exceeded(len(names), 0) {
		failure.Limit, failure.Raise = fmt.Sprint(limits.Files, " files"), fmt.Sprint("max_files: ", 2*limits.Files)
		weigh = func(string) int64 { return 1 }
	}
	for _, name := range heaviest(names, weigh) {
		failure.Heavy = append(failure.Heavy, filepath.Join(e.Home, name))
	}
	return failure
}

// heaviest descends from the top folder into the heaviest part, for as long as there is one.
func heaviest(names []string, weigh func(string) int64) (way []string) {
	for above := ""; ; above = way[len(way)-1] + "/" {
		weights := map[string]int64{}
		for _, name := range names {
			if rest, found := strings.CutPrefix(name, above); found {
				first, _, _ := strings.Cut(rest, "/")
				weights[above+first] += weigh(name)
			}
		}
		if len(weights) == 0 {
			return way
		}
		way = append(way, slices.MaxFunc(slices.Sorted(maps.Keys(weights)), func(a, b string) int {
			return cmp.Compare(weights[a], weights[b])
		}))
	}
}
