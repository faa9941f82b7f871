package sbatch

import (
	"strings"
	"unicode"

	"jobrace/shared/job"
)

// optsOut reports whether any line of a script is #JOBRACE off, or was meant to be. To miss one would copy files
// that the user wants kept at home, while to take one too many costs only a wait.
func optsOut(script string) bool {
	const name = "jobrace"
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(":=,", r) }
	for line := range strings.Lines(script) {
		text := strings.TrimLeftFunc(line, func(r rune) bool { return r == '#' || unicode.IsSpace(r) })
		text = strings.TrimPrefix(text, "export ")
		if len(text) < len(name) || !strings.EqualFold(text[:len(name)], name) {
			continue
		}
		text, _, _ = strings.Cut(text[len(name):], "#")
		words := strings.FieldsFunc(text, isSeparator)
		if len(words) > 0 && words[0] == "--race" {
			words = words[1:]
		}
		// A reason may follow "off", but a comment that goes on after "no" or "never" is a sentence.
		isComment := strings.HasPrefix(strings.TrimSpace(line), "#")
		if len(words) == 1 && job.IsOff(words[0]) ||
			isComment && len(words) > 1 && strings.EqualFold(words[0], job.Off) {
			return true
		}
	}
	return false
}
