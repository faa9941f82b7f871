package stage

import (
	"context"
	"errors"
	"time"

	"jobrace/wrapper/internal/store"
)

// CheckUngated is what is left of Check for a job that home's own command is to read.
func (p Plan) CheckUngated(ctx context.Context) error {
	return Obstacles{}.With(p.checkSecrets(ctx), p.runOwnCheck(ctx)).err()
}

// AdoptOffspring sees to the jobs that a run on a remote home may have submitted there. Those that have not ended get
// races of their own. It returns the run as it must then be fetched: with no end, since the others' files are later.
func (c *Cluster) AdoptOffspring(ctx context.Context, record store.Record, run Run) (Run, error) {
	client, cluster, err := c.Backend(ctx)
	if err != nil {
		return run, err
	}
	var folders []string
	for _, folder := range run.Place.Folders {
		if folder.Fetch {
			folders = append(folders, folder.There)
		}
	}
	jobs, err := client.ListWorkingIn(ctx, cluster, folders)
	if errors.Is(err, errors.ErrUnsupported) {
		return run, nil
	}
	if err == nil {
		err = c.all.store.AwaitSubmissions(ctx)
	}
	if err != nil {
		return run, err
	}
	defer c.all.takeTurn("offspring")()
	record.Job, _ = c.all.store.RaceOf(record).WholeJob(record)
	run.Status.EndTime, run.Signals.EndedAt = 0, time.Time{}
	return run, c.all.store.AddOffspring(record, run.Signals.StartedAt, jobs)
}
