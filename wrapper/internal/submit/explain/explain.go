// Package explain is the pipeline of a submission, stopped before its delivery. It says what each cluster would get.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/condor"
	"jobrace/wrapper/internal/submit/remote"
	"jobrace/wrapper/internal/submit/slurm"
)

// Call explains the arguments of a submit command. Its name may come first, and is otherwise told from the file named.
func Call(out io.Writer, args []string) error {
	name, front, rehearsal, err := rehearse(args)
	if err != nil {
		return err
	}
	c := front.Common()
	command := shell.Join(append([]string{c.Real.Path}, rehearsal.Words...)...)
	if !c.Bypass.IsZero() {
		fmt.Fprintf(out, "The job would not race: %s\nThe real %s would get it: %s\n", c.Bypass.Text, name, command)
		return nil
	}
	home := func(context.Context, *stage.Stager) string { return " would get:\n  " + command + "\n" }
	if f, isGated := front.(*slurm.Frontend); isGated && !c.Local {
		if err := remote.CheckGated(f); err != nil {
			return err
		}
		home = func(ctx context.Context, sites *stage.Stager) string {
			if remote.IsUngated(f) {
				return " would get the working folder, and the call as it is:\n  sbatch " +
					shell.Join(rehearsal.Words...) + "\n"
			}
			entry, err := remote.HomeEntry(ctx, sites, f)
			return describe(ctx, entry, err)
		}
	}
	if rehearsal.Note != "" {
		fmt.Fprintln(out, rehearsal.Note)
	}
	return describeRace(out, c.Store, rehearsal.Record, home)
}

func rehearse(args []string) (name string, front submit.Frontend, rehearsal submit.Rehearsal, err error) {
	name = "sbatch"
	if len(args) > 0 && (args[0] == "sbatch" || args[0] == "condor_submit") {
		name, args = args[0], args[1:]
	} else if condor.NamesDescription(args) {
		name = "condor_submit"
	}
	info, err := os.Stdin.Stat()
	if len(args) == 0 && name == "sbatch" && err == nil && info.Mode()&os.ModeCharDevice != 0 {
		args = []string{"--wrap=true"}
	}
	front = shim.Frontend(name, args)
	if err = submit.Open(front, true); err == nil {
		rehearsal, err = front.Rehearse()
	}
	return name, front, rehearsal, err
}

func describeRace(
	out io.Writer, st store.Store, record store.Record, home func(context.Context, *stage.Stager) string,
) error {
	_ = st.NotifyIfActive()
	return stage.With(st, func(ctx context.Context, sites *stage.Stager) error {
		reports := make([]string, 1+len(record.Targets))
		var asking sync.WaitGroup
		asking.Go(func() { reports[0] = record.Home.Cluster + " (home)" + home(ctx, sites) })
		for i, target := range record.Targets {
			asking.Go(func() {
				if why := cmp.Or(target.Out, st.Absence(target.Cluster, record.Rules.HomeOut, time.Now())); why != "" {
					reports[i+1] = target.Cluster + " stays out: " + why + "\n"
					return
				}
				entry, err := sites.Entry(ctx, record, record.Job, i)
				reports[i+1] = target.Cluster + describe(ctx, entry, err)
			})
		}
		asking.Wait()
		fmt.Fprint(out, strings.Join(reports, ""))
		return nil
	})
}

// Obstacle says why no new job of sbatch's would race from this machine, if none would.
func Obstacle() string {
	c := slurm.New(nil).Common()
	_, err := machine.FindHome(c.Dialect)
	return cmp.Or(c.Bypass, submit.LackOfHome(err)).Text
}
