package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/cli/doctor"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/ui"
)

func doctorCommand() *cobra.Command {
	var probe, asJSON bool
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "doctor [CLUSTER...]",
		Short: "Check the installation and each cluster, and say how to mend what fails",
		Long: "Check PATH, the federation file, and each cluster's connection, scheduler and spool. At home it\n" +
			"also submits one held job, parks it and removes it. The exit status is 1 if a check fails; a\n" +
			"warning does not count.",
		Example: "  jobrace doctor\n  jobrace doctor --probe beta",
		RunE: interruptible(func(ctx context.Context, _ *cobra.Command, names []string) error {
			if wait <= 0 {
				return fmt.Errorf("--wait must be longer than %s", wait)
			}
			if !probe {
				wait = 0
			}
			var all []doctor.Check
			err := examine(ctx, names, wait, func(checks ...doctor.Check) {
				all = append(all, checks...)
				if !asJSON && ctx.Err() == nil {
					printChecks(checks)
				}
			})
			if err == nil && asJSON {
				err = printJSON(all)
			}
			if err == nil && slices.ContainsFunc(all, func(c doctor.Check) bool { return c.Level == doctor.Failed }) {
				return exitStatus(1)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&probe, "probe", false, "also run a one-line job on each cluster, through its gate")
	cmd.Flags().DurationVar(&wait, "wait", 2*time.Minute, "how long that job may wait in the queue")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of the checks")
	return cmd
}

// examine reports the checks of this machine, and then those of each cluster.
func examine(ctx context.Context, names []string, probeFor time.Duration, report func(...doctor.Check)) error {
	s, err := machine.LoadSetting()
	if err != nil {
		remedy := "correct that, or start again with `jobrace init --force`"
		if errors.Is(err, machine.ErrNoFile) {
			remedy = "run `jobrace init`"
		}
		report(doctor.CheckPath(), doctor.Judge("file", "", err, remedy))
		return nil
	}
	clusters, err := s.Named(names)
	if err != nil {
		return err
	}
	home := doctor.Judge("home", strings.Join(s.Homes, " and "), s.Homeless,
		"give this machine's cluster an entry without `ssh`, and every other an `ssh`")
	report(doctor.CheckPath(), doctor.Judge("file", s.Path, nil, ""), home, doctor.CheckState(s.Store))
	_ = s.Store.NotifyIfActive()
	return stage.With(s.Store, func(_ context.Context, sites *stage.Stager) error {
		results, now := make([]chan []doctor.Check, len(clusters)), time.Now()
		for i, cluster := range clusters {
			visit := doctor.Visit{
				Site: sites.For(cluster).Site, Cluster: cluster, IsHome: slices.Contains(s.Homes, cluster.Name),
				ProbeFor: probeFor, GateTimeout: s.GateTimeout,
				Absent: s.Store.Absence(cluster.Name, false, now),
			}
			results[i] = make(chan []doctor.Check, 1)
			go func() { results[i] <- visit.Run(ctx) }()
		}
		for _, result := range results {
			report(<-result...)
		}
		return nil
	})
}

func printChecks(checks []doctor.Check) {
	fmt.Println(cmp.Or(checks[0].Cluster, "this machine"))
	for _, check := range checks {
		fmt.Printf("  %-7s  %-10s  %s\n", check.Level, check.Subject, ui.Printable(check.Text))
		if check.Remedy != "" {
			fmt.Printf("  %-7s  %-10s  %s\n", "", "remedy:", ui.Printable(check.Remedy))
		}
	}
}
