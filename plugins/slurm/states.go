package main

import (
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// revoked is the state of a job that has started on another cluster of Slurm's own federation.
// Only the accounts tell its end.
const revoked = "REVOKED"

var states = map[string]job.State{
	"PENDING": job.Pending, "REQUEUED": job.Pending, "REQUEUE_FED": job.Pending, "REQUEUE_HOLD": job.Pending,
	"RESV_DEL_HOLD": job.Pending, "SPECIAL_EXIT": job.Pending, "EXPEDITING": job.Pending,

	"RUNNING": job.Running, "CONFIGURING": job.Running, "COMPLETING": job.Running, "SUSPENDED": job.Running,
	"STOPPED": job.Running, "SIGNALING": job.Running, "STAGE_OUT": job.Running, "RESIZING": job.Running,

	revoked: job.Running,

	"COMPLETED": job.Completed, "CANCELLED": job.Cancelled,

	"FAILED": job.Failed, "TIMEOUT": job.Failed, "OUT_OF_MEMORY": job.Failed, "NODE_FAIL": job.Failed,
	"BOOT_FAIL": job.Failed, "DEADLINE": job.Failed, "PREEMPTED": job.Failed,
}

// parseState also reads "CANCELLED by 1000" and names cut short with a plus sign.
func parseState(text string) (job.State, string) {
	name, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	if prefix, cut := strings.CutSuffix(name, "+"); cut {
		var candidates []string
		for full := range states {
			if strings.HasPrefix(full, prefix) {
				candidates = append(candidates, full)
			}
		}
		if len(candidates) == 1 {
			name = candidates[0]
		}
	}
	return states[name], name
}

// parseExit reads CODE:SIGNAL, and the raw wait status that squeue prints in Slurm 22.05.
func parseExit(text string) (code, signal int) {
	if before, after, found := strings.Cut(text, ":"); found {
		return int(number(before)), int(number(after))
	}
	raw := int(number(text))
	return raw >> 8 & 0xff, raw & 0x7f
}

func (r row) status(now int64) job.Status {
	status := job.Status{SubmitTime: r.submitted}
	status.State, status.Native = parseState(r.state)
	status.Started = r.restarts > 0 || status.State == job.Running || status.State.Ended() && r.nodes != ""
	status.Restarts = r.restarts
	if status.Started && status.State != job.Pending {
		status.Nodes, status.StartTime = r.nodes, r.started
	}
	if minutes, limited := sbatch.Minutes(r.timeLimit); limited {
		status.TimeLimit = 60 * int64(minutes)
	} else if r.timeLimit == noTimeLimit.Value {
		status.TimeLimit = job.NoLimit
	}
	if status.State.Ended() {
		status.EndTime = r.ended
		status.ExitCode, status.Signal = parseExit(r.exit)
	}
	if status.State != job.Pending {
		return status
	}
	if r.reason != "None" && (r.reason != "JobHeldUser" || !r.ownsHold()) {
		status.Reason = r.reason
	}
	// The reason is no guide to eligibility: Slurm shows only one, and updates it late.
	status.Parked, status.Loose = r.isParked(), r.isLoose()
	switch {
	case r.held && !r.ownsHold() || status.Native != "PENDING":
		status.Blocked, status.Held = "held", status.Started
	case r.federated && !status.Parked:
		// A parking reaches the other clusters' copies too late to be sure of.
		status.Blocked = "in Slurm's own federation; to race it, give home `options: [--clusters=ITS_NAME]`"
	case r.dependency != "":
		status.Blocked = "waiting for a dependency"
	case !status.Parked && r.begins > now && r.begins > r.submitted+1:
		status.Blocked = "waiting for its begin time"
	}
	if !status.Parked && r.started > now {
		status.ExpectedStart = r.started
	}
	return status
}

// precedence says which part's state is that of a whole array or heterogeneous job.
var precedence = []job.State{job.Unknown, job.Running, job.Pending, job.Failed, job.Cancelled, job.Completed}

func combine(rows []row, now int64) job.Status {
	if len(rows) == 0 {
		return job.Status{State: job.Gone}
	}
	parts := make([]job.Status, len(rows))
	for i, r := range rows {
		parts[i] = r.status(now)
	}
	whole := slices.MinFunc(parts, func(a, b job.Status) int {
		return slices.Index(precedence, a.State) - slices.Index(precedence, b.State)
	})
	var nodes []string
	for _, part := range parts {
		whole.Started, whole.Loose = whole.Started || part.Started, whole.Loose || part.Loose
		whole.Parked = whole.Parked && (part.Parked || part.State.Ended() && !rows[0].tasks.IsZero())
		if part.Nodes != "" && !slices.Contains(nodes, part.Nodes) {
			nodes = append(nodes, part.Nodes)
		}
		if part.TimeLimit != whole.TimeLimit {
			whole.TimeLimit = 0
		}
		whole.ExitCode = max(whole.ExitCode, part.ExitCode)
		if whole.Blocked == "" && whole.State == job.Pending {
			whole.Blocked = part.Blocked
		}
	}
	slices.Sort(nodes)
	whole.Nodes = strings.Join(nodes, ",")
	return whole
}
