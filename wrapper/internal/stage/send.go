package stage

import (
	"cmp"
	"context"
	"errors"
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
func (p Plan) Send(ctx context.Context) (place placement.Placement, err error) {
	if err := p.all.store.AwaitCleaning(ctx, p.Name); err != nil {
		return p.Place, err
	}
	if err := p.carry(ctx); err != nil {
		return place, err
	}
	err = p.settle(func(known map[string]bool) (err error) {
		p.Place.Remarks = place.Remarks
		if place = p.Place; place.Reads != nil {
			place.SentAt = time.Now()
		}
		place, err = p.send(ctx, p.record.Federation, place, p.limits(), p.sending, known)
		return err
	})
	if err == nil {
		err = p.prepare(ctx, &place)
	}
	if err == nil {
		err = p.checkCarried(ctx)
	}
	return place, err
}

// settle tries a send until the footprint provides for all that the walk of its folders has found.
func (p *Plan) settle(try func(known map[string]bool) error) error {
	const mostTries = 40
	if p.Place.Tree == nil {
		return try(nil)
	}
	for tries := 1; ; tries++ {
		known := p.Footprint.Known()
		if tries == mostTries {
			known = nil
		}
		err := try(known)
		unknown, isUnknown := errors.AsType[mirror.UnknownError](err)
		large, isLarge := errors.AsType[mirror.TooLargeError](err)
		switch {
		case isUnknown:
			p.Footprint.AddFound(unknown)
		case !isLarge:
			return err
		case tries == mostTries || !p.Footprint.Lighten(append([]string{large.Folder.Home}, large.Heavy...)):
			return cmp.Or(p.questions.failure, p.Footprint.TooLarge(large, p.scriptName()))
		}
		before := len(p.obstacles)
		if err := p.layOutTree(); err != nil {
			return err
		}
		if len(p.obstacles) > before && !p.assumesAll() {
			return Obstacles(p.obstacles[before:])
		}
	}
}

// Send is Plan.Send for what Place has returned.
func (c *Cluster) Send(
	ctx context.Context, fed federation.Federation, place placement.Placement,
) (placement.Placement, error) {
	if place.Reads != nil {
		place.SentAt = time.Now()
	}
	return c.send(ctx, fed, place, limitsOf(fed), c.sending, nil)
}

// SendChanges is Send for a job whose allocation waits at its gate, and so does not queue behind other transfers.
// whole is the record's job with its script and environment, and loaded says that it has taken a copy of its files.
// After an error the job must not begin, and the cluster may be entered anew.
func (c *Cluster) SendChanges(
	ctx context.Context, record store.Record, whole job.Job, place placement.Placement, loaded bool,
) error {
	// The job's code and its neighbours may have changed while it waited.
	if err := c.lend(ctx, record, whole); err != nil {
		return err
	}
	if loaded {
		if err := checkUnchanged(place); err != nil {
			return err
		}
	}
	if err := c.abridgeAgain(ctx, record, whole, place); err != nil {
		return err
	}
	// This check needs only home's disk, so it goes on while the send waits for the cluster.
	checked := make(chan error, 1)
	go func() { checked <- c.all.checkUnchangedSoftware(ctx, place) }()
	err := c.sendPrepared(ctx, record, whole, place)
	return cmp.Or(<-checked, err)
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

func (p Plan) limits() mirror.Limits {
	if p.HasNoLimits {
		return mirror.Limits{}
	}
	return limitsOf(p.record.Federation)
}

func limitsOf(fed federation.Federation) mirror.Limits {
	return mirror.Limits{
		Bytes: cmp.Or(fed.MaxSend, federation.DefaultMaxSend),
		Files: cmp.Or(fed.MaxFiles, federation.DefaultMaxFiles),
	}
}

// send takes the footprint's known links, or nil if it is too late to provide for more.
func (c *Cluster) send(
	ctx context.Context, fed federation.Federation, place placement.Placement,
	limits mirror.Limits, slots *semaphore.Weighted, known map[string]bool,
) (placement.Placement, error) {
	peer, err := c.peer(ctx, place, true)
	if err != nil {
		return place, err
	}
	peer.Slots, peer.Known = slots, known
	sendOne := func(folder placement.Folder) (err error) {
		var sent mirror.Sent
		switch {
		case folder.Shared:
		case folder.Borrowed:
			err = c.checkBorrowed(ctx, peer, folder)
		case folder.Send:
			if sent, err = c.all.mirrors.Send(ctx, peer, folder, limits); err == nil {
				err = c.checkWithheld(fed, place, folder, sent.Private)
			}
		case isFolder(folder.Home):
			err = c.makePrivateFolder(ctx, folder.There)
		default:
			err = c.makePrivateFolder(ctx, path.Dir(folder.There))
		}
		place.Remarks = slices.Concat(place.Remarks, sent.Remarks)
		return err
	}
	// The tree leads only to what exists, so what lies outside it goes first.
	for _, isInTree := range []bool{false, true} {
		if isInTree {
			if err := c.growTree(ctx, peer, place); err != nil {
				return place, err
			}
		}
		for _, folder := range place.Folders {
			if placement.IsInTree(folder.There) != isInTree {
				continue
			}
			if err := c.checkIsSame(folder); err != nil {
				return place, err
			}
			if err := sendOne(folder); err != nil {
				return place, err
			}
		}
	}
	return place, nil
}

// checkBorrowed returns an error if either side has changed since the job was placed.
func (c *Cluster) checkBorrowed(ctx context.Context, peer mirror.Peer, folder placement.Folder) error {
	same, err := c.all.mirrors.IsSame(ctx, peer, folder)
	if err == nil && !same {
		c.checks.forget(sameKey(folder))
		err = fmt.Errorf("%s is no longer the same as %s there", folder.Home, folder.There)
	}
	return err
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

// A Preview is what Send would copy from one of the plan's folders.
type Preview struct {
	placement.Folder
	*mirror.Delta
}

// Preview returns what Send would copy, or the error that it would give. It leaves the plan as Send would use it.
func (p *Plan) Preview(ctx context.Context) (previews []Preview, err error) {
	fed := p.record.Federation
	var withheld Obstacles
	err = p.settle(func(known map[string]bool) error {
		peer, err := p.peer(ctx, p.Place, false)
		if err != nil {
			return err
		}
		previews, withheld, peer.Known = nil, nil, known
		for _, folder := range p.Place.Folders {
			if folder.Shared || !folder.Send {
				continue
			}
			delta, err := p.all.mirrors.Preview(ctx, peer, folder, limitsOf(fed))
			if err != nil {
				return err
			}
			previews = append(previews, Preview{folder, delta})
			withheld = withheld.With(p.checkWithheld(fed, p.Place, folder, delta.Private))
		}
		return nil
	})
	return previews, withheld.With(err).err()
}
