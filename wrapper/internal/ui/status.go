package ui

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"jobrace/wrapper/internal/race"
)

// PrintRaces prints the table of `jobrace status`, which is whole however narrow the window.
func PrintRaces(out io.Writer, summaries []race.Summary) {
	for i, summary := range summaries {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printRace(out, summary)
	}
}

func printRace(out io.Writer, summary race.Summary) {
	headline, tasks := summary.ID+"  "+summary.Name+"  "+verdict(summary), summary.Tasks
	if tasks != nil {
		count := fmt.Sprintf(", %d of %d tasks completed", tasks.Completed, tasks.Total)
		headline = strings.TrimSuffix(headline, exitNote(summary)) + count + exitNote(summary)
	}
	fmt.Fprintln(out, Printable(headline+inBrackets(summary.Reason)))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, s := range summary.Siblings {
		state := s.State
		if share := s.Tasks; share != nil {
			state += fmt.Sprintf("\t%d ended\t%d running\t%d pending", share.Ended, share.Running, share.Pending)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", s.Cluster, Printable(cmp.Or(s.JobID, "-")), state, Printable(s.Reason))
	}
	_ = table.Flush()
	if tasks != nil && !tasks.Failed.IsZero() {
		fmt.Fprintf(out, "  failed: --array=%s\n", tasks.Failed)
	}
	if tasks != nil && !tasks.Cancelled.IsZero() {
		fmt.Fprintf(out, "  cancelled: --array=%s\n", tasks.Cancelled)
	}
}
