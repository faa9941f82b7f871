package mirror

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestIgnoreFilesLeaveOutWhatGitWould(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs git")
	}
	tree := files{}
	for _, folder := range []string{"", "a/", "a/b/", "b/", "b/a/b/", "c.log/"} {
		for _, name := range []string{"x", "x.log", "ab", "#h", "!n", "s ", "[z]"} {
			tree[folder+name] = ""
		}
	}
	p := newPair(t, tree)
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = p.Home, []string{"HOME=" + p.set.UserHome}
		output, err := cmd.Output()
		p.check(err)
		return string(output)
	}
	git("init", "--quiet")
	parts := []string{
		"a", "b", "x", "*", "**", "*.log", "?", "a*", "[a-b]", "[!a]*",
		"[[:alpha:]]b", `\#h`, "#h", `\!n`, `s\ `, "s ", `\[z]`, "[z", "***",
	}
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	lines := func() (text string) {
		for range 1 + random.IntN(4) {
			text += pick("", "", "!") + pick("", "", "/") + pick("", "", pick(parts...)+"/") +
				pick(parts...) + pick("", "", "/") + pick("\n", "\r\n")
		}
		return text
	}
	for range 150 {
		ignores := files{IgnoreFile: lines(), "a/" + IgnoreFile: lines()}
		p.write(p.Home, ignores)
		want := strings.FieldsFunc(git("ls-files", "-z", "--others", "--exclude-per-directory="+IgnoreFile),
			func(r rune) bool {
				return r == 0
			})
		delta, err := p.set.Preview(t.Context(), p.peer, p.Folder, Limits{})
		p.check(err)
		got := slices.DeleteFunc(delta.Copy, func(name string) bool { return delta.home[name].Kind == kindFolder })
		if diff := cmp.Diff(strings.Join(want, "\n"), strings.Join(got, "\n")); diff != "" {
			t.Fatalf("%q (-git +ours):\n%s", ignores, diff)
		}
	}
}

func TestIgnoringAFileDoesNotDeleteItThere(t *testing.T) {
	p := newPair(t, files{"data/x": "1"})
	p.send()
	p.write(p.Home, files{IgnoreFile: "data\n"})
	p.send()
	p.expect(p.There, files{"data/x": "1", IgnoreFile: "data\n"})
}

func TestOnlyItsOwnNameTakesInWhatIsLeftOutByDefault(t *testing.T) {
	p := newPair(t, files{
		IgnoreFile: "!*\n!sub/.git\n!.env\n", ".git/x": "", "sub/.git/x": "", ".env": "API_KEY=made-up-1",
	})
	p.send()
	p.expect(p.There, files{IgnoreFile: "!*\n!sub/.git\n!.env\n", "sub/.git/x": ""})
}

func FuzzIgnore(f *testing.F) {
	f.Add("a/**/[!b-c]\\ \n!*.x/", "a/d ")
	f.Fuzz(func(t *testing.T, text, name string) {
		if p := lastMatch(parseIgnore(text+"\n!*"), name, false); p == nil || !p.includes {
			t.Errorf("%q is ignored in spite of a last line that takes in all", name)
		}
	})
}
