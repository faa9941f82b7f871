//go:build testbed

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// logCancelDelay reports how long after the script's first line a loser's controller was asked to cancel it.
func (u *user) logCancelDelay(loser sibling) {
	u.Helper()
	u.await("the script", func() bool { return u.sharedFile("ledger") != "" })
	u.Log("the loser was cancelled", u.root(loser.Cluster, fmt.Sprintf(`began=$(date -r %s +%%s%%3N)
cancelled=$(date +%%s%%3N -d "$(grep 'REQUEST_KILL_JOB JobId=%s ' /var/log/slurm/slurmctld.log |
  head -n 1 | cut -c 2-24)")
echo -n $((cancelled - began))`, u.shared("ledger"), loser.JobID)), "ms after the script began")
}

func TestAPeerWinsAndTheFilesComeHome(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta", "gamma")
	u.write("input", "3\n1\n2\n")
	u.write("job.sh", "#!/bin/bash\n#SBATCH -J sorter -t 5 -c 2\n"+u.noteRun()+u.awaitRelease()+
		fmt.Sprintf(`cd /home/ada/%s || exit
mkdir results; sort input >results/sorted
srun echo "${PWD#/u/ada/.jobrace/trees/*/} $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK" \
  "$JOBRACE_CLUSTER $LR $(env | grep -c hush)" >&2`, u.name))
	id := strings.TrimSpace(u.run("LR=0.1 MY_API_TOKEN=hush sbatch --parsable job.sh"))
	u.awaitSibling(id, "beta", "pending", "")
	loser := u.awaitSibling(id, "gamma", "pending", "")
	u.write("input", "9\n8\n")

	u.admin("free", "beta")
	u.awaitEmpty("gamma")
	u.logCancelDelay(loser)
	u.admin("free", "alpha")
	if s := u.awaitState(id, "running"); s.Winner != "beta" || s.on("alpha").State != "parked" {
		t.Errorf("status %+v", s)
	}
	u.expect("squeue -h -o %i", id+"\n")

	u.release()
	u.awaitEmpty()
	u.expect("cat slurm-"+id+".out results/sorted; ls -A",
		"home/ada/"+u.name+" sorter 2 beta 0.1 0\n8\n9\ninput\njob.sh\nresults\nslurm-"+id+".out\n")
	s := u.awaitState(id, "completed")
	if s.Winner != "beta" || *s.ExitCode != 0 || s.on("gamma").State != "cancelled" {
		t.Errorf("status %+v", s)
	}
	u.expectRuns(id, "beta")
}

func TestHomeWinsAndThePeersAreCancelled(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta", "gamma")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id := u.sbatch("-o /dev/null -e %N-%j.log job.sh")
	u.awaitSibling(id, "beta", "pending", "")
	loser := u.awaitSibling(id, "gamma", "pending", "")
	u.admin("free", "alpha")
	u.awaitEmpty("beta", "gamma")
	u.logCancelDelay(loser)
	if s := u.awaitState(id, "running"); s.Winner != "alpha" {
		t.Errorf("status %+v", s)
	}
	u.expectRuns(id, "alpha")

	pid := u.agentPID()
	u.expect("cat /proc/"+pid+"/comm", "jobrace\n")
	backends := strings.Fields(u.run("pgrep -P " + pid + " -f jobrace-backend"))
	u.run("scancel " + id)
	u.await("the agent exit when idle", func() bool { return u.try("kill -0 "+pid).Status != 0 })
	if u.try("kill -0 "+backends[0]).Status == 0 {
		t.Error("the backend outlived the agent")
	}
}

// With no output file to watch, the agent still takes home's job for pending when the peer's gate asks.
func TestAPeerLosesToAStartThatWentUnnoticed(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id := u.sbatch("-o /dev/null job.sh")
	u.awaitSibling(id, "beta", "pending", "")
	u.admin("free", "alpha")
	u.await("the script", func() bool { return len(u.runs(id)) > 0 })
	u.admin("free", "beta")
	u.awaitSibling(id, "beta", "cancelled", "alpha started first")
	u.awaitEmpty("beta")
	u.expectRuns(id, "alpha")
}

