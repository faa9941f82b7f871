package resources

import (
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/getopt"
)

// SrunOptions returns a table that tells srun's options from its command, by the lists in steps.bash.
// An option is named as it was typed.
func SrunOptions() getopt.Table {
	lists := regexp.MustCompile(`(?s)jr_letters=(\w+).*flags=\((.*?)\)`).FindStringSubmatch(StepFunctions)
	letters, flags := lists[1], strings.Fields(lists[2])
	return func(typed string) (string, getopt.Argument) {
		isShort := !strings.HasPrefix(typed, "--")
		switch {
		case isShort && !strings.Contains(letters, typed[1:]):
		case isShort && !strings.Contains("IkK", typed[1:]):
			return typed, getopt.None
		case isShort || slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, typed) }):
			return typed, getopt.Optional
		}
		return typed, getopt.Required
	}
}
