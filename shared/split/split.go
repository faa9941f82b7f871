// Package split takes lists apart.
package split

import "strings"

// At returns the items between any of the separators, less the empty ones.
func At(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}