func TestWaitReturnsTheWinnersStatusOnceItsFilesAreHome(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	// Fetching is slow here, so a --wait that went by the job's end would find no files.
	u.wrap("beta", "tar", `sleep 1; exec $real "$@"`)
	for ending, want := range map[string]string{"exit 0": "0", "exit 7": "7", "kill -KILL $$": "1"} {
		u.write("job.sh", "#!/bin/bash\nhostname; echo made >result.$JOBRACE_ID; "+ending)
		u.expect(`id=$(timeout 50 sbatch --parsable --wait job.sh); echo $?; cat slurm-$id.out result.$id`,
			want+"\nbeta\nmade\n")
	}
}

func TestTheHeadStartKeepsAQuickJobAtHome(t *testing.T) {
	u := newUser(t, strings.Replace(threeSites, "head_start: 0s", "head_start: 40s", 1))
	id := u.sbatch("job.sh")
	s := u.awaitState(id, "completed")
	if s.on("beta") != (sibling{Cluster: "beta", State: "skipped", Reason: "alpha started first"}) {
		t.Errorf("status %+v", s)
	}
	u.on("beta", "test ! -e "+u.name)
}

func TestAHundredJobsOnIdleClustersEachBeginOnce(t *testing.T) {
	u := newUser(t, "gate_timeout: 120s\n"+strings.ReplaceAll(threeSites, "slurm", "slurm, poll: 5s"))
	u.patience = 4 * time.Minute
	// Home keeps its first jobs until the peers are under way, or it could run them all before a peer has one.
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+`hostname | tee made.${JOBRACE_ID:-$SLURM_JOB_ID}; sleep 1
until [ "$JOBRACE_ID" ] || (($(grep -vc alpha `+u.shared("ledger")+`) >= 10)); do sleep 0.5; done`)
	ids := strings.Fields(u.run("for i in $(seq 100); do sbatch --parsable job.sh; done"))
	u.awaitEmpty()
	u.awaitSettled()
	wins := map[string]int{}
	var files, want []string
	for _, s := range u.statuses(ids...) {
		u.expectRuns(s.ID, s.Winner)
		if wins[s.Winner]++; s.State != "completed" || s.Reason != "" {
			t.Errorf("status %+v", s)
		}
		files, want = append(files, "slurm-"+s.ID+".out", "made."+s.ID), append(want, s.Winner, s.Winner)
	}
	u.expect("cat "+strings.Join(files, " "), strings.Join(want, "\n")+"\n")
	if t.Log("wins:", wins); len(ids) != 100 || wins["alpha"] == 100 {
		t.Errorf("%d jobs, of which peers won none", len(ids))
	}
}

func TestJobsThatMayNotStartNeverRunOnAnIdlePeer(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha")
	held := u.sbatch("--hold job.sh")
	blocked := map[string]string{
		held:                                       "held",
		u.sbatch("--begin=now+1hour job.sh"):       "begin time",
		u.sbatch("--begin=2099-01-01 job.sh"):      "begin time",
		u.sbatch("-d afterok:" + held + " job.sh"): "dependency",
	}
	u.awaitState(u.sbatch("job.sh"), "completed")
	for id, reason := range blocked {
		u.awaitSibling(id, "beta", "skipped", reason)
		u.expectRuns(id)
	}
}

// The agent's last poll still shows these jobs as eligible when their gates ask.
func TestJobsStoppedAfterThePeersWereEnteredNeverRunThere(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	blocker := u.sbatch("--no-race --hold job.sh")
	stops := []string{
		"scontrol hold ",
		"scancel ",
		"scontrol update StartTime=now+1hour JobId=",
		"scontrol update Dependency=afterok:" + blocker + " JobId=",
	}
	var ids []string
	for range stops {
		ids = append(ids, u.sbatch("job.sh"))
	}
	for _, id := range ids {
		u.awaitSibling(id, "beta", "pending", "")
	}
	for i, id := range ids {
		u.run("/usr/bin/" + stops[i] + id)
	}
	u.admin("free", "beta")
	u.awaitEmpty("beta")
	u.awaitState(ids[1], "cancelled")
	u.await("no job parked", func() bool { return !strings.Contains(u.run("squeue -h -o %S"), "2099") })
	u.expectEqual("the ledger", u.sharedFile("ledger"), "")
	u.admin("free", "alpha")
	u.run("scontrol release " + ids[0])
	u.await("the released job", func() bool { return len(u.runs(ids[0])) > 0 })
	u.expectRuns(ids[2])
}

