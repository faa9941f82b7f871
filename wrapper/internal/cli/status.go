package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit/explain"
	"jobrace/wrapper/internal/ui"
)

func statusCommand() *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:     "status [ID...]",
		Short:   "Show races and their siblings",
		Long:    "Show races and their siblings, as the agent last saw them. It asks no scheduler.",
		Example: "  jobrace status\n  jobrace status 1042 --json",
		RunE: resuming(func(st store.Store, ids []string) error {
			races, err := selectRaces(st, ids, all || asJSON)
			summaries := []race.Summary{}
			for _, r := range races {
				summary, readErr := r.Summary()
				if readErr != nil {
					ui.Warn("job %s: %v", r.ID(), readErr)
				}
				if summary.ID != "" {
					summaries = append(summaries, summary)
				}
			}
			switch {
			case asJSON:
				return errors.Join(err, printJSON(summaries))
			case len(summaries) > 0:
				ui.PrintRaces(os.Stdout, summaries)
			case len(ids) == 0:
				fmt.Println("No races yet.")
			}
			if why := explain.Obstacle(); why != "" && len(ids) == 0 {
				fmt.Printf("New jobs do not race: %s\n", why)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of all races, or of those named")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "show every race, not only the active and the latest")
	return cmd
}
