//go:build testbed

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"jobrace/contrib/testbed"
)

// lastRelease is the commit that users upgrade from.
const lastRelease = "05119f1"

// oldSource returns the source of the release that JOBRACE_UPGRADE_FROM names, or of the last.
// A tree without that history skips the test.
func oldSource(t *testing.T) string {
	dir, named := t.TempDir(), os.Getenv("JOBRACE_UPGRADE_FROM")
	release := cmp.Or(named, lastRelease)
	unpack := exec.Command("bash", "-o", "pipefail", "-c", `git -C ../.. archive "$0" | tar -x -C "$1"`, release, dir)
	if output, err := unpack.CombinedOutput(); err != nil && named != "" {
		t.Fatalf("%v: %s", err, output)
	} else if err != nil {
		t.Skipf("this tree's history lacks the release %s: %s", release, output)
	}
	return dir
}

// installOwn puts a release where only this test's user looks for it.
func (u *user) installOwn(source string) {
	u.Helper()
	if _, err := testbed.InstallFrom(source, u.Share+"/rw/"+u.name); err != nil {
		u.Fatal(err)
	}
}

func TestJobsThatTheLastReleaseParkedEndRightly(t *testing.T) {
	source := oldSource(t)
	u := newUser(t, threeSites)
	u.installOwn(source)
	upgradable := "PATH=" + u.shared("jobrace/bin") + ":$PATH; "
	submit := func(args string) string { return strings.TrimSpace(u.run(upgradable + "sbatch --parsable " + args)) }
	u.admin("busy", "alpha", "gamma")
	body := u.noteRun() + "((SLURM_ARRAY_TASK_ID == 3)) || " + u.awaitRelease() + "echo made >result.$JOBRACE_ID; exit $1\n"
	u.write("job.sh", "#!/bin/bash\n"+body)
	u.write("het.sh", heterogeneous+body)
	good, bad, het, array := submit("job.sh 0"), submit("job.sh 3"), submit("het.sh 0"), submit("-a 1-3 job.sh 0")
	away, held := submit("--race=gamma job.sh 0"), submit("--race=gamma --hold job.sh 0")
	onBeta := []string{good, bad, het, array + "_1", array + "_2", array + "_3"}
	for _, id := range onBeta {
		u.awaitRuns(id, 1)
	}
	u.await("the array's anchor", func() bool { return u.try("ls $XDG_STATE_HOME/jobrace/*/races/*/ | grep -x tasks").Status == 0 })
	u.run(upgradable + "jobrace agent stop")
	// Only the heterogeneous job's components and the user's own are held.
	u.expect("/usr/bin/squeue -hr -o %Q | grep -cx 0", "3\n")

	u.installOwn("../..")
	u.run(upgradable + "jobrace agent start")
	u.awaitOutput("/usr/bin/squeue -hr -O DelayBoot,PriorityLong | sort | uniq -c | awk '{print $1, $2, $3}'", "1 0:00 0\n8 300-00:00:00 0\n")
	u.run(lateDependent + "late ok afterok:" + strings.Join([]string{good, het, array, away}, ":") +
		"; late notok afternotok:" + good + "; late handler afternotok:" + bad)
	u.admin("free", "alpha", "gamma")
	u.release()
	u.awaitOutput("squeue -h -o '%i %r'; echo ran.*", held+" JobHeldUser\nran.handler ran.ok\n")
	u.expectRuns(held)
	u.run("scontrol release " + held)
	for id, state := range map[string]string{good: "completed", bad: "failed", het: "completed", array: "completed", held: "completed"} {
		u.awaitState(id, state)
	}
	for site, ids := range map[string][]string{"beta": onBeta, "gamma": {away, held}} {
		for _, id := range ids {
			u.expectRuns(id, site)
			u.expect("cat result."+id, "made\n")
		}
	}
	u.awaitEmpty()
}

func TestAnUpgradeLosesNoRace(t *testing.T) {
	source := oldSource(t)
	u := newUser(t, threeSites)
	u.installOwn(source)
	upgradable := "PATH=" + u.shared("jobrace/bin") + ":$PATH; "
	submit := func(options string) string {
		return strings.TrimSpace(u.run(upgradable + "sbatch --parsable " + options + " job.sh"))
	}
	u.admin("busy", "alpha", "gamma")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+`echo "hello from $(hostname)"; echo made >result.$JOBRACE_ID`+"\n")
	running := submit("--race=alpha,beta")
	u.awaitRuns(running, 1)
	u.admin("busy", "beta")
	first, second, atHome, dependent := submit("--race=alpha,gamma"), submit("--race=alpha,beta"), submit(""), submit("--race=beta -d afterok:"+running)
	u.awaitSibling(first, "gamma", "pending", "")
	u.awaitSibling(second, "beta", "pending", "")
	u.awaitSibling(atHome, "gamma", "pending", "")

	// The old agent goes on at first, with the new backend in place of one that has died.
	u.installOwn("../..")
	u.run("kill -9 $(pgrep -P " + u.agentPID() + " jobrace-backend); /usr/bin/scontrol hold " + atHome)
	u.admin("free", "gamma")
	u.awaitRuns(first, 1)
	u.run(upgradable + "jobrace agent stop; jobrace agent start")
	u.admin("free", "beta")
	u.awaitRuns(second, 1)
	u.release()
	for id, site := range map[string]string{running: "beta", first: "gamma", second: "beta", dependent: "beta"} {
		u.awaitState(id, "completed")
		u.expectRuns(id, site)
		u.expect("cat slurm-"+id+".out result."+id, "hello from "+site+"\nmade\n")
	}
	u.admin("busy", "beta", "gamma")
	u.admin("free", "alpha")
	u.run("scontrol release " + atHome)
	u.awaitState(atHome, "completed")
	u.expectRuns(atHome, "alpha")
	u.awaitEmpty()
}
