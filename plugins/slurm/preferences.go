package main

import (
	"bytes"
	"fmt"
	"slices"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// leavesResultAlone reports whether a peer's own preference for an option may stand: it says only who pays, where
// the job runs or how soon.
func leavesResultAlone(spec sbatch.Spec) bool {
	return spec.Class == sbatch.Site || slices.Contains([]string{
		"partition", "constraint", "reservation", "nodelist", "licenses", "network", "nice", "comment", "switches",
		"parsable", "verbose",
	}, spec.Name)
}

// shapes are the options from which Slurm works out the numbers of tasks and nodes.
var shapes = []string{
	"nodes", "ntasks", "ntasks-per-node", "ntasks-per-core", "ntasks-per-socket", "ntasks-per-gpu", "ntasks-per-tres", "gpus",
}

// asIfUnset returns the value of an option that asks for what leaving it out does, if there is one.
func asIfUnset(name string, options job.Options) (value string, found bool) {
	if name == "nodes" || name == "ntasks" {
		return "1", !slices.ContainsFunc(shapes, options.Has)
	}
	value, found = map[string]string{
		"cpus-per-task": "1", "mincpus": "1", "export": "ALL", "gres": "none", "input": "/dev/null", "tmp": "0",
	}[name]
	return value, found && (name != "cpus-per-task" || !options.Has("cpus-per-gpu"))
}

// overrulePreferences adds the options that keep the cluster's JobFileAppend, and the user's defaults file there, from
// changing the job. Unlike variables, that file cannot be set aside.
func overrulePreferences(options job.Options, j job.Job, here site) (job.Options, error) {
	cluster := here.config["clustername"]
	preferred := sbatch.ParseDefaults(here.preferences, "sbatch", cluster)
	var added job.Options
	if !options.Has("open-mode") && (j.Append != here.appends() || preferred.Has("open-mode")) {
		added = job.Options{{Name: "open-mode", Value: map[bool]string{true: "append", false: "truncate"}[j.Append]}}
	}
	if bytes.Contains(j.Script, []byte("srun")) {
		for _, option := range sbatch.ParseDefaults(here.preferences, "srun", cluster) {
			spec, _ := sbatch.Lookup(option.Name)
			if !leavesResultAlone(spec) && !slices.Contains(j.Components[0].Options, option) && !spares(option.Name) {
				return nil, fmt.Errorf("its ~/%s would give the script's srun %s; begin that line with `sbatch:*:`",
					sbatch.DefaultsFile, sbatch.Word(option))
			}
		}
	}
	// The gate sees to these itself.
	given := append(slices.Clone(options), job.Options{{Name: "output"}, {Name: "error"}, {Name: "chdir"}, {Name: "job-name"}, {Name: "open-mode"}}...)
	for _, option := range sbatch.Override(preferred, given) {
		spec, _ := sbatch.Lookup(option.Name)
		value, found := asIfUnset(option.Name, options)
		switch {
		case given.Has(option.Name) || leavesResultAlone(spec) || spares(option.Name):
		case found:
			added = append(added, job.Option{Name: option.Name, Value: value})
		default:
			return nil, fmt.Errorf("its ~/%s would give the job %s, which it does not have at home; to allow that, `options: [%[2]s]`",
				sbatch.DefaultsFile, sbatch.Word(option))
		}
	}
	return append(options, added...), nil
}

// spares reports whether an option is of no account beside a job's own time and name.
func spares(name string) bool { return name == "time" || name == "job-name" }

func (s site) appends() bool { return number(s.config["jobfileappend"]) != 0 }

// optionVariables are those that Slurm sets only if sbatch was given the option.
var optionVariables = [][2]string{
	{"cpus-per-task", "SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK"},
	{"ntasks", "SLURM_NTASKS SLURM_NPROCS"},
	{"cpus-per-gpu", "SLURM_CPUS_PER_GPU"},
	{"mem-per-gpu", "SLURM_MEM_PER_GPU"},
}

// hideAdditions returns the lines that unset the variables of options which the cluster gets and home's sbatch did not.
func hideAdditions(submission backend.Submission, words []string) (lines string) {
	c := submission.Job.Components[0]
	given, configured := sbatch.ParseArgs(words).Components[0], sbatch.ParseArgs(submission.Options).Components[0]
	for _, pair := range optionVariables {
		name, variables := pair[0], pair[1]
		if given.Has(name) && !configured.Has(name) && (c.Defaults.Has(name) || !c.Options.Has(name)) {
			lines += "unset " + variables + "\n"
		}
	}
	return lines
}
