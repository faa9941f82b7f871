//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// These are faults that users of similar tools have reported. docs/faults.md lists them all.

func (u *user) awaitShared(name string) {
	u.Helper()
	u.await(name, func() bool { return u.try("test -e "+u.shared(name)).Status == 0 })
}

func TestCase1ASlowClusterHoldsUpNobody(t *testing.T) {
	u := newUser(t, threeSites+"  box: {scheduler: host, ssh: laptop}\n")
	u.admin("busy", "alpha", "beta", "gamma")
	u.wrap("laptop", "tar", u.awaitRelease()+`exec $real "$@"`)
	u.wrap("gamma", "sbatch", "touch "+u.shared("in-flight")+"\n"+u.awaitRelease()+`exec $real "$@"`)
	id := u.sbatch("job.sh")
	u.awaitShared("in-flight")
	u.admin("free", "beta")
	u.awaitState(id, "completed")

	u.release()
	if late := u.awaitSibling(id, "gamma", "cancelled", "beta started first"); late.JobID == "" {
		t.Errorf("gamma's id was not collected: %+v", late)
	}
	u.awaitEmpty()
	u.expectRuns(id, "beta")
}

func TestCase2EmptyAndUnknownStatesAreNoEnd(t *testing.T) {
	u := newUser(t, strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, poll: 1s", 1))
	u.admin("busy", "alpha")
	u.wrap("beta", "squeue", fmt.Sprintf(`state=$(cat %s); echo "$state" >>%s
[ "$state" = empty ] || $real "$@" | sed -E "s/COMPLETED|RUNNING/$state/"`, u.shared("state"), u.shared("asked")))
	u.run("echo CONFIGURING >" + u.shared("state"))
	id := u.sbatch("job.sh")
	u.awaitState(id, "running")
	for _, state := range []string{"CONFIGURING", "COMPLETING", "INVENTED", "empty"} {
		u.run("echo " + state + " >" + u.shared("new") + "; mv " + u.shared("new") + " " + u.shared("state"))
		u.await("two queries", func() bool { return strings.Count(u.sharedFile("asked"), state) >= 2 })
		if s := u.statuses(id)[0]; s.State != "running" {
			t.Errorf("after %s: %+v", state, s)
		}
	}
	u.run("echo OUT_OF_ME+ >" + u.shared("state"))
	if s := u.awaitState(id, "failed"); s.Reason != "OUT_OF_MEMORY" {
		t.Errorf("status %+v", s)
	}
}

func TestCase3TheShimNeverCallsItself(t *testing.T) {
	// One file serves both machines, and jobrace is first on beta's PATH with that file too.
	u := newUser(t, "head_start: 0s\nclusters:\n  beta: {scheduler: slurm, ssh: beta}\n"+
		"  alpha: {scheduler: slurm, ssh: alpha}\n")
	profile := fmt.Sprintf("export PATH=%s/bin:$PATH JOBRACE_CONFIG=%s\n", prefix, u.shared("federation.yaml"))
	u.must(u.Do(profile, "root", "beta", "cat >/etc/profile.d/jobrace.sh"))
	defer u.Do("", "root", "beta", "rm /etc/profile.d/jobrace.sh")
	u.admin("busy", "alpha")
	u.wrap("beta", "sbatch", "echo beta >>"+u.shared("calls")+`; exec $real "$@"`)
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+"env | grep -c ^JOBRACE=; :")
	// Sites' wrappers find the next sbatch in all these ways.
	for _, next := range []string{
		`exec $real "$@"`,
		`exec sbatch "$@"`,
		`PATH=${PATH/\/usr\/local\/bin:}; sbatch "$@"`,
		`exec python3 -c 'import subprocess, sys; sys.exit(subprocess.call(["sbatch"] + sys.argv[1:]))' "$@"`,
	} {
		u.wrap("alpha", "sbatch", "echo alpha >>"+u.shared("calls")+"; "+next)
		u.run(": >" + u.shared("calls"))
		id := u.sbatch("job.sh")
		u.awaitState(id, "completed")
		u.expectRuns(id, "beta")
		u.expect("cat slurm-"+id+".out "+u.shared("calls"), "0\nalpha\nbeta\n")
	}
	if races := u.statuses(); len(races) != 4 {
		t.Errorf("four jobs left %d races", len(races))
	}
}

