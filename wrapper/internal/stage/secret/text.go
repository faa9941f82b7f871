package secret

import (
	"bytes"
	"strings"
)

const (
	longestName  = 60
	longestValue = 400
	// mostGuesses is how many random values a text may have under names such as key. More are a table's column.
	mostGuesses = 3
)

// inText looks at each word once. isSettings says that values need no quotes in this text, as they do in a program.
func inText(text []byte, isSettings bool) bool {
	guesses := 0
	for end := 0; end < len(text); {
		start := end
		for end < len(text) && classes[text[end]] != 0 {
			end++
		}
		if start == end {
			if text[end] == '\\' {
				// The n of \n is no part of the next word.
				end++
			}
			end++
			continue
		}
		word, after := text[start:end], text[end:]
		switch {
		case len(word) >= shortestToken && isToken(word, after):
			return true
		case len(word) < 2 || len(word) > longestName || len(after) < 2 || !mayFollowName[after[0]]:
		case bytes.HasPrefix(after, []byte("://")):
			if isSecretURL(string(word), after[len("://"):], isSettings) {
				return true
			}
		case mayBeGraded(word):
			if after[0] == '>' && isSecretElement(string(word), after) {
				return true
			}
			isSecret, isGuess := judgeAssignment(text[:start], string(word), after, isSettings)
			if isSecret && !isGuess {
				return true
			}
			if isSecret {
				guesses++
			}
		}
	}
	return 0 < guesses && guesses <= mostGuesses || hasPrivateKey(text) || hasIdiom(text)
}

var mayFollowName = [256]bool{'=': true, ':': true, ' ': true, '\t': true, '"': true, '\'': true, '\\': true, '>': true}

// stems holds three letters, in lower case, from each word that gives a name a grade.
var stems = func() (set [1 << 15]bool) {
	for _, stem := range strings.Fields("pas pwd sec key tok cre coo jwt hoo aut pat dsn sig nec") {
		set[int(stem[0]&31)<<10|int(stem[1]&31)<<5|int(stem[2]&31)] = true
	}
	return set
}()

// mayBeGraded spares nearly all words the cost of gradeOf.
func mayBeGraded(word []byte) bool {
	last := 0
	for _, c := range word {
		last = (last<<5 | int(c&31)) & (len(stems) - 1)
		if stems[last] {
			return true
		}
	}
	return bytes.EqualFold(word[len(word)-2:], []byte("pw"))
}

// judgeAssignment reads what a name is set to, if it is. A guess rests on a weak name and a random value.
func judgeAssignment(before []byte, name string, after []byte, isSettings bool) (isSecret, isGuess bool) {
	operator, rest := cutOperator(after)
	isOption := strings.HasPrefix(name, "--")
	if operator == "" && !isOption {
		return false, false
	}
	g := gradeOf(name)
	if g == innocent {
		return false, false
	}
	value, isQuoted := cutValue(rest)
	isVariable := classesIn(name)&lower == 0 && (isQuoted || isSettings || after[0] == '=' || operator == ":-") ||
		isOption && (operator != "" || classesIn(value)&digit != 0)
	// A name as short as this turns up by chance in noise, such as the qualities of sequenced reads.
	const longestChance = 4
	switch {
	case g == likely && isQuoted && namesPassword(name) && looksChosen(value) && isPlain(value):
		return !isPlaceholder(name, value), false
	case isSettings:
	case g == sure && !isQuoted && isSetting(before, after, value):
	case strings.Contains(value, " "), !isQuoted && !isVariable && (!looksRandom(value) || !isPlain(value)):
		return false, false
	case len(name) <= longestChance && (len(name) == 2 || !isQuoted && !looksRandom(value) || !isPlain(value)):
		return false, false
	}
	return g.fits(name, value, isVariable), g != sure && !isVariable
}

// cutOperator skips the end of a quoted name, and then =, :, => or R's <-.
func cutOperator(text []byte) (operator string, rest []byte) {
	if unquoted := bytes.TrimLeft(text[:min(len(text), 3)], `\"'`); len(unquoted) < min(len(text), 3) {
		text = bytes.TrimPrefix(text[min(len(text), 3)-len(unquoted):], []byte("]"))
	}
	text = bytes.TrimLeft(text, " \t")
	for _, operator := range []string{"=>", ":=", ":-", "<-", "=", ":"} {
		if rest, found := bytes.CutPrefix(text, []byte(operator)); found && !bytes.HasPrefix(rest, []byte(operator)) {
			return operator, bytes.TrimLeft(rest, " \t")
		}
	}
	return "", text
}

// cutValue returns nothing for a call or an index, which computes the value.
func cutValue(text []byte) (value string, isQuoted bool) {
	// A notebook has its quotes escaped.
	text = bytes.TrimPrefix(text, []byte(`\`))
	ends := " \t\r\n\"'\\,;&([)}"
	isQuoted = len(text) > 0 && (text[0] == '"' || text[0] == '\'')
	if isQuoted {
		ends, text = "\r\n\\"+string(text[:1]), text[1:]
	}
	for _, scheme := range []string{"Bearer ", "Basic "} {
		text = bytes.TrimPrefix(text, []byte(scheme))
	}
	length := valueLength(text, ends)
	if length < len(text) && (text[length] == '(' || text[length] == '[') {
		return "", false
	}
	return string(text[:length]), isQuoted
}

func valueLength(text []byte, ends string) int {
	text = text[:min(len(text), longestValue)]
	if i := bytes.IndexAny(text, ends); i >= 0 {
		return i
	}
	return len(text)
}
