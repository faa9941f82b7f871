package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// translate returns the options of each of the job's components as this cluster is to get them.
func translate(submission backend.Submission, here site) ([][]string, error) {
	if submission.Job.Dialect != job.Slurm || len(submission.Job.Components) == 0 {
		return nil, errors.New("only a Slurm or an HTCondor job can go to this cluster")
	}
	for _, name := range submission.Drop {
		if _, known := sbatch.Lookup(name); !known && !submission.AsHome {
			return nil, fmt.Errorf("its `drop` names %q, which is no option of sbatch: correct the federation file",
				name)
		}
	}
	components := make([][]string, len(submission.Job.Components))
	for i := range components {
		var err error
		if components[i], err = translateComponent(submission, i, here); err != nil {
			return nil, err
		}
	}
	return components, nil
}

func translateComponent(submission backend.Submission, index int, here site) ([]string, error) {
	j := submission.Job
	configured, err := configuredOptions(submission.Options, here.member)
	if err != nil {
		return nil, err
	}
	var options job.Options
	if index == 0 {
		options = job.Options{{Name: "job-name", Value: j.Name}}
	}
	if here.member != "" && index == 0 {
		// The federation's other clusters need not have the gate or the job's files.
		options = append(options, job.Option{Name: "clusters", Value: here.member})
	}
	component := asked(submission, index)
	own := component.Options
	for _, option := range own {
		spec, known := sbatch.Lookup(option.Name)
		switch {
		case !known || spec.Class == sbatch.StaysHome && !submission.AsHome:
			return nil, fmt.Errorf("--%s cannot go to another cluster", option.Name)
		case option.Name == "open-mode" || option.Name == "job-name" && index > 0:
			// The gate opens the script's outputs, but srun inherits the mode for those of its steps.
			options = append(options, option)
		case spec.Class == sbatch.Path || spec.Class == sbatch.Client || option.Name == "job-name":
		case option.Name == "tmp" && !here.declaresDisk && j.Origin == job.HTCondor:
			// Nearly every HTCondor job asks for disk, and a cluster that declares none would refuse them all.
		case option.Name == "propagate" && !submission.AsHome:
			// The limits to be had here are those of jobrace's login. The gate sets the caller's.
			options = append(options, job.Option{Name: option.Name, Value: "NONE"})
		case option.Name == "export":
			options = append(options, job.Option{Name: option.Name, Value: sbatch.ExportNames(option.Value)})
		case submission.AsHome || spec.Class == sbatch.Portable:
			options = append(options, option)
		case spec.Class == sbatch.Mapped && option.Name != "partition":
			options = append(options, job.Option{Name: option.Name, Value: mapGPUs(option, submission.GPUs)})
		}
	}
	if !submission.AsHome && !configured.Has("partition") {
		partition, err := mapPartition(own.Value("partition"), j.DefaultQueue, submission.Partitions, here)
		if err != nil {
			return nil, err
		}
		if partition != "" {
			options = append(options, job.Option{Name: "partition", Value: partition})
		}
	}
	// The configured words go along as written, since they may hold a site's own options.
	options = sbatch.Override(options, configured)
	if !submission.AsHome {
		if options, err = fit(options, configured, component.Defaults, submission, here); err != nil {
			return nil, err
		}
	}
	var words []string
	for _, option := range options {
		if !configured.Has(option.Name) {
			words = append(words, sbatch.Word(option))
		}
	}
	return append(words, submission.Options...), nil
}

// asked returns a component with all of home's defaults among its options, less what the cluster drops.
func asked(submission backend.Submission, index int) job.Component {
	c := submission.Job.Components[index]
	if submission.AsHome {
		// Home applies its own.
		isDefault := func(option job.Option) bool { return c.Defaults.Has(option.Name) }
		return job.Component{
			Options: sbatch.Drop(slices.DeleteFunc(slices.Clone(c.Options), isDefault), submission.Drop),
		}
	}
	options := sbatch.Drop(sbatch.Override(c.Defaults, c.Options), submission.Drop)
	if slices.ContainsFunc(submission.Drop, isMemory) {
		// The user cannot know in which form home gives its default.
		options = slices.DeleteFunc(options, func(o job.Option) bool {
			return isMemory(o.Name) && c.Defaults.Has(o.Name)
		})
	}
	if !c.Options.Has("time") && !c.Defaults.Has("time") && !slices.Contains(submission.Drop, "time") {
		// A job from a pool or a plain machine has no limit there.
		options, c.Defaults = append(options, noTimeLimit), append(slices.Clone(c.Defaults), noTimeLimit)
	}
	return job.Component{Options: options, Defaults: c.Defaults}
}

