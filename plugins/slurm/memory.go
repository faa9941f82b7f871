package main

import (
	"cmp"
	"strconv"

	"jobrace/shared/job"
	"jobrace/shared/resources"
	"jobrace/shared/sbatch"
)

// wholeMemory asks for all that a node has.
var wholeMemory = job.Option{Name: "mem", Value: "0"}

func isMemory(name string) bool {
	return name == "mem" || name == "mem-per-cpu" || name == "mem-per-gpu"
}

// count returns the number that an option gives, and at least 1.
func count(options job.Options, name string) int {
	return max(int(number(options.Value(name))), 1)
}

// fitMemory cuts an amount that the user did not choose to the most that the cluster gives a job on one node.
func fitMemory(options job.Options, here site) job.Options {
	perNode, isPerNode := options.Get("mem")
	perCPU, isPerCPU := options.Get("mem-per-cpu")
	if !isPerNode && !isPerCPU {
		return options
	}
	cpus := max(count(options, "cpus-per-task")*count(options, "ntasks-per-node"), count(options, "mincpus"))
	wanted := resources.Mebibytes(perNode) + resources.Mebibytes(perCPU)*cpus
	if value, exclusive := options.Get("exclusive"); exclusive && value == "" && isPerCPU {
		// It would be multiplied by all of a node's CPUs.
		wanted = 0
	}
	var largest, allowed int
	for _, partition := range here.partitionsOf(options) {
		largest = max(largest, here.largestNodes[partition])
		own := resources.Mebibytes(here.byPartition[partition]["maxmempernode"])
		allowed = max(allowed, cmp.Or(own, resources.Mebibytes(here.config["maxmempernode"])))
	}
	switch capped := allowed > 0 && (largest == 0 || allowed < largest); {
	case capped && (wanted == 0 || wanted > allowed):
		return sbatch.Override(options, job.Options{{Name: "mem", Value: strconv.Itoa(allowed) + "M"}})
	case wanted == 0 || largest > 0 && wanted > largest:
		return sbatch.Override(options, job.Options{wholeMemory})
	}
	return options
}

// memoryAs returns an option of the given name that asks for at least the job's memory, if the job has it in the other
// form and that can be worked out.
func memoryAs(name string, options job.Options) job.Options {
	perNode, isPerNode := options.Get("mem")
	perCPU, isPerCPU := options.Get("mem-per-cpu")
	tasks := count(options, "ntasks")
	if options.Has("ntasks-per-node") {
		tasks = count(options, "ntasks-per-node")
	}
	var size int
	switch cpus := count(options, "cpus-per-task"); {
	case name == "mem" && isPerCPU:
		size = resources.Mebibytes(perCPU) * max(cpus*tasks, count(options, "mincpus"))
	case name == "mem-per-cpu" && isPerNode:
		cpus *= count(options, "ntasks-per-node")
		size = (resources.Mebibytes(perNode) + cpus - 1) / cpus
	default:
		return nil
	}
	return job.Options{{Name: name, Value: strconv.Itoa(size) + "M"}}
}
