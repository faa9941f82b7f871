package jobcode

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/sharing"
)

// Uses is what some code does to files, as far as it spells that out. Two copies of a file show how it has
// changed, but not whether a job added its lines or replaced another's, nor whether a job or a purge removed it.
type Uses struct {
	// Each holds patterns for one element of a path, in which * stands for whatever is computed.
	appends, overwrites, tests, removes, updates []string
}

// A Certainty is how well the code supports something.
type Certainty int

// The certainties, in order.
const (
	Never Certainty = iota - 1
	Unknown
	// Perhaps says that the code does it to some file whose name is computed.
	Perhaps
	Named
)

// Appends says whether the code appends to the file. It is Never for one that the code overwrites by name.
func (u Uses) Appends(file string) Certainty {
	name := path.Base(file)
	appends, overwrites := closest(u.appends, name), closest(u.overwrites, name)
	// Code that writes a header if the file is missing does both.
	startsIfMissing := appends == overwrites && closest(u.tests, name) >= appends
	switch {
	case appends > 0 && (appends > overwrites || startsIfMissing):
		return Named
	case overwrites > 0:
		return Never
	case appends == 0 && (overwrites < 0 || startsIfMissing):
		return Perhaps
	}
	return Unknown
}

// Tests reports whether the code may ask if the file exists, or is empty.
func (u Uses) Tests(file string) bool { return closest(u.tests, path.Base(file)) >= 0 }

// Updates reports whether the code reads the file and then writes it anew.
func (u Uses) Updates(file string) bool { return slices.Contains(u.updates, path.Base(file)) }

// Removes says whether the code removes or renames the file, or a folder that holds it.
func (u Uses) Removes(file string) Certainty {
	best := -1
	for element := range strings.SplitSeq(file, "/") {
		best = max(best, closest(u.removes, element))
	}
	switch {
	case best > 0:
		return Named
	case best == 0:
		return Perhaps
	}
	return Unknown
}

// With returns what either does.
func (u Uses) With(other Uses) Uses {
	both := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	return Uses{
		both(u.appends, other.appends), both(u.overwrites, other.overwrites),
		both(u.tests, other.tests), both(u.removes, other.removes), both(u.updates, other.updates),
	}
}

// closest returns how many characters of the name the best of the patterns spells out, or -1 if none matches.
func closest(patterns []string, name string) int {
	best := -1
	for _, pattern := range patterns {
		if matches, _ := path.Match(pattern, name); matches {
			best = max(best, len(pattern)-strings.Count(pattern, "*"))
		}
	}
	return best
}

const (
	shellWord = `((?:"[^"]*"|'[^']*'|\$\([^()]*\)|[^\s;&|<>()"'])+)`
	// openMode is what comes before the letters of a mode.
	openMode = `(?:(?i:open)\(.*,|\.open\(|mode\s*=)\s*["']`
	// maxLine spares the patterns data that is written into code.
	maxLine = 2000
)

