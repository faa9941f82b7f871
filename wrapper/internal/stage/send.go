package stage

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// Send brings the job's folders up to date on the cluster, in turn with other transfers.
// It returns the placement with what the user should know about them.
func (p Plan) Send(ctx context.Context) (placement.Placement, error) {
	return p.Cluster.Send(ctx, p.record.Federation, p.Place)
}

// Send is Plan.Send for what Place has returned.
func (c *Cluster) Send(
	ctx context.Context, fed federation.Federation, place placement.Placement,
) (placement.Placement, error) {
	if place.Reads != nil {
		place.SentAt = time.Now()
	}
	return c.send(ctx, fed, place, c.sending)
}

// SendChanges is Send for a job whose allocation waits at its gate, and so does not queue behind other transfers.
// whole is the record's job with its script and environment, and loaded says that it has taken a copy of its files.
// After an error the job must not begin, and the cluster may be entered anew.
func (c *Cluster) SendChanges(
	ctx context.Context, record store.Record, whole job.Job, place placement.Placement, loaded bool,
) error {
	// The job's code and its neighbours may have changed while it waited.
	if err := c.lend(ctx, record, whole, place); err != nil {
		return err
	}
	if loaded {
		if err := checkUnchanged(place); err != nil {
			return err
		}
	}
	_, err := c.send(ctx, record.Federation, place, nil)
	return err
}

// checkUnchanged returns an error if a file that the job reads has been edited at home since Send.
func checkUnchanged(place placement.Placement) error {
	check := func(file string, info fs.FileInfo, _ error) error {
		if info == nil || info.IsDir() {
			return nil
		}
		// A file that is dated in the future would be outdated for ever.
		if edited := info.ModTime(); edited.After(place.SentAt) && time.Until(edited) < time.Minute {
			return fmt.Errorf("%s has changed since its job took a copy", file)
		}
		return nil
	}
	for _, name := range place.Reads {
		resolved, err := filepath.EvalSymlinks(name)
		if err != nil {
			continue
		}
		if err := filepath.Walk(resolved, check); err != nil {
			return err
		}
	}
	return nil
}

func limitsOf(fed federation.Federation) mirror.Limits {
	return mirror.Limits{
		Bytes: cmp.Or(fed.MaxSend, federation.DefaultMaxSend),
		Files: cmp.Or(fed.MaxFiles, federation.DefaultMaxFiles),
	}
}

func (c *Cluster) send(
	ctx context.Context, fed federation.Federation, place placement.Placement, slots *semaphore.Weighted,
) (placement.Placement, error) {
	peer, err := c.peer(ctx, place, true)
	if err != nil {
		return place, err
	}
	peer.Slots = slots
	for _, folder := range place.Folders {
		if err := c.checkIsSame(folder); err != nil {
			return place, err
		}
		var sent mirror.Sent
		switch {
		case folder.Shared:
		case folder.Send:
			sent, err = c.all.mirrors.Send(ctx, peer, folder, limitsOf(fed))
			if err == nil {
				err = c.checkWithheld(fed, place, folder, sent.Private)
			}
		case isFolder(folder.Home):
			err = c.makePrivateFolder(ctx, folder.There)
		default:
			err = c.makePrivateFolder(ctx, path.Dir(folder.There))
		}
		place.Remarks = slices.Concat(place.Remarks, sent.Remarks)
		if err != nil {
			return place, err
		}
	}
	return place, nil
}

func (c *Cluster) makePrivateFolder(ctx context.Context, name string) error {
	_, err := remote.Output(ctx, c.Site, remote.Command{Script: "umask 077; mkdir -p -- " + shell.Quote(name)})
	return err
}

// checkIsSame returns an error if another folder has taken the name at home: since this job was placed, or since a job
// began that still has the cluster's copy. The cluster is then entered anew.
func (c *Cluster) checkIsSame(folder placement.Folder) error {
	if folder.ID == (placement.FolderID{}) {
		return nil
	}
	if mirror.Identify(folder.Home) != folder.ID {
		return fmt.Errorf("%s was renamed or replaced while the job waited", folder.Home)
	}
	for run := range c.all.activeRuns() {
		if run.cluster != c || run.atGate {
			continue
		}
		for _, theirs := range run.Place.Folders {
			if theirs.Prefix == folder.Prefix && theirs.ID != folder.ID && theirs.ID != (placement.FolderID{}) {
				return fmt.Errorf("job %s still runs there in the folder that had the name %s", run.Job.ID, folder.Home)
			}
		}
	}
	return nil
}

// Preview returns what Send would copy from one of the plan's folders, or the error that it would give.
func (p Plan) Preview(ctx context.Context, folder placement.Folder) (*mirror.Delta, error) {
	peer, err := p.peer(ctx, p.Place, false)
	if err != nil {
		return nil, err
	}
	delta, err := p.all.mirrors.Preview(ctx, peer, folder, limitsOf(p.record.Federation))
	if err != nil {
		return nil, err
	}
	return delta, p.checkWithheld(p.record.Federation, p.Place, folder, delta.Private)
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
