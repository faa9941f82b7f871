//go:build testbed

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"jobrace/contrib/testbed"
)

// lastRelease is the commit that users upgrade from.
const lastRelease = "05119f1"

var (
	namedRelease = os.Getenv("JOBRACE_UPGRADE_FROM")
	oldRelease   = cmp.Or(namedRelease, lastRelease)
)

// buildOldRelease returns the old release's installed tree.
var buildOldRelease = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "old")
	source := filepath.Join(dir, "source")
	const unpack = `set -o pipefail; mkdir -p "$1" && git -C ../.. archive "$0" | tar -x -C "$1"`
	if output, err := exec.Command("bash", "-c", unpack, oldRelease, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpacking %s: %w: %s", oldRelease, err, output)
	}
	return testbed.InstallFrom(source, dir)
})

// requireOldRelease starts the old release's build, which goes on while the test waits for a bed. If git's history
// lacks the release the test is skipped, unless the user named it or CI has a whole history.
func requireOldRelease(t *testing.T) {
	t.Helper()
	if exec.Command("git", "cat-file", "-e", oldRelease+"^{commit}").Run() == nil {
		// The error is kept for oldTree.
		go func() { _, _ = buildOldRelease() }()
		return
	}
	problem := "this tree's history lacks the release " + oldRelease
	shallow, _ := exec.Command("git", "rev-parse", "--is-shallow-repository").Output()
	if namedRelease != "" || (os.Getenv("CI") != "" && string(shallow) == "false\n") {
		t.Fatal(problem)
	}
	if !testing.Verbose() {
		fmt.Fprintf(os.Stderr, "Skipped %s: %s\n", t.Name(), problem)
	}
	t.Skip(problem)
}

func (u *user) oldTree() string {
	u.Helper()
	tree, err := buildOldRelease()
	if err != nil {
		u.Fatal(err)
	}
	return tree
}

func (u *user) newTree() string { return filepath.Join(u.Share, filepath.Base(prefix)) }

// ownTree is the host's name for an installation that only this test's user has.
func (u *user) ownTree() string { return filepath.Join(u.Share, "rw", u.name, "jobrace") }

// copyOwn copies a file or folder of an installed tree into the user's own.
func (u *user) copyOwn(tree, name string) {
	u.Helper()
	from, to := filepath.Join(tree, name), filepath.Join(u.ownTree(), name)
	copying := exec.Command("cp", "--archive", "--remove-destination", "--no-target-directory", from, to)
	if output, err := copying.CombinedOutput(); err != nil {
		u.Fatalf("%v: %s", err, output)
	}
}

// switchTo makes a copy of an installed tree the one that all her commands use.
func (u *user) switchTo(tree string) {
	u.Helper()
	u.copyOwn(tree, ".")
	u.prefix = u.shared("jobrace")
}

