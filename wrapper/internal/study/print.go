package study

import (
	"fmt"
	"io"
	"text/tabwriter"

	"jobrace/wrapper/internal/study/model"
)

const figureTitles = "RACERS' WAIT\tOVER ALONE\tOTHERS' WAIT\tOVER ALONE\tWASTED STARTS\tSUBMISSIONS\tREQUESTS/MIN"

// Print writes the report as tables.
func (r Report) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, log := range r.Logs {
		fmt.Fprintf(table, "%s: %d jobs of %d users in %.1f days, on %d CPUs at a load of %.2f\n",
			log.Name, log.Jobs, log.Users, log.Days, log.CPUs, log.Load)
		if log.Wait != nil {
			fmt.Fprintf(table, "  the mean wait in the log is %s\n", span(*log.Wait))
		}
		for _, note := range log.Notes {
			fmt.Fprintf(table, "  %s\n", note)
		}
	}
	for _, l := range r.Layouts {
		fmt.Fprintf(table, "\n%s\nUSERS\tWAY\t%s\n", l.Name, figureTitles)
		for _, row := range l.Rows {
			fmt.Fprintf(table, "%d%%\t%s\t%s\n", row.Share, row.Way, row.cells())
		}
		fmt.Fprintf(table, "\n%s, each with jobrace\nUSERS\tCLUSTER\t%s\n", l.Name, figureTitles)
		for _, row := range l.Rows {
			for _, c := range row.Clusters {
				if row.Way == model.Jobrace {
					fmt.Fprintf(table, "%d%%\t%s\t%s\n", row.Share, c.Name, c.cells())
				}
			}
		}
	}
	fmt.Fprintf(table, "\nUSERS is the share who submit in that way. Waits are means. OVER ALONE divides by the same "+
		"users' wait when\nnobody races, with its range over the seeds (%d). Wasted starts and submissions are for "+
		"each job, and\nrequests for each scheduler. head_start is %gs, max_queued is %d, and a copy takes %gs.\n",
		r.Seeds, r.HeadStart, r.MaxQueued, r.CopyTime)
	return table.Flush()
}

func (f Figures) cells() string {
	return fmt.Sprintf("%s\t%s\t%.2f\t%.2f\t%.2f",
		f.Racers.cells(), f.Others.cells(), f.WastedStarts, f.Submissions, f.Requests)
}

func (w *Waits) cells() string {
	if w == nil {
		return "-\t-"
	}
	return fmt.Sprintf("%s\t%.2f (%.2f-%.2f)", span(w.Mean), w.Ratio, w.Least, w.Most)
}

func span(seconds float64) string {
	switch {
	case seconds < 60:
		return fmt.Sprintf("%.1f s", seconds)
	case seconds < 3*3600:
		return fmt.Sprintf("%.1f min", seconds/60)
	}
	return fmt.Sprintf("%.1f h", seconds/3600)
}
