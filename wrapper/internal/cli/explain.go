package cli

import (
	"os"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/submit/explain"
)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "explain [SBATCH ARGUMENTS | SUBMIT FILE]",
		Short:              "Say what a submission would do on each cluster, and submit nothing",
		Example:            "  jobrace explain --time=1:00:00 job.sh\n  jobrace explain job.sub",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && (args[0] == "-h" || args[0] == "--help") {
				return cmd.Help()
			}
			return explain.Call(os.Stdout, args)
		},
	}
}
