package slurmview

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// knownFromRace are the figures of a job's own row that need not be read, since its race has them or home's are right.
var knownFromRace = strings.Fields("jobid jobname state exitcode start end nodelist")

// needsFigures spares the reading to those who poll for states.
func (l sacctTable) needsFigures(args Args) bool {
	return !args.Has("allocations") || slices.ContainsFunc(l.titles[hiddenAccountColumns:], func(title string) bool {
		field := strings.ToLower(title)
		return slices.Contains(sbatch.FigureFields, field) && !slices.Contains(knownFromRace, field)
	})
}

// figuresOf returns nothing of a job that has yet to end, as the accounts would.
func (v View) figuresOf(in store.PeerJob) job.Figures {
	if v.Figures == nil || in.Ended.IsZero() {
		return job.Figures{}
	}
	return v.Figures(in)
}

// rowsOf returns the winner's row for a job or one of its components, such as +1, and those of its steps.
func rowsOf(f job.Figures, component string) (own job.Row, steps []job.Row) {
	for _, row := range f.Rows {
		switch {
		case row["jobid"] == component:
			own = row
		case strings.HasPrefix(row["jobid"], component+"."):
			steps = append(steps, row)
		}
	}
	return own, steps
}

// cpuFigures are for a job whose cluster keeps no Slurm accounts. What is not known is empty, and not zero.
func cpuFigures(f job.Figures) job.Row {
	if !f.Known {
		return job.Row{"usercpu": "", "systemcpu": "", "totalcpu": ""}
	}
	used := f.Usage
	return job.Row{
		"usercpu": cpuClock(used.UserMs), "systemcpu": cpuClock(used.SystemMs),
		"totalcpu": cpuClock(used.UserMs + used.SystemMs),
	}
}

// memoryFigures are for the batch step of such a job, which is its only task.
func memoryFigures(f job.Figures) job.Row {
	if f.Usage.MemoryKiB == 0 {
		return nil
	}
	bytes := strconv.FormatInt(f.Usage.MemoryKiB<<10, 10)
	return job.Row{"maxrss": bytes, "averss": bytes, "tresusageintot": "mem=" + bytes, "tresusageinmax": "mem=" + bytes}
}

func cpuClock(ms int64) string {
	text := clock(time.Duration(ms) * time.Millisecond)
	if minutes, short := strings.CutPrefix(text, "00:"); short && ms%1000 != 0 {
		return fmt.Sprintf("%s.%03d", minutes, ms%1000)
	}
	return text
}

// shown returns a figure as sacct would print it with the user's options.
func (v View) shown(field, value string, in store.PeerJob, args Args) string {
	hasEnding := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(field, ending) })
	}
	switch {
	case value == "" || hasEnding("task"):
	case field == "start" || field == "end":
		if seconds, err := strconv.ParseInt(value, 10, 64); err == nil {
			return v.timestamp(time.Unix(seconds, 0), "")
		}
	case strings.Contains(field, "tres") && !hasEnding("node"):
		items := strings.Split(value, ",")
		for i, item := range items {
			name, amount, _ := strings.Cut(item, "=")
			// What is allocated is a count, unless it has a unit. What is used is an amount, but for a share.
			if _, unit, _ := sbatch.Amount(amount); unit > 0 || field != "alloctres" && name != "gres/gpuutil" {
				items[i] = name + "=" + converted(amount, args, true)
			}
		}
		return strings.Join(items, ",")
	case hasEnding("rss", "vmsize", "pages", "diskread", "diskwrite"):
		return converted(value, args, true)
	case field == "consumedenergy" || field == "avecpufreq":
		return converted(value, args, false)
	default:
		return onCluster(field, value, in.Cluster)
	}
	return value
}

// onCluster puts the cluster's name before a value that names nodes.
func onCluster(field, value, cluster string) string {
	namesNodes := field == "nodelist" || strings.HasSuffix(field, "node") && !strings.HasPrefix(field, "tres")
	if namesNodes && value != "" {
		return cluster + ":" + value
	}
	return value
}

// converted gives an amount the unit of --units. Without that, a binary one gets the largest unit in which it is a
// whole number or a half, and a decimal one the largest in which it is at least 1.
func converted(amount string, args Args, isBinary bool) string {
	number, unit, valid := sbatch.Amount(amount)
	if !valid || number < 1 || args.Has("noconvert") && !args.Has("units") {
		return amount
	}
	step := 1000.0
	if isBinary {
		step = 1024
	}
	if wanted := strings.IndexAny(sbatch.Units, strings.ToUpper(args.Get("units", ""))) + 1; wanted > 0 {
		number, unit = number*math.Pow(step, float64(unit-wanted)), wanted
	} else {
		for number >= step && unit < len(sbatch.Units) && (!isBinary || int64(number)%512 == 0) {
			number, unit = number/step, unit+1
		}
	}
	decimals := 2
	if number == math.Trunc(number) {
		decimals = 0
	}
	return strconv.FormatFloat(number, 'f', decimals, 64) + sbatch.Units[max(unit-1, 0):unit]
}

// unlimited is how Slurm writes that a job has no time limit.
const unlimited = "UNLIMITED"

// timeLimit returns the winner's, as write puts it, or else the placeholder's.
func timeLimit(in store.PeerJob, placeholders string, write func(time.Duration) string) string {
	switch in.TimeLimit {
	case 0:
		return placeholders
	case job.NoLimit:
		return unlimited
	}
	return write(time.Duration(in.TimeLimit) * time.Second)
}

func wholeMinutes(d time.Duration) string { return strconv.Itoa(int(d.Minutes())) }

// putTimeLimit is timeLimit for a document.
func putTimeLimit(o object, key string, in store.PeerJob) {
	if in.TimeLimit == 0 {
		return
	}
	put(o, key, max(in.TimeLimit, 0)/60)
	put(asObject(o[key]), "set", in.TimeLimit != job.NoLimit)
	put(asObject(o[key]), "infinite", in.TimeLimit == job.NoLimit)
}
