// Package getopt reads options as GNU getopt does, and keeps their spelling so that they can be passed on.
package getopt

import (
	"strings"

	"jobrace/shared/job"
)

// An Argument says whether an option takes a value. Its number is that of getopt's colons.
type Argument int

// The arguments. An optional value counts only in the option's own word.
const (
	None Argument = iota
	Required
	Optional
)

// A Table finds an option by what was typed for it: "-x", or "--name" or a prefix of that.
// It returns no name for one that it does not know.
type Table func(typed string) (name string, argument Argument)

// An Option is one that has been read. It has no name if it is unknown.
type Option struct {
	job.Option
	Argument Argument
	// Typed is what the table was asked, and Words spell the option by itself, with its value.
	Typed string
	Words []string
}

// LacksValue reports whether the words ended where its value was due.
func (o Option) LacksValue() bool { return o.Argument == Required && o.Bare }

// Next reads the options in the first word, which starts with a dash, up to the first unknown one.
// It returns how many words they take.
func (t Table) Next(words []string) (options []Option, used int) {
	for word := words[0]; ; word = "-" + word[2:] {
		typed, value, attached := strings.Cut(word, "=")
		isShort := !strings.HasPrefix(words[0], "--")
		if isShort {
			typed, value, attached = word[:2], word[2:], len(word) > 2
		}
		o := Option{Option: job.Option{Value: value, Bare: !attached}, Typed: typed, Words: []string{word}}
		o.Name, o.Argument = t(typed)
		switch {
		case o.LacksValue() && len(words) > 1:
			o.Value, o.Bare, o.Words = words[1], false, append(o.Words, words[1])
		case isShort && attached && o.Name != "" && o.Argument == None:
			o.Value, o.Bare, o.Words = "", true, []string{typed}
			options = append(options, o)
			continue
		}
		return append(options, o), len(o.Words)
	}
}
