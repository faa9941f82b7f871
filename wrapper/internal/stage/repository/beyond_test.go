package repository

import (
	"errors"
	"testing"
)

func TestBeyondPassesWhatIsAnswered(t *testing.T) {
	codes := []string{
		`echo "git commit: $(git rev-parse --short=8 HEAD 2>/dev/null || echo none)"`,
		`echo "commit $(git -C "$DIR" log -n 1 --pretty=format:"%h %s")" > run.txt`,
		"git --no-pager diff HEAD -- src > changes.patch\r\ngit diff-index --quiet HEAD -- || exit 1\r\n",
		"v=`git describe --tags` # not git pull", "git show -s --format=%ci HEAD", "git config --get remote.origin.url",
		"git rev-parse \\\n  --abbrev-ref @{u}", "git status -uno --porcelain=v1 | wc -l",
		`subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=here).decode("ascii")`,
		"run(\n  [\n    'git',\n    'log',\n    '-1',\n  ],\n  check=True)",
		`os.system("cd src && git diff", cwd="x")`, `system2("git", c("rev-parse", "HEAD"), stdout = TRUE)`,
		`check_output("git rev-parse HEAD".split())`, "import git\nsha = git.Repo('.').git.rev_parse('HEAD')",
	}
	for _, question := range questions {
		codes = append(codes, "git "+question)
	}
	for _, code := range codes {
		if got := Beyond(code); got != "" {
			t.Errorf("%s: %q is beyond", code, got)
		}
		if Hinders(errors.New("broken"), code) == nil {
			t.Errorf("%s: git is not seen", code)
		}
	}
}

func TestSpeakingOfGitIsNoUseOfIt(t *testing.T) {
	for _, code := range []string{
		"module load git python", "command -v git >/dev/null", "pip install git+https://example.org/x.git",
		`echo "run git pull first"`, `print("git commit", sha)`,
		`parser.add_argument("--sha", help="git commit to use")`,
		"git --version", "git clone https://example.org/x.git", "git = None", `meta = {"git": sha, "seed": 1}`,
		`keys = ["git", "seed"]`, `shutil.which("git")`, "digit add 1", "rsync --exclude .git add b",
	} {
		if Beyond(code) != "" || Hinders(errors.New("broken"), code) != nil {
			t.Errorf("%s counts as a use of git", code)
		}
	}
}

func TestBeyondNamesTheFirstCommandThatNeedsMore(t *testing.T) {
	for code, want := range map[string]string{
		"git status; git pull && git push":               "git pull",
		"if true; then /usr/bin/git checkout main; fi":   "git checkout main",
		`echo "n: $(git rev-list --count HEAD)"`:         "git rev-list --count",
		"echo \"n: `git log --oneline`\"":                "git log --oneline",
		"git -c a=b -C x commit -am 'done'":              "git commit -am",
		"git log -1 -- train.py":                         "git log -1",
		"git log -10":                                    "git log -10",
		"git log -n 10":                                  "git log -n",
		"git log -1 --stat":                              "git log -1",
		"git show HEAD":                                  "git show HEAD",
		"git diff main":                                  "git diff main",
		"git diff HEAD~1":                                "git diff HEAD~1",
		"git rev-parse HEAD^":                            "git rev-parse HEAD^",
		"git describe --match 'v*'":                      "git describe --match",
		"git status --ignored":                           "git status --ignored",
		"git ls-files -o":                                "git ls-files -o",
		"git branch new":                                 "git branch new",
		"git tag run-$ID":                                "git tag run-$ID",
		"git config user.name Ada":                       "git config user.name",
		"git clone . $TMPDIR/x":                          "git clone .",
		"git st":                                         "git st",
		`git "$@"`:                                       "git $@",
		"srun -n1 git stash":                             "git stash",
		`bash -c 'git fetch'`:                            "git fetch",
		`print(check_output(["git", "log"]))`:            "git log",
		`cmd = ["git", "add", name]`:                     "git add $name",
		`subprocess.run(["git", *args])`:                 "git $*args",
		`cmd = ["git"] + args`:                           "git $more",
		`os.system("git " + what)`:                       "git $more",
		`system2("git", "pull --rebase")`:                "git pull --rebase",
		"import git\nfor c in repo.iter_commits(): pass": "git log",
		"git push https://ada:tulip@example.org/p":       "git push https://example.org/p",
	} {
		if got := Beyond(code); got != want {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}
