package stage

import (
	"bytes"
	"context"
	"os"
	"path"
	"slices"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

// This file is for home's own job when home is another machine. It gets no tree, and its folders lie at their
// mapped paths.

// Place returns where such a job's files go. Only what it declares is copied.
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
