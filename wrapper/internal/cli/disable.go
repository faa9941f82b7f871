package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

func disableCommand() *cobra.Command {
	var span string
	cmd := &cobra.Command{
		Use:   "disable CLUSTER...",
		Short: "Keep clusters out of all races for a while",
		Long: "Keep clusters out of all races, as during maintenance, with no change to the federation file.\n" +
			"Siblings that wait there are cancelled, and jobs that run there go on.",
		Example: "  jobrace disable beta --for 2h\n  jobrace disable beta gamma",
		Args:    needsClusters,
		RunE: func(cmd *cobra.Command, names []string) error {
			var until time.Time
			if cmd.Flags().Changed("for") {
				duration, err := parseSpan("--for", span)
				if err != nil {
					return err
				}
				until = time.Now().Add(duration)
			}
			s, _, err := loadClusters(names)
			if err != nil {
				return err
			}
			if len(s.Homes) == 1 && slices.Contains(names, s.Homes[0]) {
				return fmt.Errorf("%s is home, which every job needs for its id; "+
					"keep a job from running there with --race=OTHER,CLUSTERS or JOBRACE", s.Homes[0])
			}
			for _, name := range names {
				if err := s.Store.Disable(name, until); err != nil {
					return err
				}
				fmt.Printf("%s: %s\n", name, s.Store.Disabled(until.Add(-time.Second))[name])
			}
			return s.Store.NotifyIfActive()
		},
	}
	cmd.Flags().StringVar(&span, "for", "", "enable them again after this `time`, such as 90m, 2h or 3d")
	return cmd
}

func enableCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "enable CLUSTER...",
		Short: "Let clusters into races again",
		Long: "Undo `jobrace disable`, or end the rest of a cluster on which jobs kept failing. Waiting races\n" +
			"take the clusters in.",
		Example: "  jobrace enable beta",
		Args:    needsClusters,
		RunE: func(_ *cobra.Command, names []string) error {
			s, clusters, err := loadClusters(names)
			if err != nil {
				return err
			}
			var failure error
			for _, cluster := range clusters {
				switch err := s.Store.Enable(cluster.Name); {
				case err != nil:
					return err
				case cluster.Disabled:
					failure = errors.Join(failure, fmt.Errorf("%s has `disabled: true` in %s; remove that line",
						cluster.Name, s.Path))
				default:
					fmt.Printf("%s: enabled\n", cluster.Name)
				}
			}
			return errors.Join(failure, s.Store.NotifyIfActive())
		},
	}
}

func needsClusters(cmd *cobra.Command, names []string) error {
	if len(names) == 0 {
		return fmt.Errorf("name the cluster to %s, as in `%s beta`", cmd.Name(), cmd.CommandPath())
	}
	return nil
}

var leadingDays = regexp.MustCompile(`^([0-9]{1,4})d(.*)$`)

// parseSpan reads Go's durations, with any days in front.
func parseSpan(flag, text string) (time.Duration, error) {
	days, rest := 0, text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ = strconv.Atoi(match[1])
		rest = "0s" + match[2]
	}
	span, err := time.ParseDuration(rest)
	span += time.Duration(days) * 24 * time.Hour
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%s takes a time with a unit, such as 90m, 2h or 3d, and not %q", flag, text)
	}
	return span, nil
}
