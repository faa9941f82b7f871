package stage

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/scheduler"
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
func (c *Cluster) checkSharing(ctx context.Context, record store.Record, whole job.Job) error {
	if c.Name == record.Ground() {
		return nil
	}
	for _, b := range c.bonds(record, sharing.Read(whole)) {
		known := sharing.Folder(b.path)
		switch copied, err := c.hasCopy(ctx, record, known); {
		case err != nil:
			return err
		case !copied:
			continue
		}
		err := fmt.Errorf("%s, and such jobs must run on one cluster; if no other job needs it, `assume: [%s]`",
			b.why, federation.Quote(unshared+known))
		if b.lasting {
			return backend.Refused(err)
		}
		return err
	}
	return nil
}

// lend is checkSharing for a job that is about to begin. It also makes later rivals wait for the job's end.
func (c *Cluster) lend(ctx context.Context, record store.Record, whole job.Job) error {
	if err := c.checkSharing(ctx, record, whole); err != nil || c.Name == record.Home.Cluster {
		return err
	}
	var lent []string
	for _, tie := range sharing.Read(whole).Ties {
		if !tie.Use.NeedsRival() {
			continue
		}
		switch copied, err := c.hasCopy(ctx, record, sharing.Folder(tie.Path)); {
		case err != nil:
			return err
		case copied:
			lent = append(lent, tie.Path)
		}
	}
	if lent == nil {
		return nil
	}
	if err := c.all.store.RaceOf(record).Lend(c.Name, lent); err != nil {
		return err
	}
	if err := c.all.store.AwaitSubmissions(ctx); err != nil {
		return err
	}
	c.all.neighbours.Relist()
	return c.checkSharing(ctx, record, whole)
}

// rivalsCanWait reports whether a later job can be made to wait until this one's files have reached it. A remote home's
// job gets its files as it is submitted.
func rivalsCanWait(record store.Record) bool {
	return scheduler.Named(record.Job.Dialect).HasDependencies && record.Rules.Placeholder && record.Home.Place == nil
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
		case tie.Use.NeedsRival() && !rivalsCanWait(record) && !record.Rules.HomeOut:
			bonds = append(bonds, bond{tie.Path, why + ", home could not make a later job wait for it", true})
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

// hasCopy reports whether the cluster would have only a copy of a file, which need not exist yet, and the user has not
// said that this will do.
func (c *Cluster) hasCopy(ctx context.Context, record store.Record, name string) (bool, error) {
	if c.isUnshared(record, name) {
		return false, nil
	}
	folder := name
	for !isFolder(folder) && folder != "/" {
		folder = path.Dir(folder)
	}
	if info, err := os.Lstat(name); err == nil && info.Mode()&os.ModeSymlink != 0 {
		folder = name
	}
	config, _ := record.Federation.Cluster(c.Name)
	own, err := c.prefixes(ctx, config)
	if err != nil {
		return false, err
	}
	there, _ := placement.Placement{Prefixes: own}.Map(folder)
	same, err := c.isShared(ctx, placement.Prefix{Home: folder, There: there}, record.SubmittedAt)
	return !same, err
}
