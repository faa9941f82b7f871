package setup

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
)

// A mapping takes one of home's names to a peer's.
type mapping struct{ from, to string }

// mapGPUs pairs home's GPU types with a peer's of the same model, and returns those that it lacks.
// Another model is never proposed: the job may need the memory.
func mapGPUs(home, peer []backend.Partition) (mapped []mapping, lacking []string) {
	theirs := gpuTypes(peer)
	for _, name := range gpuTypes(home) {
		switch i := slices.IndexFunc(theirs, func(other string) bool { return sameModel(name, other) }); {
		case slices.Contains(theirs, name):
		case i >= 0:
			mapped = append(mapped, mapping{name, theirs[i]})
		default:
			lacking = append(lacking, name)
		}
	}
	return mapped, lacking
}

func gpuTypes(partitions []backend.Partition) (types []string) {
	for _, p := range partitions {
		types = append(types, p.GPUTypes...)
	}
	slices.Sort(types)
	return slices.Compact(types)
}

var (
	gpuModel  = regexp.MustCompile(`(?:^|[^a-z0-9])(?:nvidia|tesla|amd)?([a-z]{1,3}[0-9]+[a-z]*)`)
	gpuMemory = regexp.MustCompile(`([0-9]+)gb`)
	gpuSlice  = regexp.MustCompile(`[0-9]g\.[0-9]+gb`)
)

// sameModel takes a100 for nvidia_a100-sxm4-80gb, and for neither a10 nor a slice of one.
func sameModel(ours, theirs string) bool {
	ours, theirs = strings.ToLower(ours), strings.ToLower(theirs)
	model, other := gpuModel.FindStringSubmatch(ours), gpuModel.FindStringSubmatch(theirs)
	memory, otherMemory := gpuMemory.FindString(ours), gpuMemory.FindString(theirs)
	return ours == theirs || model != nil && other != nil && model[1] == other[1] &&
		gpuSlice.FindString(ours) == gpuSlice.FindString(theirs) && (memory == "" || memory == otherMemory)
}

// mapPartitions finds the nearest of a peer's partitions for each of home's that does not carry over by itself.
func mapPartitions(home, peer []backend.Partition) (mapped []mapping, lacking []string) {
	for _, ours := range home {
		candidates := slices.DeleteFunc(slices.Clone(peer), func(theirs backend.Partition) bool {
			// A GPU job cannot run without one, and a default partition takes any job.
			return ours.HasGPUs != theirs.HasGPUs && (ours.HasGPUs || !theirs.Default)
		})
		sameName := func(theirs backend.Partition) bool { return theirs.Name == ours.Name }
		switch {
		case ours.Default || slices.ContainsFunc(peer, sameName):
		case len(candidates) == 0:
			lacking = append(lacking, ours.Name)
		default:
			best := slices.MinFunc(candidates, func(a, b backend.Partition) int {
				return slices.Compare(distance(ours, a), distance(ours, b))
			})
			mapped = append(mapped, mapping{ours.Name, best.Name})
		}
	}
	return mapped, lacking
}

// distance prefers the same GPUs, then enough time, then the default unless the partition is for GPUs, and then
// the nearest time limit.
func distance(ours, theirs backend.Partition) []int64 {
	unless := func(good bool) int64 {
		if good {
			return 0
		}
		return 1
	}
	limit := func(p backend.Partition) time.Duration { return cmp.Or(p.MaxTime, math.MaxInt64) }
	_, lacking := mapGPUs([]backend.Partition{ours}, []backend.Partition{theirs})
	return []int64{
		int64(len(lacking)),
		int64(max(limit(ours)-limit(theirs), 0)),
		unless(theirs.Default != ours.HasGPUs),
		int64((limit(theirs) - limit(ours)).Abs()),
	}
}
