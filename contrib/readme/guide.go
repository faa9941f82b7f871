package readme

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// GuideFolder holds the guide's pages, as seen from a test's folder in contrib.
const GuideFolder = "../../docs/guide/"

// A Step is one thing that the guide tells its reader to do: save a file, or type a command.
type Step struct {
	// Section is the heading that the step stands under.
	Section string
	// One of File and Command is set.
	File, Command string
	// Text is the file's content, or the output that is shown for the command.
	Text string
}

// Guide returns the steps of a page, such as "sweeps.md", or of a section, such as "engines.md#Cylc".
func Guide(t testing.TB, part string) []Step {
	t.Helper()
	page, section, _ := strings.Cut(part, "#")
	text, err := os.ReadFile(GuideFolder + page)
	if err != nil {
		t.Fatal(err)
	}
	all, err := parse(string(text))
	var steps []Step
	for _, step := range all {
		if section == "" || step.Section == section {
			steps = append(steps, step)
		}
	}
	if err != nil || steps == nil {
		t.Fatalf("%s gives no steps (%v)", part, err)
	}
	return steps
}

var (
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	fileName  = regexp.MustCompile("`([^`]+)`:\n\n$")
	otherCode = regexp.MustCompile(`(?m)^(~~~|    |\t|<pre)`)
)

// parse refuses any code block that is no step. A block is either a console session, or a file whose name ends
// the sentence before it.
func parse(page string) (steps []Step, err error) {
	var section, prose string
	for i, part := range strings.Split(page, "```") {
		if i%2 == 0 {
			if otherCode.MatchString(part) {
				return nil, fmt.Errorf("there is code without a fence in %q", part)
			}
			for _, match := range heading.FindAllStringSubmatch(part, -1) {
				section = match[1]
			}
			prose = part
			continue
		}
		language, body, _ := strings.Cut(part, "\n")
		if name := fileName.FindStringSubmatch(prose); name != nil && language != "console" {
			steps = append(steps, Step{Section: section, File: name[1], Text: body})
			continue
		}
		if language != "console" || !strings.HasPrefix(body, "$ ") {
			return nil, fmt.Errorf("this block is neither a console session nor a named file:\n%s", body)
		}
		for line := range strings.Lines(body) {
			if command, typed := strings.CutPrefix(line, "$ "); typed {
				steps = append(steps, Step{Section: section, Command: strings.TrimSpace(command)})
			} else {
				steps[len(steps)-1].Text += line
			}
		}
	}
	return steps, nil
}

// Shows tells whether a command's output is what the guide shows for it. A line "..." stands for any lines, and
// a line that ends in " ..." may go on. The width of spaces does not count, and empty lines do not.
// A run of digits stands for any other, unless numbers is true.
func Shows(shown, output string, numbers bool) bool {
	pattern := `\A`
	for _, line := range plainLines(shown) {
		start, cut := strings.CutSuffix(line, " ...")
		text := regexp.QuoteMeta(start)
		if !numbers {
			text = digits.ReplaceAllString(text, `\d+`)
		}
		switch {
		case line == "...":
			pattern += `(.*\n)*`
		case cut:
			pattern += text + `.*\n`
		default:
			pattern += text + `\n`
		}
	}
	lines := append(plainLines(output), "")
	return regexp.MustCompile(pattern + `\z`).MatchString(strings.Join(lines, "\n"))
}

var digits = regexp.MustCompile(`\d+`)

func plainLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}
