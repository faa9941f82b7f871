package engine

import (
	"path"
	"slices"
	"strings"

	"jobrace/shared/smallfile"
)

// maxSnakefiles bounds the reading of one workflow.
const maxSnakefiles = 200

// A directive is a keyword of a Snakefile with its value, as in `conda: "env.yaml"`.
type directive struct {
	// rule is empty for one that is in no rule, and is the whole first line of a `use rule`.
	rule, key, value string
	// folder is that of its file.
	folder string
}

var (
	ruleStart      = lazily(`^(?:rule|checkpoint) +(\w+) *:`)
	directiveStart = lazily(
		`^(include|snakefile|conda|container|containerized|singularity|envmodules|shell|wrapper|meta_wrapper) *:(.*)`)
	pythonString = lazily(`(?s)([rf]{0,2})(?:"""(.*?)"""|'''(.*?)'''|"((?:\\.|[^"\\\n])*)"|` +
		`'((?:\\.|[^'\\\n])*)')|#[^\n]*`)
	pythonEscapes = strings.NewReplacer("\\\n", "", `\\`, `\`, `\n`, "\n", `\t`, "\t", `\"`, `"`, `\'`, `'`)
)

// readWorkflow returns the directives that bear on software, of a Snakefile and of those that it is seen to include.
// A rule itself is one with the key "rule".
func readWorkflow(snakefile string) (all []directive) {
	files := []string{snakefile}
	for i := 0; i < min(len(files), maxSnakefiles); i++ {
		text, _ := smallfile.Read(files[i], maxHelperSize)
		for _, d := range directivesIn(string(text), path.Dir(files[i])) {
			all = append(all, d)
			name, isLiteral := d.literal()
			if name = absolute(d.folder, name); d.includes() && isLiteral && !slices.Contains(files, name) {
				files = append(files, name)
			}
		}
	}
	return all
}

func (d directive) includes() bool { return d.key == "include" || d.key == "snakefile" }

func absolute(folder, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(folder, name)
}

func directivesIn(text, folder string) (all []directive) {
	rule, ruleIndent, openIndent := "", 0, -1
	for line := range strings.Lines(text) {
		words := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if openIndent >= 0 {
			last := &all[len(all)-1]
			inString := strings.Count(last.value, `"""`)%2 == 1 || strings.Count(last.value, "'''")%2 == 1
			if inString || words == "" || words[0] == '#' || indent > openIndent {
				last.value += line
				continue
			}
		}
		if openIndent = -1; words == "" || words[0] == '#' {
			continue
		}
		if indent <= ruleIndent {
			rule = ""
		}
		if name := firstGroup(ruleStart, words); name != "" {
			rule, ruleIndent = name, indent
			all = append(all, directive{rule: rule, key: "rule"})
		} else if strings.HasPrefix(words, "use rule ") {
			rule, ruleIndent = words, indent
		} else if match := directiveStart().FindStringSubmatch(words); match != nil {
			all, openIndent = append(all, directive{rule, match[1], match[2] + "\n", folder}), indent
		}
	}
	return all
}

// texts returns the strings in a directive's value, and whether it holds nothing else.
func (d directive) texts() (texts []string, areAll bool) {
	areAll = true
	rest := replaceGroups(pythonString, d.value, func(groups []string) string {
		text := strings.Join(groups[2:], "")
		if !strings.Contains(groups[1], "r") {
			text = pythonEscapes.Replace(text)
		}
		if groups[0][0] != '#' {
			texts, areAll = append(texts, text), areAll && !strings.Contains(groups[1], "f")
		}
		return ""
	})
	return texts, areAll && strings.Trim(rest, " \t\r\n,()") == ""
}

// literal returns a value that is spelt out, with no wildcard in it.
func (d directive) literal() (string, bool) {
	texts, areAll := d.texts()
	text := strings.Join(texts, "")
	return text, areAll && text != "" && !strings.Contains(text, "{")
}
