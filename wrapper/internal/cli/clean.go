package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/ui"
)

// A cleaning is one run of clean.
type cleaning struct {
	interview
	out io.Writer
	// unused is how long ago something must have last been used, to be freed.
	unused time.Duration
}

func cleanCommand() *cobra.Command {
	c := cleaning{interview: interview{answers: bufio.NewReader(os.Stdin)}}
	var span string
	cmd := &cobra.Command{
		Use:   "clean [CLUSTER...]",
		Short: "Show and free what jobrace keeps on the clusters",
		Long: "List the projects' trees and the carried software on each cluster, with their sizes and last use,\n" +
			"and free them if you say so. What an unfinished job uses stays, and so does any file that home does\n" +
			"not have as it is there. The next job sends again what it needs.",
		Example: "  jobrace clean\n  jobrace clean --yes --unused 7d beta",
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if cmd.Flags().Changed("unused") {
				if c.unused, err = parseSpan("--unused", span); err != nil {
					return err
				}
			}
			c.out = cmd.OutOrStdout()
			return c.run(names)
		},
	}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "free without asking")
	cmd.Flags().StringVar(&span, "unused", "", "free only what has not been used for this `time`, such as 7d")
	return cmd
}

func (c *cleaning) run(names []string) error {
	s, clusters, err := loadClusters(names)
	if err != nil {
		return err
	}
	var failure error
	for _, cluster := range clusters {
		if len(names) == 0 && (cluster.Name == s.Own || cluster.Disabled) {
			continue
		}
		err := stage.With(s.Store, func(ctx context.Context, sites *stage.Stager) error {
			keeper, err := sites.ForFiles(cluster).Keeper(ctx, cluster)
			if err != nil {
				return err
			}
			return c.clean(ctx, keeper)
		})
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", cluster.Name, err))
		}
	}
	return failure
}

func (c *cleaning) clean(ctx context.Context, keeper stage.Keeper) (failure error) {
	name := keeper.Name
	held, err := keeper.Holdings(ctx)
	if err != nil {
		return err
	}
	c.list(name, held)
	held = slices.DeleteFunc(held, func(h stage.Holding) bool {
		return h.User != "" || c.unused > 0 && time.Since(h.LastUse) < c.unused
	})
	if len(held) == 0 {
		return nil
	}
	var bytes int64
	for _, h := range held {
		bytes += h.Bytes
	}
	size := federation.FormatSize(bytes)
	if !c.yes && !c.confirm(fmt.Sprintf("Free %d of these, up to %s, on %s?", len(held), size, name), false) {
		fmt.Fprintf(c.out, "%s: nothing was removed; --yes frees up to %s\n", name, size)
		return nil
	}
	for _, h := range held {
		switch stayed, err := keeper.Free(ctx, h); {
		case err != nil:
			failure = errors.Join(failure, fmt.Errorf("%s: %w", h.Paths[0], err))
		case stayed != "":
			fmt.Fprintf(c.out, "%s: kept %s: %s\n", name, ui.Printable(h.Paths[0]), ui.Printable(stayed))
		default:
			fmt.Fprintf(c.out, "%s: removed %s\n", name, ui.Printable(strings.Join(h.Paths, " ")))
		}
	}
	return failure
}

func (c *cleaning) list(cluster string, held []stage.Holding) {
	if len(held) == 0 {
		fmt.Fprintf(c.out, "%s: jobrace keeps nothing there\n", cluster)
		return
	}
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLUSTER\tKIND\tSIZE\tLAST USE\tPATH")
	for _, h := range held {
		use := h.LastUse.Format(time.DateOnly)
		if h.User != "" {
			use = "now, by " + ui.Printable(h.User)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			cluster, h.Kind, federation.FormatSize(h.Bytes), use, ui.Printable(strings.Join(h.Paths, " ")))
	}
	_ = table.Flush()
}
