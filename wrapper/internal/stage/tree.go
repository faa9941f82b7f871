package stage

import (
	"context"
	"crypto/sha256"
	_ "embed" // for tree.bash
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/footprint"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

//go:embed tree.bash
var treeScript string

// growTree makes the folders and links of a job's tree, and removes the links that no job in it wants any more.
// Callers that wait together and want the same share one command.
func (c *Cluster) growTree(ctx context.Context, peer mirror.Peer, place placement.Placement) error {
	tree := place.Tree
	if tree == nil {
		return nil
	}
	asked, key := time.Now(), peer.Identity+tree.Top
	defer c.all.takeTurn(key)()
	var folders, kept []string
	isInUse := ""
	for run := range c.all.activeRuns() {
		if run.Place.Tree.Name() != tree.Name() || !c.sees(run, peer.Identity) {
			continue
		}
		if !run.atGate {
			isInUse = "1"
			for _, link := range tree.Links {
				if !link.Yields && !slices.Contains(run.Place.Tree.Links, link) && c.touches(run.Place, link.At) {
					return fmt.Errorf("job %s still uses home's version of %s, where this one needs the cluster's own",
						run.Job.ID, link.To)
				}
			}
		}
		for _, link := range run.Place.Tree.Links {
			switch {
			case slices.Contains(tree.Links, link):
			case slices.ContainsFunc(tree.Links, func(own placement.Link) bool {
				return own.At == link.At && own.To != link.To
			}):
				if !run.atGate {
					return fmt.Errorf("job %s still uses %s", run.Job.ID, link.To)
				}
			case link.Yields || link.Opens || !c.touches(place, link.At):
				kept = append(kept, link.At)
			case !run.atGate:
				return fmt.Errorf("job %s still uses the cluster's own %s, where this one needs home's", run.Job.ID,
					link.To)
			}
		}
	}
	kept = append(kept, c.promise(place)...)
	var reserved []string
	for _, folder := range place.Folders {
		if !placement.IsInTree(folder.There) {
			continue
		}
		if folders = append(folders, folder.There); !isFolder(folder.Home) {
			folders[len(folders)-1] = path.Dir(folder.There)
		}
		if folder.There == tree.Home {
			for _, name := range slices.Concat(folder.Scope.Parts, folder.Scope.Made, folder.Scope.Others) {
				first, _, _ := strings.Cut(name, "/")
				reserved = append(reserved, first)
			}
		}
	}
	var script strings.Builder
	fmt.Fprintf(&script, "top=%s home=%s own=%s in_use=%s mark=%s\n",
		shell.Quote(tree.Top), shell.Quote(tree.Home), shell.Quote(tree.OwnHome), isInUse, placement.LinkMark)
	slices.Sort(kept)
	lists := map[string][]string{
		"folders": folders, "kept": slices.Compact(kept), "reserved": reserved, "start_ups": footprint.StartUps,
		"links": linkWords(tree.Links), "entrances": linkWords(tree.Entrances), "profiles": linkWords(tree.Profiles),
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		fmt.Fprintf(&script, "%s=(%s)\n", name, shell.Join(lists[name]...))
	}
	now := growth{began: time.Now(), settings: sha256.Sum256([]byte(script.String()))}
	if stored, found := c.all.grown.Load(key); found {
		if last := stored.(growth); last.began.After(asked) && last.settings == now.settings {
			return nil
		}
	}
	c.all.grown.Delete(key)
	_, err := remote.Output(ctx, c.Site, remote.Command{
		Script: "LC_ALL=C bash -p", Stdin: strings.NewReader(script.String() + treeScript),
	})
	if err == nil {
		c.all.grown.Store(key, now)
	}
	return mirror.FullOnPeer(err, tree.Top)
}

// A growth is a run of the tree's script that has succeeded.
type growth struct {
	began    time.Time
	settings [sha256.Size]byte
}

// promise notes the links of a job with software, and returns those in its tree that other such jobs have just been
// given. These are tried in the tree and then submitted, and are no active runs until then.
func (c *Cluster) promise(place placement.Placement) (kept []string) {
	for key, when := range c.all.promised.Range {
		switch link := key.(placement.Link); {
		case time.Since(when.(time.Time)) > 2*softwarePatience:
			c.all.promised.CompareAndDelete(key, when)
		case strings.Contains(link.At, place.Tree.Name()+"/") && !slices.Contains(place.Tree.Links, link) &&
			(link.Yields || link.Opens || !c.touches(place, link.At)):
			kept = append(kept, link.At)
		}
	}
	if place.Software != nil || place.Tree.Software != "" {
		for _, link := range place.Tree.Links {
			c.all.promised.Store(link, time.Now())
		}
	}
	return kept
}

// touches is Placement.Touches, but for environments and what an ignore file keeps from being sent.
func (c *Cluster) touches(place placement.Placement, there string) bool {
	return place.Touches(there, func(folder placement.Folder, name string) bool {
		why, _ := c.all.mirrors.Omits(folder, name)
		return (why == mirror.Ignored || why == mirror.Environment) && !folder.Scope.Forces(name)
	})
}

func linkWords(links []placement.Link) (words []string) {
	for _, link := range links {
		manner := fmt.Sprint(link.Yields)
		if link.Opens {
			manner = "opens"
		}
		words = append(words, link.At, link.To, manner)
	}
	return words
}
