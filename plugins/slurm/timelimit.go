package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// checkTime refuses a request that Slurm would accept and then keep pending for ever. A QOS may lift a
// partition's limit, so a cluster that is configured with one is left to judge for itself.
func checkTime(options job.Options, here partitionList) error {
	name := "time"
	if options.Has("time-min") {
		name = "time-min"
	}
	asked, _ := options.Get(name)
	minutes, limited := parseMinutes(asked)
	if !limited || options.Has("qos") || options.Has("reservation") {
		return nil
	}
	chosen, _ := options.Get("partition")
	var limits []string
	for partition := range strings.SplitSeq(cmp.Or(chosen, here.defaultName), ",") {
		if most, limited := parseMinutes(here.maxTimes[partition]); !limited || minutes <= most {
			return nil
		}
		limits = append(limits, partition+" allows "+here.maxTimes[partition])
	}
	remedy := fmt.Sprintf("if less time will do, `options: [--%s=LIMIT]`", name)
	for _, partition := range here.names {
		if most, limited := parseMinutes(here.maxTimes[partition]); !limited || minutes <= most {
			remedy = fmt.Sprintf("if you may use %s, `options: [--partition=%[1]s]`", partition)
			break
		}
	}
	return fmt.Errorf("its time limit is too short: the job asks for --%s=%s, and %s; %s", name, asked, strings.Join(limits, " and "), remedy)
}

// parseMinutes reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, and rounds up as Slurm does. Anything else, and zero, is no limit.
func parseMinutes(text string) (minutes int, limited bool) {
	days, clock, hasDays := strings.Cut(text, "-")
	if !hasDays {
		days, clock = "0", text
	}
	fields := append([]string{days}, strings.Split(clock, ":")...)
	units := []int{86400, 3600, 60, 1}
	if !hasDays && len(fields) < len(units) {
		units = []int{86400, 60, 1}
	}
	var seconds int
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 31)
		if err != nil || i >= len(units) {
			return 0, false
		}
		seconds += int(n) * units[i]
	}
	return (seconds + 59) / 60, seconds > 0
}
