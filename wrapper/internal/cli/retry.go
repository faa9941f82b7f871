package cli

import (
	"github.com/spf13/cobra"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit/retry"
)

func retryCommand() *cobra.Command {
	var wish retry.Wish
	cmd := &cobra.Command{
		Use:   "retry ID [--failed] [--on CLUSTER]",
		Short: "Submit a job that has ended again, as a new job",
		Long: "Submit a job, or some of an array's tasks, again as a new job, with the script, options and\n" +
			"variables that it had. Secrets are not kept, and are taken from your present environment.",
		Example: "  jobrace retry 1042 --on alpha\n  jobrace retry 1050 --failed\n  jobrace retry '1050_[3,7]'",
		Args:    cobra.ExactArgs(1),
		RunE: resuming(func(st store.Store, ids []string) (err error) {
			id, tasks := job.SplitTasks(ids[0])
			if wish.Races, err = findRaces(st, []string{id}); err != nil {
				return err
			}
			if wish.Tasks = tasks; wish.Races[0].IsTask() {
				array, index := wish.Races[0].ArrayOf()
				wish.Races, wish.Tasks = []store.Race{array}, job.IndicesOf(index)
			}
			status, err := retry.Run(wish)
			if status != 0 {
				return exitStatus(status)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&wish.OnlyFailed, "failed", false, "only the tasks or jobs that have failed")
	cmd.Flags().StringVar(&wish.On, "on", "", "only this cluster may run it, or one of these: a,b")
	_ = cmd.RegisterFlagCompletionFunc("on", completeClusters)
	cmd.ValidArgsFunction = completeRaces
	return cmd
}
