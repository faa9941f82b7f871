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

// firstRelease is the first commit on main that raced jobs.
const firstRelease = "c735324"

// oldSource returns the source of the release that JOBRACE_UPGRADE_FROM names, or of the first.
// In a tree without that history, this release is installed over itself.
func oldSource(t *testing.T) string {
	dir, named := t.TempDir(), os.Getenv("JOBRACE_UPGRADE_FROM")
	unpack := exec.Command("bash", "-o", "pipefail", "-c", `git -C ../.. archive "$0" | tar -x -C "$1"`, cmp.Or(named, firstRelease), dir)
	if output, err := unpack.CombinedOutput(); err != nil && named != "" {
		t.Fatalf("%v: %s", err, output)
	} else if err != nil {
		t.Logf("upgrading from this release itself: %s", output)
		return "../.."
	}
	return dir
}

func TestAnUpgradeLosesNoRace(t *testing.T) {
	u := newUser(t, threeSites)
	tree := u.Share + "/rw/" + u.name
	install := func(source string) {
		if _, err := testbed.InstallFrom(source, tree); err != nil {
			t.Fatal(err)
		}
	}
	install(oldSource(t))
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
	install("../..")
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
