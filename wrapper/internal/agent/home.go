package agent

import (
	"context"
	"errors"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// A homeJob is home's job, or some of its tasks, with the backend that reaches it.
type homeJob struct {
	backend *backend.Client
	cluster backend.Cluster
	handle  job.Handle
	outcome job.Outcome
}

// only narrows it to tasks that have succeeded, since no others are left to their array. None means the whole job.
func (h homeJob) only(tasks race.TaskSet) homeJob {
	if tasks != "" {
		h.handle.ID, h.outcome = job.JoinTasks(h.handle.ID, tasks.Indices()), job.Outcome{State: job.Completed}
	}
	return h
}

func (op *operation) atHome(ctx context.Context) (race.Event, error) {
	home, cluster, err := op.site.AsHome(ctx)
	if err != nil {
		return nil, err
	}
	h := homeJob{home, cluster, op.state.Home.Status.Handle, op.outcome()}
	switch e := op.Effect.(type) {
	case race.Park:
		op.listAsParked()
		status, err := home.Park(ctx, cluster, h.handle)
		if errors.Is(err, backend.ErrRefused) {
			return race.Parked{Claim: e.Claim, Refusal: err.Error()}, nil
		}
		return race.Parked{Claim: e.Claim, Status: status}, err
	case race.Repark:
		return op.repark(ctx, h.only(e.Tasks))
	case race.Unpark:
		status, err := home.Unpark(ctx, cluster, h.handle)
		return race.Unparked{Status: status}, err
	case race.Announce:
		if err := op.awaitLastLines(ctx); err != nil {
			return nil, err
		}
		defer op.site.Poller.PromptForDependents()
		var running time.Duration
		if begun := op.state.BegunAt(); !begun.IsZero() {
			running = time.Since(begun)
		}
		return race.Announced{}, home.Announce(ctx, cluster, h.handle, running)
	case race.Mail:
		return race.Mailed{}, op.mail(ctx, h)
	case race.Account:
		return race.Accounted{Removed: e.Removed}, op.account(ctx, h)
	case race.AccountTasks:
		return race.TasksAccounted{Tasks: e.Tasks.Indices()}, op.account(ctx, h.only(e.Tasks))
	}
	defer op.site.Poller.PromptForDependents()
	event, err := op.tellDependents(ctx, h)
	if err != nil {
		// The job may have lost its parking.
		op.site.Poller.Prompt()
	}
	return event, err
}

func (op *operation) listAsParked() {
	if err := op.runner.files.ListAsParked(); err != nil {
		op.warn(err)
	}
}

func (op *operation) repark(ctx context.Context, h homeJob) (race.Event, error) {
	op.listAsParked()
	status, err := h.backend.Repark(ctx, h.cluster, h.handle)
	if err == nil && status.State == job.Pending && !status.Parked && !status.Started {
		err = errors.New("its job has lost its parking, and cannot be parked again")
	}
	return race.Reparked{Status: status}, err
}

// account has one try, and fails only if that is cut short.
func (op *operation) account(ctx context.Context, h homeJob) error {
	err := h.backend.Account(ctx, h.cluster, h.handle, h.outcome)
	if err != nil && ctx.Err() == nil {
		op.warn(err)
	}
	return ctx.Err()
}

// tellDependents performs Linger, FinishTasks and Finish.
func (op *operation) tellDependents(ctx context.Context, h homeJob) (race.Event, error) {
	if err := op.mute(ctx, h); err != nil {
		return nil, err
	}
	switch e := op.Effect.(type) {
	case race.Linger:
		return op.linger(ctx, h)
	case race.FinishTasks:
		h = h.only(e.Tasks)
		return race.TasksFinished{Tasks: e.Tasks.Indices()}, h.backend.Finish(ctx, h.cluster, h.handle, h.outcome)
	}
	if kept, err := op.keepAsAnchor(ctx, h); kept || err != nil {
		return race.Finished{Kept: kept}, err
	}
	return race.Finished{}, h.backend.Finish(ctx, h.cluster, h.handle, h.outcome)
}

// linger counts from the time that the files were home, which is the end for the jobs that depend on this one.
func (op *operation) linger(ctx context.Context, h homeJob) (e race.Lingered, err error) {
	since := max(time.Since(op.state.EndedAt), 0)
	e.Left, err = h.backend.Linger(ctx, h.cluster, h.handle, h.outcome, since)
	if err == nil && e.Left > 0 && op.state.Task != nil {
		e.Anchor, err = op.runner.files.DecideAnchor()
	}
	return e, err
}

func (op *operation) outcome() job.Outcome {
	outcome := op.state.FinishAs()
	if in, onPeer := op.state.PeerJob(); onPeer {
		outcome.Cluster, outcome.Seconds = in.Cluster, int64(in.Elapsed(time.Now()).Seconds())
		if op.state.Rules.HomeTakesOutcome && !in.Started.IsZero() {
			outcome.Nodes, outcome.StartTime = in.Nodes, in.Started.Unix()
			outcome.Usage = store.FigureReader{}.Of(store.PeerJob{PeerJob: in, Race: op.runner.files}).Usage
		}
	}
	return outcome
}
