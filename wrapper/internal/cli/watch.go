package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

func watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch [ID...]",
		Short: "Follow races in a live table, until they have ended",
		Long: "Follow the races named, or all that are under way and any that join them, until they have ended.\n" +
			"Ctrl-C only stops watching. Off a terminal it prints a line for each change. NO_COLOR turns colour\n" +
			"off.",
		Example: "  jobrace watch\n  jobrace watch 1042 >race.log",
		RunE: resuming(func(st store.Store, ids []string) error {
			races, err := findRaces(st, ids)
			if err != nil {
				return err
			}
			w := watcher{store: st, all: len(ids) == 0, races: races}
			return w.run()
		}),
	}
}

type watcher struct {
	store store.Store
	// all says that every race under way is wanted.
	all   bool
	races []store.Race
	// latest holds a summary for each of races. passed holds the keys of the races that have been considered.
	latest []race.Summary
	passed map[string]bool
}

func (w *watcher) run() error {
	shown, asker := ui.New(os.Stdout), ui.Asker{Store: w.store}
	w.latest, w.passed = make([]race.Summary, len(w.races)), map[string]bool{}
	for {
		began := time.Now()
		if err := errors.Join(w.takeUpNew(), w.reread()); err != nil {
			return err
		}
		if len(w.races) == 0 {
			fmt.Println("No race is under way. `jobrace status` shows the latest.")
			return nil
		}
		shown.Show(w.latest)
		asker.Notice(w.latest)
		if !slices.ContainsFunc(w.latest, func(s race.Summary) bool { return !s.Ended() }) {
			return nil
		}
		// Many races, or a slow filesystem, are read less often.
		time.Sleep(max(250*time.Millisecond, 10*time.Since(began)))
		if _, alive := w.store.Agent(); !alive {
			_ = w.store.NotifyIfActive()
		}
	}
}

func (w *watcher) takeUpNew() error {
	if !w.all {
		return nil
	}
	races, err := w.store.ActiveInOrder()
	for _, r := range races {
		if w.passed[r.Key] || r.IsTask() {
			continue
		}
		// One that has ended may stay active for a while. One that cannot be read would never end.
		w.passed[r.Key] = true
		if summary, _ := r.Summary(); summary.ID != "" && !summary.Ended() {
			w.races, w.latest = append(w.races, r), append(w.latest, summary)
		}
	}
	return err
}

func (w *watcher) reread() error {
	for i, r := range w.races {
		if w.latest[i].Ended() && !r.IsActive() {
			continue
		}
		summary, err := r.Summary()
		if summary.ID == "" || err != nil && !r.IsActive() {
			return fmt.Errorf("job %s: %w", r.ID(), err)
		}
		w.latest[i] = summary
	}
	return nil
}
