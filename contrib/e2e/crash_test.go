//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const controllerState = "/var/lib/slurm/slurmctld"

// saveController copies the controller's saved jobs, once they include the job with that name.
func (u *user) saveController(site, jobName string) {
	u.Helper()
	u.await("the controller's save", func() bool {
		const save = "grep -qa %s %s/job_state && rm -rf /tmp/saved && cp -a %[2]s /tmp/saved"
		return u.Do("", "root", site, fmt.Sprintf(save, jobName, controllerState)).Status == 0
	})
}

// crashController kills the controller, and starts it as if it had saved nothing since saveController.
func (u *user) crashController(site string) {
	u.Helper()
	u.root(site, fmt.Sprintf(`read -r pid <%[1]s/pid; kill -9 $pid; while kill -0 $pid; do sleep 0.05; done
cp -a /tmp/saved/. %[1]s; slurmctld`, controllerState))
	u.await("the controller", func() bool { return u.Do("", "root", site, "scontrol ping").Status == 0 })
	u.admin("busy", site)
}

func TestAParkingThatACrashUndoesIsRenewed(t *testing.T) {
	u := newUser(t, strings.Replace(alphaAndBeta, "{scheduler: slurm}", "{scheduler: slurm, poll: 2s}", 1))
	u.admin("busy", "alpha", "beta")
	// Unlike an administrator's `scontrol update`, this lasts through a restart.
	u.reconfigure("alpha", "s/^PartitionName=.*/& State=DOWN/")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id := u.sbatch("-J " + u.name + " job.sh")
	u.saveController("alpha", u.name)
	u.admin("free", "beta")
	u.await("the script", func() bool { return len(u.runs(id)) > 0 })
	u.run("jobrace agent stop")
	u.crashController("alpha")
	isParked := func() bool { return strings.HasPrefix(u.on("alpha", "squeue -h -o %S -j "+id), "2099") }
	if isParked() {
		t.Fatal("the crash did not undo the parking")
	}
	u.run("jobrace agent start")
	u.await("a new parking", isParked)
	u.admin("free", "alpha")
	u.release()
	u.awaitState(id, "completed")
	u.awaitEmpty()
	u.expectRuns(id, "beta")
}

func TestAPlaceholderThatStartsIsCancelledAndReported(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id := u.sbatch("job.sh")
	u.await("the script", func() bool { return len(u.runs(id)) > 0 })
	u.run("jobrace agent stop; " +
		"/usr/bin/scontrol update StartTime=now JobId=" + id + "; /usr/bin/scontrol release " + id)
	u.admin("free", "alpha")
	u.await("the second run", func() bool { return len(u.runs(id)) > 1 })
	u.run("jobrace agent start")
	u.awaitEmpty("alpha")
	u.release()
	s := u.awaitState(id, "completed")
	if s.Winner != "beta" || !strings.Contains(s.Reason, "alpha started the job too") {
		t.Errorf("status %+v", s)
	}
}

func TestAJobThatIsGivenAPlaceholdersIdIsLeftAlone(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.run("/usr/bin/sbatch --hold -J " + u.name + " job.sh")
	u.saveController("alpha", u.name)
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"exit 3")
	id := u.sbatch("job.sh")
	u.await("the script", func() bool { return len(u.runs(id)) > 0 })
	submitted := strings.TrimSpace(u.on("alpha", "SLURM_TIME_FORMAT=%s squeue -h -o %V -j "+id))
	u.run("jobrace agent stop; until (($(date +%s) > " + submitted + ")); do sleep 0.1; done")
	u.crashController("alpha")
	u.expect("/usr/bin/sbatch --parsable -J other --wrap true", id+"\n")

	u.run("jobrace agent start")
	u.awaitSibling(id, "alpha", "unknown", "gave the id to another")
	u.release()
	u.awaitSettled()
	u.expect("/usr/bin/squeue -h -o '%j %T %S' -j "+id, "other PENDING N/A\n")
	u.expect("squeue -h -o '%j %T' -j "+id, "other PENDING\n")
	if s := u.statuses(id)[0]; s.State != "failed" || *s.ExitCode != 3 {
		t.Errorf("status %+v", s)
	}
}

func TestARaceEndsThoughThePeersSpoolIsGone(t *testing.T) {
	u := newUser(t, "")
	u.configure(strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, spool: /tmp/"+u.name+"/spool", 1))
	u.admin("busy", "alpha", "beta")
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "pending", "")
	u.on("beta", "rm -r /tmp/"+u.name)
	u.admin("free", "alpha")
	u.awaitEmpty()
	u.awaitSettled()
	u.expectRuns(id, "alpha")
}

func TestAJobThatIsGivenASiblingsIdIsNotCancelled(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.on("beta", "sbatch --hold -J "+u.name+" --wrap true")
	u.saveController("beta", u.name)
	single := u.sbatch("job.sh")
	sibling := u.awaitSibling(single, "beta", "pending", "").JobID
	array := u.sbatch("-a 1-2 job.sh")
	u.await("the array's window", func() bool { return len(u.queue("beta")) == 4 })
	// A frozen agent asks nothing between the crash and its cancels.
	agent := u.agentPID()
	u.run("kill -STOP " + agent)
	u.crashController("beta")
	if id := u.on("beta", "sbatch --parsable -H -J other --wrap true"); id != sibling+"\n" {
		t.Errorf("the other job is %s, and the sibling was %s", id, sibling)
	}
	u.on("beta", "sbatch -H -J other -a 0-1 --wrap true")
	u.run("kill -CONT " + agent + "; jobrace cancel " + single + " " + array)
	u.awaitSettled()
	if others := u.on("beta", "squeue -hr -n other -o %T"); others != strings.Repeat("PENDING\n", 3) {
		t.Errorf("the other jobs are %q", others)
	}
}
