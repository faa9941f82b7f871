package needs

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// reference matches $X, ${X}, $(X), ${X:-default}, ${oc.env:X,default} and ${other.key}.
	reference = regexp.MustCompile(`\$(\w+)|\$[{(](?:(?:oc\.)?env:)?([\w.]*)(?:(?::?-|,) *([^{}()]*)|[^{}()]*)[})]`)
	// notes holds the keys whose values are only for people.
	notes = setOf("help description usage epilog metavar comment note notes doc title")
)

// A finding is a word of a text that may be a path.
type finding struct {
	word
	key string
}

// isProse reports whether a text has a run of plain words, as a sentence does and a command does not.
func isProse(text string) bool {
	run, isNoLetter := 0, func(c rune) bool { return !unicode.IsLetter(c) }
	for w := range strings.FieldsSeq(text) {
		if run++; strings.ContainsFunc(strings.TrimRight(w, ":,."), isNoLetter) {
			run = 0
		}
		if run == 3 {
			return true
		}
	}
	return false
}

// interpolate fills in the home folder, variables, and the names that the same file has set, which key returns.
func (r *reader) interpolate(text string, key func(name string) value) value {
	v, rest := plain(""), text
	for strings.Contains(rest, "$") && r.afford(stepEffort) {
		m := reference.FindStringSubmatchIndex(rest)
		if m == nil {
			break
		}
		name := rest[max(m[2], m[4]):max(m[3], m[5])]
		more := key(name[strings.LastIndexByte(name, '.')+1:])
		switch {
		case more != nil && !strings.Contains(rest[m[0]:m[1]], "env:"):
		case m[6] >= 0:
			more = r.variableOr(name, r.literal("", rest[m[6]:m[7]]))
		default:
			more = orUnknown(r.variable(name))
		}
		v, rest = v.plus(r.literal(v[0].text, rest[:m[0]])).plus(more), rest[m[1]:]
	}
	return v.plus(r.literal(v[0].text, rest)).each(r.withoutTilde)
}

// cells calls yield for each stretch of a line between quotes, commas and brackets. A reference is not cut.
func cells(line string, yield func(cell string)) {
	start, open := 0, 0
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case (c == '{' || c == '(') && i > 0 && line[i-1] == '$':
			open++
		case (c == '}' || c == ')') && open > 0:
			open--
		case c == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t'):
			line = line[:i]
		case open == 0 && endsCell[c], c == '{' && (i == start || line[i-1] == ' '),
			c == '}' && !strings.Contains(line[start:i], "{"):
			yield(line[start:i])
			start = i + 1
		}
	}
	yield(line[start:])
}

var endsCell = [256]bool{
	'"': true, '\'': true, '`': true, ',': true, ';': true, '\t': true, '|': true,
	'<': true, '>': true, '[': true, ']': true,
}

// A textReader finds the paths in a text whose words need no quotes: settings, a list, a table or a command line.
type textReader struct {
	*reader
	found []finding
	// keys holds the index in found of what each key has been set to.
	keys map[string]int
	// bases are the folders that a relative name may start from.
	bases []string
	// key is the last one that was read, and previous the last word.
	key, previous string
	// filled is what the last start with a variable came to.
	start  string
	filled value
	// spaced counts the names with spaces that have been looked for.
	spaced int
}

func (r *reader) findIn(text string) []finding {
	t := textReader{reader: r, keys: map[string]int{}, bases: r.bases()}
	if strings.Contains(text, `\/`) {
		text = strings.ReplaceAll(text, `\/`, "/")
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "- ") {
			t.key = ""
		}
		cells(line, t.cell)
	}
	return t.found
}

func (r *reader) bases() (bases []string) {
	for _, folder := range append(textsOf(r.cwd()), r.folders()[0]) {
		if r.isFolder(folder) {
			bases = appendNew(bases, folder)
		}
	}
	return bases
}

func (t *textReader) cell(cell string) {
	cell = strings.TrimPrefix(strings.TrimSpace(cell), "- ")
	if i := strings.IndexAny(cell, ":=/$~"); i >= 0 && (cell[i] == '=' || cell[i] == ':') &&
		!strings.HasPrefix(cell[i:], "://") && !strings.Contains(strings.TrimSpace(cell[:i]), " ") &&
		(cell[i] == '=' || !strings.HasPrefix(cell[i:], ":/")) {
		// The key of JSON is a cell of its own.
		if t.key = strings.TrimSpace(cell[:i]); i == 0 {
			t.key = t.previous
		}
		cell = strings.TrimSpace(cell[i+1:])
	}
	if cell == "" || notes[t.key] {
		return
	}
	if !strings.Contains(cell, " ") {
		t.word(cell, t.key, false)
		return
	}
	// It is one name with spaces, or several words.
	if whole := t.withoutTilde(cell); t.mayBePath(whole) && t.spaced < maxFolded {
		if t.spaced++; t.exists(word{text: whole}) {
			t.word(cell, t.key, false)
			return
		}
	}
	key, inProse := t.key, isProse(cell)
	for text := range strings.FieldsSeq(cell) {
		if name, rest, isKeyed := strings.Cut(text, "="); isKeyed && !strings.Contains(name, "/") {
			key, text = name, rest
		}
		if inProse {
			text = strings.TrimRight(strings.Trim(text, "()"), ".:")
		}
		if t.word(text, key, inProse); strings.HasPrefix(text, "-") {
			key = text
		} else {
			key = t.key
		}
	}
}

