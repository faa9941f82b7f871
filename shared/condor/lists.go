package condor

import (
	"path"
	"slices"
	"strings"
)

// splitWords reads the Arguments or the Environment of an ad: single quotes group, and are doubled within a group.
func splitWords(text string) (words []string) {
	var word []byte
	inWord, quoted := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\'' && quoted && strings.HasPrefix(text[i+1:], "'"):
			word = append(word, c)
			i++
		case c == '\'':
			inWord, quoted = true, !quoted
		case quoted || !strings.ContainsRune(" \t\r\n", rune(c)):
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), nil, false
		}
	}
	if inWord {
		words = append(words, string(word))
	}
	return words
}

// JoinWords returns the value of the command arguments or environment that stands for these words.
func JoinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsAny(word, " \t'") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", "''") + "'"
		}
	}
	return `"` + strings.ReplaceAll(strings.Join(quoted, " "), `"`, `""`) + `"`
}

// SplitFiles reads a list such as that of transfer_input_files.
func SplitFiles(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}

// A Remap gives an output file another destination.
type Remap struct{ From, To string }

// SplitRemaps reads the value of transfer_output_remaps, in which a backslash takes the meaning from ; and =.
func SplitRemaps(list string) (remaps []Remap) {
	hide, show := strings.NewReplacer(`\;`, "\x00", `\=`, "\x01"), strings.NewReplacer("\x00", ";", "\x01", "=")
	for item := range strings.SplitSeq(hide.Replace(list), ";") {
		if from, to, found := strings.Cut(item, "="); found {
			remaps = append(remaps, Remap{show.Replace(strings.TrimSpace(from)), show.Replace(strings.TrimSpace(to))})
		}
	}
	return remaps
}

// maxRemaps is how many rules HTCondor follows for one name.
const maxRemaps = 128

// Remapped returns where an output lands. The first rule for its name applies, and then any for the new name.
// A name with no rule follows its folder.
func Remapped(remaps []Remap, name string) string {
	var below string
	for range maxRemaps {
		i := slices.IndexFunc(remaps, func(remap Remap) bool { return remap.From == name })
		slash := strings.LastIndexByte(name, '/')
		switch {
		case i >= 0:
			name = remaps[i].To
		case slash >= 0:
			name, below = name[:slash], name[slash:]+below
		default:
			return name + below
		}
	}
	return name + below
}

// IsURL reports whether a file is moved by a plugin.
func IsURL(name string) bool {
	scheme, _, found := strings.Cut(name, "://")
	return found && !strings.Contains(scheme, "/")
}

// Absolute returns a file's whole name, for a job whose initial folder is dir.
func Absolute(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// Landing returns the name under which a transferred file arrives. It is "." for the contents of a folder.
func Landing(name string, preservePaths bool) string {
	switch {
	case preservePaths && !path.IsAbs(name):
		return path.Clean(name)
	case strings.HasSuffix(name, "/"):
		return "."
	}
	return path.Base(name)
}