var (
	words          = regexp.MustCompile(shellWord)
	shellAppend    = regexp.MustCompile(`(?:>>|\btee +(?:-a|--append) )\s*` + shellWord)
	shellOverwrite = regexp.MustCompile(`(?:(?:^|[^->=])>\|?|\btee )\s*` + shellWord)
	shellTest      = regexp.MustCompile(`(?:\[|\btest|!) +-[efs] +` + shellWord)
	awkVariable    = regexp.MustCompile(`\s-v *(\w+)=` + shellWord)
	shellRemove    = regexp.MustCompile(`(?:^|[\s;&|("'])(?:rm|rmdir|mv|unlink|` +
		`(?:g|gun|b|bun)zip2?|(?:un)?(?:xz|zstd|pigz))(\s[^;&|]*)|\bfind ([^;&|]*)(?:-delete|\brm\b)`)

	callAppend = regexp.MustCompile(openMode + `(?:a[bt+]*|>>)["']|\bappend\s*=\s*(?:T\b|(?i:true))|` +
		`O_APPEND|FileHandler\(|basicConfig\(.*filename`)
	callOverwrite = regexp.MustCompile(openMode + `(?:w[bt+]*|>)["']|` +
		`\b(?:to_csv|to_json|savetxt|write_text|write\.(?:csv|table))\(`)
	callTest   = regexp.MustCompile(`(?i)\b(?:exists|is_?file|getsize|tell)\(|\bst_size\b`)
	callRemove = regexp.MustCompile(`\b(?:os\.(?:remove\w*|replace)|file\.remove|` +
		`rmtree|rmdir|rm|unlink|rename|move)\(`)

	// fileLiteral matches a quoted name with an extension,
	// and a quoted word that is the first argument of a call on files.
	fileLiteral = regexp.MustCompile(`["']([^\s"'\\]*\.[\w*]+)["']|` +
		`(?i:open|exists|is_?file|remove|rm\w*|unlink|path|glob)\(\s*[fr]?["']([^\s"'\\]{2,})["']`)
	openedVariable = regexp.MustCompile(`([\w.]+)\.open\(|(?:open|to_csv)\(\s*([\w.\[\]]+)`)
	identifier     = regexp.MustCompile(`[A-Za-z_]\w*`)
	assignment     = regexp.MustCompile(`^\s*(?:export |local |readonly |self\.)?(\w+)\s*(?:=|<-)\s*(.*\S)`)
	// option matches a value on a command line, and a default of one.
	option   = regexp.MustCompile(`--([\w-]+)(?:["'].*\bdefault\s*=\s*|[= ])` + shellWord)
	variable = regexp.MustCompile(`\$(?:\{(\w+)(?::?-([^}]*))?\}|(\w+))`)
	computed = regexp.MustCompile(`\$\([^()]*\)|\$?\{[^{}]*\}|\$\w+|%\d*[sd]|\[[^]]*\]|[*?\[\\]+`)
)

// UsesOf reads the job's code.
func UsesOf(j job.Job) Uses {
	s := scanner{values: map[string][]string{}}
	for name, value := range job.Variables(j.Env...) {
		s.values[name] = []string{strconv.Quote(value)}
	}
	var lines []string
	for _, text := range Texts(j) {
		for line := range strings.Lines(text.Content) {
			if len(line) <= maxLine {
				lines = append(lines, line)
				s.noteValues(line)
			}
		}
	}
	for _, line := range lines {
		s.scanShell(line)
		s.scanCalls(line)
	}
	// Nearly every program tests for some file. Only a test of the one that it appends to counts.
	for _, line := range s.unnamedTests {
		isOfAppended := slices.ContainsFunc(s.appendedTo, func(name string) bool {
			return strings.Contains(line, name)
		})
		if isOfAppended || strings.Contains(line, "tell(") {
			s.tests = append(s.tests, "*")
		}
	}
	for _, tie := range sharing.Read(j).Ties {
		if tie.Use == sharing.Updates {
			s.updates = append(s.updates, path.Base(tie.Path))
		}
	}
	return s.With(Uses{})
}

type scanner struct {
	Uses
	// values holds the text of each assignment to a name.
	values map[string][]string
	// appendedTo holds the variables that are opened for appending,
	// and unnamedTests the lines that test a computed name.
	appendedTo, unnamedTests []string
}

func (s *scanner) noteValues(line string) {
	const mostValues = 8
	note := func(name, value string) {
		if len(s.values[name]) < mostValues {
			s.values[name] = append(s.values[name], value)
		}
	}
	if match := assignment.FindStringSubmatch(line); match != nil {
		note(match[1], match[2])
	}
	for _, match := range option.FindAllStringSubmatch(line, -1) {
		note(strings.ReplaceAll(match[1], "-", "_"), strconv.Quote(unquote.Replace(match[2])))
	}
}

