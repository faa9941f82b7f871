// Package cli is the jobrace command. Results go to standard output; errors and warnings go to
// standard error, after the program's name.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"jobrace/wrapper/internal/ui"

	"github.com/spf13/cobra"
)

// Main returns the exit status.
func Main(version string, args []string) int {
	ui.ShowNotices()
	root := &cobra.Command{
		Use:   "jobrace",
		Short: "Race a job across clusters; the first to start it runs it",
		Long: "jobrace's sbatch and condor_submit queue a job on every cluster of your federation file, let the\n" +
			"first to start it run it, cancel the rest and bring the results home. This command shows and\n" +
			"steers those races.",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		initCommand(), loginCommand(), logoutCommand(), doctorCommand(), demoCommand(),
		watchCommand(), statusCommand(), logsCommand(), cancelCommand(), explainCommand(), syncCommand(),
		pullCommand(), pushCommand(), retryCommand(),
		trustCommand(), disableCommand(), enableCommand(), statsCommand(), agentCommand(), schemaCommand(),
		execCommand(), shellCommand(), cleanCommand(), studyCommand(), relayCommand(), manualsCommand(),
	)
	arrange(root)
	root.SetArgs(args)
	err := root.Execute()
	if status := exitStatus(0); errors.As(err, &status) {
		return int(status)
	}
	return ui.Status(0, err)
}

// An exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

var errInterrupted = exitStatus(128 + syscall.SIGINT)

// interruptible runs a command that has something to put right before a signal ends it. A second one ends it at once.
func interruptible(run func(context.Context, *cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		context.AfterFunc(ctx, stop)
		err := run(ctx, cmd, args)
		if ctx.Err() != nil {
			return errors.Join(errInterrupted, err)
		}
		return err
	}
}
