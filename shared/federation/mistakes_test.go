package federation

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

func assertMistake(t *testing.T, text string, line int, cause string) {
	t.Helper()
	federation, err := Parse("f.yaml", []byte(text))
	if err == nil {
		t.Fatalf("accepted as %+v", federation)
	}
	if prefix := fmt.Sprintf("f.yaml:%d: ", line); !strings.HasPrefix(err.Error(), prefix) ||
		!strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q, want one line that starts %q and holds %q", err, prefix, cause)
	}
}

var mistakes = []struct {
	text  string
	line  int
	cause string
}{
	// Text and syntax.
	{"home: a\n# caf\xe9\n", 2, "not valid UTF-8"},
	{"home: a\n# \x00\n", 2, "NUL"},
	{"\xff\xfea\x00\n\x00b", 2, "middle of a UTF-16 character"},
	{withSettings(`setup: "a\0b"`), 4, "NUL"},
	{withSettings("setup: a\x1bb", "ssh: a"), 4, "control characters"},
	{"clusters:\n\ta:\n", 2, "tab"},
	{"```yaml\nclusters:\n```\n", 1, "Markdown fence"},
	{"# a\u00a0b\nhome:\u00a0a\n# c\nclusters:\n", 2, "no-break space"},
	{withSettings("setup: module\u00a0load x"), 4, "no-break space"},
	{slurmCluster + "\tssh: a\n", 4, "tab"},
	{slurmCluster + "    \tssh: a\n", 4, "tab"},
	{"home: a: b\n", 1, "invalid YAML: mapping values are not allowed"},
	{slurmCluster + "    ssh: a\n\n   poll: 5s\n    drop: mem\n", 6, "check the indentation"},
	{slurmCluster + "     ssh: a\n", 4, "check the indentation"},
	{withSettings("ssh:a", "poll: 5s"), 4, "a colon and a space"},
	{withSettings("options: [-a,", "  -b]", "drop: [mem", "poll: 5s"), 6, "close the bracket"},
	{"send: [/a\nfetch: /b\n", 1, "close the bracket"},
	{withSettings("paths: {/a: ${B}/c}"), 4, "${NAME}"},
	{withSettings(`setup: "echo`, "poll: 5s"), 4, "quote is not closed"},
	{withSettings("partitions: {*: batch}"), 4, "starts with *"},
	{withSettings("ssh: a", "options: *none", "poll: 5s"), 5, "unknown anchor 'none'"},
	{slurmCluster + "---\nhome: a\n", 4, "second YAML document"},
	{withSettings("check: ! test -e /full"), 4, "quote the value"},
	{withSettings("setup: !include x.sh"), 4, "quote the value"},
	{withSettings("check: [ -d /data ]"), 4, "quote the value of check"},
	{withSettings("setup:", "  - echo note: this"), 5, `quote text that holds ": "`},
	{"clusters: &all\n  <<: *all\n", 2, "its own anchor"},
	{withSettings("<<: defaults"), 4, "<< must be a mapping"},

	{"max_send: 1000\n", 1, "a size with a unit"},
	{"max_send: 0GiB\n", 1, "a size between"},

	// Keys.
	{"cluster:\n", 1, `unknown key "cluster"; did you mean "clusters"?`},
	{"head-start: 5s\n", 1, `did you mean "head_start"?`},
	{"colour: red\n", 1, "the keys here are home, head_start,"},
	{"clusters:\n  a:\n    schedular: slurm\n", 3, `unknown key "schedular" in cluster "a"; did you mean "scheduler"?`},
	{withSettings("account: lab"), 4, "the keys here are scheduler, ssh,"},
	{withSettings(`"a\nb": c`), 4, `unknown key "a\nb"`},
	{"poll: 5s\n", 1, `"poll" belongs inside a cluster`},
	{"max_queue: 5\n", 1, `did you mean "max_queued"? That belongs inside a cluster`},
	{withSettings("head_start: 5s"), 4, `"head_start" belongs at the top level`},
	{withSettings("headstart: 5s"), 4, `did you mean "head_start"? That belongs at the top level`},
	{slurmCluster + "  head_start: 5s\n", 4, `"head_start" belongs at the top level`},
	{slurmCluster + "  env: {A: b}\n", 4, `"env" belongs inside a cluster`},
	{"clusters:\nb: {scheduler: slurm}\n", 2, `a cluster belongs under "clusters"`},
	{withSettings("b: {scheduler: slurm}"), 4, "indent it less"},
	{slurmCluster + "clusters:\n", 4, `duplicate key "clusters"; the first is on line 1`},
	{slurmCluster + "  'a': {scheduler: host}\n", 4, `duplicate key "a"; the first is on line 2`},
	{withSettings("env: {A: 1, A: 2}"), 4, `duplicate key "A"`},
	{withSettings("env: {[A]: 1}"), 4, "a key must be text"},
	{withSettings(`gpus: {"": a}`), 4, "gpus has an empty key"},

	// Types and ranges.
	{"hello\n", 1, `the file must be a mapping with the key "clusters", not "hello"`},
	{"clusters:\n  - a\n", 2, "clusters must be a mapping from each cluster's name to its settings, not a list"},
	{"clusters:\n  a: slurm\n", 2, `cluster "a" must be a mapping such as {scheduler: slurm}, not "slurm"`},
	{"clusters:\n  a:\n  b: {scheduler: host}\n", 2, `cluster "a" needs a "scheduler"`},
	{"clusters:\n  a:\n    ssh: a\n", 2, `cluster "a" needs a "scheduler"`},
	{"clusters:\n  a:\n    scheduler:\n\n    ssh: a\n", 3, "scheduler needs a value"},
	{"head_start: 5\n", 1, `head_start needs a unit; did you mean "5s"?`},
	{"head_start: 5m3\n", 1, "must be a duration"},
	{"head_start: [5s]\n", 1, "must be a duration such as 30s, 5m or 1h30m, not a list"},
	{"head_start:\n", 1, "not empty"},
	{"head_start: -1s\n", 1, "at least 0s"},
	{"gate_timeout: 999ms\n", 1, "at least 1s"},
	{"placeholder: 1\n", 1, "true or false"},
	{withSettings("poll: 0"), 4, "at least 1s"},
	{withSettings("max_queued: 0"), 4, "at least 1"},
	{withSettings("max_queued: 2.5"), 4, "whole number"},
	{withSettings("ssh: [a]"), 4, "ssh must be text, not a list"},
	{withSettings("partitions: [a]"), 4, "partitions must be a mapping"},
	{withSettings("partitions: {a: }"), 4, `"a" in partitions needs a value`},
	{withSettings("env: {A: [1]}"), 4, `"A" in env must be text`},
	{"clusters: {a: {scheduler: host, slots: -1}}", 1, "at least 1"},
	{withSettings("slots: 2"), 4, "slots does not apply to a slurm cluster"},
	{"clusters: {a: {slots: 2, scheduler: htcondor}}", 1, "slots does not apply"},

	// Names, paths and options.
	{withSettings("allow: [~/p/.env]"), 4, "list a file in the top level's send"},
	{"home: alhpa\nclusters: {alpha: {scheduler: slurm}}", 1, `not among the clusters; did you mean "alpha"?`},
	{"home: a\n", 1, "not among the clusters"},
	{"clusters: {a/b: {scheduler: slurm}}", 1, `cluster name "a/b" must`},
	{"clusters: {..: {scheduler: slurm}}", 1, `cluster name ".." must`},
	{"clusters: {'a,b': {scheduler: slurm}}", 1, `cluster name "a,b" must`},
	{"clusters: {off: {scheduler: slurm}}", 1, `cannot be named "off"`},
	{"clusters: {a: {scheduler: bin/x}}", 1, `scheduler "bin/x" must`},
	{withSettings("ssh: -v"), 4, "ssh must be a host"},
	{withSettings("ssh: a -p 22"), 4, "ssh must be a host"},
	{withSettings("ssh:"), 4, "ssh needs a value"},
	{withSettings("env: {1A: b}"), 4, "not a variable's name"},
	{"send:\n  - /a\n  - data\n", 3, `an item of send must be a path that starts with / or ~, not "data"`},
	{"fetch: $SCRATCH\n", 1, "starts with / or ~"},
	{withSettings("paths: {$A: /b}"), 4, "a key of paths must start with / or ~"},
	{withSettings("paths: {/a: b}"), 4, "starts with /, ~ or $"},
	{withSettings("software: on"), 4, "off, or a path that starts with"},
	{withSettings("prepare_inputs: [~/uv.lock]"), 4, "a path from the job's working folder"},
	{withSettings("spool: tmp"), 4, "starts with /, ~ or $"},
	{withSettings("options: account=lab"), 4, `option "account=lab" must start with "-"`},
	{withSettings("options: [-p, gpu, long]"), 4, `option "long" must start with "-"`},
	{withSettings("options: [--mail-type=END,FAIL]"), 4, "quote an option that holds a comma"},
	{withSettings("options: [[-p]]"), 4, "an item of options must be text"},
	{withSettings("options: ['']"), 4, "needs a value"},
	{withSettings("variants: [-p, gpu]"), 4, `option "gpu" must start with "-"`},
	{withSettings("variants:", "  - [-a]", "  -"), 6, "a variant is empty"},
	{"clusters: {a: {options: [x], scheduler: host}}", 1, `option "x" must start with "-"`},
	{withSettings("drop: --mem=4G"), 4, "one option's name"},
	{withSettings("drop: ['--']"), 4, "one option's name"},
}

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	for _, m := range mistakes {
		t.Run(m.cause, func(t *testing.T) { assertMistake(t, m.text, m.line, m.cause) })
	}
}

