package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/board"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// recentRaces is how many settled races the table shows beside the active ones.
const recentRaces = 10

func statusCommand() *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:     "status [ID...]",
		Short:   "Show races and their siblings",
		Long:    "Show races and their siblings, as the agent last saw them. It asks no scheduler.",
		Example: "  jobrace status\n  jobrace status 1042 --json",
		RunE: func(cmd *cobra.Command, ids []string) error {
			st, err := resumeStore()
			if err != nil {
				return err
			}
			races, err := selectRaces(st, ids, all || asJSON)
			summaries := []race.Summary{}
			for _, r := range races {
				summary, readErr := r.Summary()
				if readErr != nil {
					fmt.Fprintf(os.Stderr, "jobrace: warning: job %s: %v\n", r.ID(), readErr)
				}
				if summary.ID != "" {
					summaries = append(summaries, summary)
				}
			}
			switch out := cmd.OutOrStdout(); {
			case asJSON:
				return errors.Join(err, printJSON(out, summaries))
			case len(summaries) > 0:
				err = errors.Join(err, printRaces(out, summaries))
			case len(ids) == 0:
				fmt.Fprintln(out, "No races yet.")
			}
			if call, _ := intake.Open(nil); call.Plain != "" && len(ids) == 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "New jobs do not race: %s\n", call.Plain)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of all races, or of those named")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "show every race, not only the active and the latest")
	return cmd
}

func selectRaces(st store.Store, ids []string, all bool) ([]store.Race, error) {
	if len(ids) > 0 {
		return findRaces(st, ids)
	}
	races, err := st.Races()
	if err != nil {
		return nil, err
	}
	races = slices.DeleteFunc(races, store.Race.IsTask)
	active, err := st.Active()
	var shown []store.Race
	for i, r := range races {
		if _, isActive := active[r.Key]; all || isActive || i >= len(races)-recentRaces {
			shown = append(shown, r)
		}
	}
	return shown, err
}

func printRaces(out io.Writer, summaries []race.Summary) error {
	for i, summary := range summaries {
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := printRace(out, summary); err != nil {
			return err
		}
	}
	return nil
}

func printRace(out io.Writer, summary race.Summary) error {
	headline := fmt.Sprintf("%s  %s  %s", summary.ID, summary.Name, summary.State)
	if tasks := summary.Tasks; tasks != nil {
		headline += fmt.Sprintf(", %d of %d tasks completed", tasks.Completed, tasks.Total)
	} else if summary.Winner != "" {
		headline += " on " + summary.Winner
	}
	if summary.ExitCode != nil && *summary.ExitCode != 0 {
		headline += fmt.Sprint(", exit code ", *summary.ExitCode)
	}
	if summary.Reason != "" {
		headline += " (" + summary.Reason + ")"
	}
	fmt.Fprintln(out, printable(headline))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, sibling := range summary.Siblings {
		id := sibling.JobID
		if id == "" {
			id = "-"
		}
		state := sibling.State
		if share := sibling.Tasks; share != nil {
			state += fmt.Sprintf("\t%d ended\t%d running\t%d pending", share.Ended, share.Running, share.Pending)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", sibling.Cluster, printable(id), state, printable(sibling.Reason))
	}
	err := table.Flush()
	if tasks := summary.Tasks; tasks != nil && !tasks.Failed.IsZero() {
		fmt.Fprintf(out, "  failed: --array=%s\n", tasks.Failed)
	}
	if tasks := summary.Tasks; tasks != nil && !tasks.Cancelled.IsZero() {
		fmt.Fprintf(out, "  cancelled: --array=%s\n", tasks.Cancelled)
	}
	return err
}

func printable(text string) string { return board.Printable(text) }
