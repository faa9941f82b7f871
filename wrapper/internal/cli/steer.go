package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/stage"
)

// steerCommand serves the scancel and scontrol shims. It makes its own connection, so that it can
// report the scheduler's answer and needs no agent.
func steerCommand() *cobra.Command {
	return &cobra.Command{Use: shim.SteerCommand + " ID ORDER", Hidden: true, Args: cobra.ExactArgs(2), RunE: func(_ *cobra.Command, args []string) error {
		var order job.Order
		if err := json.Unmarshal([]byte(args[1]), &order); err != nil {
			return err
		}
		st, err := openStore()
		if err != nil {
			return err
		}
		in, found := st.PeerJobs(args[:1], time.Time{})[args[0]]
		if !found {
			return fmt.Errorf("job %s is not on a peer", args[0])
		}
		record, err := in.Race.Record()
		if err != nil {
			return err
		}
		cluster, _ := record.Federation.Cluster(in.Cluster)
		err = withSites(st, func(ctx context.Context, sites *stage.Sites) error {
			return sites.For(cluster).Steer(ctx, in.Handle, order)
		})
		if err != nil {
			return fmt.Errorf("job %s is job %s on %s: %w", in.ID, in.Handle.ID, in.Cluster, err)
		}
		return st.AskToLook(in.Cluster)
	}}
}
