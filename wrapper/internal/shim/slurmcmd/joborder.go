package slurmcmd

import (
	"slices"
	"strings"

	"jobrace/wrapper/internal/shim/slurmview"
)

// A jobOrder is one of scontrol's commands that change jobs.
type jobOrder struct {
	verb string
	// targets are items of job lists. names pick the jobs instead.
	targets, names []string
	settings       []string
}

func readOrder(verb string, operands []string) jobOrder {
	if verb == "update" {
		return readUpdate(operands)
	}
	order := jobOrder{verb: verb}
	for _, operand := range operands {
		switch list, _, isJob := namedJobs([]string{operand}); {
		case isJob && list == "":
		case isJob:
			order.targets = append(order.targets, slurmview.SplitJobLists(list)...)
		case sets(operand, "name", "jobname") && slices.Contains([]string{"hold", "uhold", "release"}, verb):
			order.names = append(order.names, list)
		case strings.IndexAny(operand, "0123456789") == 0 || isSLUID(slurmview.JobIDs(operand)[0]):
			order.targets = append(order.targets, slurmview.SplitJobLists(operand)...)
		default:
			order.settings = append(order.settings, operand)
		}
	}
	return order
}

func readUpdate(operands []string) jobOrder {
	order := jobOrder{verb: "update"}
	for i := range operands {
		if list, rest, isJob := namedJobs(operands[i:]); isJob && (i == 0 || strings.Contains(operands[i], "=")) {
			order.targets, order.settings = slurmview.SplitJobLists(list), slices.Concat(operands[:i], rest)
			return order
		}
	}
	if i := slices.IndexFunc(operands, func(operand string) bool { return sets(operand, "jobname") }); i >= 0 {
		_, name, _ := strings.Cut(operands[i], "=")
		order.names, order.settings = []string{name}, slices.Concat(operands[:i], operands[i+1:])
	}
	return order
}

// namedJobs reads "job 12", "jobid=12" and the like from the front of operands.
func namedJobs(operands []string) (list string, rest []string, isJob bool) {
	entity, list, attached := strings.Cut(operands[0], "=")
	entity, rest = strings.ToLower(entity), operands[1:]
	if !attached && len(rest) > 0 {
		list, rest = rest[0], rest[1:]
	}
	return list, rest, slices.Contains([]string{"j", "jo", "job", "jobs", "jobi", "jobid"}, entity)
}

// sets reports whether a setting such as "Dep=afterok:1" or "TimeLimit-=5" has one of the keys.
func sets(setting string, keys ...string) bool {
	key, _, _ := strings.Cut(strings.ToLower(setting), "=")
	key = strings.TrimRight(key, "+-")
	return len(key) >= 3 && slices.ContainsFunc(keys, func(full string) bool { return strings.HasPrefix(full, key) })
}

func (o jobOrder) words(args slurmview.Args, targets, settings []string) []string {
	list := strings.Join(targets, ",")
	if o.verb == "update" {
		return slices.Concat(args.Without(), []string{o.verb, "JobId=" + list}, settings)
	}
	return slices.Concat(args.Without(), []string{o.verb}, settings, []string{list})
}
