package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/pause"
	"jobrace/shared/shell"
)

const (
	// A listing answers for all the jobs in it for listingLife. The next follows it by at least listingCost for each
	// of them, so a loop of submissions takes a fixed share of the controller's time.
	listingLife = 10 * time.Second
	listingCost = 5 * time.Millisecond
	rowEnd      = "\x1e"
)

var requestFields = []string{
	"ArrayJobID", "HetJobID", "HetJobOffset", "State", "JobID",
	"UserName", "Partition", "TimeLimit", "MinMemory", "MinCPUs",
	"cpus-per-task", "NumTasks", "NumNodes", "Requeue", "tres-per-node", "tres-per-job", "tres-per-task",
	"Name", "WorkDir", "StdIn", "StdOut", "StdErr", "Command",
}

// A homeJob is one job or component, as squeue gives it by field. "exclusive" is set if it gets whole nodes.
type homeJob map[string]string

// homeJobs spares home's controller a query for each job that is read back.
type homeJobs struct {
	sync.Mutex
	// byID holds each job's components by their offsets. An array has one of its tasks, a pending one if it can.
	byID     map[string]map[int]homeJob
	listedAt time.Time
	// memoryOptions holds the answers of memoryOption.
	memoryOptions kit.Memo[string]
}

// get returns a job's components, or none if home has forgotten it.
func (h *homeJobs) get(ctx context.Context, cluster backend.Cluster, home site, id string) (map[int]homeJob, error) {
	askedAt := time.Now()
	h.Lock()
	defer h.Unlock()
	if components, listed := h.byID[id]; h.listedAt.After(askedAt) || listed && time.Since(h.listedAt) < listingLife {
		return components, nil
	}
	if !pause.For(ctx, time.Until(h.listedAt.Add(min(time.Duration(len(h.byID))*listingCost, listingLife)))) {
		return nil, ctx.Err()
	}
	// 26.05 gave exclusive use a field of its own.
	sharing, whole := "OverSubscribe", "NO"
	if home.config["slurm_version"] >= "26.05" {
		sharing, whole = "Exclusive", "NODE"
	}
	format := "--Format=" + strings.Join(requestFields, ":"+separator+",") + ":" + separator + "," + sharing + ":" +
		rowEnd
	began := time.Now()
	answer, err := tools.Output(ctx, cluster,
		shell.Join("squeue", "--all", "--me", "--states=all", "--noconvert", format))
	if err != nil {
		return nil, err
	}
	byID, err := parseHomeJobs(answer, whole)
	if err != nil {
		return nil, err
	}
	h.byID, h.listedAt = byID, began
	return byID[id], nil
}

// parseHomeJobs leaves a row empty if a name in it holds one of the separators.
func parseHomeJobs(answer, whole string) (map[string]map[int]homeJob, error) {
	rows := strings.Split(answer, rowEnd+"\n")
	if !strings.Contains(rows[0], "ARRAY_JOB_ID"+separator) {
		return nil, fmt.Errorf("squeue's answer is not a list of jobs: %.100q", answer)
	}
	byID := map[string]map[int]homeJob{}
	for _, text := range rows[1:] {
		f := strings.Split(text, separator)
		if len(f) < 4 {
			continue
		}
		id, offset, read := f[0], int(number(f[2])), homeJob{}
		if number(f[1]) != 0 {
			id = f[1]
		}
		if len(f) == len(requestFields)+1 {
			for i, name := range requestFields {
				read[name] = f[i]
			}
			if f[len(requestFields)] == whole {
				read["exclusive"] = whole
			}
		}
		if byID[id] == nil {
			byID[id] = map[int]homeJob{}
		}
		if byID[id][offset]["State"] != "PENDING" {
			byID[id][offset] = read
		}
	}
	return byID, nil
}

var memorySetting = regexp.MustCompile(`(?m)^\s+MinCPUsNode=\S+ MinMemory(CPU|Node)=`)

// memoryOption says whether a job's MinMemory is that of mem or of mem-per-cpu, which squeue does not. scontrol is
// asked once for all jobs with the same key.
func (h *homeJobs) memoryOption(ctx context.Context, cluster backend.Cluster, id, key string) (string, error) {
	return h.memoryOptions.Get(key, func() (string, time.Duration, error) {
		answer, err := tools.Output(ctx, cluster, shell.Join("scontrol", "--all", "show", "job", id))
		match := memorySetting.FindStringSubmatch(answer)
		if err != nil || match == nil {
			return "", 0, cmp.Or(err, errors.New("scontrol does not show the job's memory"))
		}
		return map[string]string{"CPU": "mem-per-cpu", "Node": "mem"}[match[1]], math.MaxInt64, nil
	})
}
