package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/enter"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
)

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec ID [COMMAND...]",
		Short: "Run a command or a shell inside a running job, wherever it runs",
		Long: "Run a command, or else a shell, in a running job's allocation, in its folder and with its variables.\n" +
			"It has a terminal if this command has one, and its exit status is this command's.",
		Example: "  jobrace exec 1042\n  jobrace exec 1042 nvidia-smi",
		Args:    cobra.MinimumNArgs(1),
		RunE:    resuming(execute),
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func execute(st store.Store, args []string) error {
	races, err := findRaces(st, args[:1])
	if err != nil {
		return err
	}
	if len(races) > 1 {
		return fmt.Errorf("cluster %s has %d jobs; name one of them, as in %s", args[0], len(races), races[0].ID())
	}
	j, err := enter.Locate(st, races[0])
	if err != nil {
		return err
	}
	command := args[1:]
	if len(command) > 0 && command[0] == "--" {
		command = command[1:]
	}
	return stage.With(st, func(ctx context.Context, sites *stage.Stager) error {
		status, err := j.Run(ctx, sites.Sites, enter.Request{Command: j.Rewrite(command), Terminal: true})
		if err != nil {
			return err
		}
		return exitStatus(status)
	})
}

func shellCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "shell [SBATCH OPTIONS]",
		Short: "Open a shell on the first cluster to grant an allocation",
		Long: "Race for an allocation, and open a shell in it, in this project's folder. Leaving the shell ends the\n" +
			"job and brings its files home. Ctrl-C while it waits cancels it on every cluster.",
		Example:            "  jobrace shell --gpus=1 -t 2:00:00\n  jobrace shell --race=beta,gamma -c 8",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && (args[0] == "-h" || args[0] == "--help") {
				return cmd.Help()
			}
			return exitStatus(machine.HandOver(enter.ShellCommand, args))
		},
	}
}