// fit brings home's defaults within what the cluster grants, and keeps the cluster's own defaults off the job.
func fit(options, configured, defaults job.Options, submission backend.Submission, here site) (job.Options, error) {
	var err error
	if defaults.Has("time") && !configured.Has("time") {
		options, err = fitTime(options, here)
	} else {
		err = checkTime(options, here)
	}
	if err != nil {
		return nil, err
	}
	isDefault := func(o job.Option) bool { return isMemory(o.Name) && defaults.Has(o.Name) && !configured.Has(o.Name) }
	if slices.ContainsFunc(options, isDefault) {
		options = fitMemory(options, here)
	}
	return overrulePreferences(options, submission.Job, here)
}

// configuredOptions reads a cluster's options, and rejects those that would get round the gate.
func configuredOptions(words []string, member string) (job.Options, error) {
	var options job.Options
	for rest := words; len(rest) > 0; {
		line := sbatch.ParseArgs(rest)
		if len(line.Components) > 1 || len(line.Race) > 0 || len(line.Operands) > 0 && line.Unknown == nil {
			return nil, fmt.Errorf("the cluster's options %q are not all options of sbatch", words)
		}
		// What passes for the script is the value of a site's own option, and more options may follow it.
		options, rest = append(options, line.Components[0]...), line.Operands[min(len(line.Operands), 1):]
	}
	for _, option := range options {
		spec, _ := sbatch.Lookup(option.Name)
		if slices.Contains([]sbatch.Class{sbatch.Path, sbatch.Client, sbatch.Query}, spec.Class) ||
			spec.Name == "array" ||
			spec.Name == "clusters" && option.Value != member {
			return nil, fmt.Errorf("--%s cannot be among a cluster's options: remove it from the federation file",
				spec.Name)
		}
	}
	return options, nil
}

// mapPartition returns the partitions here for those asked at home; "" is this cluster's default.
func mapPartition(asked, homeDefault string, mapping map[string]string, here site) (string, error) {
	var found []string
	defaultWillDo := false
	for name := range strings.SplitSeq(asked, ",") {
		mapped, isMapped := mapping[name]
		if !isMapped && name == "" {
			mapped, isMapped = mapping[homeDefault]
		}
		if !isMapped {
			mapped, isMapped = mapping["*"]
		}
		switch {
		case isMapped && mapped != "":
			found = append(found, mapped)
		case !isMapped && (slices.Contains(here.partitions, name) ||
			here.hidesPartitions() && name != "" && name != homeDefault):
			found = append(found, name)
		case isMapped || name == "" || name == homeDefault:
			defaultWillDo = true
		}
	}
	if len(found) == 0 && !defaultWillDo {
		first, _, _ := strings.Cut(asked, ",")
		return "", fmt.Errorf("it has no partition %s (it has %s); map it with `partitions: {%s: NAME}`",
			asked, strings.Join(here.partitions, ", "), first)
	}
	slices.Sort(found)
	return strings.Join(slices.Compact(found), ","), nil
}

// mapGPUs renames GPU types in gpu:TYPE:N and gres/gpu:TYPE=N, or for the --gpus options in TYPE:N.
// A type that is mapped to nothing is left out.
func mapGPUs(option job.Option, mapping map[string]string) string {
	items := strings.Split(option.Value, ",")
	for i, item := range items {
		prefix := ""
		if !strings.HasPrefix(option.Name, "gpus") {
			before, _, found := strings.Cut(item, "gpu:")
			if !found || before != "" && before != "gres/" && before != "gres:" {
				continue
			}
			prefix = before + "gpu:"
		}
		rest := item[len(prefix):]
		end := strings.IndexAny(rest+":", ":=")
		switch mapped, isMapped := mapping[rest[:end]]; {
		case isMapped && mapped == "":
			items[i] = strings.TrimPrefix(strings.TrimSuffix(prefix, ":")+rest[end:], ":")
		case isMapped:
			items[i] = prefix + mapped + rest[end:]
		}
	}
	return strings.Join(items, ",")
}
