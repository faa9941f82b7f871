//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// expectListed checks the paths that a race has recorded as its own, with ~ for the home folder and P for the project.
func (u *user) expectListed(id, want string) {
	u.Helper()
	const program = `import json, sys; r = json.load(sys.stdin); print(*r.get("send", []), "|", *r.get("fetch", []))`
	u.expect("python3 -c '"+program+"' <$XDG_STATE_HOME/jobrace/*/races/"+id+`-*/record.json | `+
		`sed "s,$PWD,P,g; s,$HOME,~,g"`, want+"\n")
}

// warnedSbatch returns the id of a job that is submitted with one warning.
func (u *user) warnedSbatch(args, warning string) string {
	u.Helper()
	r := u.try("sbatch --parsable " + args)
	if r.Status != 0 || strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, warning) {
		u.Fatalf("sbatch %s: %s; want the warning %q", args, r, warning)
	}
	return strings.TrimSpace(r.Stdout)
}

func TestAProjectsFileRunsNothingUntilItIsTrusted(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+"echo \"set up: $MARK\"\n")
	u.write(".jobrace.yaml", "clusters:\n  beta:\n    setup: export MARK=yes\n    check: touch "+u.shared("ran")+"\n")
	const cause = ".jobrace.yaml:3: the file sets setup for beta, and is not trusted"
	untrusted := u.warnedSbatch("job.sh", cause)
	u.awaitSibling(untrusted, "beta", "skipped", cause)
	u.expectExplanation("job.sh", "beta stays out: ", cause)
	u.expect("test ! -e "+u.shared("ran"), "")

	u.run("remedy=$(jobrace explain job.sh | grep -o 'jobrace trust [^`]*'); cd /; $remedy")
	trusted := u.sbatch("job.sh")
	u.awaitState(trusted, "completed")
	u.expectRuns(trusted, "beta")
	u.expect("cat slurm-"+trusted+".out "+u.shared("ran"), "set up: yes\n")

	u.run("echo 'fetch: out' >>.jobrace.yaml")
	changed := u.warnedSbatch("job.sh", "has changed since it was trusted")
	u.write(".jobrace.yaml", "\nsned: data\n")
	broken := u.warnedSbatch("job.sh", `.jobrace.yaml:2: unknown key "sned"; did you mean "send"?`)
	u.expectRefusal("jobrace trust", `unknown key "sned"`)
	u.write(".jobrace.yaml", "clusters: {beta: {disabled: true}}\n")
	u.expectExplanation("job.sh", "beta stays out: disabled in .jobrace.yaml")
	u.admin("free", "alpha")
	for _, id := range []string{untrusted, changed, broken} {
		u.awaitState(id, "completed")
		u.expectRuns(id, "alpha")
	}
}

func TestAJobsPathsJoinItsProjects(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.write(".jobrace.yaml", "send: data\nfetch: out\n")
	u.write("job.sh", "#!/bin/bash\n#JOBRACE send 'a b' ~/c\n#JOBRACE fetch $RUNS/d\ntrue\n")
	id := strings.TrimSpace(u.run("mkdir sub; RUNS=/runs sbatch --parsable -H -D sub job.sh"))
	u.expectListed(id, "~/c P/data P/sub/a b | P/out /runs/d")
	u.warnedSbatch("-H job.sh", "$RUNS is not set")
}

func TestAPoolsJobListsItsPaths(t *testing.T) {
	u := newPoolUser(t, "delta", onDelta+gammaEntry)
	const held = racing + "hold = true\n"
	id := u.condorSubmit(held + "race_send = \"a b, ~/c\"\nrace_fetch = out/$(name)\nqueue name in (x, y)\n")
	u.expectListed(id+".1", "~/c P/a b | P/out/y")
	u.expectListed(u.condorSubmit(held+"queue\n")+".0", "|")
	u.write("job.sub", held+"race_send = \"a\", \"b\"\nqueue\n")
	u.expectRefusal("condor_submit job.sub", "job.sub, line 5: race_send")
}

func TestAPoolOverSSHGetsAJobsPaths(t *testing.T) {
	u := newPoolUser(t, "laptop", "clusters:\n  delta: {scheduler: htcondor, ssh: delta}\n")
	u.run(`mkdir "$PWD-in" "$PWD-out"; echo sent >"$PWD-in/x"`)
	u.script(`mkdir -p "$PWD-out"; cp "$PWD-in/x" "$PWD-out/y"`)
	id := u.condorSubmit(racing + "should_transfer_files = NO\n" +
		"race_send = ../" + u.name + "-in\nrace_fetch = ../" + u.name + "-out\nqueue\n")
	u.awaitState(id+".0", "completed")
	u.expect(`cat "$PWD-out/y"`, "sent\n")
}
