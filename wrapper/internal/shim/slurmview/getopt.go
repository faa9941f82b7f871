package slurmview

import (
	"slices"
	"strings"

	"jobrace/shared/getopt"
)

// A Syntax lists a command's options as "name/x:", with a colon for a value and two for an optional one.
// Names that share a letter are the same option, which goes by the first of them.
type Syntax string

// The commands' options, less those that take no value and that nothing here looks at.
const (
	SqueueSyntax Syntax = `accounts/A: all/a array/r Format/O: format/o: help helpstate helpformat helpFormat
		iterate/i: jobs/j:: long/l licenses/L: clusters/M: cluster/M: me name/n: nodelist/w: node/w: nodes/w:
		noheader/h noconvert only-job-state partitions/p: priority/P qos/q: reservation/R: running-over:
		running-under: sort/S: start steps/s:: states/t: usage user/u: users/u: verbose/v version/V json:: yaml::`
	SacctSyntax Syntax = `allusers/a accounts/A: allocations/X brief/b batch-script/B completion/c constraints/C:
		delimiter: duplicates/D helpformat/e helpreason helpstate endtime/E: env-vars file/f: flags/F: gid/g:
		group/g: help/h name: nnodes/i: ncpus/I: jobs/j: timelimit-min/k: timelimit-max/K: long/l allclusters/L
		clusters/M: cluster/M: nodelist/N: noconvert units: noheader/n format/o: fields/o: parsable/p parsable2/P
		qos/q: partition/r: reason/R: state/s: starttime/S: truncate/T user/u: uid/u: usage/U verbose/v version/V
		wckeys/W: associations/x: json:: yaml::`
	ScancelSyntax Syntax = `account/A: admin-comment: batch/b cron/c full/f help hurry/H interactive/i clusters/M:
		cluster/M: name/n: jobname/n: me nodelist/w: partition/p: qos/q: quiet/Q reservation/R: sibling: signal/s:
		state/t: usage user/u: verbose/v version/V wckey:`
	ScontrolSyntax Syntax = `all/a clusters/M: cluster/M: details/d future/F help/h oneliner/o quiet/Q uid/u:
		verbose/v version/V json:: yaml::`
)

// find is a getopt.Table. A whole name beats a prefix, and an earlier entry a later one.
func (s Syntax) find(typed string) (string, getopt.Argument) {
	entries := strings.Fields(string(s))
	first := func(matches func(name, letter string) bool) (name, letter string, colons int) {
		for _, entry := range entries {
			if name, letter, _ := strings.Cut(strings.TrimRight(entry, ":"), "/"); matches(name, letter) {
				return name, letter, strings.Count(entry, ":")
			}
		}
		return "", "", 0
	}
	name, letter, colons := first(func(name, letter string) bool { return typed == "--"+name || typed == "-"+letter })
	if name == "" && len(typed) > 2 {
		name, letter, colons = first(func(name, _ string) bool { return strings.HasPrefix("--"+name, typed) })
	}
	if letter != "" {
		name, _, _ = first(func(_, other string) bool { return other == letter })
	}
	return name, getopt.Argument(colons)
}

// Args is a command line, read by the rules of GNU getopt.
type Args struct {
	options  []getopt.Option
	Operands []string
	// Doubtful says that the real command will probably reject it.
	Doubtful bool
}

// Parse reads a command line. Options that it does not know are kept, under no name.
func (s Syntax) Parse(words []string) Args {
	var a Args
	for used := 0; len(words) > 0; words = words[used:] {
		var options []getopt.Option
		switch word := words[0]; {
		case word == "--":
			a.Operands, used = append(a.Operands, words[1:]...), len(words)
		case word == "-" || !strings.HasPrefix(word, "-"):
			a.Operands, used = append(a.Operands, word), 1
		default:
			options, used = getopt.Table(s.find).Next(words)
			last := options[len(options)-1]
			a.Doubtful = a.Doubtful || last.LacksValue() || last.Name == "" && !strings.HasPrefix(word, "--")
			a.options = append(a.options, options...)
		}
	}
	return a
}

// Has reports whether any of the named options is there.
func (a Args) Has(names ...string) bool {
	return slices.ContainsFunc(a.options, func(o getopt.Option) bool { return slices.Contains(names, o.Name) })
}

// Values returns each value of the named option.
func (a Args) Values(name string) []string {
	var values []string
	for _, o := range a.options {
		if o.Name == name {
			values = append(values, o.Value)
		}
	}
	return values
}

// Get returns the option's last value, or fallback if it is not there.
func (a Args) Get(name, fallback string) string {
	if values := a.Values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return fallback
}

// Without returns the words of all options but those named.
func (a Args) Without(names ...string) []string {
	var words []string
	for _, o := range a.options {
		if !slices.Contains(names, o.Name) {
			words = append(words, o.Words...)
		}
	}
	return words
}
