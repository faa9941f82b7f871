package stage

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

func (s *Site) expandTilde(configured string) string {
	if rest, found := strings.CutPrefix(configured, "~"); found {
		configured = s.all.mirrors.UserHome + rest
	}
	return filepath.Clean(configured)
}

// isShared may give the answer that a job submitted just before got.
func (s *Site) isShared(ctx context.Context, name placement.Prefix, submitted time.Time) (bool, error) {
	answer, err := s.checks.recall(ctx, fmt.Sprintf("shared %q", name), submitted, func() (string, error) {
		shared, err := mirror.IsShared(s.all.ctx, s.Site, name)
		return strconv.FormatBool(shared), err
	})
	return answer == "true", err
}

// Place works out where the folders of a job submitted at the given time are on this cluster.
func (s *Site) Place(ctx context.Context, fed federation.Federation, j job.Job, submitted time.Time) (placement.Placement, error) {
	spool, err := s.Expand(ctx, s.Spool)
	if err != nil {
		return placement.Placement{}, err
	}
	place := placement.Placement{Spool: spool}
	cluster, _ := fed.Cluster(s.Name)
	paths := map[string]string{s.expandTilde("~"): "~"}
	for home, there := range cluster.Paths {
		paths[s.expandTilde(home)] = there
	}
	for _, home := range slices.Sorted(maps.Keys(paths)) {
		there, err := s.Expand(ctx, paths[home])
		if err != nil {
			return place, err
		}
		place.Prefixes = append(place.Prefixes, placement.Prefix{Home: home, There: there})
		// A scheduler reports the working folder with its links resolved.
		if physical, err := filepath.EvalSymlinks(home); err == nil && paths[physical] == "" {
			place.Prefixes = append(place.Prefixes, placement.Prefix{Home: physical, There: there})
		}
	}

	place.Folders = s.folders(fed, j)
	outermostFirst := make([]*placement.Folder, len(place.Folders))
	for i := range place.Folders {
		outermostFirst[i] = &place.Folders[i]
	}
	slices.SortStableFunc(outermostFirst, func(a, b *placement.Folder) int { return len(a.Home) - len(b.Home) })
	for _, folder := range outermostFirst {
		var mapped bool
		folder.There, mapped = place.Map(folder.Home)
		if folder.Shared, err = s.isShared(ctx, folder.Prefix, submitted); err != nil {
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

func (s *Site) folders(fed federation.Federation, j job.Job) []placement.Folder {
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
		if inside, omitted := s.locate(j.Dir, name); !inside && !omitted {
			add(name, true, false, false)
		}
	}
	for _, name := range j.Outputs {
		if inside, omitted := s.locate(j.Dir, name); !inside || omitted {
			// An earlier result is sent, so that the new one may replace it.
			_, err := os.Lstat(name)
			add(name, err == nil && !omitted, true, false)
		}
	}
	for _, name := range fed.Send {
		add(s.expandTilde(name), true, false, true)
	}
	for _, name := range fed.Fetch {
		add(s.expandTilde(name), false, true, true)
	}
	return folders
}

// locate says whether a declared file lies in the working folder, and whether the mirrors' rules leave it out.
func (s *Site) locate(dir, name string) (inside, omitted bool) {
	rest, inside := placement.Inside(dir, name)
	if !inside {
		dir, rest = "/", name[1:]
	}
	why, _ := s.all.mirrors.Omits(placement.Folder{Prefix: placement.Prefix{Home: dir}}, rest)
	return inside, why != ""
}

const identityFact = "id of "

// peer names the cluster's filesystem by a link in the spool, which clusters that share it both see.
// Only with create is anything written there.
func (s *Site) peer(ctx context.Context, place placement.Placement, create bool) (mirror.Peer, error) {
	script := fmt.Sprintf(`printf %%s "$(readlink -- %s/id)"`, shell.Quote(place.Spool))
	if create {
		script = fmt.Sprintf(`umask 077; mkdir -p -- %[1]s/attempts %[1]s/%[3]s && { ln -sT %[2]s %[1]s/id || [ -L %[1]s/id ]; } && `,
			shell.Quote(place.Spool), rand.Text(), placement.WorkFolder) + script
	}
	id, err := s.Fact(ctx, identityFact+place.Spool, script)
	if err != nil {
		return mirror.Peer{}, mirror.FullOnPeer(err, place.Spool)
	}
	rsync, err := s.Fact(ctx, "rsync", "type -P rsync; echo")
	return mirror.Peer{
		Name: s.Name, Runner: s.Site, Identity: id, Spool: place.Spool, Prefixes: place.Prefixes,
		Rsync: strings.TrimSpace(rsync), Open: s.Converse, ActiveRuns: func() []mirror.ActiveRun { return s.tenantsOf(id) },
	}, err
}
