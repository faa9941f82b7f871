package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// pullEvery is the pause between the pulls of a follower.
const pullEvery = 10 * time.Second

func pullCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "pull [-f] ID [PATH...]",
		Short: "Bring home what a running job has written so far",
		Long: "Bring home the files that a running job has written so far, or those at or below the paths, and\n" +
			"print their names. Nothing is deleted, and a half-written file does not replace yours.",
		Example: "  jobrace pull 1042\n  jobrace pull -f 1042 runs/ & tensorboard --logdir runs",
		Args:    cobra.MinimumNArgs(1),
		RunE: transferring(func(ctx context.Context, t *transfer) error {
			if follow {
				return t.follow(ctx)
			}
			return t.pull(ctx)
		}),
		ValidArgsFunction: completeRaceAndPaths,
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job has ended and its files are home")
	return cmd
}

func pushCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "push ID PATH...",
		Short: "Give a running job a small file that you have made since it began",
		Long: "Give a running job your version of some small files. If you have deleted one that it got from you,\n" +
			"it is deleted there. A file that the job has changed is not overwritten.",
		Example: "  jobrace push 1042 STOP",
		Args:    cobra.MinimumNArgs(2),
		RunE: transferring(func(ctx context.Context, t *transfer) error {
			t.Push = true
			_, err := t.once(ctx)
			if err == nil && t.hasEnded() {
				return fmt.Errorf("job %s has ended", t.id)
			}
			return err
		}),
		ValidArgsFunction: completeRaceAndPaths,
	}
}

func completeRaceAndPaths(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return completeRaces(cmd, given, typed)
}

// A transfer is a pull or a push for all the jobs that an id stands for.
type transfer struct {
	store.Transfer
	store store.Store
	id    string
	races []store.Race
}

func transferring(run func(context.Context, *transfer) error) func(*cobra.Command, []string) error {
	return interruptible(func(ctx context.Context, cmd *cobra.Command, args []string) error {
		return resuming(func(st store.Store, args []string) (err error) {
			t := &transfer{store: st, id: args[0]}
			if t.races, err = findRaces(st, args[:1]); err != nil {
				return err
			}
			for _, typed := range args[1:] {
				name, err := filepath.Abs(typed)
				if err != nil {
					return err
				}
				t.Paths = append(t.Paths, name)
			}
			return run(ctx, t)
		})(cmd, args)
	})
}

// all reports whether each of the jobs is in such a state.
func (t *transfer) all(is func(race.Summary) bool) bool {
	return !slices.ContainsFunc(t.races, func(r store.Race) bool {
		summary, _ := r.Summary()
		return !is(summary)
	})
}

func (t *transfer) hasEnded() bool {
	isActive := func(r store.Race) bool {
		if r.IsTask() && !r.IsActive() {
			r, _ = r.ArrayOf()
		}
		return r.IsActive()
	}
	return t.all(race.Summary.Ended) || !slices.ContainsFunc(t.races, isActive)
}

var errNotBegun = errors.New("has not begun")

// once asks for each job and task that may run elsewhere, and returns what was left there.
func (t *transfer) once(ctx context.Context) (left []string, err error) {
	active, err := t.store.ActiveInOrder()
	t.Asked = time.Now()
	anyRuns := false
	for _, r := range active {
		array := r
		if r.IsTask() {
			array, _ = r.ArrayOf()
		}
		if !slices.Contains(t.races, r) && !slices.Contains(t.races, array) {
			continue
		}
		if summary, _ := r.Summary(); summary.Winner == "" || summary.Ended() {
			continue
		}
		answer := t.ask(ctx, r)
		anyRuns, left = anyRuns || !answer.NotRunning, append(left, answer.Left...)
		for _, name := range answer.Brought {
			fmt.Println(shortName(name))
		}
		if answer.Failure != "" {
			err = errors.Join(err, fmt.Errorf("job %s: %s", r.ID(), answer.Failure))
		}
	}
	isWaiting := func(s race.Summary) bool { return s.State == string(job.Pending) }
	if err == nil && !anyRuns && t.all(isWaiting) && !t.hasEnded() {
		return nil, fmt.Errorf("job %s %w", t.id, errNotBegun)
	}
	return slices.Compact(slices.Sorted(slices.Values(left))), err
}

func (t *transfer) ask(ctx context.Context, r store.Race) store.Transferred {
	request, err := r.AskToTransfer(t.Transfer)
	defer request.Withdraw()
	var notified time.Time
	for ; err == nil && ctx.Err() == nil && r.IsActive(); pause.For(ctx, 50*time.Millisecond) {
		if answer, ended := request.Answered(); ended && r.IsActive() {
			return answer
		}
		if time.Since(notified) > reviveEvery {
			err, notified = t.store.Notify(), time.Now()
		}
	}
	if err != nil {
		return store.Transferred{Failure: err.Error()}
	}
	return store.Transferred{NotRunning: true}
}

func (t *transfer) pull(ctx context.Context) error {
	left, err := t.once(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	for _, name := range left {
		ui.Warn("%s stayed there for now: it is being written, has been renamed, or has changed here too",
			shortName(name))
	}
	for _, name := range t.Paths {
		isLeft := slices.ContainsFunc(left, func(other string) bool { return placement.Holds(name, other) })
		if _, missing := os.Lstat(name); missing != nil && !isLeft {
			err = errors.Join(err, fmt.Errorf("nothing has come of %s; job %s has not written it",
				shortName(name), t.id))
		}
	}
	return err
}

// follow rides out failures once a pull has succeeded, since a link that is cut comes back.
func (t *transfer) follow(ctx context.Context) error {
	for said, worked := "", false; ; {
		_, err := t.once(ctx)
		switch {
		case err == nil:
			said, worked = "", true
		case errors.Is(err, errNotBegun):
		case !worked:
			return err
		case err.Error() != said:
			said = err.Error()
			ui.Warn("%s", said)
		}
		t.Follows = true
		for next := time.Now().Add(pullEvery); time.Now().Before(next); {
			if t.hasEnded() || !pause.For(ctx, time.Second) {
				return nil
			}
		}
		_ = t.store.StartIfDead()
	}
}

// shortName is relative for a file in the working folder.
func shortName(name string) string {
	if here, err := os.Getwd(); err == nil {
		if rest, inside := placement.Inside(here, name); inside {
			name = rest
		}
	}
	return ui.Printable(name)
}