func TestJobsThatTheLastReleaseParkedEndRightly(t *testing.T) {
	requireOldRelease(t)
	u := newUser(t, threeSites)
	u.copyOwn(u.oldTree(), ".")
	upgradable := "PATH=" + u.shared("jobrace/bin") + ":$PATH; "
	submit := func(args string) string { return strings.TrimSpace(u.run(upgradable + "sbatch --parsable " + args)) }
	u.admin("busy", "alpha", "gamma")
	body := u.noteRun() + "((SLURM_ARRAY_TASK_ID == 3)) || " + u.awaitRelease() +
		"echo made >result.$JOBRACE_ID; exit $1\n"
	u.write("job.sh", "#!/bin/bash\n"+body)
	u.write("het.sh", heterogeneous+body)
	good, bad, het := submit("job.sh 0"), submit("job.sh 3"), submit("het.sh 0")
	u.awaitRuns(het, 1)
	array := submit("-a 1-3 job.sh 0")
	away, held := submit("--race=gamma job.sh 0"), submit("--race=gamma --hold job.sh 0")
	onBeta := []string{good, bad, het, array + "_1", array + "_2", array + "_3"}
	for _, id := range onBeta {
		u.awaitRuns(id, 1)
	}
	u.await("the array's anchor", func() bool {
		return u.try("ls $XDG_STATE_HOME/jobrace/*/races/*/ | grep -x tasks").Status == 0
	})
	u.run(upgradable + "jobrace agent stop")
	// Only the heterogeneous job's components and the user's own are held.
	u.expect("/usr/bin/squeue -hr -o %Q | grep -cx 0", "3\n")

	u.copyOwn(u.newTree(), ".")
	u.run(upgradable + "jobrace agent start")
	u.awaitOutput("/usr/bin/squeue -hr -O DelayBoot,PriorityLong | sort | uniq -c | awk '{print $1, $2, $3}'",
		"1 0:00 0\n8 300-00:00:00 0\n")
	u.run(lateDependent + "late ok afterok:" + strings.Join([]string{good, het, array, away}, ":") +
		"; late notok afternotok:" + good + "; late handler afternotok:" + bad)
	u.admin("free", "alpha", "gamma")
	u.release()
	u.awaitOutput("squeue -h -o '%i %r'; echo ran.*", held+" JobHeldUser\nran.handler ran.ok\n")
	u.expectRuns(held)
	u.run("scontrol release " + held)
	for id, state := range map[string]string{
		good:  "completed",
		bad:   "failed",
		het:   "completed",
		array: "completed",
		held:  "completed",
	} {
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
	requireOldRelease(t)
	u := newUser(t, threeSites)
	u.copyOwn(u.oldTree(), ".")
	upgradable := "PATH=" + u.shared("jobrace/bin") + ":$PATH; "
	submit := func(options string) string {
		return strings.TrimSpace(u.run(upgradable + "sbatch --parsable " + options + " job.sh"))
	}
	u.admin("busy", "alpha", "gamma")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+
		`echo "hello from $(hostname)"; echo made >result.$JOBRACE_ID`+"\n")
	running := submit("--race=alpha,beta")
	u.awaitRuns(running, 1)
	u.admin("busy", "beta")
	first, second, atHome := submit("--race=alpha,gamma"), submit("--race=alpha,beta"), submit("")
	dependent := submit("--race=beta -d afterok:" + running)
	u.awaitSibling(first, "gamma", "pending", "")
	u.awaitSibling(second, "beta", "pending", "")
	u.awaitSibling(atHome, "gamma", "pending", "")

	// The old agent goes on at first, with the new backend in place of one that has died.
	if _, err := testbed.Install(filepath.Dir(u.ownTree())); err != nil {
		t.Fatal(err)
	}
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

// viaAlpha makes alpha a laptop's home.
const viaAlpha = `head_start: 0s
clusters:
  alpha: {scheduler: slurm, ssh: alpha}
  beta: {scheduler: slurm, ssh: beta}
`

func TestJobsThatTheLastReleaseSentToARemoteHomeFinish(t *testing.T) {
	requireOldRelease(t)
	u := newUserOn(t, "laptop", viaAlpha)
	u.switchTo(u.oldTree())
	u.admin("busy", "alpha")
	u.write("input", "from the laptop\n")
	const body = `echo "hello from $(hostname)"; cp input result.$1` + "\n"
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+body)
	onPeer := u.sbatch("job.sh beta")
	u.awaitRuns(onPeer, 1)
	u.admin("busy", "beta")
	atHome := u.sbatch("job.sh alpha")
	u.awaitSibling(atHome, "beta", "pending", "")

	u.run("jobrace agent stop")
	u.switchTo(u.newTree())
	u.run("jobrace agent start")
	u.admin("free", "alpha")
	u.awaitRuns(atHome, 1)
	u.release()
	for id, site := range map[string]string{onPeer: "beta", atHome: "alpha"} {
		if s := u.awaitState(id, "completed"); s.Winner != site {
			t.Errorf("job %s ran on %s, and its status is %+v", id, site, s)
		}
		u.expect("cat slurm-"+id+".out result."+site, "hello from "+site+"\nfrom the laptop\n")
	}
	u.awaitEmpty()
	u.awaitSettled()
	u.expectRuns(onPeer, "beta")
	u.expectRuns(atHome, "alpha")
}

