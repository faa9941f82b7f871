package needs

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/jobcode"
)

// mentions holds the words of some texts that may be paths, with * for what is computed. A word is true if it stands
// alone, as a shell's argument, a string or an imported module does, and false if it may be a program's variable.
type mentions map[string]bool

var (
	computed = regexp.MustCompile(`\$\{[^}\n]*\}|\$\w+|\{[^{}\n]*\}|%\d*[sd]`)
	quoted   = regexp.MustCompile(`"[^"\n]*"|'[^'\n]*'|^\s*(from|import)\s.*`)
	// noPaths matches the parts of a shell line where * is no glob, or a folder is not read.
	noPaths = regexp.MustCompile(`\(\(.*?\)\)|\$\*|^\s*\*\)|\b(mkdir|cd|pushd)\s[^;&|]*`)
	// readsTree matches what reads the present folder with all that is below it, and listsFolder what lists its names.
	readsTree = regexp.MustCompile(`\b(tar|zip|find|grep|du)\s([^|;&]*\s)?"?(\./?|\$\{?PWD\}?/?)"?(\s|;|$)|` +
		`\b(cp|rsync|scp)\s[^|;&]*\s"?(\./?|\$\{?PWD\}?/?)"?\s+[^\s|;&#]|` +
		`\b(walk|copytree)\(\s*(["']\./?["']|os\.getcwd\(\))|(Path\((["']\.["'])?\)|cwd\(\))\.rglob\(["']\*["']`)
	listsFolder = regexp.MustCompile(`(^|[;&|(])\s*ls(\s+-\w+)*(\s+\./?)?\s*($|[|;&>)])|` +
		`\b(listdir|scandir|readdir|list\.files)\(\s*(["']\./?["']|os\.getcwd\(\))?\s*\)|` +
		`(Path\((["']\.["'])?\)|cwd\(\))\.iterdir|(^|[^.\w]|glob\.)glob\(\s*["']\*["']`)
)

// wholeTree is the mention of the working folder with all that it holds.
const wholeTree = "**"

func isShellText(text jobcode.Text) bool {
	return text.Path == "" || slices.Contains([]string{"", ".sh", ".bash", ".zsh", ".mk"}, path.Ext(text.Path))
}

// read notes a text's words. variables holds those whose values are known.
func (m mentions) read(text jobcode.Text, variables map[string]string) {
	isShell, isProgram := isShellText(text), jobcode.IsCodeName(text.Path)
	for line := range strings.Lines(text.Content) {
		line = strings.TrimRight(line, "\r\n")
		if readsTree.MatchString(line) {
			m[wholeTree] = true
		}
		if listsFolder.MatchString(line) {
			m["*"] = true
		}
		alone := line
		switch {
		case isShell:
			alone = noPaths.ReplaceAllString(line, " ")
			if words := splitWords(alone); slices.Contains(words, "*") || slices.Contains(words, "./*") {
				m["*"] = true
			}
		case isProgram:
			alone = strings.Join(quoted.FindAllString(line, -1), " ")
		}
		m.add(line, variables, false)
		m.add(alone, variables, true)
	}
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;&|<>(),=:@\\", r) })
}

func (m mentions) add(text string, variables map[string]string, standsAlone bool) {
	var defaults string
	text = computed.ReplaceAllStringFunc(text, func(part string) string {
		// Braces may also hold a default, a list of names or a dictionary.
		inner := strings.Trim(part, "${}")
		defaults += " " + strings.ReplaceAll(inner, ":-", " ")
		if value, known := variables[inner]; known && part[0] == '$' && !runTimeVariable.MatchString(inner) {
			return value
		}
		return "*"
	})
	// The quotes in "$D"/x end no word.
	text = strings.NewReplacer(`"/`, "/", `*"`, "*").Replace(text)
	for _, word := range splitWords(text + defaults) {
		if rest, isInHome := strings.CutPrefix(word, "~/"); isInHome {
			word = variables["HOME"] + "/" + rest
		}
		for _, word := range []string{word, strings.Trim(word, "[]"), strings.TrimLeft(word, "*/")} {
			if strings.Trim(word, "*?/.") != "" && len(word) < maxValue {
				m[path.Clean(word)] = m[path.Clean(word)] || standsAlone
			}
		}
	}
}
