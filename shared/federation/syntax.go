package federation

import (
	"errors"
	"fmt"
	"io"
	"sort"
	"strings"

	"gopkg.in/yaml.v3"
)

// Limits on the document with its aliases expanded. A few lines of aliases can stand for gigabytes.
const (
	maxDepth        = 40
	maxExpandedSize = 4 << 20
	nodeSize        = 16
)

const (
	noBreakSpace = "\u00a0"
	noBreakCause = "the line holds a no-break space, as text copied from a web page does; " +
		"type a plain space, or quote the value to keep it"
)

// A mistake is an error in the file, without the file's name.
type mistake struct {
	line  int
	cause string
}

// parseYAML returns the root of the file's only document, or nil if it has none.
// The tree is safe to walk through its aliases.
func parseYAML(text string) (*yaml.Node, *mistake) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	lines := strings.SplitAfter(text, "\n")
	documents, err := readDocuments(text)
	switch {
	case err != nil:
		return nil, explainSyntax(lines, err)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, &mistake{documents[1].Line, `a second YAML document starts here; remove the "---"`}
	}
	root := documents[0].Content[0]
	walk := treeCheck{bangs: findBangs(lines)}
	return root, walk.visit(root, 0)
}

// readDocuments leaves out empty documents, such as the one after a final "---".
func readDocuments(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document)
		}
	}
}

var syntaxHints = []struct{ problem, hint string }{
	{"did not find expected key", "check the indentation and the quotes"},
	{"did not find expected '-' indicator", "check the indentation"},
	{"mapping values are not allowed", `check the indentation, and quote any value that holds ": "`},
	{"could not find expected ':'", `a key needs a colon and a space after it`},
	{"did not find expected ',' or", "close the bracket, and quote any item that holds a bracket, as ${NAME} does"},
	{"did not find expected alphabetic", "quote a key or value that starts with * or &"},
	{"found character that cannot start any token", "quote a value that starts with @, % or `"},
	{"found unexpected end of stream", "a quote is not closed"},
}

func explainSyntax(lines []string, err error) *mistake {
	line := firstFailingLine(lines)
	text := lines[line-1]
	if indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]; strings.Contains(indent, "\t") {
		return &mistake{line, "the line is indented with a tab; YAML allows only spaces"}
	}
	if strings.HasPrefix(text, "```") {
		return &mistake{line, "the line is a Markdown fence, which is no part of the file; remove it"}
	}
	// The parser takes such a line for the start of a long value, and fails further on.
	for i, earlier := range lines[:line] {
		setting, _, _ := strings.Cut(earlier, "#")
		if strings.Contains(setting, noBreakSpace) && !strings.ContainsAny(setting, `"'`) {
			return &mistake{i + 1, noBreakCause}
		}
	}
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(problem, "line ") {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	cause := "invalid YAML: " + problem
	for _, known := range syntaxHints {
		if strings.HasPrefix(problem, known.problem) {
			cause += "; " + known.hint
		}
	}
	return &mistake{line, cause}
}

// firstFailingLine finds the shortest start of the file that fails as the whole file does.
// The parser's own line number is often that of the enclosing block, off by one, or missing.
func firstFailingLine(lines []string) int {
	failure := func(count int) string {
		// For a block on the first line the parser reports another position, one that moves with count.
		_, err := readDocuments("\n" + strings.Join(lines[:count], ""))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines))
	return 1 + sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
}

// A treeCheck refuses what is valid YAML but wrong under any key.
type treeCheck struct {
	bangs map[position]bool
	size  int
}

func (c *treeCheck) visit(node *yaml.Node, depth int) *mistake {
	c.size += nodeSize + len(node.Value)
	switch {
	case depth > maxDepth:
		return &mistake{node.Line, "nested too deeply; an alias cannot be used inside its own anchor"}
	case c.size > maxExpandedSize:
		return &mistake{node.Line, "too large once its aliases are expanded"}
	case strings.Contains(node.Value, "\x00"):
		return &mistake{node.Line, "a key or value cannot hold a NUL character"}
	case node.Kind == yaml.ScalarNode && node.Style == 0 && strings.Contains(node.Value, noBreakSpace):
		return &mistake{node.Line, noBreakCause}
	case c.hasOwnTag(node):
		return &mistake{node.Line, `YAML reads a leading "!" as a tag; quote the value`}
	case node.Kind == yaml.AliasNode:
		m := c.visit(node.Alias, depth+1)
		if m != nil {
			// The anchor was visited where it stands, so it is this use that passes a limit.
			m.line = node.Line
		}
		return m
	}
	for _, child := range node.Content {
		if m := c.visit(child, depth+1); m != nil {
			return m
		}
	}
	return nil
}

// hasOwnTag catches "check: ! test -e x", which YAML reads as its opposite. The parser drops
// that "!" without a trace, so this looks at the text.
func (c *treeCheck) hasOwnTag(node *yaml.Node) bool {
	if node.Style&yaml.TaggedStyle != 0 {
		return node.Tag != "!!str"
	}
	return node.Kind == yaml.ScalarNode && c.bangs[position{node.Line, node.Column}]
}

// A position counts lines and characters from 1, as the parser does.
type position struct{ line, column int }

// findBangs returns where each "!" stands, in the lines that have one before a space.
func findBangs(lines []string) map[position]bool {
	bangs := map[position]bool{}
	for i, line := range lines {
		if !strings.Contains(line, "! ") {
			continue
		}
		for k, r := range []rune(line) {
			if r == '!' {
				bangs[position{i + 1, k + 1}] = true
			}
		}
	}
	return bangs
}
