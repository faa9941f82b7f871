package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"jobrace/shared/smallfile"
)

// IgnoreFile names the files that narrow a mirror, in the syntax of .gitignore.
const IgnoreFile = ".jobraceignore"

// Each name in a folder is tried against each pattern, so a larger file keeps the folder from being sent.
const (
	maxIgnoreSize  = 1 << 20
	maxIgnoreLines = 10_000
)

// An ignorePattern is one line of an ignore file. It matches names relative to that file's folder.
type ignorePattern struct {
	match                *regexp.Regexp
	includes, folderOnly bool
	// literal says that it spells out its last element.
	literal bool
	// ending is how every name that it matches ends, which is much quicker to test.
	ending string
}

// readIgnore takes a file that is missing, unreadable or not an ordinary one for empty.
func readIgnore(file string) ([]ignorePattern, error) {
	text, err := smallfile.Read(file, maxIgnoreSize)
	if errors.As(err, &smallfile.TooLargeError{}) || bytes.Count(text, []byte("\n")) > maxIgnoreLines {
		why := fmt.Sprintf("%s has more than %d lines or %d MiB; name whole folders in it, or use wildcards",
			file, maxIgnoreLines, maxIgnoreSize>>20)
		return nil, RefusedError{why}
	}
	return parseIgnore(string(text)), nil
}

// parseIgnore drops a malformed line, which git too takes to match nothing.
func parseIgnore(text string) []ignorePattern {
	var patterns []ignorePattern
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = trimSpaces(strings.TrimRight(line, "\r\n"))
		if line == "" || line[0] == '#' {
			continue
		}
		var p ignorePattern
		line, p.includes = strings.CutPrefix(line, "!")
		line, p.folderOnly = strings.CutSuffix(line, "/")
		p.literal = !strings.ContainsAny(line[strings.LastIndexByte(line, '/')+1:], "*?[")
		start := "(?s)(^|/)"
		if strings.Contains(line, "/") {
			start, line = "(?s)^", strings.TrimPrefix(line, "/")
		}
		expression, wellFormed := translateGlob(line)
		if match, err := regexp.Compile(start + expression + "$"); wellFormed && err == nil && line != "" {
			p.match, p.ending = match, line[strings.LastIndexAny(line, `*?]\/`)+1:]
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// trimSpaces removes the spaces at the end that no backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

var bracketExpression = regexp.MustCompile(`(?s)^\[([!^]?)(\]?(?:\[:[a-z]+:\]|\\.|[^\]\\])*)\]`)

func translateGlob(glob string) (expression string, wellFormed bool) {
	var out strings.Builder
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '*':
			rest := strings.TrimLeft(glob[i:], "*")
			crossesFolders := len(glob)-i-len(rest) > 1 && (i == 0 || glob[i-1] == '/')
			i = len(glob) - len(rest) - 1
			switch {
			case crossesFolders && rest == "":
				out.WriteString(".+")
			case crossesFolders && rest[0] == '/':
				out.WriteString("(.*/)?")
				i++
			default:
				out.WriteString("[^/]*")
			}
		case '?':
			out.WriteString("[^/]")
		case '[':
			parts := bracketExpression.FindStringSubmatch(glob[i:])
			if parts == nil || parts[2] == "" {
				return "", false
			}
			out.WriteString(translateBracket(parts[1] != "", parts[2]))
			i += len(parts[0]) - 1
		case '\\':
			if i++; i == len(glob) {
				return "", false
			}
			fallthrough
		default:
			out.WriteString(regexp.QuoteMeta(glob[i : i+1]))
		}
	}
	return out.String(), true
}

var escapedLetter = regexp.MustCompile(`\\(\w|\\)`)

func translateBracket(negated bool, members string) string {
	members = escapedLetter.ReplaceAllStringFunc(members, func(escaped string) string {
		return regexp.QuoteMeta(escaped[1:])
	})
	if members[0] == ']' {
		members = `\` + members
	}
	if negated {
		return "[^" + members + "/]"
	}
	return "[" + members + "]"
}

// lastMatch returns the pattern that decides about a name, or nil.
func lastMatch(patterns []ignorePattern, name string, isFolder bool) *ignorePattern {
	for i := len(patterns) - 1; i >= 0; i-- {
		p := &patterns[i]
		if (isFolder || !p.folderOnly) && strings.HasSuffix(name, p.ending) && p.match.MatchString(name) {
			return p
		}
	}
	return nil
}