func TestAliasExpansionIsBounded(t *testing.T) {
	text := "clusters: {c0: &c0 {scheduler: host}"
	for i := 1; i <= 10; i++ {
		text += fmt.Sprintf(", c%d: &c%[1]d {<<: [%s]}", i, strings.Repeat(fmt.Sprintf("*c%d,", i-1), 20))
	}
	assertMistake(t, text+"}", 1, "too large once its aliases are expanded")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(mustRead(f, everyKeyFile)))
	f.Add([]byte(mustRead(f, exampleFile)))
	for _, m := range mistakes {
		f.Add([]byte(m.text))
	}
	oneLine := regexp.MustCompile(`\Af\.yaml:[1-9][0-9]*: [^\r\n\x00]+\z`)
	f.Fuzz(func(t *testing.T, data []byte) {
		federation, err := Parse("f.yaml", data)
		if err != nil {
			if federation != nil || !oneLine.MatchString(err.Error()) {
				t.Fatalf("got %+v with error %q", federation, err)
			}
			return
		}
		if federation.HeadStart < 0 || federation.GateTimeout < time.Second {
			t.Errorf("accepted %+v", federation)
		}
		seen := make(map[string]bool)
		for _, c := range federation.Clusters {
			if seen[c.Name] || !isSafeName(c.Name) || !isSafeName(c.Scheduler) || strings.HasPrefix(c.SSH, "-") ||
				c.MaxQueued < 1 || c.Slots < 1 || c.Poll < time.Second || !startsWithAny(c.Spool, "/~$") {
				t.Errorf("accepted %+v", c)
			}
			seen[c.Name] = true
		}
		// Race records store the federation as JSON.
		stored, err := json.Marshal(federation)
		if err != nil {
			t.Fatal(err)
		}
		restored := new(Federation)
		if err := json.Unmarshal(stored, restored); err != nil {
			t.Fatal(err)
		}
		assertEqual(t, federation, restored)
	})
}
