package stage

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

// Place works out where the folders of a job submitted at the given time are on this cluster.
func (c *Cluster) Place(ctx context.Context, fed federation.Federation, j job.Job, submitted time.Time) (placement.Placement, error) {
	spool, err := c.Expand(ctx, c.Spool)
	if err != nil {
		return placement.Placement{}, err
	}
	place := placement.Placement{Spool: spool}
	cluster, _ := fed.Cluster(c.Name)
	paths := map[string]string{c.expandTilde("~"): "~"}
	for home, there := range cluster.Paths {
		paths[c.expandTilde(home)] = there
	}
	for _, home := range slices.Sorted(maps.Keys(paths)) {
		there, err := c.Expand(ctx, paths[home])
		if err != nil {
			return place, err
		}
		place.Prefixes = append(place.Prefixes, placement.Prefix{Home: home, There: there})
		// A scheduler reports the working folder with its links resolved.
		if physical, err := filepath.EvalSymlinks(home); err == nil && paths[physical] == "" {
			place.Prefixes = append(place.Prefixes, placement.Prefix{Home: physical, There: there})
		}
	}

	place.Folders = c.folders(fed, j)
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
			folder.There = path.Join(spool, placement.WorkFolder, folder.Home)
		}
		if !mapped {
			place.Prefixes = append(place.Prefixes, folder.Prefix)
		}
	}
	return place, nil
}

func (c *Cluster) folders(fed federation.Federation, j job.Job) []placement.Folder {
	var folders []placement.Folder
	add := func(home string, send, fetch, listed bool) {
		i := slices.IndexFunc(folders, func(folder placement.Folder) bool { return folder.Home == home })
		if i < 0 {
			i, folders = len(folders), append(folders, placement.Folder{Prefix: placement.Prefix{Home: home}})
		}
		folder := &folders[i]
		folder.Send, folder.Fetch, folder.Listed = folder.Send || send, folder.Fetch || fetch, folder.Listed || listed
	}
	add(j.Dir, true, true, false)
	if _, inside := placement.Inside(j.Dir, j.SubmitDir); !inside && bytes.Contains(j.Script, []byte("SUBMIT_DIR")) {
		add(j.SubmitDir, true, true, false)
	}
	needs := engine.Recognise(j)
	for _, name := range slices.Concat(needs.Inputs, needs.Folders) {
		if _, inside := placement.Inside(j.Dir, name); !inside {
			add(name, true, slices.Contains(needs.Folders, name), false)
		}
	}
	for _, name := range j.Inputs {
		if inside, omitted := c.locate(j.Dir, name); !inside && !omitted {
			add(name, true, false, false)
		}
	}
	for _, name := range j.Outputs {
		if inside, omitted := c.locate(j.Dir, name); !inside || omitted {
			// An earlier result is sent, so that the new one may replace it.
			_, err := os.Lstat(name)
			add(name, err == nil && !omitted, true, false)
		}
	}
	for _, name := range fed.Send {
		add(c.expandTilde(name), true, false, true)
	}
	for _, name := range fed.Fetch {
		add(c.expandTilde(name), false, true, true)
	}
	return folders
}

// locate says whether a declared file lies in the working folder, and whether the mirrors' rules leave it out.
func (c *Cluster) locate(dir, name string) (inside, omitted bool) {
	rest, inside := placement.Inside(dir, name)
	if !inside {
		dir, rest = "/", name[1:]
	}
	why, _ := c.all.mirrors.Omits(placement.Folder{Prefix: placement.Prefix{Home: dir}}, rest)
	return inside, why != ""
}
