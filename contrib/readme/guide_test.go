package readme

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// guideSteps returns the steps of each page, by its name.
func guideSteps(t *testing.T) map[string][]Step {
	pages, err := os.ReadDir(GuideFolder)
	if err != nil || len(pages) == 0 {
		t.Fatal(pages, err)
	}
	steps := map[string][]Step{}
	for _, page := range pages {
		steps[page.Name()] = Guide(t, page.Name())
	}
	return steps
}

func TestEveryStepOfTheGuideIsTakenOnTheTestbed(t *testing.T) {
	files, _ := filepath.Glob("../e2e/*_test.go")
	var tests string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		tests += string(text)
	}
	isRead := func(part string) bool { return strings.Contains(tests, `readme.Guide(t, "`+part+`")`) }
	for page, steps := range guideSteps(t) {
		for _, step := range steps {
			if !isRead(page) && !isRead(page+"#"+step.Section) {
				t.Errorf("no test in contrib/e2e takes %q of %s#%s", step.File+step.Command, page, step.Section)
			}
		}
	}
}

func TestTheReadmesFirstRaceIsTheGuides(t *testing.T) {
	steps := Guide(t, "first-race.md")
	for _, command := range append(Commands(t, "tar -x"), Commands(t, "jobrace init")...) {
		i := slices.IndexFunc(steps, func(s Step) bool { return strings.HasPrefix(s.Command, command) })
		if i < 0 {
			t.Fatalf("the README's %q is not among the first race's next commands", command)
		}
		steps = steps[i+1:]
	}
}

func TestAPageGivesItsFilesAndCommandsInOrder(t *testing.T) {
	got, err := parse("# A\n\nSave `a` as `b.sh`:\n\n```bash\n# text\n```\n\n## B\n\nRun `b.sh`:\n\n" +
		"```console\n$ one\n$ two\nsaid\n...\n```\n")
	want := []Step{
		{Section: "A", File: "b.sh", Text: "# text\n"},
		{Section: "B", Command: "one"},
		{Section: "B", Command: "two", Text: "said\n...\n"},
	}
	if difference := cmp.Diff(want, got); err != nil || difference != "" {
		t.Error(err, difference)
	}
}

func TestCodeThatIsNoStepIsRefused(t *testing.T) {
	for _, page := range []string{
		"Type:\n\n```sh\nls\n```\n", "```console\nls\n```\n", "Type:\n\n    ls\n", "~~~\nls\n~~~\n",
	} {
		if steps, err := parse(page); err == nil {
			t.Errorf("%q gives %+v", page, steps)
		}
	}
}

func TestOutputIsComparedAsFarAsItIsShown(t *testing.T) {
	for _, c := range []struct {
		shown, output string
		numbers, want bool
	}{
		{"", "", true, true},
		{"", "a warning\n", true, false},
		{"a  1\nb\n", " a 1\n\nb", true, true},
		{"a\nb\n", "b\na\n", true, false},
		{"a\n", "a\nb\n", true, false},
		{"a.\n", "ab\n", true, false},
		{"a 1\n", "a 20\n", true, false},
		{"a 1\n", "a 20\n", false, true},
		{"a 1\n", "a -\n", false, false},
		{"a\n...\nd\n...\n", "a\nb\nc\nd\n", true, true},
		{"...\nd\n", "a\nbd\n", true, false},
		{"a ...\n", "a, and more\n", true, true},
		{"a ...\n", "a\nb\n", true, false},
	} {
		if got := Shows(c.shown, c.output, c.numbers); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
