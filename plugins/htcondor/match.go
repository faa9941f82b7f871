package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
)

// A demand is what a slot must be, in its own terms, and the words for that.
type demand struct{ constraint, what string }

// checkMatch refuses a job that none of the pool's slots could take even if it were free.
// A pool with no slots at all may get some for it.
func (p *pool) checkMatch(ctx context.Context, cluster backend.Cluster, demands []demand) error {
	var all []string
	for _, d := range demands {
		all = append(all, "("+d.constraint+")")
	}
	if len(all) == 0 {
		return nil
	}
	if matches, err := p.hasSlot(ctx, cluster, strings.Join(all, " && ")); matches || err != nil {
		return err
	}
	if hasAny, err := p.hasSlot(ctx, cluster, "true"); !hasAny || err != nil {
		return err
	}
	const remedy = "change the request there with `options` or `drop`, or if such slots come on demand, " +
		"`assume: [slots]`"
	for _, d := range demands {
		if matches, err := p.hasSlot(ctx, cluster, d.constraint); err != nil {
			return err
		} else if !matches {
			return backend.Refused(fmt.Errorf("no slot there can ever match %s; %s", d.what, remedy))
		}
	}
	return backend.Refused(errors.New("no slot there can ever match all that the job asks for at once; " + remedy))
}

// demandsOf leaves out what only a match can decide.
func demandsOf(d *condor.Description) (demands []demand) {
	for _, command := range d.Commands() {
		line := command.Name + " = " + command.Value
		resource, isRequest := strings.CutPrefix(command.Name, "request_")
		value := strings.TrimSuffix(command.Value, condor.UnitOf(command.Name))
		switch amount, err := strconv.Atoi(value); {
		case strings.Contains(command.Value, "$"):
		case isRequest && err == nil && amount > 0:
			demands = append(demands, demand{fmt.Sprintf("(TotalSlot%[1]s ?: %[1]s) >= %d", resource, amount), line})
		case command.Name == "requirements":
			if constraint, known := inSlotTerms(command.Value, d); known {
				demands = append(demands, demand{constraint, line})
			}
		case command.Name == "docker_image":
			demands = append(demands, demand{"HasDocker", "a job of the docker universe"})
		case command.Name == "container_image":
			demands = append(demands, imageDemand(command.Value))
		case gpuTests[command.Name] != "" && d.Get("request_gpus") != "" &&
			(err == nil || !strings.HasSuffix(command.Name, "memory")):
			test, known := inSlotTerms(fmt.Sprintf(gpuTests[command.Name], value), d)
			if known {
				demands = append(demands, demand{"countMatches(" + test + ", AvailableGPUs) > 0", line})
			}
		}
	}
	return demands
}

var gpuTests = map[string]string{
	"require_gpus": "%s", "gpus_minimum_memory": "GlobalMemoryMb >= %s",
	"gpus_minimum_capability": "Capability >= %s", "gpus_maximum_capability": "Capability <= %s",
}

// inSlotTerms fills the job's attributes into an expression, and has it ask what a slot has in all, not what it has
// left. It fails if the expression needs an attribute that only the queued job will have.
func inSlotTerms(expression string, d *condor.Description) (constraint string, known bool) {
	known = true
	constraint = condor.ReplaceReferences(expression, func(scope, name string) string {
		lower := strings.ToLower(name)
		own := d.Get("+" + name)
		switch {
		case scope != "target" && own != "":
			condor.ReplaceReferences(own, func(_, name string) string {
				known = known && (condor.IsTrue(name) || condor.IsFalse(name))
				return ""
			})
			return "(" + own + ")"
		case scope == "my" || scope == "" &&
			slices.ContainsFunc(jobAttributes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) }):
			known = false
		case slices.Contains([]string{"cpus", "memory", "disk", "gpus"}, lower):
			return fmt.Sprintf("(TotalSlot%[1]s ?: %[1]s)", name)
		}
		return name
	})
	return constraint, known
}

// jobAttributes are how the names begin that mean the job's attribute when they are given no scope.
var jobAttributes = strings.Fields("request num job last machineattr owner qdate clusterid procid imagesize " +
	"diskusage memoryusage")
