//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// These are the things that a scheduler does to a job once it has won.

// Nothing on the peer gives a sign of a suspension or of a node's failure, so it is polled often.
var polledBeta = strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, poll: 1s", 1)

// begin submits a job, and returns its ids at home and on beta once its script has begun there.
func (u *user) begin(args string) (id, there string) {
	u.Helper()
	id = u.sbatch(args)
	u.await("the script", func() bool { return len(u.runs(id)) > 0 })
	return id, u.awaitSibling(id, "beta", "running", "").JobID
}

func (u *user) awaitQueueState(id, state string) {
	u.Helper()
	u.await("squeue show "+id+" "+state, func() bool { return u.run("squeue -h -t all -o %T -j "+id) == state+"\n" })
}

// expectFailure waits for a job to fail in a way that Slurm has a name for.
func (u *user) expectFailure(id, state string) {
	u.Helper()
	if s := u.awaitState(id, "failed"); s.Reason != state {
		u.Errorf("status %+v, want %s", s, state)
	}
	u.awaitOutput("sacct -X -n -P -o State -j "+id, state+"\n")
}

func TestTheTimeLimitWarnsAndThenEndsTheWinner(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\ntrap 'echo saved; exit 0' USR1\nsleep 600 &\necho working\n"+u.noteRun()+"wait")
	warned, warnedThere := u.begin("-t 60 --signal=B:USR1@600 job.sh")
	late, lateThere := u.begin("-t 60 job.sh")
	// Slurm looks at time limits every 30 seconds.
	u.root("beta",
		"scontrol update JobId="+warnedThere+" TimeLimit=5; scontrol update JobId="+lateThere+" EndTime=now+1")
	u.awaitState(warned, "completed")
	u.expect("cat slurm-"+warned+".out", "working\nsaved\n")
	u.expectFailure(late, "TIMEOUT")
	output := u.run("cat slurm-" + late + ".out")
	if !strings.HasPrefix(output, "working\n") || !strings.Contains(output, "DUE TO TIME LIMIT") {
		t.Errorf("the output is %q", output)
	}
}

func TestANodeFailureEndsOrRequeuesTheWinner(t *testing.T) {
	u := newUser(t, polledBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"echo run ${SLURM_RESTART_COUNT:-0}")
	lost, _ := u.begin("--no-requeue job.sh")
	requeued, _ := u.begin("job.sh")
	u.root("beta",
		"scontrol update NodeName=n[1-2] State=DOWN Reason=test; scontrol update NodeName=n[1-2] State=RESUME")
	u.expectFailure(lost, "NODE_FAIL")
	u.admin("free", "alpha")
	u.await("the second run", func() bool { return len(u.runs(requeued)) > 1 })
	u.release()
	u.awaitState(requeued, "completed")
	u.expectRuns(requeued, "beta", "beta")
	u.expect("tail -n 1 slurm-"+requeued+".out", "run 1\n")
}

func TestAPreemptedWinnerIsSuspendedRequeuedOrEnded(t *testing.T) {
	u := newUser(t, "")
	u.configure(strings.Replace(polledBeta, "poll: 1s", "poll: 1s, partitions: {main: batch}", 1))
	u.reconfigure("beta", `$a PreemptType=preempt/partition_prio\nPreemptMode=SUSPEND,GANG`+
		`\nPartitionName=requeuing Nodes=n[1-2] PreemptMode=REQUEUE`+
		`\nPartitionName=ending Nodes=n[1-2] PreemptMode=CANCEL`+
		`\nPartitionName=urgent Nodes=n[1-2] PriorityTier=9`)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"echo run ${SLURM_RESTART_COUNT:-0}")
	var ids []string
	for _, partition := range []string{"batch", "requeuing", "ending"} {
		u.configure(strings.Replace(polledBeta, "poll: 1s", "poll: 1s, partitions: {main: "+partition+"}", 1))
		id, _ := u.begin("job.sh")
		ids = append(ids, id)
	}
	suspended, requeued, ended := ids[0], ids[1], ids[2]
	urgent := strings.TrimSpace(u.on("beta", "sbatch --parsable -o /dev/null -p urgent -n 8 --wrap 'sleep 600'"))
	u.awaitQueueState(suspended, "SUSPENDED")
	u.awaitQueueState(requeued, "PENDING")
	u.expectFailure(ended, "PREEMPTED")

	u.admin("free", "alpha")
	u.on("beta", "scancel "+urgent)
	u.release()
	u.awaitState(suspended, "completed")
	u.awaitState(requeued, "completed")
	u.expectRuns(suspended, "beta")
	u.expectRuns(requeued, "beta", "beta")
	u.expect("cat slurm-"+suspended+".out; tail -n 1 slurm-"+requeued+".out", "run 0\nrun 1\n")
}

