package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/slurm"
	"jobrace/wrapper/internal/ui"
)

var errMayBeQueued = errors.New("the job may be queued all the same, so look there before you submit it again")

// gated delivers a job as it would be to a peer: its files are sent, and the backend queues it behind a gate, which
// records its exit status for a laptop that sleeps.
type gated struct {
	*slurm.Frontend
	sites *stage.Stager
}

// HomeEntry returns the job of a call as its remote home is to get it.
func HomeEntry(ctx context.Context, sites *stage.Stager, f *slurm.Frontend) (stage.Entry, error) {
	whole := f.Prepared.Job
	parking, dependency := f.HomeOptions()
	whole.Components = slices.Clone(whole.Components)
	for i, component := range whole.Components {
		whole.Components[i].Options = sbatch.Override(component.Options, slices.Concat(parking, dependency))
		dependency = nil
	}
	return sites.Entry(ctx, f.Prepared.Record, whole, race.AtHome)
}

// CheckGated refuses a job that only Slurm could run, if home is another kind of cluster.
func CheckGated(f *slurm.Frontend) error {
	switch {
	case f.Entry.Scheduler == job.Slurm:
	case f.Request.Has("array"):
		return fmt.Errorf("an array needs a home that runs Slurm, and %s does not", f.Entry.Name)
	case !f.StaysHome.IsZero() && f.StaysHome.Code != submit.OptionOfHome:
		return fmt.Errorf("this job needs a home that runs Slurm, and %s does not: %s", f.Entry.Name, f.StaysHome.Text)
	}
	return nil
}

func (g *gated) Submit() ([]submit.Prepared, int, error) {
	if err := CheckGated(g.Frontend); err != nil {
		return nil, 1, err
	}
	g.Prepared.Parents = parentsOf(g.Prepared.Job, g.Store)
	g.Prepared.MaySubmit = g.StaysHome.Code == submit.TiedToHome || engine.Submits(g.Prepared.Job) != ""
	ctx := context.Background()
	if g.WaitsForStart() {
		// Ctrl-C stops the copying. A submission runs to its end, and the wait then cancels it.
		g.CatchInterrupts()
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
	}
	bar := ui.NewProgressBar(g.Entry.Name, !g.Line.Has("quiet") && !g.Request.Has("parsable"))
	id, err := g.queue(mirror.WithProgress(ctx, bar))
	if errors.Is(err, backend.ErrLater) && g.makeRoom() {
		id, err = g.queue(ctx)
	}
	bar.Erase()
	switch {
	case err != nil && ctx.Err() != nil && !errors.Is(err, errMayBeQueued):
		return nil, 128 + int(syscall.SIGINT), nil
	case err != nil:
		return nil, 1, fmt.Errorf("%s: %w", g.Entry.Name, err)
	case !g.HidesID():
		fmt.Print(sbatch.Reply(id, g.Request.Has("parsable")))
	}
	return g.Queued(id), 0, nil
}

// makeRoom removes the placeholders that may be why home takes no more jobs.
func (g *gated) makeRoom() bool {
	if !g.Store.HasParked() || g.Entry.Scheduler != job.Slurm {
		return false
	}
	queue, _, err := commands{g.Entry.Name, g.sites.For(g.Entry)}.queue(g.Machine)
	return err == nil && queue.MakeRoom()
}

func (g *gated) Withdraw(ids []string) error {
	handle := job.Handle{ID: ids[0], Folder: g.Prepared.Home.Status.Folder}
	return g.sites.For(g.Entry).Cancel(context.Background(), handle)
}

func (g *gated) queue(ctx context.Context) (string, error) {
	if IsUngated(g.Frontend) {
		return g.queueUngated(ctx)
	}
	entry, err := HomeEntry(ctx, g.sites, g.Frontend)
	if err != nil {
		return "", errors.Unwrap(err) // The caller names home.
	}
	plan, err := entry.Plan(ctx)
	if err == nil {
		_, err = plan.Check(ctx)
	}
	if err != nil {
		return "", err
	}
	place, err := plan.Send(ctx)
	if err != nil {
		return "", err
	}
	place = plan.WithOutputs(place)
	place.SpoolsAppends = g.Prepared.Job.Array != nil
	folder := place.AttemptFolder(g.Prepared.Rules.Token + gate.HomeSuffix)
	submission, err := entry.Submission(place, folder)
	if err != nil {
		return "", err
	}
	g.Prepared.Home.Place, g.Prepared.Home.Status.Folder = &place, folder
	id, err := entry.Submit(ctx, submission)
	if err == nil {
		return id, nil
	}
	ctx = context.WithoutCancel(ctx)
	if !errors.Is(err, backend.ErrRefused) && !errors.Is(err, backend.ErrLater) {
		if found, _ := entry.Search(ctx, folder); len(found) > 0 {
			return found[0].ID, nil
		}
	}
	// Without its folder, a job that is accepted after all cannot begin.
	if sweepErr := entry.Sweep(ctx, folder); sweepErr != nil && !errors.Is(err, backend.ErrLater) {
		return "", fmt.Errorf("%w; %w", err, errMayBeQueued)
	}
	return "", err
}
