package agent

import (
	"context"
	"errors"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/placement"
)

// perform makes one try at an effect that ends with an event. An error means "try again".
func (t *task) perform(ctx context.Context) (race.Event, error) {
	folder := t.effect.Folder
	switch t.effect.Do {
	case race.Submit:
		return t.submit(ctx), nil
	case race.Search:
		found, err := t.site.Search(ctx, folder)
		return race.Found{Folder: folder, Jobs: found}, err
	case race.Refresh:
		return t.refresh(ctx)
	case race.Grant:
		// Tasks begin in numbers, and would wait for one another's shells.
		if t.state.Task != nil {
			return t.signalled(t.site.Grant(ctx, folder, t.effect.Job))
		}
		return t.signalled(t.site.GrantAndAwait(ctx, folder, t.effect.Job))
	case race.Seal:
		return t.signalled(t.site.Seal(ctx, folder))
	case race.Cancel:
		var jobs []job.Handle
		for _, id := range strings.Fields(t.effect.Job) {
			jobs = append(jobs, t.handle(id))
		}
		return race.CancelSent{Effect: t.effect}, t.site.Cancel(ctx, jobs...)
	case race.PutOnHold, race.Release:
		return race.HoldPassed{Effect: t.effect}, t.site.Steer(ctx, t.handle(t.effect.Job), t.holdOrder())
	case race.Fetch:
		return t.fetch(ctx)
	case race.Sweep:
		if err := t.site.Sweep(ctx, folder); err != nil {
			t.warn(err)
		}
		return race.Swept{Folder: folder}, nil
	default:
		return t.atHome(ctx)
	}
}

func (t *task) entry(ctx context.Context) (stage.Entry, error) {
	record, whole, err := t.runner.readBack(ctx)
	if err != nil {
		return stage.Entry{}, err
	}
	return t.runner.agent.sites.Entry(ctx, record, whole, t.effect.Target)
}

func (t *task) enter(ctx context.Context) (race.Event, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// Vetting changes nothing, and goes on for a while, or a quick winner would hide a broken peer.
	vetting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWord, stop) })()
	var place placement.Placement
	entry, err := t.entry(vetting)
	if err == nil {
		err = t.resting()
	}
	if err == nil {
		place, _, err = entry.Vet(vetting)
	}
	unfit := err != nil && vetting.Err() == nil
	if err == nil && ctx.Err() == nil {
		place, err = t.site.Send(ctx, t.runner.record.Federation, place)
	}
	switch {
	case ctx.Err() != nil && !unfit:
		return nil, ctx.Err()
	case err != nil:
		t.warn(err)
		return race.Rebuffed{Target: t.effect.Target, Reason: err.Error(), Final: errors.Is(err, backend.ErrRefused)}, nil
	}
	t.runner.agent.tidySpool(t.site, place)
	return race.Prepared{Target: t.effect.Target, Place: place}, nil
}

func (t *task) submit(ctx context.Context) race.Event {
	submitted := race.Submitted{Folder: t.effect.Folder}
	var submission backend.Submission
	entry, err := t.entry(ctx)
	if err == nil {
		submission, err = entry.Submission(*t.state.Attempt(t.effect.Folder).Place, t.effect.Folder)
	}
	if err == nil {
		submitted.Job, err = entry.Submit(ctx, submission)
	} else {
		err = backend.Later(err)
	}
	switch {
	case err == nil:
		return submitted
	case errors.Is(err, backend.ErrRefused):
		submitted.Failure = race.Refused
	case errors.Is(err, backend.ErrLater):
		submitted.Failure = race.TryLater
	}
	if submitted.Reason = err.Error(); ctx.Err() == nil {
		t.warn(err)
	}
	return submitted
}

// refresh takes at most half of the gate's patience, which leaves the rest for parking.
func (t *task) refresh(ctx context.Context) (race.Event, error) {
	bounded, cancel := context.WithTimeoutCause(ctx, t.state.Rules.GateTimeout/2, errors.New("the files changed too much to be sent while the job waited"))
	defer cancel()
	refreshed := race.Refreshed{Folder: t.effect.Folder}
	place, err := t.place(bounded)
	if err == nil {
		err = t.resting()
	}
	if err == nil {
		err = t.checkSharing(bounded, place)
	}
	if err == nil && t.state.Attempt(t.effect.Folder).Signals.Loaded {
		// Sending would come too late, so the cluster is entered anew.
		err = stage.Outdated(place)
	}
	if err == nil {
		err = t.site.Refresh(bounded, t.runner.record.Federation, place)
	}
	if err != nil {
		refreshed.Failure = err.Error()
	}
	return refreshed, ctx.Err()
}

// place is worked out anew for an attempt that is known only from its claim.
func (t *task) place(ctx context.Context) (placement.Placement, error) {
	known := t.state.Home.Place
	if t.effect.Target != race.AtHome {
		known = t.state.Attempt(t.effect.Folder).Place
	}
	if known != nil {
		return *known, nil
	}
	whole, err := t.runner.files.WholeJob(t.runner.latest())
	if err != nil {
		return placement.Placement{}, err
	}
	return t.site.Place(ctx, t.runner.record.Federation, whole, t.runner.record.SubmittedAt)
}

func (t *task) signalled(signals gate.Signals, err error) (race.Event, error) {
	if errors.Is(err, gate.ErrNoFolder) {
		return race.FolderMissing{Folder: t.effect.Folder}, nil
	}
	return race.Signalled{Folder: t.effect.Folder, Signals: signals}, err
}

// holdOrder stops a running job, which a plain hold would not. A placeholder is told why.
func (t *task) holdOrder() job.Order {
	switch {
	case t.effect.Do == race.Release:
		return job.Order{Verb: "release"}
	case t.effect.Target == race.AtHome:
		return job.Order{Verb: "hold", Args: []string{"Reason=on " + t.state.Summary().Winner + ": " + t.state.Hold.Reason}}
	}
	return job.Order{Verb: "requeuehold"}
}
