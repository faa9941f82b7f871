// Command jobrace-backend-slurm speaks to Slurm through its ordinary commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"jobrace/shared/backend"
	"jobrace/shared/remote"
)

func main() { backend.Serve(&slurm{}) }

type slurm struct {
	sites siteCache
	// These hold a desk for each cluster, and the last one for each array.
	notices, listings, remarks, parkings sync.Map
	// memories holds each cluster's MinJobAge.
	memories sync.Map
}

func clusterKey(cluster backend.Cluster) string {
	return cluster.Name + "\x00" + cluster.Spool
}

// realCommands makes any jobrace shim on the cluster's PATH step aside. The gate removes it again.
const realCommands = "export JOBRACE=off\n"

// plainOutput keeps the user's preferences out of queries and cancels.
const plainOutput = realCommands + "export JOBRACE_SHIMS=off\n" +
	`unset "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SACCT_@}" "${!SINFO_@}"
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
`

const statusNotFound = 127

var missingCommand = regexp.MustCompile(`line \d+: (sinfo|squeue|scancel|scontrol): `)

func run(ctx context.Context, cluster backend.Cluster, script string) (remote.Result, error) {
	result, err := cluster.Runner.Run(ctx, remote.Command{Script: plainOutput + script})
	if missing := missingCommand.FindSubmatch(result.Stderr); err == nil && result.Status == statusNotFound && missing != nil {
		err = fmt.Errorf("Slurm was not found there: a login shell has no %s on its PATH; check `ssh` and `scheduler`", missing[1]) //nolint:staticcheck // a name
	}
	return result, err
}

func output(ctx context.Context, cluster backend.Cluster, script string) (string, error) {
	result, err := run(ctx, cluster, script)
	if err == nil && result.Status != 0 {
		err = errors.New(result.Complaint())
	}
	return string(result.Stdout), err
}
