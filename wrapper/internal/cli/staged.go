package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"jobrace/shared/backend"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/mirror"
)

var errMayBeQueued = errors.New("the job may be queued all the same, so look there before you submit it again")

// submitStaged is sbatch for a home that the real command does not reach: a cluster over SSH, or a plain machine.
func submitStaged(args []string) int {
	call, err := intake.Open(args)
	if err == nil && call.Plain == "" {
		err = call.ReadJob(os.Stdin)
	}
	if err == nil {
		err = checkStageable(call)
	}
	if err != nil {
		return shim.Fail(err)
	}
	var id string
	err = withSites(call.Store, func(ctx context.Context, sites *stage.Sites) (err error) {
		if call.Line.Race.Has("race-wait") {
			// Ctrl-C stops the copying. A submission runs to its end, and the wait then cancels it.
			shim.CatchInterrupts()
			var stop context.CancelFunc
			ctx, stop = signal.NotifyContext(ctx, os.Interrupt)
			defer stop()
		}
		bar := newProgressBar(call.Home.Name, !call.Line.Has("quiet") && !call.Request.Has("parsable"))
		defer bar.erase()
		if id, err = stageAtHome(mirror.WithProgress(ctx, bar), sites, call); err != nil && ctx.Err() != nil && !errors.Is(err, errMayBeQueued) {
			return errInterrupted
		}
		return err
	})
	if errors.Is(err, errInterrupted) {
		return int(errInterrupted)
	}
	if err != nil {
		return shim.Fail(fmt.Errorf("%s: %w", call.Home.Name, err))
	}
	r, err := shim.Record(call, id)
	if parsable := call.Request.Has("parsable"); !call.Line.Has("quiet") && (!parsable || !call.Line.Race.Has("race-wait")) {
		fmt.Print(sbatch.Reply(id, parsable))
	}
	if err != nil {
		return shim.Fail(fmt.Errorf("job %s is queued on %s, but its files will not come back: %w", id, call.Home.Name, err))
	}
	return shim.Await(call, r, nil, nil)
}

func checkStageable(call *intake.Call) error {
	if call.Request.Has("array") {
		return fmt.Errorf("an array has to be submitted on %s itself", call.Home.Name)
	}
	if why := call.Plain + call.Request.StaysHome; why != "" {
		return fmt.Errorf("this job has to be submitted on %s itself: %s", call.Home.Name, why)
	}
	return nil
}

func homeEntry(ctx context.Context, sites *stage.Sites, call *intake.Call) (stage.Entry, error) {
	whole := call.Record.Job
	whole.Components = slices.Clone(whole.Components)
	for i, component := range whole.Components {
		dependency, _ := component.Options.Get("dependency")
		options := sbatch.ParseArgs(intake.TrueDependency(call.Store, dependency)).Components[0]
		if call.Record.Rules.HomeOut {
			options = append(options, call.Parking()...)
		}
		whole.Components[i].Options = sbatch.Override(component.Options, options)
	}
	return sites.Entry(ctx, call.Record, whole, race.AtHome)
}

func stageAtHome(ctx context.Context, sites *stage.Sites, call *intake.Call) (string, error) {
	entry, err := homeEntry(ctx, sites, call)
	if err != nil {
		return "", errors.Unwrap(err) // The caller names home.
	}
	place, _, err := entry.Vet(ctx)
	if err == nil {
		place, err = entry.Send(ctx, call.Record.Federation, place)
	}
	if err != nil {
		return "", err
	}
	folder := place.AttemptFolder(call.Record.Rules.Token + ".home")
	submission, err := entry.Submission(place, folder)
	if err != nil {
		return "", err
	}
	call.Record.Home.Place, call.Record.Home.Status.Folder = &place, folder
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
