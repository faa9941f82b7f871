package sbatch

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// maxListed bounds the paths of a script's send and fetch lines.
const maxListed = 1000

// Listed holds the paths of a script's #JOBRACE send and #JOBRACE fetch lines, as they were written.
type Listed struct {
	Send, Fetch []string
	// Mistake is about the first line that could not be read.
	Mistake error
}

// listedIn reads such lines anywhere in a script, since to miss one would lose files without a word.
func listedIn(script string) (l Listed) {
	number := 0
	for line := range strings.Lines(script) {
		number++
		key, rest := listingLine(line)
		if key == "" {
			continue
		}
		paths, err := splitPaths(rest, maxListed-len(l.Send)-len(l.Fetch))
		switch {
		case err != nil:
			l.Mistake = fmt.Errorf("line %d of the script, #JOBRACE %s: %w", number, key, err)
			return l
		case key == "send":
			l.Send = append(l.Send, paths...)
		default:
			l.Fetch = append(l.Fetch, paths...)
		}
	}
	return l
}

// listingLine returns "send" or "fetch" and what follows it, also for a near miss such as "# jobrace: --send=x".
// As with #SBATCH, a second # turns the line off.
func listingLine(line string) (key, rest string) {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || r == ':' || r == '=' }
	after := func(text, word string) (string, bool) {
		if len(text) < len(word) || !strings.EqualFold(text[:len(word)], word) {
			return "", false
		}
		rest := strings.TrimLeftFunc(text[len(word):], isSeparator)
		return rest, rest == "" || len(rest) < len(text)-len(word)
	}
	comment, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
	text, isOurs := after(strings.TrimSpace(comment), "jobrace")
	if !isComment || !isOurs {
		return "", ""
	}
	for _, key := range []string{"send", "fetch"} {
		if rest, found := after(strings.TrimPrefix(text, "--"), key); found {
			return key, rest
		}
	}
	return "", ""
}

// splitPaths takes the quoting of #SBATCH lines, and a comma after a path.
func splitPaths(text string, most int) (paths []string, err error) {
	for {
		var word string
		word, text, err = nextWord(text)
		switch {
		case err != nil:
			return nil, err
		case word == "" && strings.TrimSpace(text) != "", word == ",":
		case word == "" && paths == nil:
			return nil, errors.New("it names no path")
		case word == "":
			return paths, nil
		case len(paths) == most:
			return nil, fmt.Errorf("the script lists more than %d paths", maxListed)
		default:
			paths = append(paths, strings.TrimSuffix(word, ","))
		}
	}
}
