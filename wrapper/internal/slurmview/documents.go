package slurmview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"jobrace/wrapper/internal/store"
)

// An object is part of the output of --json or --yaml. Its shape differs between releases,
// so a value is only ever put where there is one, in the form that that one has.
type object = map[string]any

type document struct {
	top    object
	jobs   []any
	isYAML bool
}

func (v View) readDocument(args []string, isYAML bool) (document, error) {
	output, err := v.Run(args)
	if err != nil {
		return document{}, err
	}
	d := document{isYAML: isYAML}
	if isYAML {
		err = yaml.Unmarshal([]byte(output), &d.top)
	} else {
		decoder := json.NewDecoder(strings.NewReader(output))
		decoder.UseNumber()
		if err = decoder.Decode(&d.top); err == nil && decoder.More() {
			err = ErrUncorrected
		}
	}
	var listed bool
	if d.jobs, listed = d.top["jobs"].([]any); err != nil || !listed {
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

// correctDocument keeps the jobs for which correct returns true.
func (v View) correctDocument(args []string, isYAML bool, correct func(View, object) bool) (string, error) {
	d, err := v.readDocument(args, isYAML)
	if err != nil {
		return "", err
	}
	d.jobs = slices.DeleteFunc(d.jobs, func(j any) bool { return !correct(v, asObject(j)) })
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

func putExitCode(j object, in store.StandIn) {
	exit := asObject(j["exit_code"])
	if exit == nil {
		put(j, "exit_code", in.ExitCode)
		return
	}
	put(exit, "return_code", in.ExitCode)
	switch {
	case in.Signal != 0:
		put(exit, "status", "SIGNALED")
		put(asObject(exit["signal"]), "id", in.Signal)
	case in.ExitCode != 0:
		put(exit, "status", "ERROR")
	default:
		put(exit, "status", "SUCCESS")
	}
}

// correctQueueJob corrects a job of squeue or scontrol, and says whether the filter keeps it.
func (f stateFilter) correctQueueJob(v View, j object) bool {
	if _, stateOnly := j["state"]; stateOnly {
		in, standsIn := v.standInFor(text(j["job_id"]), v.UID, "", !Selects("PENDING,CANCELLED", text(j["state"])))
		if standsIn {
			put(j, "state", in.State)
		}
		return true
	}
	in, standsIn := v.standInFor(leaderOr(j["het_job_id"], j["job_id"]), text(j["user_id"]), text(j["cluster"]), text(j["nodes"]) != "")
	if !standsIn {
		return f.keeps(text(j["job_state"]))
	}
	minutes, _ := strconv.Atoi(text(j["time_limit"]))
	limit := clock(time.Duration(minutes) * time.Minute)
	if minutes == 0 {
		limit = "UNLIMITED"
	}
	for key, value := range (object{
		"job_state": in.State, "state_reason": reason(in), "nodes": in.Nodes, "batch_host": in.Nodes, "cluster": cmp.Or(in.Cluster, v.Cluster),
		"start_time": seconds(in.Started), "end_time": seconds(expectedEnd(in, limit)), "restart_cnt": in.Restarts,
		"eligible_time": seconds(in.Submitted), "accrue_time": seconds(in.Submitted),
	}) {
		put(j, key, value)
	}
	putExitCode(j, in)
	return f.keepsStandIn(in)
}

// mergeAccountDocuments is Sacct for --json and --yaml.
func (v View) mergeAccountDocuments(queries [][]string, byID, isYAML bool) (string, error) {
	var merged document
	for i, query := range queries {
		d, err := v.readDocument(query, isYAML)
		if err != nil {
			return "", err
		}
		if i == 0 {
			merged, merged.jobs = d, nil
		}
		for _, entry := range d.jobs {
			j := asObject(entry)
			in, standsIn := v.standInFor(leaderOr(asObject(j["het"])["job_id"], j["job_id"]), v.UID, text(j["cluster"]), text(j["nodes"]) != "None assigned")
			switch {
			case !standsIn && i == 0:
				merged.jobs = append(merged.jobs, j)
			case standsIn && (i > 0 || byID):
				v.correctAccountJob(j, in)
				at := placeByID(merged.jobs, text(j["job_id"]), func(other any) string { return text(asObject(other)["job_id"]) })
				merged.jobs = slices.Insert(merged.jobs, at, entry)
			}
		}
	}
	return merged.render()
}

func (v View) correctAccountJob(j object, in store.StandIn) {
	put(asObject(j["state"]), "current", accountState(in))
	put(asObject(j["state"]), "reason", "None")
	put(j, "nodes", cmp.Or(in.Nodes, "None assigned"))
	put(j, "cluster", cmp.Or(in.Cluster, v.Cluster))
	put(j, "restart_cnt", in.Restarts)
	put(j, "kill_request_user", "")
	for key, value := range map[string]int64{
		"start": seconds(in.Started), "end": seconds(in.Ended), "eligible": seconds(in.Submitted), "elapsed": int64(in.Elapsed(v.Now).Seconds()),
	} {
		put(asObject(j["time"]), key, value)
	}
	putExitCode(j, in)
}
