package repository

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var token = "ghp_" + "Zq81mXv04TnLr7Kc5WbYd2HsJ9fPa3GuE6oi"

// questions are what a job may ask. Each must pass Beyond.
var questions = []string{
	"rev-parse HEAD", "rev-parse --short HEAD", "rev-parse --abbrev-ref HEAD", "rev-parse --show-toplevel",
	"describe --tags --always --dirty", "describe --long", "diff", "diff HEAD", "diff --cached",
	"status --porcelain", "status -sb", "status", "log -1", "log -1 --format=%H%d%P", "branch --show-current",
	"remote get-url origin", "tag", "ls-files",
}

// A twin is a repository at home, and a copy of its work tree with the abridged folder.
type twin struct {
	testing.TB
	top, root, to string
	// kept are the names that stay home.
	kept []string
}

func newTwin(t testing.TB, script string) *twin {
	top, err := filepath.EvalSymlinks(t.TempDir())
	w := &twin{TB: t, top: top, root: top + "/p", to: top + "/state/git"}
	w.must(err)
	t.Setenv("HOME", top)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	w.must(os.Mkdir(w.root, 0o755))
	w.must(os.WriteFile(top+"/.gitconfig",
		[]byte("[user]\nname=Ada\nemail=ada@example.org\n"+
			"[init]\ndefaultBranch=main\n[protocol]\nallow=always\n"), 0o644))
	w.sh(script)
	return w
}

// started is a repository with two commits and a tag.
const started = `git init -q $INIT; mkdir src; seq 50 >src/a.py; seq 5 30 >b.txt; echo c >'c d'; ln -s b.txt link
git add .; git commit -qm one; git tag -am first v1; echo 51 >>src/a.py; git commit -qam two
git remote add origin git@example.org:lab/p.git
`

func (w *twin) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *twin) sh(script string) string {
	w.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = w.root
	cmd.Env = append(os.Environ(), "TOKEN="+token)
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (w *twin) abridge() error {
	return Abridge(w.Context(), w.root, w.to, func(name string) bool { return !slices.Contains(w.kept, name) })
}

// copy makes the peer's tree. It fails the test if that changes anything at home.
func (w *twin) copy() (there string, gaps error) {
	w.Helper()
	there = w.top + "/state/peer"
	w.must(os.RemoveAll(there))
	before := stamps(w, w.top, w.top+"/state")
	var place func(root, to, there string)
	place = func(root, to, there string) {
		err := Abridge(w.Context(), root, to, func(name string) bool { return !slices.Contains(w.kept, name) })
		if _, isGaps := errors.AsType[Gaps](err); !isGaps {
			w.must(err)
		}
		gaps = errors.Join(gaps, err)
		w.sh(fmt.Sprintf("mkdir -p %q; tar -C %q -c --exclude=.git . | tar -C %[1]q -x; cp -a %[3]q %[1]q/.git",
			there, root, to))
		for _, name := range Nested(to) {
			place(root+"/"+name, to+"-"+name, there+"/"+name)
		}
	}
	place(w.root, w.to, there)
	for _, name := range w.kept {
		w.must(os.RemoveAll(there + "/" + name))
	}
	if after := stamps(w, w.top, w.top+"/state"); after != before {
		w.Fatalf("home has changed from\n%s\nto\n%s", before, after)
	}
	return there, gaps
}

// stamps lists the files under a folder with their times.
func stamps(w *twin, folder, except string) string {
	var text strings.Builder
	w.must(filepath.Walk(folder, func(name string, info fs.FileInfo, err error) error {
		if name == except {
			return filepath.SkipDir
		}
		if err == nil && !info.IsDir() {
			fmt.Fprintln(&text, name, info.Size(), info.ModTime().Format(time.RFC3339Nano))
		}
		return err
	}))
	return text.String()
}

func ask(dir, question string, env ...string) string {
	cmd := exec.Command("git", strings.Fields(question)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	return fmt.Sprint(strings.ReplaceAll(string(output), dir, "ROOT"), err)
}

// compare asks every question on both sides, except those that Hinders rules out, which must be the given ones.
// The user on the peer has other settings.
func (w *twin) compare(hindered ...string) (there string) {
	w.Helper()
	there, gaps := w.copy()
	w.must(os.WriteFile(w.top+"/state/.gitconfig", []byte("[core]\nautocrlf=true\n[diff]\nnoprefix\n"), 0o644))
	var ruledOut []string
	for _, question := range slices.Concat(questions, []string{"diff"}) {
		if Hinders(gaps, "git "+question) != nil {
			ruledOut = append(ruledOut, question)
			continue
		}
		// Without optional locks no answer is helped by an index that an earlier question has refreshed.
		got := ask(there, question, "HOME="+w.top+"/state", "GIT_OPTIONAL_LOCKS=0")
		if want := ask(w.root, question); got != want {
			w.Errorf("git %s says\n%s\nand at home\n%s", question, got, want)
		}
	}
	slices.Sort(ruledOut)
	slices.Sort(hindered)
	if !slices.Equal(slices.Compact(ruledOut), hindered) {
		w.Errorf("%v rules out %q, want %q", gaps, slices.Compact(ruledOut), hindered)
	}
	return there
}

// everythingIn returns all objects and files of the abridged folder.
func (w *twin) everythingIn() string {
	return w.sh("cd " + w.to + "; git --git-dir=. cat-file --batch-all-objects --batch; find . -type f | xargs cat")
}
