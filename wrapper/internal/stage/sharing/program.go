package sharing

import (
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A sign is a call in a program, up to its bracket. Its file is the argument with that index, or for a call
// without any, what it is called on. It counts only if its arguments match with. The pattern is tried only on
// lines that have one of the words, in lower case.
type sign struct {
	use           Use
	words         string
	pattern, with *regexp.Regexp
	argument      int
}

var (
	anything = regexp.MustCompile(``)
	signs    = []sign{
		{Locks, "flock( lockf( idlock filelock locker. flufl. interprocess lockfile",
			regexp.MustCompile(`(?:\b(?:flock|lockf|mkpidlock|filelock::lock|(?:portalocker|flufl\.lock)\.[lL]ock)|` +
				`(?:File|InterProcess\w*)Lock|LockFile)\(`), anything, 0},
		{Locks, "fcntl", regexp.MustCompile(`\bfcntl\(`), regexp.MustCompile(`F_(OFD_)?SETLK`), 0},
		{Locks, "open(", regexp.MustCompile(`\bopen\(`),
			regexp.MustCompile(`O_EXCL|(^|,|mode\s*=)\s*["']x[bt+]*["']`), 0},
		{Locks, "touch", regexp.MustCompile(`\btouch\(`), regexp.MustCompile(`exist_ok\s*=\s*False`), 0},
		{Locks, "dir.create", regexp.MustCompile(`\b(?:if|while) *\(!?dir\.create\(`), anything, 0},
		{Writes, "connect", regexp.MustCompile(`\b(?:\w*sqlite3?|duckdb)\.connect\(`), anything, 0},
		{Writes, "sqlite duckdb", regexp.MustCompile(`\bdbConnect\(`), anything, 1},
		{Writes, "lmdb shelve dbm", regexp.MustCompile(`\b(?:lmdb|shelve|dbm(?:\.\w+)?)\.open\(`), anything, 0},
		{Writes, "sqlite apsw tinydb journalfile", regexp.MustCompile(
			`\b(?:SQLite\.DB|Sqlite(?:Dict|Database)|apsw\.Connection|` +
				`TinyDB|JournalFile(?:Storage|Backend))\(`), anything, 0},
	}
	// creates are the calls that fail if their file is there, and expected is a handler that takes that for an answer.
	creates  = regexp.MustCompile(`\b(?:mkdir|makedirs|link|symlink|symlink_to|rename)\(`)
	expected = regexp.MustCompile(`^\s*except(?:\s*:|.*(?:FileExistsError|FileNotFoundError|OSError))`)
	givesWay = regexp.MustCompile(`\b(?:continue|return|exit|sleep)\b`)
	looks    = regexp.MustCompile(`\b(?:exists|lexists|is_?file|is_?dir|ispath|getsize|` +
		`i?glob|listdir|iterdir|scandir|list\.files)\(`)
	opens   = regexp.MustCompile(`\b(?:open|load|read_text|read_csv)\(`)
	loops   = regexp.MustCompile(`^\s*(?:while|until|repeat|for)\b`)
	leaves  = regexp.MustCompile(`\b(?:break|return)\b`)
	literal = regexp.MustCompile(`"([^"\n]*)"|'([^'\n]*)'`)
	// aliased is an import that gives a module or its function another name.
	aliased = regexp.MustCompile(`\bimport (sqlite3|duckdb|lmdb) as (\w+)|\bfrom (sqlite3|duckdb) import .*\bconnect\b`)
)

// program reads a text in Python, or as far as it looks alike, in R, Julia or Perl.
func (r *reader) program(text string) {
	ties, sources := len(r.Ties), r.sources(text)
	var all strings.Builder
	texts := make([]string, len(sources))
	for i, s := range sources {
		texts[i] = withoutAliases(s.running())
		all.WriteString(texts[i])
	}
	var names, laterWrites []string
	noted := map[string]bool{}
	for i, s := range sources {
		r.nested(s.file, r.args, func() {
			p := program{reader: r, lines: strings.Split(texts[i], "\n"), all: all.String(), noted: noted}
			p.read()
			names = append(names, p.files...)
			laterWrites = append(laterWrites, p.laterWrites...)
		})
	}
	for _, name := range laterWrites {
		r.writes(name)
	}
	r.findDatabases(names, ties, false)
}

func withoutAliases(text string) string {
	if !strings.Contains(text, "import") || !containsAny(text, "sqlite3 duckdb lmdb") {
		return text
	}
	switch match := aliased.FindStringSubmatch(text); {
	case match == nil:
		return text
	case match[1] != "":
		return regexp.MustCompile(`\b`+match[2]+`\.`).ReplaceAllString(text, match[1]+".")
	default:
		return regexp.MustCompile(`([^.\w])connect\(`).ReplaceAllString(text, "${1}"+match[3]+".connect(")
	}
}

func containsAny(text, words string) bool {
	for word := range strings.FieldsSeq(words) {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// A program is one source that is being read. all is the text of all its sources.
type program struct {
	*reader
	lines []string
	all   string
	// noted holds the strings that have been looked at, and files those that look like the names of files.
	noted map[string]bool
	files []string
	// laterWrites holds the files that it writes, though it is not known when.
	laterWrites []string
}

func (p *program) read() {
	lower := strings.ToLower(strings.Join(p.lines, "\n"))
	likely := slices.DeleteFunc(slices.Clone(signs), func(s sign) bool { return !containsAny(lower, s.words) })
	for i, line := range p.lines {
		for _, s := range likely {
			if containsAny(strings.ToLower(line), s.words) {
				p.findSign(s, i)
			}
		}
		if strings.TrimSpace(line) == "try:" {
			p.findClaim(i)
		} else if containsAny(line, "while until repeat for") && loops.MatchString(line) {
			p.findWait(i)
			p.findSearch(i)
		}
		p.findUpdates(i)
		if strings.ContainsAny(line, `"'`) {
			p.findNames(i)
		}
	}
}

func (p *program) findSign(s sign, line int) {
	for _, c := range p.calls(s.pattern, line) {
		arguments := strings.Join(c.arguments, ",")
		if !s.with.MatchString(arguments) || s.use == Writes && len(c.arguments) <= s.argument {
			continue
		}
		use, file := s.use, p.evaluate(c.file(s.argument), line, 0)
		if use == Writes && p.afford(len(p.all)/8) {
			use = useOf(readOnly.MatchString(arguments+file) || onlySelects(p.all))
			file = fileOfURI(file)
		}
		p.tie(use, file)
	}
}

func (p *program) findNames(line int) {
	text := p.lines[line]
	for word, rest := range literals(text) {
		isHelp := strings.HasSuffix(text[:len(text)-len(rest)-len(word)-2], "help=")
		if containsAny(word, "sqlite: sqlite+ duckdb:") && !isHelp {
			// The URL's end may be added to it.
			if added, isSum := strings.CutPrefix(strings.TrimSpace(rest), "+"); isSum {
				word += p.evaluate(splitArguments(added)[0], line, 0)
			}
			p.findURLs(p.fillIn(word, line, 0), true)
			continue
		}
		if strings.ContainsAny(word, " \t") || p.noted[word] {
			continue
		}
		p.noted[word] = true
		word = placeholder.ReplaceAllString(word, unknown)
		p.name(word)
		if extension := strings.ToLower(path.Ext(word)); extension != "" {
			p.files = append(p.files, word)
			if slices.Contains(slices.Concat(shellExtensions, programExtensions, settingExtensions), extension) {
				p.follow(word, nil, false)
			}
		}
	}
}

// literals yields each string on a line, and the rest of the line.
func literals(line string) iter.Seq2[string, string] {
	return func(yield func(text, rest string) bool) {
		for start := strings.IndexAny(line, `"'`); start >= 0; start = strings.IndexAny(line, `"'`) {
			text, rest, closed := strings.Cut(line[start+1:], line[start:start+1])
			if !closed || !yield(text, rest) {
				return
			}
			line = rest
		}
	}
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// body returns the end of the lines that are indented under one.
func (p *program) body(line int) (end int) {
	end = line + 1
	for end < len(p.lines) && (strings.TrimSpace(p.lines[end]) == "" || indent(p.lines[end]) > indent(p.lines[line])) {
		end++
	}
	return end
}

func (p *program) join(from, to int) string {
	if !p.afford(to - from) {
		return ""
	}
	return strings.Join(p.lines[from:to], "\n")
}

// findClaim looks for a try that begins by creating a file, and that leaves work undone if it cannot.
func (p *program) findClaim(line int) {
	end := p.body(line)
	if end == line+1 || end == len(p.lines) || !expected.MatchString(p.lines[end]) {
		return
	}
	after := p.body(end)
	handler := p.join(end, after)
	hasElse := after < len(p.lines) && strings.TrimSpace(p.lines[after]) == "else:"
	doesMore := len(strings.Split(strings.TrimSpace(p.join(line+1, end)), "\n")) > 1
	if !givesWay.MatchString(handler) && !hasElse && (!doesMore || !strings.Contains(handler, "FileExistsError")) {
		return
	}
	for _, c := range p.calls(creates, line+1) {
		if !strings.Contains(strings.ReplaceAll(p.lines[line+1], " ", ""), "exist_ok=True") {
			p.tie(Locks, p.evaluate(c.file(0), line, 0))
		}
	}
}

// findWait looks for a loop that pauses, and looks for a file.
func (p *program) findWait(line int) {
	end := p.body(line)
	text := p.join(line, end)
	isFor := strings.HasPrefix(strings.TrimSpace(text), "for")
	retries := containsAny(p.lines[line], "range count 1:") && leaves.MatchString(text)
	if !strings.Contains(text, "sleep") || isFor && !retries {
		return
	}
	for i := line; i < end; i++ {
		calls := p.calls(looks, i)
		if strings.Contains(text, "FileNotFoundError") {
			calls = append(calls, p.calls(opens, i)...)
		}
		for _, c := range calls {
			file := p.evaluate(c.file(0), i, 0)
			if containsAny(c.name, "list iterdir scandir") {
				file += "/" + unknown
			}
			p.tie(Awaits, file)
		}
	}
}