// Without its manifest, a file that was deleted from the listed folder would stay on the peer, and one that was edited
// would keep the peer out. The old mirror of the project is left as it is, and its environment still serves.
func TestTheMirrorsOfTheLastReleaseCarryOn(t *testing.T) {
	requireOldRelease(t)
	for site, federation := range map[string]string{"alpha": alphaAndBeta, "laptop": viaAlpha} {
		t.Run(site, func(t *testing.T) {
			u := newUserOn(t, site, "")
			listed := "~/" + u.name + ".listed"
			u.configure("send: [" + listed + "]\n" + federation)
			u.switchTo(u.oldTree())
			u.admin("busy", "alpha")
			u.write("job.sh",
				"#!/bin/bash\n"+u.noteRun()+"{ grep -h . "+listed+
					"/* theirs; .venv/bin/python -V | cut -c -6; } >seen\n")
			u.run("mkdir " + listed + "; for name in theirs " + listed +
				"/{deleted,ours,same}; do echo old >$name; done")
			u.run("jobrace sync; jobrace agent stop")
			if sent := u.on("beta", "cd "+listed+"; echo *"); sent != "deleted ours same\n" {
				t.Fatalf("the old release sent %q", sent)
			}
			for _, at := range []string{"alpha", "beta"} {
				u.on(at, "python3 -m venv --without-pip "+u.name+"/.venv")
			}

			u.switchTo(u.newTree())
			u.run("rm " + listed + "/deleted; echo edited at home >" + listed + "/ours")
			u.on("beta", "echo edited on beta >"+u.name+"/theirs")
			id := u.sbatch("job.sh")
			u.awaitState(id, "completed")
			u.expectRuns(id, "beta")
			u.expect("cat seen; ssh beta cat "+u.name+"/theirs", "edited at home\nold\nold\nPython\nedited on beta\n")
		})
	}
}

func TestTheLastReleasesBackendsStillWork(t *testing.T) {
	requireOldRelease(t)
	const backends = "libexec/jobrace/jobrace-backend-"
	for peer, site := range map[string]string{"beta": "beta", "box": "laptop"} {
		t.Run(peer, func(t *testing.T) {
			u := newUser(t, alphaAndBeta+"  box: {scheduler: host, ssh: laptop, slots: 4}\n")
			u.switchTo(u.newTree())
			u.copyOwn(u.oldTree(), backends+"slurm")
			u.copyOwn(u.oldTree(), backends+"host")
			u.admin("busy", "alpha")
			const body = `echo "hello from $(hostname)"; echo made >result.$1; exit $1` + "\n"
			u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+body)
			u.write("next.sh", "#!/bin/bash\n"+u.noteRun()+"cat result.0\n")
			u.writeTask("echo $SLURM_ARRAY_TASK_ID")
			race := "--race=alpha," + peer
			good, bad := u.sbatch(race+" job.sh 0"), u.sbatch(race+" job.sh 3")
			next := u.sbatch(race + " -d afterok:" + good + " next.sh")
			never := u.sbatch(race + " --kill-on-invalid-dep=yes -d afterok:" + bad + " next.sh")
			array := u.sbatch(race + " --array=1-3 -o out.%a task.sh")
			u.awaitRuns(good, 1)
			u.awaitRuns(bad, 1)
			programs := u.run("for pid in $(pgrep -P " + u.agentPID() + " jobrace-backend); " +
				"do readlink /proc/$pid/exe; done")
			wanted := []string{"slurm"}
			if peer == "box" {
				wanted = append(wanted, "host")
			}
			for _, name := range wanted {
				if !strings.Contains(programs, u.shared("jobrace/"+backends+name)+"\n") {
					t.Fatalf("the agent runs %q, and not the old %s backend", programs, name)
				}
			}
			u.expectRuns(next)

			u.release()
			for _, id := range []string{good, next, array} {
				u.awaitState(id, "completed")
			}
			if s := u.awaitState(bad, "failed"); s.ExitCode == nil || *s.ExitCode != 3 {
				t.Errorf("job %s exited with 3, and its status is %+v", bad, s)
			}
			u.expect("cat slurm-"+good+".out slurm-"+next+".out result.3", "hello from "+site+"\nmade\nmade\n")
			u.expect("cat out.?", "1\n2\n3\n")
			u.awaitEmpty()
			for _, id := range []string{good, bad, next} {
				u.expectRuns(id, site)
			}
			u.expectRuns(never)
			u.expectEachOnce(array, "1-3", site)
		})
	}
}
