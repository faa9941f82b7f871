package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/federation"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "explain [SBATCH ARGUMENTS | SUBMIT FILE]",
		Short:              "Say what a submission would do on each cluster, and submit nothing",
		Example:            "  jobrace explain --time=1:00:00 job.sh\n  jobrace explain job.sub",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if words, isCondor := condorArguments(args); isCondor {
				return explainCondor(cmd.OutOrStdout(), words)
			}
			if len(args) > 0 && args[0] == "sbatch" {
				args = args[1:]
			}
			if len(args) == 1 && (args[0] == "-h" || args[0] == "--help") {
				return cmd.Help()
			}
			if info, err := os.Stdin.Stat(); len(args) == 0 && err == nil && info.Mode()&os.ModeCharDevice != 0 {
				args = []string{"--wrap=true"}
			}
			return explain(cmd, args)
		},
	}
}

func explain(cmd *cobra.Command, args []string) error {
	call, err := intake.Open(args)
	if err == nil && call.Plain == "" {
		err = call.ReadJob(os.Stdin)
	}
	if err == nil && call.Plain == "" && !call.Local {
		err = checkStageable(call)
	}
	if err != nil {
		return err
	}
	if call.Plain != "" {
		fmt.Fprintf(cmd.OutOrStdout(), "The job would not race: %s\nThe real sbatch would get it: %s\n",
			call.Plain, shell.Join(append([]string{call.Sbatch.Path}, call.Line.Words...)...))
		return nil
	}
	if call.Record.Job.ID = "ID"; call.Record.Spreads() {
		_, last := call.Record.Job.Array.Indices.Bounds()
		fmt.Fprintf(cmd.OutOrStdout(), "Peers would get windows of the array's tasks from the back. This is task %d.\n", last)
		call.Record.Job = sbatch.Task(call.Record.Job, last)
	}
	return explainRace(cmd.OutOrStdout(), call.Store, call.Record, func(ctx context.Context, sites *stage.Sites) string {
		return explainHome(ctx, sites, call)
	})
}

func explainRace(out io.Writer, st store.Store, record store.Record, home func(context.Context, *stage.Sites) string) error {
	_ = st.NotifyIfActive()
	return withSites(st, func(ctx context.Context, sites *stage.Sites) error {
		reports := make([]string, 1+len(record.Targets))
		var asking sync.WaitGroup
		asking.Go(func() { reports[0] = home(ctx, sites) })
		for i, target := range record.Targets {
			asking.Go(func() {
				text := " stays out: " + target.Out + "\n"
				if target.Out == "" {
					entry, err := sites.Entry(ctx, record, record.Job, i)
					if why := st.Absence(target.Cluster, record.Rules.HomeOut, time.Now()); why != "" {
						err = errors.New(why)
					}
					text = explainEntry(ctx, entry, err)
				}
				reports[i+1] = target.Cluster + text
			})
		}
		asking.Wait()
		fmt.Fprint(out, strings.Join(reports, ""))
		return nil
	})
}

func explainHome(ctx context.Context, sites *stage.Sites, call *intake.Call) string {
	title := call.Home.Name + " (home)"
	if call.Local {
		return title + " would get:\n  " + shell.Join(append([]string{call.Sbatch.Path}, call.HomeWords(call.Line)...)...) + "\n"
	}
	entry, err := homeEntry(ctx, sites, call)
	return title + explainEntry(ctx, entry, err)
}

func explainEntry(ctx context.Context, entry stage.Entry, err error) string {
	staysOut := func(err error) string { return " stays out: " + ui.Printable(err.Error()) + "\n" }
	if err != nil {
		return staysOut(err)
	}
	place, command, err := entry.Vet(ctx)
	if err != nil {
		return staysOut(err)
	}
	var out strings.Builder
	fmt.Fprintf(&out, " would get:\n  %s\n", command)
	travelling, withheld := entry.Variables()
	listNames(&out, "  variables:", travelling)
	listNames(&out, "  variables that look like secrets, and go only if `allow` or --export names them:", withheld)
	for _, folder := range place.Folders {
		if folder.Shared {
			fmt.Fprintf(&out, "  %s: shared with home, so nothing is copied\n", folder.There)
		}
		if folder.Shared || !folder.Send {
			continue
		}
		delta, err := entry.Preview(ctx, place, folder)
		if err == nil {
			err = entry.CheckWithheld(place, folder, delta.Private)
		}
		if err != nil {
			return staysOut(err)
		}
		fmt.Fprintf(&out, "  %s: %d to copy from %s (%s), %d to delete\n",
			folder.There, len(delta.Copy), folder.Home, federation.FormatSize(delta.Bytes), len(delta.Delete))
		for _, name := range shortened(delta.Copy) {
			fmt.Fprintf(&out, "    %s\n", ui.Printable(name))
		}
		listNames(&out, "    changed there, and used as they are:", delta.Theirs)
		listNames(&out, "    not copied, since they look like credentials:", delta.Private)
	}
	return out.String()
}
