package sbatch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"jobrace/shared/job"
)

// A Caller is the process that runs sbatch.
type Caller struct {
	Dir, User string
	Env       []string
	Umask     uint32
	// LookUpUser, if set, takes the place of User. It is called only if a file's name needs that.
	LookUpUser func() string
}

func (c Caller) user() string {
	if c.LookUpUser != nil {
		return c.LookUpUser()
	}
	return c.User
}

// A Request is everything that one call of sbatch asks for.
type Request struct {
	// Job lacks only its id. Its Env is all that the job would get at home.
	Job job.Job
	// Named lists the variables that --export names.
	Named []string
	// Race is the text of the script's #JOBRACE line.
	Race string
	// StaysHome says why the job cannot race, if it cannot.
	StaysHome string
}

// Has reports whether the job has the option, from any source.
func (r Request) Has(name string) bool {
	return slices.ContainsFunc(r.Job.Components, func(c job.Component) bool { return c.Options.Has(name) })
}

// IsQuery reports whether the call submits nothing.
func IsQuery(components ...job.Options) bool {
	return slices.ContainsFunc(slices.Concat(components...), func(option job.Option) bool {
		spec, _ := lookupLong(option.Name)
		return spec.Class == Query
	})
}

// WrapScript returns the script that sbatch makes for --wrap.
func WrapScript(command string) []byte {
	return []byte("#!/bin/sh\n# This script was created by sbatch --wrap.\n\n" + command + "\n")
}

// Resolve merges the sources of options as sbatch does: the command line beats the environment,
// which beats the script. script is the content of the named file or of standard input.
func Resolve(line CommandLine, script []byte, caller Caller) Request {
	directives := Directives{Components: []job.Options{nil}}
	name := "sbatch"
	command, wrapped := line.Get("wrap")
	if wrapped {
		script, name = WrapScript(command), "wrap"
		if optsOut(command) {
			directives.Race = Off
		}
	} else {
		directives = ParseDirectives(script)
	}
	j := job.Job{Dialect: job.Slurm, Script: script, SubmitDir: caller.Dir, Umask: caller.Umask}
	if len(line.Operands) > 0 {
		name = filepath.Base(line.Operands[0])
		j.Args = slices.DeleteFunc(slices.Clone(line.Operands[1:]), func(arg string) bool { return arg == ":" })
	}
	fromEnv := environmentOptions(caller.Env)
	for i := range min(max(len(line.Components), len(directives.Components)), maxComponents) {
		var fromScript, fromLine job.Options
		if i < len(directives.Components) {
			fromScript = directives.Components[i]
		}
		if i < len(line.Components) {
			fromLine = line.Components[i]
		} else if len(line.Components) == 1 {
			fromLine = line.Components[0]
		}
		if options := slices.Concat(fromScript, fromEnv, fromLine); !options.Has("ignore-pbs") {
			fromScript = slices.Concat(fromScript, directives.Foreign)
		}
		j.Components = append(j.Components, job.Component{Options: Override(nil, slices.Concat(fromScript, fromEnv, fromLine))})
	}
	options := j.Components[0].Options
	if j.Name = name; options.Has("job-name") {
		j.Name, _ = options.Get("job-name")
	}
	if text, set := options.Get("array"); set {
		if array, err := ParseArray(text); err == nil {
			j.Array = &array
		}
	}
	setFiles(&j, options, caller.user)
	request := Request{Race: directives.Race}
	export, _ := options.Get("export")
	j.Env, request.Named = exported(export, caller.Env)
	request.Job = j
	request.StaysHome = whyHome(request, line, directives)
	return request
}

// Override returns base followed by later, less each option that a following one replaces.
func Override(base, later job.Options) job.Options {
	all, last := slices.Concat(base, later), map[string]int{}
	for i, option := range later {
		last[family(option.Name)] = len(base) + i
	}
	merged := all[:0]
	for i, option := range all {
		if option.Name == "mail-type" || last[family(option.Name)] <= i {
			merged = append(merged, option)
		}
	}
	return merged
}

// Drop returns options without those named, by any name that Lookup takes.
func Drop(options job.Options, names []string) job.Options {
	return slices.DeleteFunc(slices.Clone(options), func(option job.Option) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			spec, known := Lookup(name)
			return known && spec.Name == option.Name
		})
	})
}

// family gives one name to options that exclude each other.
func family(name string) string {
	switch name {
	case "mem-per-cpu", "mem-per-gpu":
		return "mem"
	case "no-requeue":
		return "requeue"
	}
	return name
}

func environmentOptions(env []string) job.Options {
	values := map[string]string{}
	for _, pair := range env {
		if strings.HasPrefix(pair, "SBATCH_") || strings.HasPrefix(pair, "SLURM_") {
			name, value, _ := strings.Cut(pair, "=")
			values[name] = value
		}
	}
	if len(values) == 0 {
		return nil
	}
	var options job.Options
	for _, spec := range specs {
		for _, variable := range spec.variables() {
			value, set := values[variable]
			isFlag := spec.argument == none || spec.Name == "requeue"
			number, _ := strconv.Atoi(value)
			switch {
			case !set:
			case !isFlag:
				options = append(options, job.Option{Name: spec.Name, Value: value, Bare: value == "" && spec.argument == optional})
			case value == "" || strings.EqualFold(value, "yes") || number != 0:
				options = append(options, job.Option{Name: spec.Name, Bare: true})
			}
		}
	}
	if count, set := options.Get("switches"); set && values["SBATCH_WAIT4SWITCH"] != "" {
		options = append(options, job.Option{Name: "switches", Value: count + "@" + values["SBATCH_WAIT4SWITCH"]})
	}
	return options
}

func whyHome(request Request, line CommandLine, directives Directives) string {
	j := request.Job
	switch {
	case line.Unknown != nil:
		return line.Unknown.Error()
	case directives.Unknown != nil:
		return directives.Unknown.Error()
	case directives.ForeignUnknown != nil && !request.Has("ignore-pbs"):
		return directives.ForeignUnknown.Error()
	case request.Has("array") && j.Array == nil:
		return fmt.Sprintf("--array has a form that jobrace does not know, or an index or a number of tasks above %d", maxTask)
	case max(len(line.Components), len(directives.Components)) > maxComponents:
		return fmt.Sprintf("the job has more than %d components", maxComponents)
	case max(len(j.Stdin), len(j.Stdout), len(j.Stderr)) > maxFileName:
		return fmt.Sprintf("the name of its input, output or error is longer than %d bytes", maxFileName)
	case j.Interpreter() == nil:
		return "the script names no interpreter"
	}
	texts := append([]string{j.Name, j.Dir, j.SubmitDir}, j.Args...)
	for _, component := range j.Components {
		for _, option := range component.Options {
			switch spec, _ := lookupLong(option.Name); {
			case spec.Class == StaysHome:
				return fmt.Sprintf("--%s %s", spec.Name, spec.Why)
			case spec.Class == Path && newerPattern(option.Value):
				return fmt.Sprintf("--%s has a pattern that only the newest Slurm fills in", spec.Name)
			}
			texts = append(texts, option.Value)
		}
	}
	if !utf8.ValidString(strings.Join(texts, " ")) {
		return "an option, argument or folder name is not UTF-8"
	}
	return ""
}
