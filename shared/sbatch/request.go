package sbatch

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"jobrace/shared/job"
)

// A Caller is the process that runs sbatch.
type Caller struct {
	Dir    string
	Env    []string
	Umask  uint32
	Limits []job.Limit
	// Defaults are those of ~/.slurm/defaults, if the site has sbatch read that file.
	Defaults job.Options
	// User returns the login name. It is called only if a file's name needs that.
	User func() string
}

// A Request is everything that one call of sbatch asks for.
type Request struct {
	// Job lacks only its id. Its Env is all that the job would get at home.
	Job job.Job
	// Named lists the variables that --export names.
	Named []string
	// Race is the text of the script's #JOBRACE line.
	Race   string
	Listed Listed
	// Retries says that the job asks to be run again at home if it fails on a peer.
	Retries bool
	// StaysHome says why the job cannot race, if it cannot.
	StaysHome string
	// OptionOfHome says that the only cause is an option of class StaysHome, such as --reservation.
	// Home itself can then take the job through a gate.
	OptionOfHome bool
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
// which beats the script, which beats the caller's defaults.
// script is the content of the named file or of standard input.
func Resolve(line CommandLine, script []byte, caller Caller) Request {
	directives := Directives{Components: []job.Options{nil}}
	name := "sbatch"
	command, wrapped := line.Get("wrap")
	if wrapped {
		script, name = WrapScript(command), "wrap"
		if optsOut(command) {
			directives.Race = job.Off
		}
	} else {
		directives = ParseDirectives(script)
	}
	j := job.Job{Dialect: job.Slurm, Script: script, SubmitDir: caller.Dir, Limits: caller.Limits}
	if len(line.Operands) > 0 {
		name = filepath.Base(line.Operands[0])
		j.Args = slices.DeleteFunc(slices.Clone(line.Operands[1:]), func(arg string) bool { return arg == ":" })
	}
	variables := job.Variables(caller.Env...)
	fromEnv := environmentOptions(variables)
	// A default partition is home's choice as much as the site's own is, and peers make theirs.
	defaults := Drop(caller.Defaults, []string{"partition"})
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
		options := Override(nil, slices.Concat(defaults, fromScript, fromEnv, fromLine))
		j.Components = append(j.Components, job.Component{Options: withPlaneSize(options, variables)})
	}
	options := j.Components[0].Options
	j.Name = name
	if options.Has("job-name") {
		j.Name, _ = options.Get("job-name")
	}
	if text, set := options.Get("array"); set {
		if array, err := ParseArray(text); err == nil {
			j.Array = &array
		}
	}
	setFiles(&j, options, caller.User)
	request := Request{Race: directives.Race, Listed: listedIn(string(script))}
	request.Retries = directives.Retries || line.Race.Has("race-retry")
	j.Env, request.Named = exported(options.Value("export"), caller.Env)
	j.Umask = umaskOf(slices.Concat(caller.Env, j.Env), caller.Umask)
	request.Job = j
	why, optionOfHome := whyHome(request, line, directives)
	tie := tyingVariable(caller.Env)
	request.StaysHome, request.OptionOfHome = cmp.Or(why, tie), optionOfHome && tie == ""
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

// whyHome returns the first reason, and whether options of class StaysHome are all that keeps the job home.
func whyHome(request Request, line CommandLine, directives Directives) (why string, optionOfHome bool) {
	if why := whyUnreadable(request, line, directives); why != "" {
		return why, false
	}
	j := request.Job
	texts := append([]string{j.Name, j.Dir, j.SubmitDir}, j.Args...)
	for _, component := range j.Components {
		for _, option := range component.Options {
			switch spec, _ := lookupLong(option.Name); {
			case spec.Class == StaysHome:
				why = cmp.Or(why, fmt.Sprintf("--%s %s", spec.Name, spec.Why))
			case spec.Class == Path && newerPattern(option.Value):
				return cmp.Or(why, fmt.Sprintf("--%s has a pattern that only the newest Slurm fills in",
					spec.Name)), false
			}
			texts = append(texts, option.Value)
		}
	}
	if !utf8.ValidString(strings.Join(texts, " ")) {
		return cmp.Or(why, "an option, argument or folder name is not UTF-8"), false
	}
	return why, why != ""
}

func whyUnreadable(request Request, line CommandLine, directives Directives) string {
	j := request.Job
	switch {
	case line.Unknown != nil:
		return line.Unknown.Error()
	case directives.Unknown != nil:
		return directives.Unknown.Error()
	case directives.ForeignUnknown != nil && !request.Has("ignore-pbs"):
		return directives.ForeignUnknown.Error()
	case request.Has("array") && j.Array == nil:
		return fmt.Sprintf("--array has a form that jobrace does not know, or an index or a number of tasks above %d",
			maxTask)
	case max(len(line.Components), len(directives.Components)) > maxComponents:
		return fmt.Sprintf("the job has more than %d components", maxComponents)
	case max(len(j.Stdin), len(j.Stdout), len(j.Stderr)) > maxFileName:
		return fmt.Sprintf("the name of its input, output or error is longer than %d bytes", maxFileName)
	case j.Interpreter() == nil:
		return "the script names no interpreter"
	}
	return ""
}