func (t *textReader) mayBePath(text string) bool {
	return isRooted(text) || slices.ContainsFunc(t.bases, func(base string) bool { return t.mayHold(base, text) })
}

func (t *textReader) word(text, key string, isDoubted bool) {
	previous := t.previous
	t.previous, text = text, strings.TrimPrefix(text, "file://")
	switch {
	case text == "" || len(text) > maxValue || strings.Contains(text, "//") && strings.Contains(text, ":"):
	case previous == "-m" || key == "_target_":
		t.perhaps(isDoubted, func() { t.importModule(text, true) })
	case text[0] == '~' || strings.Contains(text, "$"):
		// The lines of a long list mostly share the start that has to be filled in.
		cut := max(strings.LastIndexAny(text, "$})"), 0)
		cut += strings.IndexByte(text[cut:]+"/", '/')
		if text[:cut] != t.start || len(t.keys) > 0 {
			t.start, t.filled = text[:cut], t.interpolate(text[:cut], t.lookUpKey)
		}
		for _, w := range t.filled {
			w.text, w.optional = w.text+text[cut:], w.optional || isDoubted
			t.add(w, key)
		}
	case t.mayBePath(text):
		w := t.literal("", text)[0]
		w.optional = isDoubted
		t.add(w, key)
	}
}

func (t *textReader) add(w word, key string) {
	for text := range strings.SplitSeq(w.text, ":") {
		if len(t.found) == maxListedPaths {
			t.unread(t.file)
			return
		}
		if key != "" {
			t.keys[key] = len(t.found)
		}
		t.found = append(t.found, finding{w.with(text), key})
	}
}

// lookUpKey returns what a key of the same text holds. That is then only the start of other paths.
func (t *textReader) lookUpKey(key string) value {
	i, isSet := t.keys[key]
	if !isSet {
		return nil
	}
	t.found[i].key = startOnly
	return value{t.found[i].word}
}

// startOnly replaces the key of a value that others are built on.
const startOnly = "\x00"

// holdsPaths reports whether some of the first words of a text that may be paths are.
func (r *reader) holdsPaths(text string) bool {
	found := r.findIn(text)
	return slices.ContainsFunc(found[:min(len(found), maxChoices)], func(f finding) bool {
		return strings.ContainsAny(strings.Trim(f.text, "./"), "./") && !f.optional &&
			(r.exists(f.word) || r.stat(path.Join(r.folders()[0], f.text)) != nil)
	})
}

// settings notes the paths in a text. Of very many it notes the folders.
func (r *reader) settings(text string) {
	if r.onPeer {
		return
	}
	found := r.findIn(text)
	if len(found) > maxFolded {
		found = r.folded(found)
	}
	for _, f := range found {
		if f.key != startOnly {
			u := useOfKey(f.key)
			u.ifExists = kindOf(r.file) == listFile && !path.IsAbs(f.text)
			r.noteText(f.word, u)
		}
	}
}

// folded returns few findings that cover many.
func (r *reader) folded(found []finding) (kept []finding) {
	// The sure and the doubted are folded apart.
	var names [2][]string
	var first [2]word
	bases := r.bases()
	for _, f := range found {
		name := f.text
		if !path.IsAbs(name) {
			i := slices.IndexFunc(bases, func(base string) bool { return isRooted(name) || r.mayHold(base, name) })
			if i < 0 {
				continue
			}
			name = bases[i] + "/" + name
		}
		i := 0
		if f.optional {
			i = 1
		}
		if names[i] = append(names[i], path.Clean(name)); !first[i].spelt {
			first[i] = f.word
		}
	}
	for i := range names {
		slices.Sort(names[i])
		for _, name := range r.fold(slices.Compact(names[i])) {
			kept = append(kept, finding{word: first[i].with(name)})
		}
	}
	return kept
}

// noteText notes a word of a program or of settings, which may well be meant as something else.
func (r *reader) noteText(w word, u use) {
	if strings.Trim(w.text, "./"+markers) == "" && !u.Entered && !strings.HasPrefix(w.text, "..") {
		return
	}
	isBare := !strings.ContainsAny(w.text, "./") && !u.Target && !u.isInput
	isBroad := strings.TrimRight(w.text, "/"+anything) == r.home["HOME"] || strings.Trim(w.text, "./") == ""
	u.Partial = r.isRoot(w)
	u.inText, u.Optional = true, u.Optional || (isBare || isBroad) && !u.Entered
	u.ifExists = u.ifExists || !strings.Contains(w.text, "/")
	r.note(w, u)
}
