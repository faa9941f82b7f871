package secret

import (
	"bytes"
	"regexp"
	"strings"
)

// An idiom gives a secret by its place in a command or a call, with no operator between a name and the value.
// Its pattern is tried wherever a text has the word that it starts with.
type idiom struct {
	word string
	// pattern has the groups name, which may be empty, and value.
	pattern *regexp.Regexp
	// isWeak says that other things are written so too, and that the value must look like a chosen password.
	isWeak bool
}

const (
	// options are a command's words up to the one that matters, also on continued lines.
	options = `(?:[^\n;|&]|\\\n)*?\s`
	quote   = `\\?["']`
	// shellValue is a word of a command, and stringValue a program's string.
	shellValue  = `(?:` + quote + `)?([^\s"'\\;|&)]+)`
	stringValue = quote + `([^\s"'\\]+)` + quote
	user        = `(?:` + quote + `)?[^\s:"']+`
	login       = `\s*=?\s*\(\s*[^,()\n]+,\s*()` + stringValue + `\s*\)`
	fallback    = `\(\s*` + quote + `(\w+)` + quote + `\s*,\s*(?:\w+\s*=\s*)?` + stringValue
)

func newIdiom(word, rest string, isWeak bool) idiom {
	return idiom{word, regexp.MustCompile(`^` + word + rest), isWeak}
}

var idioms = []idiom{
	newIdiom("curl", options+`(?:-[a-zA-Z]*[uU] *|--(?:proxy-)?user[ =])`+user+`:()`+shellValue, false),
	newIdiom("-u ", user+`:()`+shellValue, true),
	newIdiom("--user", `[ =]`+user+`:()`+shellValue, true),
	newIdiom("mysql", `(?:dump|admin|import|sh)?(?: `+options+`| )-p()`+shellValue, false),
	newIdiom("mariadb", `(?:-\w+)?(?: `+options+`| )-p()`+shellValue, false),
	newIdiom("sshpass", ` +-p *()`+shellValue, false),
	newIdiom(" login", options+`-p +()`+shellValue, true),
	newIdiom("redis-cli", options+`-a +()`+shellValue, false),
	newIdiom("lftp", options+`-u +[^\s,]+,()`+shellValue, false),
	newIdiom("setenv", `[ \t]+(\w+)[ \t]+`+shellValue, false),
	newIdiom("auth", login, false),
	newIdiom("Auth", login, false),
	newIdiom("login", login, true),
	newIdiom("env", fallback, false),
	newIdiom("environ.", `\w+`+fallback, false),
	newIdiom(".get", fallback, true),
}

func hasIdiom(text []byte) bool {
	for _, i := range idioms {
		for rest := text; ; rest = rest[len(i.word):] {
			at := bytes.Index(rest, []byte(i.word))
			if at < 0 {
				break
			}
			rest = rest[at:]
			match := i.pattern.FindSubmatch(rest[:min(len(rest), longestValue)])
			if match != nil && i.fits(string(match[1]), string(match[2])) {
				return true
			}
		}
	}
	return false
}

func (i idiom) fits(name, value string) bool {
	g := sure
	if name != "" {
		g = gradeOf(name)
	}
	if i.isWeak && (g != sure || !looksChosen(value)) {
		return false
	}
	return g.fits(name, value, true)
}

// looksChosen reports whether a value is like a password that a person made up, and unlike a word, a number or a path.
func looksChosen(value string) bool {
	const shortest = 8
	has := classesIn(value)
	return len(value) >= shortest && has&letter != 0 && has&digit != 0 && !strings.ContainsAny(value, " _-./:")
}

// isSecretElement judges what follows the name in <name>value</name>.
func isSecretElement(name string, after []byte) bool {
	value, _, isClosed := bytes.Cut(after[1:min(len(after), longestValue)], []byte("</"+name+">"))
	value = bytes.TrimSpace(value)
	return isClosed && !bytes.ContainsAny(value, " \n") &&
		gradeOf(name) == sure && sure.fits(name, string(value), false)
}

// isSetting reports whether a name and its value stand as they do in settings, so that the value is no variable of a
// program's: as a pair within a string, as in "user=ada password=x", or alone on a line, as in "password: x".
func isSetting(before, after []byte, value string) bool {
	before = before[max(len(before)-longestValue, 0):]
	before = before[bytes.LastIndexByte(before, '\n')+1:]
	line, _, _ := bytes.Cut(after[:min(len(after), longestValue)], []byte("\n"))
	if len(bytes.TrimSpace(before)) == 0 {
		return after[0] != ' ' && looksChosen(value) && bytes.HasSuffix(bytes.TrimSpace(line), []byte(value))
	}
	inString := bytes.Count(before, []byte(`"`))%2 == 1 || bytes.Count(before, []byte(`'`))%2 == 1
	return inString && bytes.HasPrefix(after, []byte("="+value)) && (looksChosen(value) || otherPair.Match(before))
}

var otherPair = regexp.MustCompile(`\w=[^\s,()"']+[ ;&]$`)
