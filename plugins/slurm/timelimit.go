package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// checkTime refuses a request that Slurm would accept and then keep pending for ever. A QOS may lift a
// partition's limit, so a cluster that is configured with one is left to judge for itself.
func checkTime(options job.Options, here site) error {
	name := "time"
	if options.Has("time-min") {
		name = "time-min"
	}
	asked, _ := options.Get(name)
	minutes, limited := sbatch.Minutes(asked)
	if !limited || options.Has("qos") || options.Has("reservation") {
		return nil
	}
	var limits []string
	for _, partition := range here.partitionsOf(options) {
		if minutes <= minutesOf(here.maxTime(partition)) {
			return nil
		}
		limits = append(limits, partition+" allows "+here.maxTime(partition))
	}
	remedy := fmt.Sprintf("if less time will do, `options: [--%s=LIMIT]`", name)
	for _, partition := range here.partitions {
		if minutes <= minutesOf(here.maxTime(partition)) {
			remedy = fmt.Sprintf("if you may use %s, `options: [--partition=%[1]s]`", partition)
			break
		}
	}
	return fmt.Errorf("its time limit is too short: the job asks for --%s=%s, and %s; %s",
		name, asked, strings.Join(limits, " and "), remedy)
}

var noTimeLimit = job.Option{Name: "time", Value: "UNLIMITED"}

// leastMinutes is the shortest limit that may stand in for a longer default of home's. A default says nothing of how
// long the job runs, so to insist on it would keep most jobs without --time at home. This much keeps them off the
// queues that are meant for tests.
const leastMinutes = 4 * 60

// minutesOf reads no limit as the greatest number.
func minutesOf(text string) int {
	if minutes, limited := sbatch.Minutes(text); limited {
		return minutes
	}
	return math.MaxInt
}

// fitTime cuts a time limit that the user did not choose to the longest that the cluster grants.
func fitTime(options job.Options, here site) (job.Options, error) {
	wanted, set := options.Get("time")
	most, known := 0, false
	for _, partition := range here.partitionsOf(options) {
		most = max(most, min(minutesOf(here.maxTime(partition)), here.maxWall(options, partition)))
		known = known || here.byPartition[partition] != nil
	}
	switch minutes := minutesOf(wanted); {
	case !set:
	case !known && most == math.MaxInt && minutes == math.MaxInt:
		// Hardly any partition grants that, and nothing tells what this one does.
		return sbatch.Drop(options, []string{"time"}), nil
	case minutes <= most:
	case most >= leastMinutes:
		return sbatch.Override(options, job.Options{{Name: "time", Value: strconv.Itoa(most)}}), nil
	default:
		return nil, fmt.Errorf("its time limit is too short: it allows %d minutes, "+
			"and a job without --time gets %s at home; "+
			"give the job a --time, or the cluster `options: [--time=%[1]d]`", most, wanted)
	}
	return options, nil
}

// explainTimeOut returns the command by which a gate says that the script has used up less time than home would have
// given it. words are the options that the cluster gets.
func explainTimeOut(defaults job.Options, words []string, cluster string) string {
	atHome, isDefault := defaults.Get("time")
	granted, _ := sbatch.ParseArgs(words).Components[0].Get("time")
	if !isDefault || minutesOf(granted) >= minutesOf(atHome) {
		return ""
	}
	text := fmt.Sprintf("jobrace: this job had no --time, and %s gave it %d minutes where home gives %s; "+
		"with a --time it runs only where that is granted", cluster, minutesOf(granted), atHome)
	// The gate starts a little after the scheduler's clock does.
	nearlyAll := 57 * minutesOf(granted)
	return fmt.Sprintf("[[ $jr_status == 0 ]] || ((SECONDS < %d)) || echo %s >&2", nearlyAll, shell.Quote(text))
}
