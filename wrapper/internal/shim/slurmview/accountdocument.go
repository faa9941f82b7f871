package slurmview

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// mergeAccountDocuments is Sacct for --json and --yaml.
func (v View) mergeAccountDocuments(
	own []string, lookups [][]string, shown func(store.PeerJob) bool, isYAML bool,
) (string, error) {
	merged, err := v.readDocument(own, isYAML)
	if err != nil {
		return "", err
	}
	found := slices.Clone(merged.jobs)
	merged.jobs = slices.DeleteFunc(merged.jobs, func(entry any) bool {
		_, onPeer := v.accountPeerJob(asObject(entry))
		return onPeer
	})
	idOf := func(entry any) string { return text(asObject(entry)["job_id"]) }
	for _, lookup := range lookups {
		if !slices.Equal(lookup, own) {
			d, err := v.readDocument(lookup, isYAML)
			if err != nil {
				return "", err
			}
			found = d.jobs
		}
		for _, entry := range found {
			if in, onPeer := v.accountPeerJob(asObject(entry)); onPeer && shown(in) {
				v.correctAccountJob(asObject(entry), in)
				merged.jobs = slices.Insert(merged.jobs, placeByID(merged.jobs, idOf(entry), idOf), entry)
			}
		}
	}
	return merged.render()
}

func (v View) accountPeerJob(j object) (store.PeerJob, bool) {
	array := asObject(j["array"])
	id := taskOr(array["job_id"], array["task_id"], array["task"], leaderOr(asObject(j["het"])["job_id"], j["job_id"]))
	in, onPeer := v.peerJobFor(id, v.UID, text(j["cluster"]), text(j["nodes"]) != neverRan)
	submitted, err := strconv.ParseInt(text(asObject(j["time"])["submission"]), 10, 64)
	return in, onPeer && (err != nil || !isNamesake(in, time.Unix(submitted, 0)))
}

func (v View) correctAccountJob(j object, in store.PeerJob) {
	put(asObject(j["state"]), "current", accountState(in))
	put(asObject(j["state"]), "reason", "None")
	put(j, "nodes", cmp.Or(in.Nodes, neverRan))
	put(j, "cluster", cmp.Or(in.Cluster, v.Cluster))
	put(j, "restart_cnt", in.Restarts)
	put(j, "kill_request_user", "")
	put(j, "hold", false)
	put(asObject(j["comment"]), "job", sbatch.WithoutRemark(text(asObject(j["comment"])["job"])))
	if tres := asObject(j["tres"]); tres != nil && !in.Started.IsZero() {
		tres["allocated"] = tres["requested"]
	}
	for key, value := range map[string]int64{
		"start": seconds(in.Started), "end": seconds(in.Ended),
		"eligible": seconds(in.Submitted), "elapsed": int64(in.Elapsed(v.Now).Seconds()),
	} {
		put(asObject(j["time"]), key, value)
	}
	putTimeLimit(asObject(j["time"]), "limit", in)
	used := v.figuresOf(in).Usage
	for key, ms := range map[string]int64{
		"user": used.UserMs, "system": used.SystemMs, "total": used.UserMs + used.SystemMs,
	} {
		put(asObject(asObject(j["time"])[key]), "seconds", ms/1000)
		put(asObject(asObject(j["time"])[key]), "microseconds", ms%1000*1000)
	}
	putExitCode(j, accounted(in))
}
