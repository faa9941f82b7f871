// Package slurmview corrects what Slurm's commands say about placeholders. It has the real command
// print the user's own format with hidden columns added, so that every other row stays as it would have been.
package slurmview

import (
	"errors"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// A View is what a correction needs to know.
type View struct {
	// Run runs the real command.
	Run func(args []string) (stdout string, err error)
	// Cluster is home's name for itself, if that is known, and UID the user's number there.
	Cluster, UID string
	PeerJobs     map[string]store.PeerJob
	// Figures returns what a winner has used.
	Figures func(store.PeerJob) job.Figures
	// OwnHolds selects the jobs without a peer job whose hold is jobrace's. It is nil if there are none.
	OwnHolds job.Selection
	Now      time.Time
}

// peerJobFor returns the peer job for a row, if the row is a placeholder and not another job with that id.
// The components of a heterogeneous job, ID+0 and ID+1, share one.
func (v View) peerJobFor(id, uid, cluster string, everRan bool) (store.PeerJob, bool) {
	leader, _, _ := strings.Cut(id, "+")
	// The last task to leave an array's own record may still be listed as ID_[7].
	if array, tasks := job.SplitTasks(leader); tasks.Len() == 1 {
		leader = job.JoinTasks(array, tasks)
	}
	in, found := v.PeerJobs[leader]
	return in, found && !everRan && uid == v.UID &&
		(cluster == "" || v.Cluster == "" || strings.EqualFold(cluster, v.Cluster))
}

// A job that jobrace holds shows the reason of its other lock, so that only the user's own hold shows as one.
const (
	heldReason   = "JobHeldUser"
	parkedReason = "BeginTime"
)

// ErrUncorrected says that the real command should be run as the user gave it.
var ErrUncorrected = errors.New("the command cannot be corrected")

// separator ends each column that the real command is asked for.
const separator = "\x1f"
