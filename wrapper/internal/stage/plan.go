package stage

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// A Plan is an Entry whose job has been read, and whose folders have been chosen.
type Plan struct {
	Entry
	Place placement.Placement
	// found is what the job needs there. It is nil if the job finds all as it is at home, and so was not scanned.
	found *needs.Requirements
}

// Plan reads the job, and works out where its files go. It changes nothing on the cluster.
func (e Entry) Plan(ctx context.Context) (Plan, error) {
	// A cluster that has no backend is not to be contacted.
	if _, _, err := e.Backend(ctx); err != nil {
		return Plan{}, err
	}
	p := Plan{Entry: e}
	fed := e.record.Federation
	footprint := e.declared(fed, e.job)
	folders := placement.ChooseFolders(e.job.Dir, footprint)
	// The scan follows the job into the files that are copied, so the choice stands only once a scan adds nothing.
	for {
		var err error
		if p.Place, err = e.layOut(ctx, e.config, folders, e.record.SubmittedAt); err != nil {
			return p, err
		}
		if p.found, err = p.scan(ctx); err != nil {
			return p, err
		}
		for _, named := range p.namedPaths() {
			footprint = append(footprint, placement.Touch{Path: named.Home, How: placement.Named})
		}
		chosen := placement.ChooseFolders(e.job.Dir, footprint)
		if slices.Equal(chosen, folders) {
			p.noteNeeds()
			return p, nil
		}
		folders = chosen
	}
}

// Place is Plan for a job that is not scanned: only what it declares is copied.
func (c *Cluster) Place(
	ctx context.Context, fed federation.Federation, j job.Job, submitted time.Time,
) (placement.Placement, error) {
	config, _ := fed.Cluster(c.Name)
	return c.layOut(ctx, config, placement.ChooseFolders(j.Dir, c.declared(fed, j)), submitted)
}

// declared lists what the job, its engine and the federation file say that it touches besides its working folder.
func (c *Cluster) declared(fed federation.Federation, j job.Job) (footprint []placement.Touch) {
	add := func(how placement.How, names ...string) {
		for _, name := range names {
			footprint = append(footprint, placement.Touch{Path: name, How: how})
		}
	}
	addFiles := func(how placement.How, names []string) {
		for _, name := range names {
			_, err := os.Lstat(name)
			touch := placement.Touch{Path: name, How: how, Omitted: c.omits(j.Dir, name), Exists: err == nil}
			footprint = append(footprint, touch)
		}
	}
	if bytes.Contains(j.Script, []byte("SUBMIT_DIR")) {
		add(placement.Workplace, j.SubmitDir)
	}
	profile := engine.Recognise(j)
	add(placement.Read, profile.Inputs...)
	add(placement.Workplace, profile.Folders...)
	addFiles(placement.Read, j.Inputs)
	addFiles(placement.Written, j.Outputs)
	for _, name := range fed.Send {
		add(placement.ListedToSend, c.expandTilde(name))
	}
	for _, name := range fed.Fetch {
		add(placement.ListedToFetch, c.expandTilde(name))
	}
	return footprint
}

// omits reports whether the mirror's rules leave out a file of a job that works in dir.
func (c *Cluster) omits(dir, name string) bool {
	rest, inside := placement.Inside(dir, name)
	if !inside {
		dir, rest = "/", name[1:]
	}
	why, _ := c.all.mirrors.Omits(placement.Folder{Prefix: placement.Prefix{Home: dir}}, rest)
	return why != ""
}

// scan returns nothing for home's own job, or for one on this machine whose folders are all shared.
func (p Plan) scan(ctx context.Context) (*needs.Requirements, error) {
	if p.asHome || p.SSH == "" && !p.copiesAny() {
		return nil, nil
	}
	login, err := p.peerLogin(ctx)
	if err != nil {
		return nil, err
	}
	found := needs.Scan{
		Job:       p.wholeJob(),
		Cluster:   p.config,
		HomeLogin: p.homeLogin,
		PeerEnv:   slices.Concat(login, p.Place.Variables(p.job.Env, p.config)),
		Preloaded: p.setup(),
		Travels:   p.travels,
	}.Find()
	return &found, nil
}

