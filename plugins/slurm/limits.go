package main

import (
	"cmp"
	"slices"
	"strings"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/split"
)

// listsLimit reads a value of PropagateResourceLimits or --propagate.
func listsLimit(list, name string) bool {
	items := split.At(strings.ReplaceAll(list, "RLIMIT_", ""), ", ")
	return list == "ALL" || slices.Contains(items, name)
}

// propagates reports whether the site's commands pass a resource limit on, unless they are told otherwise.
func (s site) propagates(name string) bool {
	if except := s.config["propagateresourcelimitsexcept"]; except != "" {
		return !listsLimit(except, name)
	}
	return listsLimit(cmp.Or(s.config["propagateresourcelimits"], "ALL"), name)
}

// limitsAtHome returns those of the caller's limits that home gives the job.
func limitsAtHome(limits []job.Limit, options job.Options, home site) []job.Limit {
	list, chosen := options.Get("propagate")
	return slices.DeleteFunc(slices.Clone(limits), func(limit job.Limit) bool {
		switch {
		case options.Has("get-user-env"):
			return true
		case chosen:
			return !listsLimit(cmp.Or(list, "ALL"), limit.Name)
		}
		return !home.propagates(limit.Name)
	})
}

// limitsOnPeer leaves MEMLOCK to a site that sets it itself, as those do whose network needs more than a login has.
func limitsOnPeer(limits []job.Limit, here site) []job.Limit {
	return slices.DeleteFunc(slices.Clone(limits), func(limit job.Limit) bool {
		return limit.Name == "MEMLOCK" && limit.Soft >= 0 && !here.propagates(limit.Name)
	})
}

// passLimitsToSteps returns the lines that get the script's limits to srun's tasks, where the site's srun would not.
// They set what srun --propagate does.
func passLimitsToSteps(limits []job.Limit, here site) (lines string) {
	for _, limit := range limits {
		if !here.propagates(limit.Name) && gate.LimitWord(limit.Name) != "" {
			lines += "export SLURM_RLIMIT_" + limit.Name + "=U" + gate.LimitWord(limit.Name) + "\n"
		}
	}
	return lines
}
