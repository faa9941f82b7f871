package sbatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/getopt"
	"jobrace/shared/job"
)

// A CommandLine is sbatch's arguments, read by the rules of GNU getopt.
type CommandLine struct {
	// Components holds the options on each side of every ":".
	Components []job.Options
	// Operands are the script and its arguments.
	Operands []string
	// Race holds the options that jobrace adds: race, no-race, race-wait and race-retry.
	Race job.Options
	// Words are the arguments for the real command: all but Race.
	Words []string
	// Loud is Words less --quiet, so that the real command prints the job's id.
	Loud []string
	// Unknown is the first reason why the rest may have been misread.
	Unknown error

	// ends has the position in Words after each component's options.
	ends []int
}

// ParseArgs reads arguments. Whatever it cannot place is kept in Words for the real command to judge.
func ParseArgs(args []string) CommandLine {
	line := CommandLine{Components: []job.Options{nil}, ends: []int{0}}
	for len(args) > 0 {
		word := args[0]
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		used, loud := 1, args[:1]
		switch {
		case word == "--race" && len(args) > 1:
			line.Race = append(line.Race, job.Option{Name: name, Value: args[1]})
			args = args[2:]
			continue
		case slices.Contains([]string{"--no-race", "--race-wait", "--race-retry", "--race"}, word) ||
			strings.HasPrefix(word, "--race="):
			line.Race = append(line.Race, job.Option{Name: name, Value: value, Bare: !hasValue})
			args = args[1:]
			continue
		case word == ":":
			line.Components, line.ends = append(line.Components, nil), append(line.ends, len(line.Words)+1)
		case word == "--":
			line.Operands, used, loud = args[1:], len(args), args
		case word == "-" || !strings.HasPrefix(word, "-"):
			line.Operands, used, loud = args, len(args), args
		default:
			used, loud = line.readOptions(args)
			line.ends[len(line.ends)-1] = len(line.Words) + used
		}
		line.Words, line.Loud, args = append(line.Words, args[:used]...), append(line.Loud, loud...), args[used:]
	}
	return line
}

var table getopt.Table = func(typed string) (string, getopt.Argument) {
	spec, known := lookupShort(typed[1])
	if name, isLong := strings.CutPrefix(typed, "--"); isLong {
		spec, known = lookupLong(name)
	}
	if !known {
		return "", none
	}
	return spec.Name, spec.argument
}

// readOptions reads those of the first word. It returns how many words they take, and their part of Loud.
func (line *CommandLine) readOptions(args []string) (used int, loud []string) {
	options, used := table.Next(args)
	for _, o := range options {
		var mistake error
		switch {
		case o.Name == "":
			mistake = UnknownOptionError{o.Typed}
		case o.LacksValue():
			mistake = fmt.Errorf("--%s needs a value", o.Name)
		case o.Argument == none && !o.Bare:
			mistake = fmt.Errorf("--%s takes no value", o.Name)
		default:
			last := &line.Components[len(line.Components)-1]
			*last = append(*last, o.Option)
		}
		line.Unknown = cmp.Or(line.Unknown, mistake)
		if o.Name != "quiet" || mistake != nil {
			loud = append(loud, o.Words...)
		}
	}
	return used, loud
}

// Get returns the last value of an option in any component.
func (line CommandLine) Get(name string) (value string, found bool) {
	return slices.Concat(line.Components...).Get(name)
}

// Has reports whether any component has the option.
func (line CommandLine) Has(name string) bool { return slices.Concat(line.Components...).Has(name) }

// WordsWith returns Words with defaults ahead of each component's options, and overrides after the first's.
func (line CommandLine) WordsWith(defaults, overrides []string) []string {
	var words []string
	start := 0
	for i, end := range line.ends {
		if i > 0 {
			words, start = append(words, ":"), start+1
		}
		words = append(words, slices.Concat(defaults, line.Words[start:end], overrides)...)
		start, overrides = end, nil
	}
	return append(words, line.Words[start:]...)
}

// Word writes an option as one argument.
func Word(option job.Option) string {
	if option.Bare {
		return "--" + option.Name
	}
	return "--" + option.Name + "=" + option.Value
}
