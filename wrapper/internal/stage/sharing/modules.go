package sharing

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/shell"
)

// A source is one file of a program, cut at its top-level statements.
type source struct {
	file, text string
	blocks     []block
}

// A block counts only if it is not a definition, or something that counts uses its name.
type block struct {
	defines, text string
	counts        bool
}

var (
	definition = regexp.MustCompile(`^(?:async +)?(?:def|class) +(\w+)`)
	imports    = regexp.MustCompile(`(?m)(?:^|;)[ \t]*(?:import +([\w., ]+)|` +
		`from +([\w.]+) +import +(\([^)]*\)|[^\n;]+))`)
)

// withoutComments also drops docstrings, and spares a # that a quote follows, since it may be in a string.
func withoutComments(text string) string {
	const quotes = `"""`
	var kept strings.Builder
	var inString, inDocstring bool
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		inDocstring = inDocstring || !inString && strings.HasPrefix(strings.TrimPrefix(trimmed, "r"), quotes)
		isComment := inDocstring || strings.HasPrefix(trimmed, "#")
		inString = inString != (strings.Count(line, quotes)%2 == 1)
		inDocstring = inDocstring && inString
		if code, comment, has := strings.Cut(line, " #"); has && !strings.ContainsAny(comment, `"'`) {
			line = code + "\n"
		}
		if !isComment {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// sources returns a program and the user's modules that it imports, each with only the text that can run.
func (r *reader) sources(text string) []source {
	sources := []source{{file: r.file, text: withoutComments(text)}}
	for i := 0; i < len(sources); i++ {
		for _, file := range r.imported(sources[i]) {
			if !slices.ContainsFunc(sources, func(s source) bool { return s.file == file }) && r.afford(len(sources)) {
				sources = append(sources, source{file: file, text: withoutComments(r.load(file))})
			}
		}
	}
	used := map[string]bool{}
	sources[0].blocks = []block{{text: sources[0].text}}
	for i := range sources[1:] {
		sources[i+1].blocks = blocksOf(sources[i+1].text)
	}
	for grew := true; grew; {
		grew = false
		for _, s := range sources {
			for i, b := range s.blocks {
				if !b.counts && (b.defines == "" || used[b.defines]) && r.afford(0) {
					s.blocks[i].counts, grew = true, true
					noteUses(used, b.text, s.file != r.file)
				}
			}
		}
	}
	return sources
}

// noteUses passes over what a module imports, since a package's top file imports all that it offers.
func noteUses(used map[string]bool, text string, inModule bool) {
	onlyImports := strings.HasPrefix(text, "from ") && !strings.Contains(text, " as ")
	if inModule && (onlyImports || strings.HasPrefix(text, "__all__")) {
		return
	}
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return !shell.IsNameRune(c) }) {
		used[word] = true
	}
}

// running returns the text that can run.
func (s source) running() string {
	var text strings.Builder
	for _, b := range s.blocks {
		if b.counts {
			text.WriteString(b.text)
		}
	}
	return text.String()
}

// blocksOf takes a definition with a decorator for one that is used, and a module's main part for one that is not.
func blocksOf(text string) (blocks []block) {
	var from, at int
	var defines string
	var decorated bool
	for line := range strings.Lines(text) {
		if !strings.ContainsAny(line[:1], " \t\n)]}") {
			blocks, from, defines = append(blocks, block{defines: defines, text: text[from:at]}), at, ""
			if match := definition.FindStringSubmatch(line); match != nil && !decorated {
				defines = match[1]
			} else if strings.HasPrefix(line, "if __name__") {
				defines = "its main part"
			}
			decorated = line[0] == '@'
		}
		at += len(line)
	}
	return append(blocks, block{defines: defines, text: text[from:]})
}

func (r *reader) imported(s source) (files []string) {
	beside := r.cwd
	if s.file != "" {
		beside = path.Dir(s.file)
	}
	for line := range strings.Lines(s.text) {
		if !strings.Contains(line, "import ") {
			continue
		}
		// A list in brackets goes on below.
		if strings.Contains(line, "import (") {
			_, rest, _ := strings.Cut(s.text, line)
			list, _, _ := strings.Cut(rest, ")")
			line += list + ")"
		}
		for _, match := range imports.FindAllStringSubmatch(line, -1) {
			separates := func(c rune) bool { return !shell.IsNameRune(c) && c != '.' }
			names := strings.FieldsFunc(match[1]+match[3], separates)
			if match[2] != "" {
				files = append(files, r.findModule(match[2], beside))
				// Only a package has modules in it.
				if last := files[len(files)-1]; last != "" && path.Base(last) != "__init__.py" {
					continue
				}
			}
			for _, name := range names {
				if match[2] != "" {
					name = strings.TrimSuffix(match[2], ".") + "." + name
				}
				files = append(files, r.findModule(name, beside))
			}
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// findModule returns the file of a Python module that is the user's own, or nothing.
func (r *reader) findModule(name, beside string) string {
	absolute := strings.TrimLeft(name, ".")
	roots := append([]string{beside, r.cwd, r.dir, r.dir + "/src"}, filepath.SplitList(r.variables["PYTHONPATH"])...)
	if dots := len(name) - len(absolute); dots > 0 {
		roots = []string{path.Join(beside, strings.Repeat("../", dots-1))}
	}
	top, _, _ := strings.Cut(absolute, ".")
	for _, root := range slices.Compact(roots) {
		if !r.afford(0) || top != "" && !r.hasEntry(r.absolute(path.Join(root, top))) {
			continue
		}
		base := r.absolute(path.Join(root, strings.ReplaceAll(absolute, ".", "/")))
		for _, file := range []string{base + ".py", base + "/__init__.py"} {
			if r.isUsers(file) != nil {
				return file
			}
		}
	}
	return ""
}

// hasEntry reports whether there is such a package or module. It remembers, since most imports are of the same few.
func (r *reader) hasEntry(base string) bool {
	key := "entry " + base
	has, known := r.seen[key]
	if !known {
		_, err := os.Stat(base)
		has = err == nil || r.isUsers(base+".py") != nil
		r.seen[key] = has
	}
	return has
}
