// Package crossover turns an HTCondor job into a Slurm job, for the backends that take only those.
package crossover

import (
	_ "embed" // for starter.bash
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

//go:embed starter.bash
var starter string

// ToSlurm returns the submission in Slurm's dialect, with only Slurm's options under Drop.
// Its error is a refusal that names what does not translate.
func ToSlurm(s backend.Submission) (backend.Submission, error) {
	drop := s.Drop
	s.Drop = slices.DeleteFunc(slices.Clone(drop), func(name string) bool {
		_, known := sbatch.Lookup(name)
		return !known && (s.Job.Dialect == job.HTCondor || condor.IsCommand(name))
	})
	if s.Job.Dialect != job.HTCondor || len(s.Job.Components) != 1 {
		return s, nil
	}
	commands := condor.Drop(s.Job.Components[0].Options, drop)
	options, err := slurmOptions(commands)
	var c container
	if err == nil {
		c, err = containerOf(commands, s.Job.Env, s.Container)
	}
	var text string
	if err == nil {
		text, err = script(s.Job, commands, c.lines)
	}
	if err != nil {
		return s, backend.Refused(err)
	}
	s.Job.Script, s.Job.Env = []byte("#!/bin/bash\n"+text), c.env
	if c.canBeTried {
		s.Trial = "jr_trial=1\n" + text
	}
	s.Job.Origin, s.Job.Dialect, s.Job.Components = job.HTCondor, job.Slurm, []job.Component{{Options: options}}
	return s, nil
}

// flavours holds the seconds that CERN's names for run times stand for.
var flavours = map[string]int{
	"espresso": 20 * 60, "microcentury": 3600, "longlunch": 2 * 3600, "workday": 8 * 3600,
	"tomorrow": 24 * 3600, "testmatch": 72 * 3600, "nextweek": 168 * 3600,
}

// A measure is a command with a number that becomes an option of sbatch. Of its units, per make one of Slurm's.
type measure struct {
	option, format string
	per            int
}

var (
	duration = measure{"time", "%d", 60}
	measures = map[string]measure{
		"request_cpus": {"cpus-per-task", "%d", 1}, "request_gpus": {"gres", "gpu:%d", 1},
		"request_memory": {"mem", "%dM", 1}, "request_disk": {"tmp", "%dM", 1024},
		"allowed_execute_duration": duration, "allowed_job_duration": duration,
		"+maxruntime": duration, "+jobruntime": duration, "+requestruntime": duration, "+jobflavour": duration,
	}
)

func slurmOptions(commands job.Options) (job.Options, error) {
	// Requeuing is how the job is put on hold.
	options, amounts := job.Options{{Name: "requeue", Bare: true}}, map[measure]int{}
	var order []measure
	for _, command := range commands {
		name := strings.ToLower(command.Name)
		m, measured := measures[name]
		switch class := condor.ClassOf(name); {
		case measured:
			amount, err := strconv.Atoi(command.Value)
			if seconds, known := flavours[condor.Unquote(command.Value)]; known {
				amount, err = seconds, nil
			}
			if err != nil || amount < 0 {
				return nil, untranslatable(command, "is not a whole number")
			}
			amount = (amount + m.per - 1) / m.per
			if amount > 0 && amounts[m] == 0 {
				order = append(order, m)
			}
			if amount > 0 && (amounts[m] == 0 || amount < amounts[m]) {
				amounts[m] = amount
			}
		case class == condor.Credential:
			return nil, untranslatable(command, "needs a credential, and those do not travel")
		case class == condor.Unknown:
			return nil, condor.UnknownError(command)
		case class == condor.Translated || class == condor.Advisory || name == "+projectname":
		default:
			return nil, untranslatable(command, "has no meaning outside HTCondor")
		}
	}
	for _, m := range order {
		options = append(options, job.Option{Name: m.option, Value: fmt.Sprintf(m.format, amounts[m])})
	}
	return options, nil
}

func untranslatable(command job.Option, why string) error {
	line := strings.TrimSuffix(command.Name+" = "+command.Value, " = ")
	return fmt.Errorf("the job's %s %s; if it can do without that here, `drop: [%s]`", line, why, command.Name)
}

// script returns the bash lines that do the work of HTCondor's starter, in the container that the given ones enter.
func script(j job.Job, commands job.Options, container string) (string, error) {
	get := func(name, otherwise string) string {
		if value, set := commands.Get(name); set {
			return value
		}
		return otherwise
	}
	files, err := transfers(j.Dir, commands)
	switch {
	case err != nil:
		return "", err
	case condor.FillsInAtMatch(j):
		return "", errors.New("the job's arguments or environment hold $$(), which only HTCondor fills in")
	}
	for _, name := range []string{"max_retries", "success_exit_code", "retry_until", "stack_size"} {
		if _, err := strconv.Atoi(get(name, "0")); err != nil {
			return "", untranslatable(job.Option{Name: name, Value: get(name, "")}, "is not a whole number")
		}
	}
	var out strings.Builder
	out.WriteString(files + container)
	for _, setting := range [][2]string{
		{"program", get("executable", "")}, {"sandboxed", get("should_transfer_files", "")},
		{"copy_program", get("transfer_executable", "true")},
		{"cpus", get("request_cpus", "1")}, {"when", get("when_to_transfer_output", "")},
		{"stack", get("stack_size", "0")},
		{"retries", get("max_retries", "0")}, {"success", get("success_exit_code", "0")},
		{"futile", get("retry_until", "")},
	} {
		fmt.Fprintf(&out, "jr_%s=%s\n", setting[0], shell.Quote(setting[1]))
	}
	return out.String() + starter, nil
}

// transfers returns the starter's settings for files. Each is a list of pairs: a source, and where it lands.
func transfers(dir string, commands job.Options) (string, error) {
	preserve := commands.Has("preserve_relative_paths")
	var inputs, outputs, remaps []string
	for _, name := range condor.SplitFiles(commands.Value("transfer_input_files")) {
		if condor.IsURL(name) {
			return "", fmt.Errorf("the job's input %s needs one of HTCondor's transfer plugins", name)
		}
		inputs = append(inputs, condor.Absolute(dir, name), condor.Landing(name, preserve))
	}
	for _, name := range condor.SplitFiles(commands.Value("transfer_output_files")) {
		outputs = append(outputs, name, condor.Landing(name, preserve))
	}
	for _, remap := range condor.SplitRemaps(commands.Value("transfer_output_remaps")) {
		if condor.IsURL(remap.To) {
			return "", fmt.Errorf("the job's output %s needs one of HTCondor's transfer plugins", remap.To)
		}
		remaps = append(remaps, remap.From, remap.To)
	}
	return fmt.Sprintf("jr_inputs=(%s)\njr_outputs=(%s)\njr_remaps=(%s)\njr_lists_outputs=%t\n",
		shell.Join(inputs...), shell.Join(outputs...), shell.Join(remaps...),
		commands.Has("transfer_output_files")), nil
}
