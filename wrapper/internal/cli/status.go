package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/ui"
)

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
					warn("job %s: %v", r.ID(), readErr)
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
	fmt.Fprintln(out, ui.Printable(headline))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, sibling := range summary.Siblings {
		state := sibling.State
		if share := sibling.Tasks; share != nil {
			state += fmt.Sprintf("\t%d ended\t%d running\t%d pending", share.Ended, share.Running, share.Pending)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", sibling.Cluster, ui.Printable(cmp.Or(sibling.JobID, "-")), state, ui.Printable(sibling.Reason))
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
