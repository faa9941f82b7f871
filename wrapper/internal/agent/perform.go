package agent

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/placement"
)

// perform is the try of the effects that need no other way to start.
func (op *operation) perform(ctx context.Context) (race.Event, error) {
	switch e := op.Effect.(type) {
	case race.Submit:
		return op.submit(ctx), nil
	case race.Search:
		found, err := op.site.Search(ctx, e.Folder)
		return race.Found{Search: e, Jobs: found}, err
	case race.Refresh:
		return op.refresh(ctx)
	case race.Grant:
		// Tasks begin in numbers, and would wait for one another's shells.
		if op.state.Task != nil {
			return op.signalled(gate.Grant(ctx, op.site, e.Folder, e.Job))
		}
		return op.signalled(gate.GrantAndAwait(ctx, op.site, e.Folder, e.Job))
	case race.Seal:
		return op.signalled(gate.Seal(ctx, op.site, e.Folder))
	case race.Cancel:
		var jobs []job.Handle
		for _, id := range e.Jobs.IDs() {
			jobs = append(jobs, op.handle(id))
		}
		return race.CancelSent{Where: e.Where, Jobs: e.Jobs}, op.site.Cancel(ctx, jobs...)
	case race.SetHold:
		err := op.site.Steer(ctx, op.handle(e.Job), op.holdOrder(e.Held))
		return race.HoldPassed{Target: e.Target, Held: e.Held}, err
	case race.Fetch:
		return op.fetchAndServe(ctx)
	case race.Sweep:
		if err := op.site.Sweep(ctx, e.Folder); err != nil {
			op.warn(err)
		}
		return race.Swept{Folder: e.Folder}, nil
	default:
		return op.atHome(ctx)
	}
}

func (op *errand) entry(ctx context.Context) (stage.Entry, error) {
	record, whole, err := op.runner.readBack(ctx)
	if err != nil {
		return stage.Entry{}, err
	}
	return op.runner.agent.stager.Entry(ctx, record, whole, op.Target)
}

func (op *errand) enter(ctx context.Context) (race.Event, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// Vetting changes nothing, and goes on for a while, or a quick winner would hide a broken peer.
	vetting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWord, stop) })()
	began := time.Now()
	plan, err := op.vet(vetting)
	planning := time.Since(began)
	unfit := err != nil && vetting.Err() == nil
	var place placement.Placement
	if err == nil && ctx.Err() == nil {
		place, err = plan.Send(ctx)
	}
	switch {
	case ctx.Err() != nil && !unfit:
		return nil, ctx.Err()
	case err != nil:
		op.warn(err)
		final := errors.Is(err, backend.ErrRefused)
		return race.EntryFailed{Target: op.Target, Reason: err.Error(), Final: final}, nil
	}
	op.runner.log.Info("sent", "cluster", op.site.Name, "planning", planning, "sending", time.Since(began)-planning)
	op.runner.agent.tidySpool(op.site, op.cluster(), place)
	return race.Prepared{Target: op.Target, Place: place}, nil
}

func (op *errand) vet(ctx context.Context) (plan stage.Plan, err error) {
	entry, err := op.entry(ctx)
	if err == nil {
		err = op.resting()
	}
	if record := op.runner.record(); err == nil && record.Parents != nil {
		if id := op.runner.agent.store.UnfetchedParent(record); id != "" {
			err = errors.New("it waits for the files of job " + id)
		}
	}
	if err == nil {
		plan, err = entry.Plan(ctx)
	}
	if err == nil {
		_, err = plan.Check(ctx)
	}
	return plan, err
}

func (op *operation) submit(ctx context.Context) race.Event {
	submitted := race.Submitted{Folder: op.Folder}
	var submission backend.Submission
	entry, err := op.entry(ctx)
	if err == nil {
		submission, err = entry.Submission(*op.state.Attempt(op.Folder).Place, op.Folder)
	}
	if err == nil {
		entry.IsSpare = op.state.IsSpareOn(op.Target)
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
	submitted.Reason = err.Error()
	if ctx.Err() == nil {
		op.warn(err)
	}
	return submitted
}

// refresh takes at most half of the gate's patience, which leaves the rest for parking.
func (op *operation) refresh(ctx context.Context) (race.Event, error) {
	tooSlow := errors.New("the files changed too much to be sent while the job waited")
	bounded, cancel := context.WithTimeoutCause(ctx, op.state.Rules.GateTimeout/2, tooSlow)
	defer cancel()
	refreshed := race.Refreshed{Folder: op.Folder}
	if err := op.sendChanges(bounded); err != nil {
		refreshed.Failure = err.Error()
		if ctx.Err() == nil {
			op.warn(err)
		}
	}
	return refreshed, ctx.Err()
}

func (op *operation) sendChanges(ctx context.Context) error {
	place, err := op.place(ctx)
	if err == nil {
		err = op.resting()
	}
	if err != nil {
		return err
	}
	record := op.runner.latest()
	whole, err := op.runner.files.WholeJob(record)
	if err != nil {
		return err
	}
	if err := op.runner.files.SavePlace(op.Folder, place); err != nil {
		return err
	}
	return op.site.SendChanges(ctx, record, whole, place, op.state.Run(op.Where).Signals.Loaded)
}

// place is read again for an attempt that is known only from its claim. One that was stored without it has its files
// at their mapped paths.
func (op *operation) place(ctx context.Context) (placement.Placement, error) {
	if known := op.state.Run(op.Where).Place; known != nil {
		return *known, nil
	}
	if place, err := op.runner.files.Place(op.Folder); !errors.Is(err, fs.ErrNotExist) {
		return place, err
	}
	whole, err := op.runner.files.WholeJob(op.runner.latest())
	if err != nil {
		return placement.Placement{}, err
	}
	return op.site.Place(ctx, op.runner.record().Federation, whole, op.runner.record().SubmittedAt)
}

func (op *operation) signalled(signals gate.Signals, err error) (race.Event, error) {
	if errors.Is(err, gate.ErrNoFolder) {
		return race.FolderMissing{Folder: op.Folder}, nil
	}
	return race.Signalled{Folder: op.Folder, Signals: signals}, err
}

// holdOrder stops a running job, which a plain hold would not. A placeholder is told why.
func (op *operation) holdOrder(held bool) job.Order {
	switch {
	case !held:
		return job.Order{Verb: "release"}
	case op.Target == race.AtHome:
		why := "Reason=on " + op.state.Summary().Winner + ": " + op.state.Hold.Reason
		return job.Order{Verb: "hold", Args: []string{why}}
	}
	return job.Order{Verb: "requeuehold"}
}
