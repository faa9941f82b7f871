package race

import (
	"cmp"
	"strings"
	"time"

	"jobrace/shared/job"
)

// Completing is the state of a PeerJob whose job has ended or been cancelled, until its files are home.
const Completing = "COMPLETING"

// A PeerJob is the truth about a job of which home has only the placeholder. It is in Slurm's terms.
type PeerJob struct {
	ID string
	// Cluster and Handle name the winner. They are empty if the job failed without one.
	Cluster string
	Handle  job.Handle
	State   string
	// Reason says why a winner that has been requeued waits.
	Reason string
	// Nodes is empty unless the job is running or has ended.
	Nodes string
	// Ended is zero until the files are home.
	Started, Ended             time.Time
	ExitCode, Signal, Restarts int
	// TimeLimit is as in a job.Status.
	TimeLimit int64 `json:",omitempty"`
}

// PeerJob reports whether home's own commands are wrong about the job, and what they should say.
func (s State) PeerJob() (PeerJob, bool) {
	in := PeerJob{ID: s.Home.Status.ID, State: "FAILED", Ended: s.EndedAt, ExitCode: 1}
	winner, ownsID := s.Winner(), !s.Home.Status.IDReused
	if s.Array != nil {
		// Each task has a peer job of its own. This one tells the jobs that depend on all of them.
		return PeerJob{ID: in.ID, State: "COMPLETED", Ended: s.EndedAt}, ownsID && s.HidesSuccess()
	}
	if winner == nil {
		return in, ownsID && s.Rules.HomeOut && s.Outcome != nil && s.Outcome.State == job.Failed
	}
	status := winner.Runner()
	in.Cluster, in.Handle, in.Restarts = s.Targets[winner.Target].Cluster, status.Handle, status.Restarts
	in.Started, in.ExitCode, in.TimeLimit = winner.Signals.StartedAt, 0, status.TimeLimit
	if status.StartTime != 0 {
		in.Started = time.Unix(status.StartTime, 0)
	}
	in.Nodes = in.Cluster + ":" + cmp.Or(status.Nodes, winner.Signals.Node)
	switch {
	case s.Outcome != nil:
		in.State, in.ExitCode, in.Signal = strings.ToUpper(string(s.Outcome.State)), status.ExitCode, status.Signal
		if status.State == job.Failed && status.Native != "" {
			in.State = status.Native
		}
		if status.State == job.Gone && s.Outcome.ExitCode != nil {
			in.ExitCode = *s.Outcome.ExitCode
		}
		if status.EndTime != 0 {
			in.Ended = time.Unix(status.EndTime, 0)
		}
	case status.State.Ended() || s.Cancelled:
		in.State = Completing
	case status.State == job.Pending && status.Started:
		in.State, in.Reason, in.Nodes, in.Started = cmp.Or(status.Native, "PENDING"), status.Reason, "", time.Time{}
	case status.State == job.Running:
		in.State = cmp.Or(status.Native, "RUNNING")
	default:
		in.State = "RUNNING"
	}
	return in, ownsID
}

// Elapsed returns how long the latest run has taken.
func (in PeerJob) Elapsed(now time.Time) time.Duration {
	if in.Started.IsZero() {
		return 0
	}
	if !in.Ended.IsZero() {
		now = in.Ended
	}
	return max(now.Sub(in.Started).Truncate(time.Second), 0)
}
