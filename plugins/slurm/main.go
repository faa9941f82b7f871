// Command jobrace-backend-slurm speaks to Slurm through its ordinary commands.
package main

import (
	"sync"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
)

func main() { backend.Serve(&slurm{}) }

type slurm struct {
	sites siteCache
	// These have a batch for each cluster, and the last one for each array.
	notices  kit.Batches[*notice]
	listings kit.Batches[*[]stranger]
	remarks  kit.Batches[[]*remark]
	parkings kit.Batches[*parking]
	// muted holds the arrays whose mail has just been turned off.
	muted kit.Memo[struct{}]
	// homeJobs holds the *homeJobs of each cluster.
	homeJobs sync.Map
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

var tools = kit.Commands{
	Scheduler: "Slurm",
	Names:     "sinfo|squeue|scancel|scontrol",
	Prelude:   plainOutput,
	LostAnswers: []string{
		"timed out", "Zero Bytes", "Connection reset", "Communication", "Unexpected message",
		"receive failure", "send failure",
	},
	PassingRefusals: []string{
		"Unable to contact slurm controller", "MaxSubmit", "GrpSubmit", "temporarily", "submissions disabled",
		"standby mode", "inactive or drain", "down, drained or reserved", "are busy", "per hour limit", "queue full",
		// Slurm's rate limiter says so, and so do many sites' own plugins.
		"try again", "Try again", "retry",
	},
	FailsWith255: true,
}
