package stage

import (
	"context"
	"os"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// PlaceProject returns where a job that names nothing would have its files, if it were submitted as the record says.
// The tree is ready for them.
func (c *Cluster) PlaceProject(ctx context.Context, record store.Record) (placement.Placement, error) {
	record.SubmittedAt = time.Now()
	j := job.Job{Dir: record.Job.Dir, SubmitDir: record.Job.Dir, Env: os.Environ()}
	if c.Name == record.Home.Cluster {
		return c.Place(ctx, record.Federation, j, record.SubmittedAt)
	}
	p := Plan{Entry: Entry{Cluster: c, record: record, job: j}}
	p.config, _ = record.Federation.Cluster(c.Name)
	if err := p.chooseVariables(ctx); err != nil {
		return p.Place, err
	}
	if err := p.begin(ctx); err != nil {
		return p.Place, err
	}
	p.Footprint.AddLearnt(c.all.learnt(p.Footprint.Project))
	if err := p.layOutTree(); err != nil {
		return p.Place, err
	}
	peer, err := c.peer(ctx, p.Place, true)
	if err == nil {
		err = c.growTree(ctx, peer, p.Place)
	}
	return p.Place, err
}

// Sync makes one folder the same on both sides, as far as prefer allows.
func (c *Cluster) Sync(
	ctx context.Context, place placement.Placement, folder placement.Folder,
	prefer mirror.Side, progress mirror.Progress,
) (mirror.Synced, error) {
	peer, err := c.peer(ctx, place, true)
	if err != nil {
		return mirror.Synced{}, err
	}
	label := c.Name + "-" + time.Now().Format("20060102-150405")
	return c.all.mirrors.Sync(ctx, peer, folder, prefer, label, progress)
}