func TestCase4AHangingSbatchIsReportedAndItsLateJobNeverRuns(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha")
	// The controller takes the request only at the release, when the command has long been given up.
	u.wrap("gamma", "sbatch", fmt.Sprintf(`cp "${@: -1}" %[1]s; touch %[2]s
setsid -f bash -c '%[3]s"$@" >%[4]s' late $real --output=/dev/null %[1]s >/dev/null 2>&1
sleep 600`, u.shared("gate"), u.shared("in-flight"), u.awaitRelease(), u.shared("accepted")))
	u.admin("busy", "beta")
	id := u.sbatch("job.sh")
	u.awaitShared("in-flight")
	u.admin("free", "beta")
	if s := u.awaitState(id, "completed"); s.on("gamma").State != "submitting" {
		t.Errorf("the job waited for gamma: %+v", s)
	}
	u.awaitSibling(id, "gamma", "skipped", "sbatch: timed out")
	u.release()
	u.await("the late job", func() bool { return u.sharedFile("accepted") != "" })
	u.awaitEmpty()
	u.expectRuns(id, "beta")
}

func TestCase5SiteLimitsOnFoldersAndOptions(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.wrap("beta", "sbatch", `[[ $PWD != /u/* ]] || { echo "sbatch: error: do not submit from home" >&2; exit 1; }
[[ $* != *--mem* ]] || { echo "sbatch: error: --mem is not allowed here" >&2; exit 1; }
exec $real "$@"`)
	scratch := "ssh: beta, paths: {~: /tmp/scratch}"
	for _, c := range [][2]string{{"ssh: beta", "do not submit from home"}, {scratch, "--mem is not allowed here"}} {
		u.configure(strings.Replace(alphaAndBeta, "ssh: beta", c[0], 1))
		id := u.sbatch("--mem=1G job.sh")
		u.awaitSibling(id, "beta", "skipped", c[1])
		u.expect("/usr/bin/squeue -h -o %T -j "+id, "PENDING\n")
	}
	u.configure(strings.Replace(alphaAndBeta, "ssh: beta", scratch+", drop: [mem]", 1))
	id := u.sbatch("--mem=1G job.sh")
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out", "hello from beta\n")
}

func TestCase6QuotingAndLoginOnlyVariables(t *testing.T) {
	u := newUser(t, `head_start: 0s
clusters:
  alpha: {scheduler: slurm}
  beta: {scheduler: slurm, ssh: beta, paths: {~: $SCRATCH/logs}}
  gamma: {scheduler: slurm, ssh: gamma, paths: {~: $SCRATCH/logs}}
`)
	u.must(u.Do("export SCRATCH=/tmp/scratch\n", "root", "gamma", "cat >/etc/profile.d/scratch.sh"))
	defer u.Do("", "root", "gamma", "rm /etc/profile.d/scratch.sh")
	u.admin("busy", "alpha", "gamma")
	u.write("job.sh",
		"#!/bin/bash\n"+`printf '[%s]' "$(ls -d /tmp/scratch/logs/${PWD##*/})" "${PWD::13}" "$SLURM_JOB_NAME" "$@"`)
	id := u.sbatch(`-J 'a "b" $(c)!' job.sh "" "a b" "it's" '$HOME' '!x' $'new\nline'`)
	u.awaitSibling(id, "beta", "skipped", "$SCRATCH is not set there")
	u.admin("free", "gamma")
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out",
		"[/tmp/scratch/logs/"+u.name+`][/tmp/scratch/][a "b" $(c)!][][a b][it's][$HOME][!x][new`+"\nline]")
}

