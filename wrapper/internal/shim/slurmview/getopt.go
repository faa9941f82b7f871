package slurmview

import (
	"slices"
	"strings"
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

type spec struct {
	name, spelling string
	letter         byte
	colons         int
}

func (s Syntax) specs() []spec {
	var specs []spec
	for _, entry := range strings.Fields(string(s)) {
		bare := strings.TrimRight(entry, ":")
		name, letter, _ := strings.Cut(bare, "/")
		next := spec{name: name, spelling: name, letter: (letter + "\x00")[0], colons: len(entry) - len(bare)}
		i := slices.IndexFunc(specs, func(earlier spec) bool { return letter != "" && earlier.letter == next.letter })
		if i >= 0 {
			next.name = specs[i].name
		}
		specs = append(specs, next)
	}
	return specs
}

// An option keeps the words that it was given in, so that it can be passed on to any release.
type option struct {
	name, value string
	words       []string
}

// Args is a command line, read by the rules of GNU getopt.
type Args struct {
	options  []option
	Operands []string
	// Doubtful says that the real command will probably reject it.
	Doubtful bool
}

// Parse reads a command line. Options that it does not know are kept, under no name.
func (s Syntax) Parse(words []string) Args {
	specs := s.specs()
	var a Args
	// take adds an option whose value, if it needs one and has none, is the next word.
	take := func(found spec, word, value string, attached bool) {
		o := option{found.name, value, []string{word}}
		if found.colons == 1 && !attached {
			a.Doubtful = a.Doubtful || len(words) == 0
			if len(words) > 0 {
				o.value, o.words, words = words[0], append(o.words, words[0]), words[1:]
			}
		}
		a.options = append(a.options, o)
	}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			a.Operands, words = append(a.Operands, words...), nil
		case word == "-" || !strings.HasPrefix(word, "-"):
			a.Operands = append(a.Operands, word)
		case strings.HasPrefix(word, "--"):
			name, value, attached := strings.Cut(word[2:], "=")
			i := slices.IndexFunc(specs, func(s spec) bool { return s.spelling == name })
			if i < 0 {
				i = slices.IndexFunc(specs, func(s spec) bool { return strings.HasPrefix(s.spelling, name) })
			}
			found := spec{}
			if i >= 0 {
				found = specs[i]
			}
			take(found, word, value, attached)
		default:
			for rest := word[1:]; rest != ""; rest = rest[1:] {
				i := slices.IndexFunc(specs, func(s spec) bool { return s.letter == rest[0] })
				a.Doubtful = a.Doubtful || i < 0
				if i < 0 {
					break
				}
				if specs[i].colons > 0 {
					take(specs[i], "-"+rest, rest[1:], len(rest) > 1)
					break
				}
				take(specs[i], "-"+rest[:1], "", false)
			}
		}
	}
	return a
}

// Has reports whether any of the named options is there.
func (a Args) Has(names ...string) bool {
	return slices.ContainsFunc(a.options, func(o option) bool { return slices.Contains(names, o.name) })
}

// Values returns each value of the named option.
func (a Args) Values(name string) []string {
	var values []string
	for _, o := range a.options {
		if o.name == name {
			values = append(values, o.value)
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
		if !slices.Contains(names, o.name) {
			words = append(words, o.words...)
		}
	}
	return words
}
