package federation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// A reader turns YAML nodes into Go values. It keeps the first mistake and carries on with zero
// values, so that its callers read like the file's schema.
type reader struct {
	first *mistake
}

func (r *reader) failf(at *yaml.Node, format string, args ...any) {
	if r.first == nil {
		r.first = &mistake{at.Line, fmt.Sprintf(format, args...)}
	}
}

// A field is one entry of a mapping, or one item of a list under the list's key.
type field struct {
	name       string
	key, value *yaml.Node
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

// at returns the node whose line a message about the value should name.
func (f field) at() *yaml.Node {
	// The parser places a missing value at the next token, which may be lines further on.
	if isNull(f.value) && f.value.Value == "" {
		return f.key
	}
	return f.value
}

// tildeAsText makes a bare ~, which YAML reads as null, mean the home folder.
func (f field) tildeAsText() field {
	if isNull(f.value) && f.value.Value == "~" {
		text := *f.value
		text.Tag = "!!str"
		f.value = &text
	}
	return f
}

func (r *reader) wrongType(f field, want string) {
	got := strconv.Quote(f.value.Value)
	switch {
	case f.value.Kind == yaml.MappingNode:
		got = "a mapping"
	case f.value.Kind == yaml.SequenceNode:
		got = "a list"
	case isNull(f.value):
		got = "empty"
	}
	r.failf(f.at(), "%s must be %s, not %s", f.name, want, got)
}

// fields returns a mapping's entries in order, with "<<" merged in. Null is an empty mapping.
func (r *reader) fields(f field, want string) []field {
	if f.value.Kind != yaml.MappingNode {
		if !isNull(f.value) {
			r.wrongType(f, want)
		}
		return nil
	}
	taken := r.ownKeys(f.value)
	var fields []field
	for pair := range slices.Chunk(f.value.Content, 2) {
		entry := field{resolve(pair[0]).Value, pair[0], resolve(pair[1])}
		if entry.key.Tag != "!!merge" {
			fields = append(fields, entry)
			continue
		}
		for _, source := range entry.items() {
			for _, inherited := range r.fields(source, "a mapping, such as *name") {
				if taken[inherited.name] == nil {
					taken[inherited.name] = inherited.key
					fields = append(fields, inherited)
				}
			}
		}
	}
	return fields
}

// ownKeys returns the keys written in the mapping itself, which win over merged ones.
func (r *reader) ownKeys(mapping *yaml.Node) map[string]*yaml.Node {
	keys := make(map[string]*yaml.Node)
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, name := pair[0], resolve(pair[0]).Value
		if resolve(key).Kind != yaml.ScalarNode {
			r.failf(key, "a key must be text, not a list or mapping")
		} else if earlier := keys[name]; earlier != nil {
			r.failf(key, "duplicate key %q; the first is on line %d", name, earlier.Line)
		}
		keys[name] = key
	}
	return keys
}

// items returns a list's items. Null is an empty list, and any other value a list of one.
func (f field) items() []field {
	if isNull(f.value) {
		return nil
	}
	if f.value.Kind != yaml.SequenceNode {
		return []field{f}
	}
	items := make([]field, len(f.value.Content))
	for i, node := range f.value.Content {
		items[i] = field{"an item of " + f.name, node, resolve(node)}
	}
	return items
}

// verbatim returns any scalar as it was written, even an empty one.
func (r *reader) verbatim(f field) string {
	switch f.value.Kind {
	case yaml.MappingNode:
		r.failf(f.at(), `%s must be text, not a mapping; quote text that holds ": "`, f.name)
	case yaml.SequenceNode:
		r.wrongType(f, "text")
	}
	return f.value.Value
}

// text returns a scalar that is not empty, as it was written.
func (r *reader) text(f field) string {
	text := r.verbatim(f)
	if isNull(f.value) || strings.TrimSpace(text) == "" {
		r.failf(f.at(), "%s needs a value", f.name)
	}
	return text
}

// list reads each item of a list with read.
func list[T any](f field, read func(field) T) []T {
	var values []T
	for _, item := range f.items() {
		values = append(values, read(item))
	}
	return values
}

// table reads each entry of a mapping with read. An empty mapping gives nil.
func (r *reader) table(f field, example string, read func(key string, entry field) string) map[string]string {
	entries := r.fields(f, "a mapping such as "+example)
	if len(entries) == 0 {
		return nil
	}
	table := make(map[string]string, len(entries))
	for _, entry := range entries {
		key := entry.name
		if key == "" {
			r.failf(entry.key, "%s has an empty key", f.name)
		}
		entry.name = fmt.Sprintf("%q in %s", key, f.name)
		table[key] = read(key, entry)
	}
	return table
}

func (r *reader) boolean(f field) bool {
	switch strings.ToLower(f.value.Value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	r.wrongType(f, "true or false")
	return false
}

func (r *reader) count(f field) int {
	count, err := strconv.Atoi(f.value.Value)
	if err != nil || count < 1 {
		r.wrongType(f, "a whole number of at least 1")
	}
	return count
}

func (r *reader) duration(f field, least time.Duration) time.Duration {
	text := f.value.Value
	duration, err := time.ParseDuration(text)
	if err == nil {
		if duration < least {
			r.wrongType(f, "at least "+least.String())
		}
		return duration
	}
	if _, err := time.ParseDuration(text + "s"); err == nil && strings.Trim(text, "0123456789.") == "" {
		r.failf(f.at(), "%s needs a unit; did you mean %q?", f.name, text+"s")
	}
	r.wrongType(f, "a duration such as 30s, 5m or 1h30m")
	return 0
}
