package needs

import (
	"regexp"
	"strings"
)

// The kinds of a token, besides a line break and a mark, which are their own.
const (
	endOfText   = 0
	nameToken   = 'n'
	stringToken = 's'
	// comparison is an operator that holds = and assigns nothing.
	comparison = 'c'
)

// A scanner cuts a program into names, strings and marks. It drops comments and docstrings.
type scanner struct {
	rest  string
	kind  byte
	token string
}

func isNameByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func (s *scanner) take(kind byte, n int) { s.kind, s.token, s.rest = kind, s.rest[:n], s.rest[n:] }

func (s *scanner) skipLine() (line string) {
	end := strings.IndexByte(s.rest, '\n')
	if end < 0 {
		end = len(s.rest)
	}
	line, s.rest = s.rest[:end], s.rest[end:]
	return line
}

func (s *scanner) next() {
	startsLine := s.kind == '\n' || s.kind == endOfText
	for s.rest != "" {
		switch c := s.rest[0]; {
		case c == ' ' || c == '\t' || c == '\r' || c == 0:
			s.rest = s.rest[1:]
		case c == '\\':
			s.rest = strings.TrimPrefix(strings.TrimPrefix(s.rest[1:], "\r"), "\n")
		case c == '#' || startsLine && (c == '%' || strings.HasPrefix(s.rest, "//")):
			s.skipLine()
		case c == '"' || c == '\'':
			if isLong := s.quoted(); !isLong || !startsLine {
				return
			}
		case isNameByte(c):
			n := 1
			for n < len(s.rest) && isNameByte(s.rest[n]) {
				n++
			}
			if n > 2 || n == len(s.rest) || s.rest[n] != '"' && s.rest[n] != '\'' ||
				strings.Trim(s.rest[:n], "frbuFR") != "" {
				s.take(nameToken, n)
				return
			}
			// This is a string's prefix.
			s.rest = s.rest[n:]
		case strings.HasPrefix(s.rest, "<-"):
			s.take('=', 2)
			return
		case len(s.rest) > 1 && s.rest[1] == '=' && strings.IndexByte("=!<>+-*/", c) >= 0:
			s.take(comparison, 2)
			return
		default:
			s.take(c, 1)
			return
		}
	}
	s.kind, s.token = endOfText, ""
}

// embedded matches a call, an index or a macro that Julia fills into a string. It may have quotes of its own.
var embedded = regexp.MustCompile(`^\$\(@?(\w+\[[^][\n]*\]|\w+\([^()\n]*\)|__\w+__)\)`)

// cutField parts a string at its first {field} or embedded expression. If it has none, before is all of it.
func cutField(text string) (before, field, after string) {
	before, rest, hasField := strings.Cut(text, "{")
	for i := range len(before) {
		if text[i] != '$' {
			continue
		}
		if match := embedded.FindStringSubmatch(text[i:]); match != nil {
			return text[:i], match[1], text[i+len(match[0]):]
		}
	}
	field, after, isClosed := strings.Cut(rest, "}")
	if !hasField || !isClosed || strings.HasSuffix(before, "$") {
		return text, "", ""
	}
	return before, field, after
}

// quoted reads a string, and reports whether it has triple quotes. A quote that its line does not close is a mark.
func (s *scanner) quoted() (isLong bool) {
	quote := s.rest[:1]
	if isLong = strings.HasPrefix(s.rest[1:], quote+quote); isLong {
		s.kind = stringToken
		s.token, s.rest, _ = strings.Cut(s.rest[3:], s.rest[:3])
		return true
	}
	for i := 1; i < len(s.rest) && s.rest[i] != '\n'; i++ {
		switch s.rest[i] {
		case '\\':
			i++
		case '$':
			i += max(len(embedded.FindString(s.rest[i:]))-1, 0)
		case quote[0]:
			s.kind, s.token, s.rest = stringToken, s.rest[1:i], s.rest[i+1:]
			return false
		}
	}
	s.take(quote[0], 1)
	return false
}

// restOfStatement returns the tokens up to the end of the line, or of brackets that begin in it.
func (s *scanner) restOfStatement() (tokens []string) {
	isOpen := false
	for s.next(); s.kind != endOfText && (isOpen || s.kind != '\n' && s.kind != ';'); s.next() {
		isOpen = s.kind == '(' || isOpen && s.kind != ')'
		tokens = append(tokens, s.token)
	}
	return tokens
}