func TestDependentsFollowThePeersResult(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.write("stage.sh", "#!/bin/bash\n"+u.noteRun()+`cat chain 2>/dev/null; echo $1 >>chain; exit $2`)
	first := u.sbatch("stage.sh first 0")
	second := u.sbatch("-d afterok:" + first + " stage.sh second 5")
	never := []string{u.sbatch("-d afternotok:" + first + " job.sh"), u.sbatch("-d afterok:" + second + " job.sh")}
	handler := u.sbatch("-d afternotok:" + second + " stage.sh handler 0")
	u.admin("free", "beta")
	u.awaitState(handler, "completed")
	u.expect("cat slurm-"+handler+".out", "first\nsecond\n")
	if s := u.statuses(second)[0]; s.State != "failed" || *s.ExitCode != 5 {
		t.Errorf("status %+v", s)
	}
	for _, id := range never {
		u.await("Slurm give up on "+id, func() bool {
			return strings.Contains(u.run("squeue -h -o %E -j "+id), "failed")
		})
		u.expectRuns(id)
	}
}

func TestCancelling(t *testing.T) {
	u := newUser(t, strings.Replace(alphaAndBeta, "{scheduler: slurm}", "{scheduler: slurm, poll: 2s}", 1))
	u.admin("busy", "alpha", "beta")
	u.write("job.sh", "#!/bin/bash\necho partial\n"+u.noteRun()+u.awaitRelease())
	pending := u.sbatch("job.sh")
	u.awaitSibling(pending, "beta", "pending", "")
	u.run("jobrace cancel " + pending)
	u.awaitState(pending, "cancelled")
	u.awaitEmpty()
	u.expectRuns(pending)

	u.admin("free", "beta")
	for _, command := range []string{"jobrace cancel ", "/usr/bin/scancel "} {
		id := u.sbatch("job.sh")
		u.await("the script", func() bool { return len(u.runs(id)) > 0 })
		u.run(command + id)
		u.awaitState(id, "cancelled")
		u.awaitEmpty()
		output := u.run("cat slurm-" + id + ".out")
		if !strings.HasPrefix(output, "partial\n") || !strings.Contains(output, "CANCELLED") {
			t.Errorf("after %s the output is %q", command, output)
		}
	}
}

func TestARequeuedWinnerStaysTheWinner(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+`echo run ${SLURM_RESTART_COUNT:-0}
[ "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 60; }`)
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "pending", "BeginTime")
	u.run("jobrace agent stop")
	u.admin("free", "alpha")
	u.awaitEmpty("beta")
	u.awaitState(id, "completed")
	u.expectRuns(id, "beta", "beta")
	u.expect("cat slurm-"+id+".out", "run 1\n")
}

func TestOnlyTheWinnerSendsMail(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta", "gamma")
	id := u.sbatch("--mail-type=END,FAIL --mail-user=" + u.name + " --wrap 'sleep 1'")
	u.awaitSibling(id, "gamma", "pending", "")
	u.admin("free", "beta")
	u.awaitState(id, "completed")
	mail := func(site string) int {
		return strings.Count(u.Do("", "root", site, "cat /var/log/slurm/mail.log").Stdout, u.name)
	}
	u.await("the winner's mail", func() bool { return mail("beta") > 0 })
	// Mail leaves in order, so once a later job's has come, the placeholder's would have.
	u.run("scancel $(/usr/bin/sbatch --parsable --mail-type=END --mail-user=" + u.name + " job.sh)")
	u.await("a plain job's mail", func() bool { return mail("alpha") > 0 })
	if got := []int{mail("alpha"), mail("beta"), mail("gamma")}; !slices.Equal(got, []int{1, 1, 0}) {
		t.Errorf("mails on alpha, beta and gamma: %v", got)
	}
}

func TestALaptopSubmitsToAHomeOverSSH(t *testing.T) {
	u := newUserOn(t, "laptop", "head_start: 2s\nclusters:\n  beta: {scheduler: slurm, ssh: beta}\n"+
		"  box: {scheduler: host, ssh: gamma}\n")
	id := strings.TrimSpace(u.run("sbatch --parsable --wait --race=beta job.sh"))
	u.expect("cat slurm-"+id+".out", "hello from beta\n")
	u.admin("busy", "beta")
	id = u.sbatch("job.sh")
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out", "hello from gamma\n")
	u.awaitEmpty()
	r := u.try("sbatch -p nowhere job.sh")
	if r.Status != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "invalid partition") {
		t.Error(r)
	}
}