// operands returns the files that follow an operator of the shell's, or the same one in an awk program.
func (s *scanner) operands(operator *regexp.Regexp, line string) (patterns []string) {
	for _, match := range operator.FindAllStringSubmatch(strings.ReplaceAll(line, `\"`, `"`), -1) {
		word := match[1]
		// A brace that closes nothing ends the program that the word is in.
		if before, _, found := strings.Cut(word, "}"); found && !strings.Contains(before, "{") {
			word = before
		}
		for _, given := range awkVariable.FindAllStringSubmatch(line, -1) {
			if given[1] == word {
				word = given[2]
			}
		}
		patterns = append(patterns, path.Base(s.pattern(word)))
	}
	return patterns
}

func (s *scanner) scanShell(line string) {
	s.appends = append(s.appends, s.operands(shellAppend, line)...)
	s.overwrites = append(s.overwrites, s.operands(shellOverwrite, line)...)
	s.tests = append(s.tests, s.operands(shellTest, line)...)
	for _, match := range shellRemove.FindAllStringSubmatch(line, -1) {
		s.removes = append(s.removes, "*")
		for _, operand := range words.FindAllString(match[1]+match[2], -1) {
			s.removes = append(s.removes, lastNamed(s.pattern(operand)))
		}
	}
}

func (s *scanner) scanCalls(line string) {
	switch {
	case callAppend.MatchString(line):
		s.appends = append(s.appends, s.filesIn(line, path.Base)...)
		if match := openedVariable.FindStringSubmatch(line); match != nil {
			s.appendedTo = append(s.appendedTo, match[1]+match[2])
		}
	case callOverwrite.MatchString(line):
		s.overwrites = append(s.overwrites, s.filesIn(line, path.Base)...)
	}
	if callTest.MatchString(line) {
		if files := s.filesIn(line, path.Base); files[0] == "*" {
			s.unnamedTests = append(s.unnamedTests, line)
		} else {
			s.tests = append(s.tests, files...)
		}
	}
	if callRemove.MatchString(line) {
		s.removes = append(s.removes, s.filesIn(line, lastNamed)...)
	}
}

// filesIn returns the files that a line spells out, else those that its variables hold, else a pattern for any.
func (s *scanner) filesIn(line string, element func(string) string) (patterns []string) {
	add := func(text string) {
		for _, match := range fileLiteral.FindAllStringSubmatch(text, -1) {
			name := match[1] + match[2]
			if path.Ext(name) == name {
				name = "*" + name
			}
			patterns = append(patterns, element(s.pattern(name)))
		}
	}
	add(line)
	if patterns != nil {
		return patterns
	}
	for _, name := range identifier.FindAllString(line, -1) {
		for _, value := range s.values[name] {
			if strings.Contains(line, "("+name) || strings.Contains(line, "(args."+name) {
				value = "open(" + value
			}
			add(value)
		}
	}
	if patterns == nil {
		return []string{"*"}
	}
	return patterns
}

// pattern fills in the variables that have one value, and puts * for all else that is computed.
func (s *scanner) pattern(word string) string {
	const depth = 3
	for range depth {
		word = variable.ReplaceAllStringFunc(word, func(reference string) string {
			match := variable.FindStringSubmatch(reference)
			switch values := s.values[match[1]+match[3]]; {
			case len(values) == 1 && len(word)+len(values[0]) < maxLine:
				return words.FindString(values[0])
			case len(values) == 0 && match[2] != "" && identifier.MatchString(match[1]):
				return match[2]
			}
			return "*"
		})
	}
	return computed.ReplaceAllString(unquote.Replace(word), "*")
}

// lastNamed returns the last element that is not wholly computed: the folder in out/*, the files in out/*.tmp.
func lastNamed(pattern string) string {
	for _, element := range slices.Backward(strings.Split(pattern, "/")) {
		if strings.Trim(element, "*.") != "" {
			return element
		}
	}
	return "*"
}
