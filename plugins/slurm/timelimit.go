package main

import (
	"cmp"
	"fmt"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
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
	chosen, _ := options.Get("partition")
	var limits []string
	for partition := range strings.SplitSeq(cmp.Or(chosen, here.defaultPartition), ",") {
		if most, limited := sbatch.Minutes(here.maxTimes[partition]); !limited || minutes <= most {
			return nil
		}
		limits = append(limits, partition+" allows "+here.maxTimes[partition])
	}
	remedy := fmt.Sprintf("if less time will do, `options: [--%s=LIMIT]`", name)
	for _, partition := range here.partitions {
		if most, limited := sbatch.Minutes(here.maxTimes[partition]); !limited || minutes <= most {
			remedy = fmt.Sprintf("if you may use %s, `options: [--partition=%[1]s]`", partition)
			break
		}
	}
	return fmt.Errorf("its time limit is too short: the job asks for --%s=%s, and %s; %s", name, asked, strings.Join(limits, " and "), remedy)
}
