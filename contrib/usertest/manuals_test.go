package usertest

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEveryCommandHasExamplesAManPageAndARowInTheDocs(t *testing.T) {
	u := newUser(t, twoBoxes)
	docs, err := os.ReadFile("../../docs/commands.md")
	commands := regexp.MustCompile(`(?m)^[a-z]+`).FindAllString(u.run("jobrace __complete ''"), -1)
	if err != nil || len(commands) < 16 {
		t.Fatal(err, commands)
	}
	for _, name := range commands {
		if name == "help" || name == "completion" {
			continue
		}
		u.expect("jobrace "+name+" --help", "Examples:\n  jobrace "+name)
		u.expect(`cat "$(dirname "$(type -P jobrace)")/../share/man/man1/jobrace-`+name+`.1"`, ".SH EXAMPLE")
		if !strings.Contains(string(docs), "| `jobrace "+name) {
			t.Errorf("docs/commands.md has no row for %s", name)
		}
	}
	u.expect("jobrace --help", "--race-wait")
	u.expect("jobrace --version", "jobrace version ")
	u.expect("jobrace schema", `"gate_timeout"`)
}

func TestBashCompletesCommandsClustersAndJobs(t *testing.T) {
	u := newUser(t, twoBoxes)
	id := u.startOnPeer()
	for line, want := range map[string]string{
		"jobrace doc":       "doctor",
		"jobrace disable t": "there",
		"jobrace watch ":    id,
	} {
		// The first function is all that the script needs of the package bash-completion.
		got := u.run(`_get_comp_words_by_ref() {
  words=("${COMP_WORDS[@]}") cword=$COMP_CWORD cur=${COMP_WORDS[-1]} prev=${COMP_WORDS[-2]}
}
. "$(dirname "$(type -P jobrace)")/../share/bash-completion/completions/jobrace"
COMP_LINE='` + line + `'; read -ra COMP_WORDS <<<"$COMP_LINE"; [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE}; __start_jobrace; echo "${COMPREPLY[@]}"`)
		if got != want {
			t.Errorf("%q is completed with %q, want %q", line, got, want)
		}
	}
}

func TestTheCronLineAndTheUnitBringAKilledAgentBack(t *testing.T) {
	for file, pattern := range map[string]string{
		"crontab":         `(?m)^(?:\S*\*\S* ){5}(.*)$`,
		"jobrace.service": `(?m)^ExecStart=(.*)$`,
	} {
		t.Run(file, func(t *testing.T) {
			u := newUser(t, twoBoxes)
			text, err := os.ReadFile("../service/" + file)
			match := regexp.MustCompile(pattern).FindSubmatch(text)
			if match == nil {
				t.Fatal("no command in", file, err)
			}
			id := u.startOnPeer()
			// A login shell may put a scheduler on PATH that the test's own PATH lacks.
			u.write("home/.bash_profile", "PATH=/usr/bin:/bin")
			u.run(`mkdir -p ~/.local/bin; ln -s "$(type -P jobrace)" ~/.local/bin; kill -9 ` + agentPID)
			u.await("! jobrace agent status")
			service := u.run("touch $ROOT/release; " +
				strings.ReplaceAll(string(match[1]), "$$", "$") + " >/dev/null 2>&1 & echo $!")
			t.Cleanup(func() { u.try("grep -q keep /proc/" + service + "/cmdline && kill " + service) })
			u.await("grep -q done slurm-" + id + ".out")
		})
	}
}

func TestLoginMovesTheAgentToThisNode(t *testing.T) {
	u := newUser(t, twoBoxes)
	id := u.startOnPeer()
	u.leaveToAnotherNode()
	u.expect("jobrace agent status", "running on login2")
	u.run("jobrace login")
	u.awaitCompletion(id)
}

func TestMistakesInSettingUpAreNamed(t *testing.T) {
	u := newUser(t, twoBoxes)
	for command, want := range map[string]string{
		"jobrace login tehre":                            `did you mean "there"?`,
		"jobrace doctor nowhere":                         `no cluster "nowhere"`,
		"jobrace disable":                                "name the cluster to disable",
		"jobrace disable here":                           "here is home",
		"jobrace disable there --for 2":                  `such as 90m, 2h or 3d, and not "2"`,
		"jobrace disable there --for=-1h":                `and not "-1h"`,
		"jobrace stats --last 90d":                       "30 days only",
		"jobrace watch 77":                               "job 77 is not a race of yours",
		"jobrace watch --colour":                         "see `jobrace watch --help`",
		"jobrace init --print":                           "there was no answer; name the hosts",
		"echo 3 | jobrace init --print":                  "no host number 3",
		"jobrace init --print 'a;b'":                     "invalid host name",
		"JOBRACE_CONFIG= jobrace login":                  "`jobrace init` writes one",
		"JOBRACE_CONFIG= jobrace doctor":                 "run `jobrace init`",
		"JOBRACE_CONFIG=/etc/passwd jobrace doctor":      "/etc/passwd:1: ",
		"XDG_STATE_HOME=/dev/null/x jobrace doctor here": "set XDG_STATE_HOME",
	} {
		if r := u.try(command); r.status != 1 || !strings.Contains(r.stdout+r.stderr, want) {
			t.Errorf("%s: %+v; want %q", command, r, want)
		}
	}
	u.expect("ls $ROOT/state/jobrace/*/disabled", "No such file")
}
