package cli

import (
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/cli/stats"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

func statsCommand() *cobra.Command {
	var asJSON bool
	var last string
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Show wins and waits for each cluster, and what losers used",
		Long: "Show, for each cluster, the races that it entered and won, how long its winners waited, and the\n" +
			"allocation time of the siblings that started there only to lose. Nobody sees how long a cancelled\n" +
			"sibling would have waited, so no saving is claimed. Records are kept for 30 days.",
		Example: "  jobrace stats\n  jobrace stats --last 7d --json",
		Args:    cobra.NoArgs,
		RunE: resuming(func(st store.Store, _ []string) error {
			// Some records are kept longer, but only those that peers won, which would tilt the figures.
			span, err := parseSpan("--last", last)
			if err != nil {
				return err
			}
			if span > store.KeepRecords {
				return fmt.Errorf("records are complete for %.0f days only, so --last cannot be %s",
					store.KeepRecords.Hours()/24, last)
			}
			report, err := gatherStats(st, time.Now().Add(-span))
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(report)
			}
			return printStats(report)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object")
	cmd.Flags().StringVar(&last, "last", "30d", "count the races submitted in this `time`")
	return cmd
}

func gatherStats(st store.Store, since time.Time) (stats.Report, error) {
	report := stats.Report{Clusters: []*stats.Cluster{}}
	races, err := st.Races()
	for _, r := range races {
		if r.IsTask() {
			continue
		}
		var state race.State
		record, err := r.Record()
		if err == nil {
			state, err = r.State(record)
		}
		if err != nil {
			ui.Warn("job %s is not counted: %v", r.ID(), err)
		} else if record.StaysHome == "" && record.SubmittedAt.After(since) {
			report.Add(record.SubmittedAt, state)
		}
	}
	return report, err
}

func printStats(report stats.Report) error {
	if report.Races+report.Arrays == 0 {
		fmt.Println("No races yet.")
		return nil
	}
	fmt.Printf("Since %s: races %d, arrays %d\n\n",
		report.Since.Local().Format("Jan 2 15:04"), report.Races, report.Arrays)
	seconds := func(n *int64) string {
		if n == nil {
			return "-"
		}
		return (time.Duration(*n) * time.Second).String()
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLUSTER\tENTERED\tWON\tMEDIAN WAIT\tLONGEST\tTASKS\tLOST STARTS\tTHEIR TIME")
	for _, c := range report.Clusters {
		used := seconds(&c.Losers.Seconds)
		if untimed := c.Losers.Starts - c.Losers.Timed; untimed > 0 {
			used += fmt.Sprintf(", and %d not timed", untimed)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%d\t%d\t%s\n",
			c.Name, c.Entered, c.Wins, seconds(c.MedianWait), seconds(c.LongestWait), c.Tasks, c.Losers.Starts, used)
	}
	return table.Flush()
}
