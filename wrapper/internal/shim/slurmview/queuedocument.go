package slurmview

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"jobrace/shared/sbatch"
)

// correctQueueDocument is Squeue and ShowJob for --json and --yaml.
func (v View) correctQueueDocument(args []string, isYAML bool, filter stateFilter) (string, error) {
	d, err := v.readDocument(args, isYAML)
	if err != nil {
		return "", err
	}
	// Before 24.05, squeue ignores its filters for these forms.
	meta := asObject(d.top["meta"])
	release := cmp.Or(text(asObject(meta["slurm"])["release"]), text(asObject(meta["Slurm"])["release"]))
	if release != "" && release < "24" {
		filter = stateFilter{asked: "all"}
	}
	changed := false
	d.jobs = slices.DeleteFunc(d.jobs, func(entry any) bool {
		corrected, kept := v.correctQueueJob(asObject(entry), filter)
		changed = changed || corrected || !kept
		return !kept
	})
	if !changed {
		return d.original, nil
	}
	return d.render()
}

func (v View) correctQueueJob(j object, f stateFilter) (corrected, kept bool) {
	if _, stateOnly := j["state"]; stateOnly {
		in, onPeer := v.peerJobFor(text(j["job_id"]), v.UID, "", !Selects("PENDING,CANCELLED", text(j["state"])))
		if onPeer {
			put(j, "state", in.State)
		}
		return onPeer, true
	}
	id := taskOr(j["array_job_id"], j["array_task_id"], j["array_task_string"], leaderOr(j["het_job_id"], j["job_id"]))
	in, onPeer := v.peerJobFor(id, text(j["user_id"]), text(j["cluster"]), text(j["nodes"]) != "")
	hidden := (onPeer || text(j["user_id"]) == v.UID && text(j["job_state"]) == "PENDING") && hideOwnHold(j)
	if !onPeer {
		return hidden, f.keeps(text(j["job_state"]))
	}
	putTimeLimit(j, "time_limit", in)
	minutes, _ := strconv.Atoi(text(j["time_limit"]))
	limit := clock(time.Duration(minutes) * time.Minute)
	if minutes == 0 {
		limit = "UNLIMITED"
	}
	for key, value := range (object{
		"job_state": in.State, "state_reason": reason(in), "nodes": in.Nodes,
		"batch_host": in.Nodes, "cluster": cmp.Or(in.Cluster, v.Cluster),
		"start_time": seconds(in.Started), "end_time": seconds(expectedEnd(in, limit)), "restart_cnt": in.Restarts,
		"eligible_time": seconds(in.Submitted), "accrue_time": seconds(in.Submitted),
	}) {
		put(j, key, value)
	}
	if !in.Started.IsZero() {
		put(j, "tres_alloc_str", j["tres_req_str"])
	}
	putExitCode(j, in)
	return true, f.keepsPeerJob(in)
}

// hideOwnHold reports whether the job has jobrace's mark, and takes that and its hold out.
func hideOwnHold(j object) bool {
	delay, _ := strconv.Atoi(text(j["delay_boot"]))
	mark := sbatch.Mark(delay / 60)
	if !mark.OwnsHold() {
		return false
	}
	put(j, "delay_boot", int(mark.Original())*60)
	put(j, "hold", false)
	if text(j["state_reason"]) == heldReason {
		put(j, "state_reason", parkedReason)
	}
	return true
}
