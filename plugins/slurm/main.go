// Command jobrace-backend-slurm speaks to Slurm through its ordinary commands.
package main

import (
	"context"
	"sync"

	"jobrace/shared/backend"
	"jobrace/shared/remote"
)

func main() { backend.Serve(&slurm{}) }

type slurm struct {
	partitions partitionCache
	// rewriting keeps two races from rewriting the same dependent at once.
	rewriting sync.Mutex
}

// realCommands makes any jobrace shim on the cluster's PATH step aside. The gate removes it again.
const realCommands = "export JOBRACE=off\n"

// plainOutput keeps the user's preferences out of queries and cancels.
const plainOutput = realCommands +
	`unset "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SACCT_@}" "${!SINFO_@}"
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
`

func run(ctx context.Context, cluster backend.Cluster, script string) (remote.Result, error) {
	return cluster.Runner.Run(ctx, remote.Command{Script: plainOutput + script})
}

func output(ctx context.Context, cluster backend.Cluster, script string) (string, error) {
	stdout, err := remote.Output(ctx, cluster.Runner, remote.Command{Script: plainOutput + script})
	return string(stdout), err
}