func TestWinnersTakeTurnsUnderGangScheduling(t *testing.T) {
	u := newUser(t, polledBeta)
	u.reconfigure("beta",
		`s/^PartitionName=batch.*/& OverSubscribe=FORCE:2/; $a PreemptMode=GANG\nSchedulerTimeSlice=5`)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n#SBATCH -n 8\n"+u.noteRun()+u.awaitRelease()+"echo done")
	first, _ := u.begin("job.sh")
	// This one is suspended as it starts, before or at its gate.
	second, _ := u.begin("job.sh")
	u.awaitQueueState(first, "SUSPENDED")
	u.admin("free", "alpha")
	u.release()
	for _, id := range []string{first, second} {
		u.awaitState(id, "completed")
		u.expectRuns(id, "beta")
		u.expect("cat slurm-"+id+".out", "done\n")
	}
}

// The testbed has no cgroups, without which Slurm kills such a job but does not call it OUT_OF_MEMORY.
func TestAWinnerKilledForItsMemoryEndsAsThePeerSays(t *testing.T) {
	u := newUser(t, polledBeta)
	u.reconfigure("beta",
		`$a JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=1\nJobAcctGatherParams=OverMemoryKill`)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"(head -c 200M /dev/zero; sleep 600) | tail -n 1")
	id, there := u.begin("--mem=80M job.sh")
	u.release()
	u.awaitEmpty()
	u.expect("squeue -h -t all -o %T -j "+id, u.on("beta", "squeue -h -t all -o %T -j "+there))
	if output := u.run("cat slurm-" + id + ".out"); !strings.Contains(output, "xceeded") {
		t.Errorf("the output is %q", output)
	}
}

// This rewrites the peer's answer into what Slurm says where it has cgroups.
func TestOutOfMemoryIsReportedAsSuch(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.wrap("beta", "squeue", `$real "$@" | sed -E 's/FAILED(.*\x1f)0:9\x1f/OUT_OF_MEMORY\10:125\x1f/'`)
	id := u.sbatch("--wrap 'kill -KILL $$'")
	u.expectFailure(id, "OUT_OF_MEMORY")
	u.awaitOutput("sacct -X -n -P -o ExitCode -j "+id, "0:125\n")
	if code := *u.statuses(id)[0].ExitCode; code != 137 {
		t.Errorf("exit code %d, want the script's", code)
	}
}

func TestAPeerWithoutAccountsStillGivesSacctTheResult(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta")
	exits, killed := u.sbatch("--wrap 'exit 3'"), u.sbatch("--wrap 'kill -KILL $$'")
	for id, want := range map[string]string{exits: "FAILED|3:0\n", killed: "FAILED|0:9\n"} {
		if s := u.awaitState(id, "failed"); s.Winner != "gamma" {
			t.Errorf("status %+v", s)
		}
		u.await("sacct to show "+want, func() bool { return u.run("sacct -X -n -P -o State,ExitCode -j "+id) == want })
	}
}
