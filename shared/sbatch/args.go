package sbatch

import (
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/job"
)

// A CommandLine is sbatch's arguments, read by the rules of GNU getopt.
type CommandLine struct {
	// Components holds the options on each side of every ":".
	Components []job.Options
	// Operands are the script and its arguments.
	Operands []string
	// Race holds the options that jobrace adds: race, no-race and race-wait.
	Race job.Options
	// Words are the arguments for the real command: all but Race.
	Words []string
	// Unknown is the first reason why the rest may have been misread.
	Unknown error

	// quiet has the positions in Words of each spelling of --quiet.
	quiet []position
	// ends has the position in Words after each component's options.
	ends []int
}

// A position is a word, or one letter in it if letter is above 0.
type position struct{ word, letter int }

// ParseArgs reads arguments. Whatever it cannot place is kept in Words for the real command to judge.
func ParseArgs(args []string) CommandLine {
	line := CommandLine{Components: []job.Options{nil}, ends: []int{0}}
	for len(args) > 0 {
		word := args[0]
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		used := 1
		switch {
		case word == "--race" && len(args) > 1:
			line.Race = append(line.Race, job.Option{Name: name, Value: args[1]})
			args = args[2:]
			continue
		case word == "--no-race" || word == "--race-wait" || word == "--race" || strings.HasPrefix(word, "--race="):
			line.Race = append(line.Race, job.Option{Name: name, Value: value, Bare: !hasValue})
			args = args[1:]
			continue
		case word == ":":
			line.Components, line.ends = append(line.Components, nil), append(line.ends, 0)
		case word == "--":
			line.Operands = args[1:]
			used = len(args)
		case word == "-" || !strings.HasPrefix(word, "-"):
			line.Operands = args
			used = len(args)
		case strings.HasPrefix(word, "--"):
			used = line.readLong(args)
		default:
			used = line.readShort(args)
		}
		line.Words = append(line.Words, args[:used]...)
		args = args[used:]
		if word == ":" || len(word) > 1 && word[0] == '-' && word != "--" {
			line.ends[len(line.ends)-1] = len(line.Words)
		}
	}
	return line
}

// readLong and readShort return how many words they used.
func (line *CommandLine) readLong(args []string) int {
	name, value, hasValue := strings.Cut(args[0][2:], "=")
	spec, known := lookupLong(name)
	switch {
	case !known:
		line.fail(UnknownOptionError{"--" + name})
	case hasValue && spec.argument == none:
		line.fail(fmt.Errorf("--%s takes no value", spec.Name))
	case hasValue:
		line.add(job.Option{Name: spec.Name, Value: value}, 0)
	default:
		return line.readDetached(spec, args, 0)
	}
	return 1
}

func (line *CommandLine) readShort(args []string) int {
	word := args[0]
	for i := 1; i < len(word); i++ {
		spec, known := lookupShort(word[i])
		switch {
		case !known:
			line.fail(UnknownOptionError{fmt.Sprintf("-%c", word[i])})
			return 1
		case i == len(word)-1:
			return line.readDetached(spec, args, i)
		case spec.argument != none:
			line.add(job.Option{Name: spec.Name, Value: word[i+1:]}, i)
			return 1
		}
		line.add(job.Option{Name: spec.Name, Bare: true}, i)
	}
	return 1
}

// readDetached reads an option that has no value in its own word.
func (line *CommandLine) readDetached(spec Spec, args []string, letter int) int {
	switch {
	case spec.argument != required:
		line.add(job.Option{Name: spec.Name, Bare: true}, letter)
	case len(args) == 1:
		line.fail(fmt.Errorf("--%s needs a value", spec.Name))
	default:
		line.add(job.Option{Name: spec.Name, Value: args[1]}, letter)
		return 2
	}
	return 1
}

func (line *CommandLine) add(option job.Option, letter int) {
	last := &line.Components[len(line.Components)-1]
	*last = append(*last, option)
	if option.Name == "quiet" {
		line.quiet = append(line.quiet, position{len(line.Words), letter})
	}
}

func (line *CommandLine) fail(err error) {
	if line.Unknown == nil {
		line.Unknown = err
	}
}

// Get returns the last value of an option in any component.
func (line CommandLine) Get(name string) (value string, found bool) {
	for _, options := range line.Components {
		if v, ok := options.Get(name); ok {
			value, found = v, true
		}
	}
	return value, found
}

// Has reports whether any component has the option.
func (line CommandLine) Has(name string) bool {
	_, found := line.Get(name)
	return found
}

// WordsWithoutQuiet returns Words changed so that the real command prints the job's id.
func (line CommandLine) WordsWithoutQuiet() []string {
	words := append([]string(nil), line.Words...)
	for i := len(line.quiet) - 1; i >= 0; i-- {
		at := line.quiet[i]
		if word := words[at.word]; at.letter > 0 && len(word) > 2 {
			words[at.word] = word[:at.letter] + word[at.letter+1:]
		} else {
			words = append(words[:at.word], words[at.word+1:]...)
		}
	}
	return words
}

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
