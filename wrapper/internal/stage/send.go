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

	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

func limitsOf(fed federation.Federation) mirror.Limits {
	return mirror.Limits{Bytes: cmp.Or(fed.MaxSend, federation.DefaultMaxSend), Files: cmp.Or(fed.MaxFiles, federation.DefaultMaxFiles)}
}

// Send brings the job's folders up to date on the cluster, in turn with other transfers.
// It returns the placement with what the user should know about them.
func (c *Cluster) Send(ctx context.Context, fed federation.Federation, place placement.Placement) (placement.Placement, error) {
	if place.Reads != nil {
		place.SentAt = time.Now()
	}
	return c.send(ctx, fed, place, c.sending)
}

// Refresh is Send for a job whose allocation is waiting: it does not queue behind other folders.
func (c *Cluster) Refresh(ctx context.Context, fed federation.Federation, place placement.Placement) error {
	_, err := c.send(ctx, fed, place, nil)
	return err
}

// Outdated returns an error if a file that the job reads has been edited at home since Send.
func Outdated(place placement.Placement) (err error) {
	for _, name := range place.Reads {
		if resolved, missing := filepath.EvalSymlinks(name); missing == nil && err == nil {
			err = filepath.Walk(resolved, func(file string, info fs.FileInfo, _ error) error {
				// A file that is dated in the future would be outdated for ever.
				if info != nil && !info.IsDir() && info.ModTime().After(place.SentAt) && time.Until(info.ModTime()) < time.Minute {
					return fmt.Errorf("%s has changed since its job took a copy", file)
				}
				return nil
			})
		}
	}
	return err
}

func (c *Cluster) send(ctx context.Context, fed federation.Federation, place placement.Placement, slots chan struct{}) (placement.Placement, error) {
	peer, err := c.peer(ctx, place, true)
	peer.Slots = slots
	for _, folder := range place.Folders {
		var sent mirror.Sent
		if err == nil {
			err = c.checkIsSame(folder)
		}
		switch {
		case err != nil:
			return place, err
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
	}
	return place, err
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
	for t := range c.tenants() {
		for _, theirs := range t.Place.Folders {
			if theirs.Prefix == folder.Prefix && theirs.ID != folder.ID && theirs.ID != (placement.FolderID{}) && !t.atGate && t.site == c {
				return fmt.Errorf("job %s still runs there in the folder that had the name %s", t.Job.ID, folder.Home)
			}
		}
	}
	return nil
}

// Preview returns what Send would copy from one folder.
func (e Entry) Preview(ctx context.Context, place placement.Placement, folder placement.Folder) (*mirror.Delta, error) {
	peer, err := e.peer(ctx, place, false)
	if err != nil {
		return nil, err
	}
	return e.all.mirrors.Preview(ctx, peer, folder, limitsOf(e.record.Federation))
}

// Sync makes one folder the same on both sides, as far as prefer allows.
func (c *Cluster) Sync(ctx context.Context, place placement.Placement, folder placement.Folder, prefer mirror.Side, progress mirror.Progress) (mirror.Synced, error) {
	peer, err := c.peer(ctx, place, true)
	if err != nil {
		return mirror.Synced{}, err
	}
	return c.all.mirrors.Sync(ctx, peer, folder, prefer, c.Name+"-"+time.Now().Format("20060102-150405"), progress)
}
