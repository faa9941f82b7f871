//go:build testbed

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// retry returns the new job's id.
func (u *user) retry(command string) string {
	u.Helper()
	r := u.try(command)
	match := regexp.MustCompile(`^Submit[^*]* (\d+)\.?\n$`).FindStringSubmatch(r.Stdout)
	if match == nil || r.Status != 0 || r.Stderr != "" {
		u.Fatalf("%s: %s", command, r)
	}
	return match[1]
}

func TestFailedTasksAreSubmittedAgainWithTheirScriptAndVariables(t *testing.T) {
	const token = "Zq81mVx0Lk2PwT7rB4nC9sYd"
	u := newUser(t, strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, allow: [MY_API_TOKEN]", 1))
	u.admin("busy", "alpha", "beta")
	u.write("job.sh", `#!/bin/bash
#SBATCH --array=1-3 --mem=10
[[ $SLURM_ARRAY_TASK_ID == 1 || -e mended ]] || exit 3
echo "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT $1 $LR ${#MY_API_TOKEN} $(umask) $SLURM_JOB_NAME $(hostname)" >>done
`)
	id := u.retry("umask 027; LR=0.1 MY_API_TOKEN=" + token + " sbatch job.sh 'a b'")
	u.expectRefusal("jobrace retry "+id, "has not ended")
	u.admin("free", "beta")
	u.awaitState(id, "failed")
	u.awaitSettled()
	u.expect("grep -rl "+token+" $XDG_STATE_HOME; touch mended; echo exit 9 >job.sh", "")
	u.expectRefusal("jobrace retry --failed "+id, "may use MY_API_TOKEN")
	u.expectRefusal("MY_API_TOKEN=new jobrace retry --on bet "+id, "beta")
	u.admin("free", "alpha")
	again := u.retry("cd /; LR=9 MY_API_TOKEN=new jobrace retry --failed --on alpha " + id)
	u.awaitOutput("sort done", "1/3 a b 0.1 24 0027 job.sh beta\n"+
		"2/3 a b 0.1 3 0027 job.sh alpha\n3/3 a b 0.1 3 0027 job.sh alpha\n")
	u.awaitOutput("sacct -nXP -o JobID -j "+again, again+"_2\n"+again+"_3\n")
}

func TestAJobThatAsksIsRunAgainAtHomeAndItsDependentsGoByThat(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n#SBATCH --mem=10\n"+
		`echo "$1$SLURM_ARRAY_TASK_ID $(hostname)" | tee -a `+u.shared("ledger")+"; [ $(hostname) = alpha ]\n")
	// The peer is given a rest once these three have failed there.
	u.run("sed '2a #JOBRACE retry' job.sh >asks.sh")
	asks, tasks := u.sbatch("asks.sh asks"), u.sbatch("--race-retry --array=1 job.sh task")
	u.sbatch("--no-race -d afterok:" + asks + ":" + tasks + " --wrap 'echo ok >>after'")
	u.sbatch("--no-race -d afternotok:" + asks + " --kill-on-invalid-dep=yes --wrap 'echo notok >>after'")
	u.run("(sbatch --wait --race-retry job.sh waits; echo $? >waited) >/dev/null 2>&1 &")
	u.await("the first run of the job that is waited for", func() bool { return len(u.runs("waits")) > 0 })
	u.awaitSibling(asks, "beta", "failed", "")
	u.awaitSibling(tasks+"_1", "beta", "failed", "")
	u.killAgent()
	u.run("jobrace status")
	u.admin("free", "alpha")
	u.awaitOutput("cat after", "ok\n")
	s := u.awaitState(asks, "completed")
	if s.Winner != "alpha" || !strings.Contains(s.Reason, "failed on beta (exit status 1)") {
		t.Errorf("%+v", s)
	}
	u.awaitState(tasks, "completed")
	u.awaitOutput("cat waited", "0\n")
	u.expectRuns("waits", "beta", "alpha")
	plain := u.sbatch("--race=beta job.sh plain")
	u.awaitState(plain, "failed")
	u.awaitEmpty("alpha", "beta")
	u.expectRuns("plain", "beta")
	u.expectRuns("asks", "beta", "alpha")
	u.expectRuns("task1", "beta", "alpha")
	u.expect("cat after slurm-"+asks+".out; find $XDG_STATE_HOME -path '*/replaced/*/slurm-"+asks+".out' | xargs cat",
		"ok\nasks alpha\nasks beta\n")
	u.awaitOutput("sacct -nXP -o State -j "+asks, "COMPLETED\n")

	// A dependency that has been met is dropped.
	dependent := u.sbatch("-d afterany:" + plain + " --race=alpha job.sh dependent")
	u.awaitState(dependent, "completed")
	u.awaitState(u.retry("jobrace retry "+dependent), "completed")
	u.expectRuns("dependent", "alpha", "alpha")
}

