package sbatch

import (
	"errors"
	"fmt"
	"strings"

	"jobrace/shared/job"
)

// Directives are what a script's comment lines say.
type Directives struct {
	// Components holds the #SBATCH options on each side of every hetjob line.
	Components []job.Options
	// Race is job.Off if any line opts out, and otherwise the text of the header's last #JOBRACE line of clusters.
	Race string
	// Retries says that the header has the line #JOBRACE retry.
	Retries bool
	// Foreign holds the options of the #BSUB lines, or if there are none, of the #PBS lines.
	// ForeignUnknown is why they could not be read.
	Foreign        job.Options
	ForeignUnknown error
	// Unknown is the first reason why the rest may have been misread.
	Unknown error

	// bytesRead and wordsRead count the directives' text against its limits.
	bytesRead, wordsRead int
}

// ParseDirectives reads a script's header: the lines before the first that is neither blank nor a comment.
func ParseDirectives(script []byte) Directives {
	var d Directives
	words, pbs, lsf := [][]string{nil}, [][]string{nil}, [][]string{nil}
	inHeader, hasLSF, commands := true, false, 0
	for line := range strings.Lines(string(script)) {
		trimmed := strings.TrimSpace(line)
		switch {
		case commands > foreignReach && (strings.HasPrefix(line, "#BSUB") || strings.HasPrefix(line, "#PBS")):
		case strings.HasPrefix(line, "#BSUB"):
			lsf = d.addLine(lsf, line[len("#BSUB"):])
			hasLSF = true
		case strings.HasPrefix(line, "#PBS"):
			pbs = d.addLine(pbs, line[len("#PBS"):])
		case trimmed != "" && trimmed[0] != '#':
			inHeader = false
		case !inHeader:
		case strings.HasPrefix(line, "#JOBRACE ") || strings.HasPrefix(line, "#JOBRACE\t"):
			text, _, _ := strings.Cut(line[len("#JOBRACE"):], "#")
			if strings.EqualFold(strings.TrimSpace(text), "retry") {
				d.Retries = true
			} else if key, _ := listingLine(line); key == "" {
				d.Race = strings.TrimSpace(text)
			}
		case strings.HasPrefix(line, "#SBATCH"):
			words = d.addLine(words, line[len("#SBATCH"):])
		case strings.HasPrefix(line, "#SLURM"):
			words = d.addLine(words, line[len("#SLURM"):])
		}
		if line[0] != '#' {
			commands++
		}
		if commands > foreignReach && !inHeader {
			break
		}
	}
	if optsOut(string(script)) {
		d.Race = job.Off
	}
	d.Foreign, d.ForeignUnknown = foreignOptions("#PBS", pbs[0])
	if hasLSF {
		d.Foreign, d.ForeignUnknown = foreignOptions("#BSUB", lsf[0])
	}
	for _, component := range words {
		line := ParseArgs(component)
		switch {
		case line.Unknown != nil:
			d.fail(line.Unknown)
		case len(line.Operands) > 0:
			d.fail(fmt.Errorf("the directive %q is not an option", line.Operands[0]))
		}
		d.Components = append(d.Components, line.Components[0])
	}
	return d
}

// foreignReach is how many lines, other than comments, sbatch reads past in search of #PBS and #BSUB.
const foreignReach = 100

func (d *Directives) addLine(words [][]string, rest string) [][]string {
	d.bytesRead += len(rest)
	if d.bytesRead > maxDirectiveBytes {
		d.fail(fmt.Errorf("the script has more than %d MiB of directives", maxDirectiveBytes>>20))
		return words
	}
	if startsWithSeparator(rest) && len(words) <= maxComponents {
		return append(words, nil)
	}
	for !startsWithSeparator(rest) {
		word, after, err := nextWord(rest)
		switch {
		case err != nil:
			d.fail(err)
			return words
		case word == "":
			return words
		case d.wordsRead == maxDirectiveWords:
			d.fail(fmt.Errorf("the script has more than %d words of directives", maxDirectiveWords))
			return words
		}
		d.wordsRead++
		words[len(words)-1] = append(words[len(words)-1], word)
		rest = after
	}
	return words
}

// startsWithSeparator looks for the unquoted word that ends a line, and as a line's first begins a component.
func startsWithSeparator(text string) bool {
	text = strings.TrimLeft(text, spaces)
	word := text
	if end := strings.IndexAny(text, spaces); end >= 0 {
		word = text[:end]
	}
	return strings.EqualFold(word, "hetjob") || strings.EqualFold(word, "packjob")
}

const spaces = " \t\n\v\f\r"

func (d *Directives) fail(err error) {
	if d.Unknown == nil {
		d.Unknown = err
	}
}

// nextWord splits as sbatch does, which is not as a shell does: a backslash escapes even inside single
// quotes, and an unquoted # ends the line even inside a word. An empty word ends the line too.
func nextWord(line string) (word, rest string, err error) {
	line = strings.TrimLeft(line, spaces)
	var out []byte
	var quote byte
	escaped := false
	for i := range len(line) {
		switch c := line[i]; {
		case quote == 0 && strings.IndexByte(spaces, c) >= 0 && (!escaped || c != ' '):
			return string(out), line[i:], nil
		case escaped:
			out, escaped = append(out, c), false
		case c == '\\':
			escaped = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == '#':
			return string(out), "", nil
		default:
			out = append(out, c)
		}
	}
	if quote != 0 {
		return "", "", errors.New("a directive has an unmatched quote")
	}
	return string(out), "", nil
}
