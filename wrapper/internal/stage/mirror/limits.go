package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobrace/shared/federation"
)

// Limits bound what one send may copy. A zero is no bound.
type Limits struct {
	Bytes int64
	Files int
}

func (l Limits) exceeded(files int, bytes int64) bool {
	return l.Files > 0 && files > l.Files || l.Bytes > 0 && bytes > l.Bytes
}

// withinLimits refuses too large a copy, and names the part of the folder that weighs most.
func (e *exchange) withinLimits(names []string, home listing, limits Limits) error {
	var bytes int64
	for _, name := range names {
		bytes += home[name].Size
	}
	if !limits.exceeded(len(names), bytes) {
		return nil
	}
	tooMany := limits.exceeded(len(names), 0)
	weights := map[string]int64{}
	for _, name := range names {
		top, _, _ := strings.Cut(name, "/")
		if tooMany {
			weights[top]++
		} else {
			weights[top] += home[name].Size
		}
	}
	heaviest := slices.MaxFunc(slices.Sorted(maps.Keys(weights)), func(a, b string) int {
		return cmp.Compare(weights[a], weights[b])
	})
	limit, raise := federation.FormatSize(limits.Bytes), "max_send: "+federation.FormatSize(2*limits.Bytes)
	if tooMany {
		limit, raise = fmt.Sprint(limits.Files, " files"), fmt.Sprint("max_files: ", 2*limits.Files)
	}
	example := ""
	if !tooMany || weights[heaviest] > 1 {
		example = fmt.Sprintf(", such as /%s,", heaviest)
	}
	return RefusedError{fmt.Sprintf("%s has more than %s to copy; submit from a smaller folder, "+
		"list what the job does not need%s in %s, "+
		"copy it once with `jobrace sync`, or raise the limit (`%s`)", e.Home, limit, example, IgnoreFile, raise)}
}
