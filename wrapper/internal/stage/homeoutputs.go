package stage

import (
	"slices"

	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// WithOutputs adds to what is fetched from a remote home the paths that the job's code says it writes, and the named
// ones, so that they come back whichever cluster runs it. place is what Send has returned. Only a path that has a
// counterpart on this machine counts, and never all of ~ or of scratch.
func (p Plan) WithOutputs(place placement.Placement, named ...string) placement.Placement {
	if !p.copiesAny() {
		return place
	}
	scan := needs.Scan{
		Job: p.wholeJob(), Cluster: p.config, HomeLogin: p.homeLogin,
		Travels: func(name string) bool { return holds(p.job.Dir, name) },
	}
	for _, need := range scan.Find().Paths {
		if need.Target && !need.Ambient {
			named = append(named, wholeName(need))
		}
	}
	place.Folders = slices.Clone(place.Folders)
	for _, name := range slices.Sorted(slices.Values(named)) {
		there, isMapped := place.Map(name)
		isRoot := func(prefix placement.Prefix) bool { return holds(name, prefix.Home) }
		overlaps := func(folder placement.Folder) bool {
			return folder.Fetch && (holds(folder.Home, name) || holds(name, folder.Home))
		}
		if isMapped && !slices.ContainsFunc(place.Prefixes, isRoot) && !slices.ContainsFunc(place.Folders, overlaps) &&
			!p.omits(p.job.Dir, name) {
			output := placement.Folder{Prefix: placement.Prefix{Home: name, There: there}, Fetch: true}
			place.Folders = append(place.Folders, output)
		}
	}
	return place
}