func (p Plan) namedPaths() []needs.Path {
	if p.found == nil {
		return nil
	}
	return p.found.Paths
}

func (p Plan) copiesAny() bool {
	return slices.ContainsFunc(p.Place.Folders, func(folder placement.Folder) bool { return !folder.Shared })
}

// noteNeeds notes what the job needs besides its working folder and its declared files, and what it reads of those.
func (p *Plan) noteNeeds() {
	known := slices.Concat([]string{p.job.Dir}, p.job.Inputs, p.job.Outputs)
	p.Place.Reads = slices.Clone(p.job.Inputs)
	if p.copiesAny() {
		p.Place.Uses = p.code().Uses()
	}
	for _, need := range p.namedPaths() {
		related := slices.ContainsFunc(known, func(name string) bool {
			return holds(name, need.Home) || holds(need.Home, name)
		})
		switch {
		case related && !isFolder(need.Home) && !slices.Contains(known, need.Home):
			p.Place.Reads = append(p.Place.Reads, need.Home)
		case !related && !p.assumed(need.Home) && !p.assumesAll():
			p.Place.RequiredPaths = append(p.Place.RequiredPaths, p.bothNames(need.Home).There)
		}
	}
}

// layOut finds the cluster's counterparts of the folders of a job that was submitted at the given time.
func (c *Cluster) layOut(
	ctx context.Context, config federation.Cluster, folders []placement.Folder, submitted time.Time,
) (place placement.Placement, err error) {
	if place.Spool, err = c.Expand(ctx, c.Spool); err != nil {
		return place, err
	}
	if place.Prefixes, err = c.prefixes(ctx, config); err != nil {
		return place, err
	}
	place.Folders = slices.Clone(folders)
	outermostFirst := make([]*placement.Folder, len(place.Folders))
	for i := range place.Folders {
		outermostFirst[i] = &place.Folders[i]
	}
	slices.SortStableFunc(outermostFirst, func(a, b *placement.Folder) int { return len(a.Home) - len(b.Home) })
	for _, folder := range outermostFirst {
		var mapped bool
		folder.There, mapped = place.Map(folder.Home)
		if folder.Shared, err = c.isShared(ctx, folder.Prefix, submitted); err != nil {
			return place, err
		}
		if folder.Fetch && !folder.Shared {
			folder.ID = mirror.Identify(folder.Home)
		}
		if !mapped && !folder.Shared {
			folder.There = path.Join(place.Spool, placement.WorkFolder, folder.Home)
		}
		if !mapped {
			place.Prefixes = append(place.Prefixes, folder.Prefix)
		}
	}
	return place, nil
}

// prefixes returns the mapping of the user's home folder, and those under the cluster's `paths`.
func (c *Cluster) prefixes(ctx context.Context, config federation.Cluster) (prefixes []placement.Prefix, err error) {
	paths := map[string]string{c.expandTilde("~"): "~"}
	for home, there := range config.Paths {
		paths[c.expandTilde(home)] = there
	}
	for _, home := range slices.Sorted(maps.Keys(paths)) {
		there, err := c.Expand(ctx, paths[home])
		if err != nil {
			return nil, err
		}
		prefixes = append(prefixes, placement.Prefix{Home: home, There: there})
		// A scheduler reports the working folder with its links resolved.
		if physical, err := filepath.EvalSymlinks(home); err == nil && paths[physical] == "" {
			prefixes = append(prefixes, placement.Prefix{Home: physical, There: there})
		}
	}
	return prefixes, nil
}

// isShared may give the answer that a job submitted just before got.
func (c *Cluster) isShared(ctx context.Context, name placement.Prefix, submitted time.Time) (bool, error) {
	answer, err := c.checks.recall(ctx, fmt.Sprintf("shared %q", name), submitted, func() (string, error) {
		shared, err := mirror.IsShared(c.all.ctx, c.Site, name)
		return strconv.FormatBool(shared), err
	})
	return answer == "true", err
}
