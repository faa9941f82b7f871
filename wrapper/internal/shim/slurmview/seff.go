package slurmview

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

var efficiencyFields = strings.Fields(`jobid jobidraw cluster user group state exitcode alloccpus allocnodes elapsed
	totalcpu alloctres tresusageintot`)

// Seff returns seff's report, if the id is that of a peer job. The real one reads the accounts through a library, so
// this one is made from the corrected sacct, which the View must Run. An array's id stands for the task that has it.
func (v View) Seff(id string) (string, error) {
	args := SacctSyntax.Parse([]string{
		"--jobs=" + id, "--noheader", "--noconvert", "--parsable2", "--format=" + strings.Join(efficiencyFields, ","),
	})
	window, _ := SacctSelection(args, v.Now)
	listing, err := v.Sacct(args, window)
	if err != nil {
		return "", err
	}
	var own job.Row
	var memory int64
	for line := range strings.Lines(listing) {
		row := job.Row{}
		for i, cell := range strings.SplitN(strings.TrimSpace(line), "|", len(efficiencyFields)) {
			row[efficiencyFields[i]] = cell
		}
		if own == nil && (row["jobid"] == id || row["jobidraw"] == id) {
			own = row
		} else if own != nil && strings.HasPrefix(row["jobid"], own["jobid"]+".") {
			memory = max(memory, sbatch.MemoryIn(row["tresusageintot"]))
		}
	}
	in, found := v.PeerJobs[JobID(own["jobid"])]
	if !found || in.Cluster == "" || own["cluster"] != in.Cluster {
		return "", ErrUncorrected
	}
	return efficiency(in, own, memory), nil
}

// efficiency has seff's labels and number formats, which scripts read.
func efficiency(in store.PeerJob, row job.Row, memory int64) string {
	var report strings.Builder
	say := func(format string, values ...any) { fmt.Fprintf(&report, format+"\n", values...) }
	count := func(field string) int64 {
		n, _ := strconv.ParseInt(row[field], 10, 64)
		return max(n, 1)
	}
	cores, nodes := count("alloccpus"), count("allocnodes")
	say("Job ID: %s", row["jobidraw"])
	if strings.Contains(in.ID, "_") {
		say("Array Job ID: %s", in.ID)
	}
	say("Cluster: %s\nUser/Group: %s/%s", in.Cluster, row["user"], row["group"])
	if in.Ended.IsZero() {
		say("State: %s", row["state"])
	} else {
		say("State: %s (exit code %d)", row["state"], in.ExitCode)
	}
	if cores == 1 {
		say("Cores: 1")
	} else {
		say("Nodes: %d\nCores per node: %d", nodes, cores/nodes)
	}
	elapsed, _ := parseClock(row["elapsed"])
	if in.Ended.IsZero() || row["totalcpu"] == "" {
		why := in.Cluster + " gave no usage figures for this job"
		if in.Ended.IsZero() {
			why = "the job has not ended"
		}
		say("Job Wall-clock time: %s\nEfficiency not available: %s.", clock(elapsed), why)
		return report.String()
	}
	used, offered := sbatch.CPUTime(row["totalcpu"]).Round(time.Second), elapsed*time.Duration(cores)
	say("CPU Utilized: %s", clock(used))
	say("CPU Efficiency: %s of %s core-walltime", percent(int64(used), int64(offered)), clock(offered))
	say("Job Wall-clock time: %s", clock(elapsed))
	allocated, shares, each := sbatch.MemoryIn(row["alloctres"]), nodes, "node"
	if len(in.Job.Components) > 0 && in.Job.Components[0].Options.Has("mem-per-cpu") {
		shares, each = cores, "core"
	}
	say("Memory Utilized: %s", size(memory))
	say("Memory Efficiency: %s of %s (%s/%s)",
		percent(memory, allocated), size(allocated), size(allocated/shares), each)
	return report.String()
}

func percent(part, whole int64) string {
	if whole == 0 {
		return "0.00%"
	}
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(whole))
}

func size(bytes int64) string {
	if bytes < 1024 {
		return "0.00 MB"
	}
	unit := min(int(math.Log2(float64(bytes)))/10, len(sbatch.Units))
	return fmt.Sprintf("%.2f %cB", float64(bytes)/float64(int64(1)<<(10*unit)), sbatch.Units[unit-1])
}