func TestCase7AMissingOutputFolderIsMadeOrThatSiblingLoses(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "gamma")
	u.run("jobrace sync beta")
	u.on("beta", "touch "+u.name+"/logs")
	id := u.sbatch("-o logs/%j/out job.sh")
	u.awaitSibling(id, "beta", "skipped", "cannot write output")
	u.awaitSibling(id, "gamma", "pending", "")
	u.admin("free", "gamma")
	u.awaitState(id, "completed")
	u.expect("cat logs/"+id+"/out", "hello from gamma\n")
}

func TestCase9TwoClustersShareOneHome(t *testing.T) {
	u := newUser(t, "")
	both := fmt.Sprintf("paths: {~: %s}, spool: %s", u.shared("home"), u.shared("home/.jobrace"))
	u.configure(strings.NewReplacer(
		"ssh: beta", "ssh: beta, "+both,
		"ssh: gamma", "ssh: gamma, "+both,
	).Replace(threeSites))
	u.admin("busy", "alpha", "beta", "gamma")
	// The loser's cancel fails, so that it starts late, while the winner is writing.
	u.wrap("gamma", "scancel", "exit 1")
	u.run("mkdir data; for i in $(seq 300); do head -c 9000 /dev/urandom >data/$i; done; sha256sum data/* >sums")
	u.write("job.sh", "#!/bin/bash\nsha256sum --quiet -c sums && echo intact\n"+u.noteRun()+u.awaitRelease()+
		"echo finished")
	id := u.sbatch("-o result.log job.sh")
	u.awaitSibling(id, "beta", "pending", "")
	u.awaitSibling(id, "gamma", "pending", "")
	u.admin("free", "beta")
	u.await("the script", func() bool { return len(u.runs(id)) > 0 })
	u.admin("free", "gamma")
	u.awaitEmpty("gamma")
	u.release()
	u.awaitState(id, "completed")
	u.expect("cat result.log", "intact\nfinished\n")
	u.expectRuns(id, "beta")
}

func TestCase9APeerSharesHomesFolder(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	id := strings.TrimSpace(u.run("cp job.sh " + u.shared("") + "; cd " + u.shared("") + "; " +
		"sbatch --parsable -o result.log job.sh"))
	u.awaitState(id, "completed")
	u.expect("cat "+u.shared("result.log"), "hello from beta\n")
	u.on("beta", "test ! -e .jobrace/work"+u.shared(""))
}

func TestCase10ALostReplyIsLookedUpAndTwinsRunOnce(t *testing.T) {
	t.Parallel()
	for name, wrapper := range map[string]string{
		"lost": `$real "$@" >/dev/null; ` +
			`echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1`,
		"lost twins":      `$real "$@" >/dev/null; $real "$@" >/dev/null; exit 255`,
		"unnoticed twins": `$real "$@" >/dev/null; $real "$@"`,
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, alphaAndBeta)
			u.admin("busy", "alpha", "beta")
			u.wrap("beta", "sbatch", "echo call >>"+u.shared("calls")+"; "+wrapper)
			id := u.sbatch("job.sh")
			u.awaitSibling(id, "beta", "pending", "")
			u.admin("free", "beta")
			u.awaitState(id, "completed")
			u.awaitEmpty()
			u.expectRuns(id, "beta")
			u.expect("cat "+u.shared("calls")+" slurm-"+id+".out", "call\nhello from beta\n")
		})
	}
}

