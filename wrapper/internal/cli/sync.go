package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/store"

	"github.com/spf13/cobra"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/submit/explain"
	"jobrace/wrapper/internal/ui"
)

func syncCommand() *cobra.Command {
	var prefer string
	cmd := &cobra.Command{
		Use:   "sync [CLUSTER...] [SCRIPT [ARGUMENT...]]",
		Short: "Copy this project to the clusters now, and settle differences",
		Long: "Copy this project, and what `send` lists, to the clusters, whatever their size. Edits made there to\n" +
			"files that home has are brought home. A file that has changed on both sides needs --prefer; the\n" +
			"losing version is kept.\n\n" +
			"With a job's script or submit file, copy all of that job's footprint and software instead.",
		Example: "  jobrace sync\n  jobrace sync --prefer peer beta\n  jobrace sync beta job.sh",
		RunE: func(cmd *cobra.Command, names []string) error {
			side := mirror.Side(prefer)
			if !slices.Contains([]mirror.Side{mirror.Neither, mirror.HomeSide, mirror.PeerSide}, side) {
				return fmt.Errorf("--prefer takes home or peer, not %q", prefer)
			}
			if i := slices.IndexFunc(names, isScript); i >= 0 {
				if _, _, err := loadClusters(names[:i]); err != nil {
					return err
				}
				return explain.Sync(os.Stdout, names[:i], names[i:])
			}
			return syncClusters(cmd.OutOrStdout(), names, side)
		},
	}
	// What follows a script is the job's.
	cmd.Flags().SetInterspersed(!slices.ContainsFunc(os.Args[1:], isScript))
	cmd.Flags().StringVar(&prefer, "prefer", "", "whose version counts where both have changed: home or peer")
	_ = cmd.RegisterFlagCompletionFunc("prefer", cobra.FixedCompletions([]string{"home", "peer"},
		cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func isScript(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func syncClusters(out io.Writer, names []string, prefer mirror.Side) error {
	s, err := loadSetting()
	if err != nil {
		return err
	}
	clusters, err := clustersToSync(s, names)
	if err != nil {
		return err
	}
	dir, err := syscall.Getwd()
	if err != nil {
		return fmt.Errorf("the working folder cannot be named: %w", err)
	}
	record, err := projectRecord(s, dir)
	if err != nil {
		return err
	}
	var failure error
	for _, cluster := range clusters {
		err := stage.With(s.Store, func(ctx context.Context, sites *stage.Stager) error {
			return syncCluster(ctx, out, sites.ForFiles(cluster), record, prefer)
		})
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", cluster.Name, err))
		}
	}
	return failure
}

// projectRecord holds the settings of a job that is submitted from a folder.
func projectRecord(s machine.Setting, dir string) (store.Record, error) {
	settings := project.Settings{Federation: *s.Federation}
	file, err := project.Read(project.Root(dir, os.Getenv("HOME")), s.Federation)
	if file != nil {
		state, _ := store.Base()
		settings, err = file.Apply(s.Federation, state)
	}
	record := store.Record{Federation: settings.Federation, Send: settings.Send, Fetch: settings.Fetch}
	record.Job.Dir = dir
	record.Home.Cluster = machine.DistantHome()
	return record, err
}

// clustersToSync returns those named, or else all that are enabled, but never this machine's own.
func clustersToSync(s machine.Setting, names []string) ([]federation.Cluster, error) {
	if _, err := s.Named(names); err != nil {
		return nil, err
	}
	clusters := slices.DeleteFunc(slices.Clone(s.Clusters), func(cluster federation.Cluster) bool {
		return cluster.Name == s.Own || !slices.Contains(names, cluster.Name) && (len(names) > 0 || cluster.Disabled)
	})
	if len(clusters) == 0 {
		return nil, errors.New("there is no other cluster to copy to")
	}
	return clusters, nil
}

func syncCluster(
	ctx context.Context, out io.Writer, cluster *stage.Cluster, record store.Record, prefer mirror.Side,
) error {
	name := cluster.Name
	place, err := cluster.PlaceProject(ctx, record)
	if err != nil {
		return err
	}
	var differing bool
	for _, folder := range place.Folders {
		if folder.Shared {
			fmt.Fprintf(out, "%s: %s is shared with home\n", name, ui.Printable(folder.There))
		}
		if folder.Shared || !folder.Send || folder.Scope != nil && folder.Scope.Parts == nil {
			continue
		}
		bar := ui.NewProgressBar(name, true)
		did, err := cluster.Sync(ctx, place, folder, prefer, bar)
		bar.Erase()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %s: %d sent, %d deleted, %d brought home\n",
			name, ui.Printable(folder.There), did.Sent, did.Deleted, len(did.Fetched))
		ui.ListNames(out, "  brought home:", did.Fetched)
		ui.ListNames(out, "  kept there with the suffix "+did.Suffix+":", did.SetAside)
		ui.ListNames(out, "  changed on both sides:", did.Differing)
		differing = differing || len(did.Differing) > 0
	}
	switch {
	case differing && prefer == mirror.Neither:
		return errors.New("some files differ; choose with --prefer home or --prefer peer")
	case differing:
		return errors.New("some names are a folder on one side and a file on the other; rename them, " +
			"or use --prefer home")
	}
	return nil
}
