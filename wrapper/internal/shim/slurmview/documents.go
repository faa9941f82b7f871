package slurmview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"gopkg.in/yaml.v3"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// An object is part of the output of --json or --yaml. Its shape differs between releases,
// so a value is only ever put where there is one, in the form that that one has.
type object = map[string]any

type document struct {
	top    object
	jobs   []any
	isYAML bool
	// original is the text that it was read from.
	original string
}

func (v View) readDocument(args []string, isYAML bool) (document, error) {
	output, err := v.Run(args)
	if err != nil {
		return document{}, err
	}
	d := document{isYAML: isYAML, original: output}
	if isYAML {
		err = yaml.Unmarshal([]byte(output), &d.top)
	} else {
		decoder := json.NewDecoder(strings.NewReader(output))
		decoder.UseNumber()
		err = decoder.Decode(&d.top)
		if err == nil && decoder.More() {
			err = ErrUncorrected
		}
	}
	var listed bool
	d.jobs, listed = d.top["jobs"].([]any)
	if err != nil || !listed {
		return d, ErrUncorrected
	}
	return d, nil
}

func (d document) render() (string, error) {
	d.top["jobs"] = append([]any{}, d.jobs...)
	var out bytes.Buffer
	if d.isYAML {
		err := yaml.NewEncoder(&out).Encode(d.top)
		return out.String(), err
	}
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(d.top)
	return out.String(), err
}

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

func asObject(value any) object {
	o, _ := value.(object)
	return o
}

// text returns a plain value, the first of a list, or the number of a {set, infinite, number}.
func text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case object:
		return text(value["number"])
	case []any:
		return text(append(value, nil)[0])
	}
	return fmt.Sprint(value)
}

// leaderOr returns the id of a heterogeneous job's leader, or if there is none, the job's own.
func leaderOr(leader, own any) string {
	return cmp.Or(strings.TrimPrefix(text(leader), "0"), text(own))
}

func put(o object, key string, value any) {
	switch old := o[key].(type) {
	case nil:
	case []any:
		o[key] = []any{value}
	case object:
		old["number"], old["set"] = value, true
	default:
		o[key] = value
	}
}

func seconds(t time.Time) int64 { return max(t.Unix(), 0) }

func putExitCode(j object, in store.PeerJob) {
	exit := asObject(j["exit_code"])
	if exit["return_code"] == nil {
		put(j, "exit_code", waitStatus(in))
		return
	}
	put(exit, "return_code", in.ExitCode)
	switch {
	case in.Signal != 0:
		put(exit, "status", "SIGNALED")
		put(asObject(exit["return_code"]), "set", false)
		signal := strings.TrimPrefix(unix.SignalName(syscall.Signal(in.Signal)), "SIG")
		for key, value := range (object{"id": in.Signal, "name": signal}) {
			put(asObject(exit["signal"]), key, value)
		}
	case in.ExitCode != 0:
		put(exit, "status", "ERROR")
	default:
		put(exit, "status", "SUCCESS")
	}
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
	putExitCode(j, accounted(in))
}
