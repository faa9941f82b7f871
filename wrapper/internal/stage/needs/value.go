package needs

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// These stand in a word's text for what is not known before the job runs.
const (
	anything = "\x01"
	// fresh is a part that no earlier job can have had, such as the job's id.
	fresh   = "\x02"
	markers = anything + fresh
	// gap parts the words that a variable or an array expands to.
	gap = "\x03"
)

// A word is one thing that an expression may come to.
type word struct {
	text string
	// unset names a variable in it that only home has.
	unset string
	// spelt says that an absolute path in it was written out, in the file in.
	in    string
	spelt bool
	// optional says that a branch which adapts to the cluster has chosen it.
	optional bool
}

// A value is all that an expression may come to, by different branches or turns of a loop.
type value []word

var unknown = plain(anything)

func plain(text string) value { return value{{text: text}} }

func (w word) with(text string) word {
	w.text = text
	return w
}

func (w word) isKnown() bool { return !strings.ContainsAny(w.text, markers) }

func (w word) plus(more word) word {
	if len(w.text)+len(more.text) > maxText {
		return word{text: anything}
	}
	w.text, w.unset, w.optional = w.text+more.text, cmp.Or(w.unset, more.unset), w.optional || more.optional
	if !w.spelt {
		w.in, w.spelt = more.in, more.spelt
	}
	return w
}

// plus returns each word followed by each of more.
func (v value) plus(more value) (sum value) {
	for _, first := range v {
		for _, second := range more {
			sum = append(sum, first.plus(second))
		}
	}
	return sum.bounded()
}

func (v value) or(other value) value {
	for _, w := range other {
		if !slices.Contains(v, w) {
			v = append(slices.Clip(v), w)
		}
	}
	return v.bounded()
}

// bounded replaces too many words by the start that they share.
func (v value) bounded() value {
	if len(v) <= maxChoices {
		return v
	}
	shared := v[0].text
	for _, w := range v {
		shared = commonStart(shared, w.text)
	}
	return value{v[0].with(shared + anything)}
}

func commonStart(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

func (v value) each(change func(string) string) (changed value) {
	for _, w := range v {
		changed = changed.or(value{w.with(change(w.text))})
	}
	return changed
}

// join is a path's join, in which an absolute part begins anew.
func (v value) join(more value) (joined value) {
	for _, w := range more {
		if path.IsAbs(w.text) {
			joined = joined.or(value{w})
		} else {
			joined = joined.or(v.plus(value{w.with("/" + w.text)}))
		}
	}
	return joined
}

// parent is path.Dir, but knows that a computed start may hold folders.
func parent(name string) string {
	if name != "" && name[:1] == anything && !strings.Contains(name, "/") {
		return anything
	}
	return path.Dir(strings.TrimSuffix(name, "/"))
}

func textsOf(words []word) (texts []string) {
	for _, w := range words {
		texts = append(texts, w.text)
	}
	return texts
}

func areKnown(words []word) bool {
	return !slices.ContainsFunc(words, func(w word) bool { return !w.isKnown() })
}

// A set holds names.
type set map[string]bool

func setOf(names string) set {
	s := set{}
	for name := range strings.FieldsSeq(names) {
		s[name] = true
	}
	return s
}

// add reports whether the name is new.
func (s set) add(name string) bool {
	had := s[name]
	s[name] = true
	return !had
}
