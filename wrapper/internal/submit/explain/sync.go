package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// Sync carries a job's footprint and software to the named peers, or to all that it would race on, whatever their size.
// It submits nothing.
func Sync(out io.Writer, clusters, args []string) error {
	_, front, rehearsal, err := rehearse(args)
	if err != nil {
		return err
	}
	c, record := front.Common(), rehearsal.Record
	if !c.Bypass.IsZero() || record.StaysHome != "" {
		return fmt.Errorf("the job would not race: %s%s", c.Bypass.Text, record.StaysHome)
	}
	return stage.With(c.Store, func(ctx context.Context, sites *stage.Stager) (failure error) {
		for i, target := range record.Targets {
			isChosen := slices.Contains(clusters, target.Cluster) || len(clusters) == 0 && target.Out == ""
			if !isChosen || target.Variant > 0 {
				continue
			}
			if err := syncOne(ctx, sites, record, i); err != nil {
				failure = errors.Join(failure, fmt.Errorf("%s: %w", target.Cluster, err))
			} else {
				fmt.Fprintf(out, "%s: has the job's files and software\n", target.Cluster)
			}
		}
		return failure
	})
}

func syncOne(ctx context.Context, sites *stage.Stager, record store.Record, target int) error {
	entry, err := sites.Entry(ctx, record, record.Job, target)
	if err != nil {
		return err
	}
	plan, err := entry.Plan(ctx)
	if err == nil {
		_, err = plan.Check(ctx)
	}
	if err != nil {
		return err
	}
	bar := ui.NewProgressBar(entry.Name, true)
	defer bar.Erase()
	plan.HasNoLimits = true
	_, err = plan.Send(mirror.WithProgress(ctx, bar))
	return err
}
