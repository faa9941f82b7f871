package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/pause"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// cancelPatience is how long the command stays to see its cancels through. The agent goes on after that.
const cancelPatience = 10 * time.Second

func cancelCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "cancel ID...",
		Short:   "Cancel races, on every cluster",
		Long:    "Cancel races, on every cluster. The files of a job that had begun are still brought home.",
		Example: "  jobrace cancel 1042 1043\n  jobrace cancel --all",
		RunE: withStore(func(st store.Store, ids []string) error {
			if all == (len(ids) > 0) {
				return errors.New("name the jobs to cancel, or give --all")
			}
			races, err := selectRaces(st, ids, true)
			races = slices.DeleteFunc(races, func(r store.Race) bool {
				summary, _ := r.Summary()
				if r.IsTask() && !r.IsActive() && summary.ID != "" && !summary.Ended() {
					err = errors.Join(err, fmt.Errorf("task %s is on no peer; cancel it with your scheduler's command",
						summary.ID))
				}
				return !r.IsActive() || summary.Ended()
			})
			for _, r := range races {
				err = errors.Join(err, r.AskToCancel())
			}
			err = errors.Join(err, st.NotifyIfActive())
			if len(races) > 0 {
				awaitCancels(races)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "cancel every race that has not ended")
	return cmd
}

func awaitCancels(races []store.Race) {
	pause.Until(cancelPatience, 50*time.Millisecond, func() bool {
		races = slices.DeleteFunc(races, isGone)
		return len(races) == 0
	})
	for _, r := range races {
		ui.Warn("job %s is not yet gone from every cluster; see `jobrace status %[1]s`", r.ID())
	}
}

// isGone does not wait for the race to settle: the agent watches a removed placeholder for some seconds more.
func isGone(r store.Race) bool {
	summary, _ := r.Summary()
	return !r.IsActive() || summary.IsGone()
}
