// Package shell is the one place where text is made safe for a POSIX shell.
package shell

import "strings"

// Quote returns one shell word that stands for s exactly. s must hold no NUL.
func Quote(s string) string {
	if IsPlain(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Join quotes each word and separates them with spaces.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// IsPlain reports whether s means itself as an argument, both inside quotes and outside them.
func IsPlain(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return !IsNameRune(r) && !strings.ContainsRune("-+./:,@%=", r)
	})
}

// IsName reports whether s can be the name of a shell variable.
func IsName(s string) bool {
	return s != "" && (s[0] < '0' || s[0] > '9') &&
		!strings.ContainsFunc(s, func(r rune) bool { return !IsNameRune(r) })
}

// IsNameRune reports whether r is a letter of ASCII, a digit or an underscore.
func IsNameRune(r rune) bool {
	return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// EscapeGlob returns a pattern that matches only name, for find and for filepath.Glob.
func EscapeGlob(name string) string { return globEscaper.Replace(name) }
