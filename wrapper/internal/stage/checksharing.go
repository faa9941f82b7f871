package stage

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/sharing"
	"jobrace/wrapper/internal/store"
)

// unshared begins an entry of assume that waives the ties at or below a path.
const unshared = "unshared="

// NoteActive tells the checks of a race that the agent has taken up.
func (s *Stager) NoteActive(race store.Race) { s.neighbours.Add(race) }

// checkSharing returns an error if the job works together with others through a file of which this cluster would
// have only a copy. It is a refusal if that will always be so.
func (c *Cluster) checkSharing(
	ctx context.Context, record store.Record, whole job.Job, place placement.Placement,
) error {
	ground := sharing.Ground(record)
	if c.Name == ground {
		return nil
	}
	code := sharing.Read(whole)
	for _, b := range c.bonds(record, code) {
		known := sharing.Folder(b.path)
		if c.isUnshared(record, known) {
			continue
		}
		switch same, err := c.seesSame(ctx, record, place, known); {
		case err != nil:
			return err
		case same:
			continue
		}
		err := fmt.Errorf("%s, and such jobs must run on one cluster; if no other job needs it, `assume: [%s]`",
			b.why, yamlWord(unshared+known))
		if b.lasting {
			return backend.Refused(err)
		}
		return err
	}
	return nil
}

// A bond is a file that keeps a job where the others are.
type bond struct {
	path, why string
	lasting   bool
}

func (c *Cluster) bonds(record store.Record, code sharing.Code) (bonds []bond) {
	shown := func(name string) string { return strings.TrimPrefix(name, record.Job.Dir+"/") }
	for _, tie := range code.Ties {
		why := fmt.Sprint("the job ", tie.Use, " ", shown(tie.Path))
		if tie.Path == path.Join(record.Job.Dir, "*") {
			why = fmt.Sprint("the job ", tie.Use, " a file whose name it computes")
		}
		if tie.In != "" {
			why = "in " + shown(tie.In) + ", " + why
		}
		switch {
		case tie.Use != sharing.Queries && !tie.Use.NeedsRival():
			bonds = append(bonds, bond{tie.Path, why, true})
		case tie.Use.NeedsRival() && sharing.TasksOverlap(c.all.store, record):
			bonds = append(bonds, bond{tie.Path, why + " in each of its tasks", true})
		case sharing.IsLive(tie.Path):
			bonds = append(bonds, bond{tie.Path, why + ", which another process has open", false})
		}
	}
	if record.Rules.HomeOut {
		// Waiting for another job to end could last for ever, if that one waits for this.
		bonds = slices.DeleteFunc(bonds, func(b bond) bool { return !b.lasting })
	}
	binds := func(other sharing.Neighbour) bool {
		if slices.ContainsFunc(code.Ties, func(own sharing.Tie) bool { return own.Rivals(other.Tie) }) {
			return true
		}
		awaits := other.Use == sharing.Awaits && code.MayWrite(other.Path)
		involves := awaits || slices.ContainsFunc(code.Ties, other.Disturbs)
		return involves && !record.Rules.HomeOut && other.Cluster != c.Name
	}
	for _, other := range c.all.neighbours.Find(c.all.store, record.Job, binds) {
		why := fmt.Sprint("job ", other.ID, " ", other.Use, " ", shown(other.Path), ", which this job may use")
		bonds = append(bonds, bond{other.Path, why, false})
	}
	return bonds
}

func (c *Cluster) isUnshared(record store.Record, name string) bool {
	cluster, _ := record.Federation.Cluster(c.Name)
	return slices.ContainsFunc(cluster.Assume, func(assumed string) bool {
		folder, waives := strings.CutPrefix(assumed, unshared)
		return waives && holds(c.expandTilde(folder), name)
	})
}

// seesSame reports whether a file, which need not exist yet, is the very same one on the cluster.
func (c *Cluster) seesSame(
	ctx context.Context, record store.Record, place placement.Placement, name string,
) (bool, error) {
	folder := name
	for !isFolder(folder) && folder != "/" {
		folder = path.Dir(folder)
	}
	if info, err := os.Lstat(name); err == nil && info.Mode()&os.ModeSymlink != 0 {
		folder = name
	}
	there, _ := place.Map(folder)
	return c.isShared(ctx, placement.Prefix{Home: folder, There: there}, record.SubmittedAt)
}
