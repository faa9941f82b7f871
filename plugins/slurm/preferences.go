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
		"job-name", "parsable", "verbose",
	}, spec.Name)
}

// shapes are the options from which Slurm works out the numbers of tasks and nodes.
var shapes = []string{
	"nodes", "ntasks", "gpus",
	"ntasks-per-node", "ntasks-per-core", "ntasks-per-socket", "ntasks-per-gpu", "ntasks-per-tres",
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
	if err := checkStepPreferences(j, here); err != nil {
		return nil, err
	}
	preferred := sbatch.ParseDefaults(here.preferences, "sbatch", here.config["clustername"])
	var added job.Options
	if !options.Has("open-mode") && (j.Append != here.appends() || preferred.Has("open-mode")) {
		mode := "truncate"
		if j.Append {
			mode = "append"
		}
		added = job.Options{{Name: "open-mode", Value: mode}}
	}
	for _, option := range sbatch.Override(nil, preferred) {
		spec, _ := sbatch.Lookup(option.Name)
		replaced := len(sbatch.Override(job.Options{option}, options)) == len(sbatch.Override(nil, options))
		value, found := asIfUnset(option.Name, options)
		switch {
		case isMemory(option.Name) && replaced:
			// sbatch refuses two forms of it, wherever they come from.
			added = append(added, memoryAs(option.Name, options)...)
		case found && !replaced:
			added = append(added, job.Option{Name: option.Name, Value: value})
		case !replaced && !leavesResultAlone(spec) && spec.Class != sbatch.Path:
			return nil, fmt.Errorf("its ~/%s would give the job %s, which it does not have at home; "+
				"to allow that, `options: [%[2]s]`", sbatch.DefaultsFile, sbatch.Word(option))
		}
	}
	return sbatch.Override(options, added), nil
}

// checkStepPreferences refuses a job whose srun would get options from the defaults file that the job lacks at home.
func checkStepPreferences(j job.Job, here site) error {
	if !bytes.Contains(j.Script, []byte("srun")) {
		return nil
	}
	for _, option := range sbatch.ParseDefaults(here.preferences, "srun", here.config["clustername"]) {
		spec, _ := sbatch.Lookup(option.Name)
		if !leavesResultAlone(spec) && !slices.Contains(j.Components[0].Options, option) {
			return fmt.Errorf("its ~/%s would give the script's srun %s; begin that line with `sbatch:*:`",
				sbatch.DefaultsFile, sbatch.Word(option))
		}
	}
	return nil
}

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