func TestCase11EveryShapeOfReplyGivesTheId(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	for _, shape := range []string{"$id", "$id;beta", "Submitted batch job $id on cluster beta"} {
		u.wrap("beta", "sbatch", `id=$($real --parsable "$@"); echo $id >`+u.shared("id")+`
printf 'You have used 1234 of 5000 hours\n2026\n'; echo "`+shape+`"; echo "Charged to project 77"`)
		// user.sbatch insists on the exact reply and an empty standard error.
		if got := u.awaitSibling(u.sbatch("job.sh"), "beta", "pending", ""); got.JobID+"\n" != u.sharedFile("id") {
			t.Errorf("from %q jobrace took %q, want %q", shape, got.JobID, u.sharedFile("id"))
		}
	}
	u.wrap("alpha", "sbatch", `echo 2026; $real "$@"; echo 77`)
	reply := strings.Split(u.run("sbatch job.sh"), "\n")
	u.awaitSibling(strings.TrimPrefix(reply[1], "Submitted batch job "), "beta", "pending", "")
}

func TestCase12ALostLinkIsNotALostJob(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta", "gamma")
	// The verdict is written, and the link is cut before anything more is heard.
	u.wrap("beta", "ln", `$real "$@"; [[ $* != *go:* ]] || { touch `+u.shared("granted")+"; sleep 600; }")
	u.wrap("beta", "readlink", `$real "$@" || exit; [[ $* != *verdict ]] || `+u.awaitRelease())
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "gamma", "pending", "")
	u.admin("free", "beta")
	u.awaitShared("granted")
	u.admin("cut", "beta")
	u.release()
	u.admin("free", "alpha", "gamma")
	u.await("beta unreachable", func() bool {
		return strings.Contains(u.statuses(id)[0].on("beta").Reason, "unreachable")
	})
	u.expectRuns(id, "beta")
	u.expect("/usr/bin/squeue -h -o %T -j "+id, "PENDING\n")

	u.admin("mend", "beta")
	u.awaitState(id, "completed")
	u.awaitEmpty()
	u.expectRuns(id, "beta")
	u.expect("cat slurm-"+id+".out", "hello from beta\n")
}

// beta's gate sees its verdict late, gamma's login node sees the start and the exit late, and a new
// agent sees no claim.
func TestCase13FilesThatShowLateMakeNoSecondWinnerAndNoFailure(t *testing.T) {
	u := newUser(t, threeSites)
	u.patience *= 4
	u.admin("busy", "alpha")
	const young = "-newermt '90 seconds ago'"
	u.wrap("beta", "readlink",
		`[[ $* != */verdict || -z $(find "${@: -1}" `+young+`) ]] || { sleep 1; exit 1; }; exec $real "$@"`)
	u.wrap("gamma", "find", `[[ $* != *'-type l -printf'* ]] || for word; do shift
[[ $word != -type ]] || set -- "$@" ! '(' '(' -name start -o -name 'exit.*' ')' `+young+` ')'
set -- "$@" "$word"; done; exec $real "$@"`)
	lateGrant, lateExit := u.sbatch("--race=alpha,beta job.sh"), u.sbatch("--race=alpha,gamma job.sh")
	u.awaitSibling(lateGrant, "alpha", "parked", "")
	u.awaitRuns(lateExit, 1)
	u.run(`jobrace agent stop; for claim in $XDG_STATE_HOME/jobrace/*/races/*/claim.1; do mv $claim $claim.hidden; ` +
		`done; jobrace agent start`)
	u.admin("free", "alpha")
	u.run("sleep 65")
	for _, s := range u.statuses() {
		if s.State != "pending" {
			t.Errorf("the links are still hidden, and the status is %+v", s)
		}
	}
	u.run(`sleep 25; for hidden in $XDG_STATE_HOME/jobrace/*/races/*/claim.1.hidden; ` +
		`do mv $hidden ${hidden%.hidden}; done`)
	for id, site := range map[string]string{lateGrant: "beta", lateExit: "gamma"} {
		u.awaitState(id, "completed")
		u.expectRuns(id, site)
		u.expect("cat slurm-"+id+".out", "hello from "+site+"\n")
	}
	u.awaitEmpty()
}
