package job

import (
	"slices"
	"strings"
)

// Off is the choice of clusters that turns racing off.
const Off = "off"

var offWords = []string{Off, "0", "no", "false", "none", "never", "disable", "disabled", "no-race", "norace"}

// IsOff reports whether a choice of clusters, from any source, is a way to say Off.
func IsOff(choice string) bool {
	const around = " \t\n\v\f\r" + `"'-.!;`
	return slices.Contains(offWords, strings.ToLower(strings.Trim(choice, around)))
}
