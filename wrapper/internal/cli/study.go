package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"jobrace/shared/federation"
	"jobrace/shared/joblog"
	"jobrace/wrapper/internal/study"
	"jobrace/wrapper/internal/study/model"
	"jobrace/wrapper/internal/ui"
)

const mostStudyHours = 1000

func studyCommand() *cobra.Command {
	var o study.Options
	var cpus []int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "study [LOG...]",
		Short: "Replay a cluster's past jobs, to see what racing would save and cost",
		Long: "Replay past jobs on modelled clusters: at home alone, with sbatch -M, in Slurm's federation, with\n" +
			"jobrace, and in one shared queue. Show the waits of those who race and of everyone else, the wasted\n" +
			"starts, and the requests to each scheduler. It contacts no cluster.\n\n" +
			"A log is sacct's output or a file in the Standard Workload Format, and is read from standard input if\n" +
			"none is named. With one log, the peers replay other weeks of it. With several, each is one cluster.",
		Example: "  jobrace study --peers 1,2,4 --unequal KTH-SP2-1996-2.1-cln.swf.gz\n" +
			"  jobrace study --cpus 4096,1280 ours.txt theirs.txt\n" +
			"  " + joblog.SacctCommand + " | jobrace study",
	}
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) > 1 && (cmd.Flags().Changed("peers") || o.Unequal || o.Days != 0) {
			return errors.New("--peers, --unequal and --days make clusters from one log, and you gave several")
		}
		if err := checkStudy(o, cpus); err != nil {
			return err
		}
		logs, err := readLogs(paths, cpus)
		if err != nil {
			return err
		}
		report, err := study.Run(logs, o)
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSON(report)
		}
		return report.Print(os.Stdout)
	}
	flags := cmd.Flags()
	flags.IntSliceVar(&cpus, "cpus", nil, "the `sizes` of the logs' clusters, if the logs do not tell")
	flags.IntSliceVar(&o.Peers, "peers", []int{2}, "the `numbers` of equal peers to try")
	flags.BoolVar(&o.Unequal, "unequal", false, "also try a peer of twice the size with a lightly loaded one")
	flags.IntSliceVar(&o.Shares, "shares", []int{10, 50, 100}, "the `percentages` of users who race")
	flags.IntVar(&o.Seeds, "seeds", 5, "how many `draws` of racers and weeks to replay")
	flags.IntVar(&o.Days, "days", 0, "replay only this `number` of days for each seed, which is quicker")
	flags.DurationVar(&o.HeadStart, "head-start", federation.DefaultHeadStart, "the racers' head_start")
	flags.IntVar(&o.MaxQueued, "max-queued", federation.DefaultMaxQueued, "the racers' max_queued")
	flags.DurationVar(&o.CopyTime, "copy-time", model.UsualCopyTime, "how long a job's files take to reach a peer")
	flags.BoolVar(&asJSON, "json", false, "print a JSON object")
	return cmd
}

func checkStudy(o study.Options, cpus []int) error {
	for _, flag := range []struct {
		name        string
		values      []int
		least, most int
	}{
		{"cpus", cpus, 1, joblog.MostCPUs},
		{"peers", o.Peers, 1, 20},
		{"shares", o.Shares, 1, 100},
		{"seeds", []int{o.Seeds}, 1, 1000},
		{"days", []int{o.Days}, 0, 36500},
		{"max-queued", []int{o.MaxQueued}, 1, 1e9},
	} {
		if i := slices.IndexFunc(flag.values, func(n int) bool { return n < flag.least || n > flag.most }); i >= 0 {
			return fmt.Errorf("--%s must be from %d to %d, and not %d",
				flag.name, flag.least, flag.most, flag.values[i])
		}
	}
	if min(o.HeadStart, o.CopyTime) < 0 || max(o.HeadStart, o.CopyTime).Hours() > mostStudyHours {
		return fmt.Errorf("--head-start and --copy-time must be from 0s to %dh", mostStudyHours)
	}
	return nil
}

func readLogs(paths []string, cpus []int) (logs []joblog.Log, err error) {
	if len(paths) == 0 {
		if ui.IsTerminal(os.Stdin) {
			return nil, fmt.Errorf("name a log, or run `%s | jobrace study`", joblog.SacctCommand)
		}
		paths = []string{"-"}
	}
	if cpus == nil {
		cpus = make([]int, len(paths))
	}
	if len(cpus) != len(paths) {
		return nil, fmt.Errorf("--cpus needs one size for each log: it has %d for %d", len(cpus), len(paths))
	}
	logs = make([]joblog.Log, len(paths))
	for i, path := range paths {
		if logs[i], err = joblog.Read(path, cpus[i]); err != nil {
			return nil, err
		}
	}
	return logs, nil
}