func TestCondorJobsAreTriedAgainByHandAndAtHome(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	u.admin("busy", "delta")
	u.script(`echo "$1 $LR $OWN $(hostname)"; train() { timeout 0.3 tail -f /dev/null; }
[ $1 != 'wait' ] || for _ in {1..9999}; do echo 1 >>curve; [ ! -e STOP ] || break; train; done
[[ $1 == good || $(hostname) == delta ]]`)
	u.write("job.sub", racing+`getenv = LR
environment = "OWN='$(Process) $(DOLLAR)(x)'"
output = out.$(Process)
race_clusters = delta, gamma
arguments = $(how)
race_retry = $(asks)
queue how, asks from (
  good false
  bad false
  wait true
)
`)
	cluster := u.retry("LR=0.1 condor_submit job.sub")
	waits := cluster + ".2"
	u.awaitOutput("jobrace pull "+waits+" curve >/dev/null 2>&1; head -n 1 curve", "1\n")
	u.run("touch STOP; jobrace push " + waits + " STOP")
	u.awaitSibling(waits, "gamma", "failed", "")
	u.awaitState(cluster+".0", "completed")
	u.awaitState(cluster+".1", "failed")
	u.admin("free", "delta")
	u.awaitState(waits, "completed")
	u.expectRuns(waits, "gamma", "delta")
	u.expect(ends, "0 value 0\n1 value 1\n2 value 0\n")
	again := u.retry("LR=9 jobrace retry --failed --on delta " + cluster)
	u.expectEqual("the outputs", u.condorWait("log "+again, "cat out.{0,1,2}"),
		"good 0.1 0 $(x) gamma\nbad 0.1 1 $(x) delta\nwait 0.1 2 $(x) delta\n")
	u.expectRuns(again+".0", "delta")
	u.expectRuns(again + ".1")

	// Only the schedd's history knows the jobs of a large cluster. All but two of these are removed unrun.
	u.admin("busy", "delta")
	u.script(u.awaitRelease() + `cat in; echo "$1 $(hostname)"; [ $(hostname) = delta ]`)
	u.run("echo input >in")
	large := u.condorSubmit(racing + `race_clusters = delta, epsilon
arguments = $(Process)$(DOLLAR)(x)
output = big.$(Process)
transfer_input_files = in
periodic_hold = NumJobStarts > 5
hold = $(Process) < 19
queue 21
`)
	u.awaitState(large+".19", "running")
	u.expectRefusal("jobrace pull "+large+".19", "comes back only when it ends")
	u.expectRefusal("jobrace push "+large+".19 STOP", "comes back only when it ends")
	u.release()
	u.awaitState(large+".19", "failed")
	u.awaitState(large+".20", "failed")
	u.run("condor_rm " + large)
	u.awaitState(large, "failed")
	u.admin("free", "delta")
	again = u.retry("jobrace retry --failed --on delta " + large)
	u.expectEqual("the outputs", u.condorWait("log "+again, "cat big.{19,20}"),
		"input\n19$(x) delta\ninput\n20$(x) delta\n")
}
