// Package srun knows how srun's options are written, for its stand-ins in Go and in bash.
package srun

import (
	_ "embed" // for steps.bash
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/getopt"
)

// Functions defines, in bash, what a stand-in needs in order to read its options and name its files.
//
//go:embed steps.bash
var Functions string

// Options returns a table that tells srun's options from its command, by the lists in steps.bash.
// An option is named as it was typed.
func Options() getopt.Table {
	lists := regexp.MustCompile(`(?s)jr_letters=(\w+).*flags=\((.*?)\)`).FindStringSubmatch(Functions)
	letters, flags := lists[1], strings.Fields(lists[2])
	return func(typed string) (string, getopt.Argument) {
		isShort := !strings.HasPrefix(typed, "--")
		switch {
		case isShort && !strings.Contains(letters, typed[1:]):
		case isShort && !strings.ContainsAny(typed, "IkK"):
			return typed, getopt.None
		case isShort || slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, typed) }):
			return typed, getopt.Optional
		}
		return typed, getopt.Required
	}
}
