//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// A cluster that is made at once spreads in TestCondorAHundredJobsOnIdlePoolsEachBeginOnce.
func TestCondorAClusterThatIsMadeLateSpreadsInWindows(t *testing.T) {
	const jobs = 30
	u := newPoolUser(t, "delta", strings.ReplaceAll(deltaAndEpsilon+gammaEntry, "ssh:", "max_queued: 4, ssh:"))
	u.patience *= 4
	u.admin("busy", "delta", "epsilon")
	u.script(u.counted(u.awaitRelease()+"echo $2") + "\n[ $1 != 1 -a $1 != 28 ] || exit 5")
	cluster := u.condorSubmit(racing + "max_materialize = 14\nshould_transfer_files = YES\n" +
		"arguments = $(Process) $(word)\noutput = out.$(Process)\n" +
		fmt.Sprint("queue word from seq 100 ", 99+jobs, " |\n"))
	u.awaitAd("epsilon", "-af JobStatus", "1\n1\n1\n1")
	u.admin("free", "delta", "epsilon")
	u.await("jobs on all three", func() bool {
		ledger := u.sharedFile("ledger")
		return strings.Contains(ledger, "delta") && strings.Contains(ledger, "epsilon") &&
			strings.Contains(ledger, "gamma")
	})
	u.killAgent()
	u.release()
	if s := u.awaitState(cluster, "failed"); s.Tasks.Failed != "1,28" || s.Tasks.Completed != jobs-2 {
		t.Errorf("%+v", s)
	}
	u.expectEqual("the outputs", u.condorWait("log", fmt.Sprint("cat out.{0..", jobs-1, "}")),
		u.run(fmt.Sprint("seq 100 ", 99+jobs)))
	u.expect(ends+" | grep -v ' value 0'", "1 value 5\n28 value 5\n")
	for n := range jobs {
		if sites := u.runs(fmt.Sprint(cluster, ".", n)); len(sites) != 1 {
			t.Errorf("job %d began on %v", n, sites)
		}
	}
	if most := mostAtOnce(u.sharedFile("count")); most > 14 {
		t.Errorf("%d ran at once", most)
	}
	u.awaitState(cluster+".28", "failed")
	u.awaitEmptyPools("delta", "epsilon")
	u.awaitEmpty("gamma")
}

func TestCondorACancelStopsAClusterThatIsStillBeingMade(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	u.script("exec sleep 600")
	cluster := u.condorSubmit(racing + "race_clusters = gamma\nmax_materialize = 2\nqueue 5000\n")
	u.awaitRuns(cluster+".0", 1)
	u.awaitRuns(cluster+".1", 1)
	u.run("jobrace cancel " + cluster)
	s := u.awaitState(cluster, "cancelled")
	if s.Tasks.Cancelled != "0-4999" || strings.Count(u.sharedFile("ledger"), "gamma") != 2 {
		t.Errorf("%+v, and these began: %s", s, u.sharedFile("ledger"))
	}
	u.awaitEmptyPools("delta")
	u.awaitEmpty("gamma")
}

func TestCondorAPoolTakesTheTasksOfASlurmArray(t *testing.T) {
	u := newPoolUser(t, "gamma", "head_start: 0s\nclusters:\n  gamma: {scheduler: slurm}\n"+epsilonEntry)
	u.patience *= 2
	u.admin("busy", "gamma")
	u.writeTask("echo $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT | tee made.$SLURM_ARRAY_TASK_ID")
	id := u.sbatch("--array=2-6:2 task.sh")
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "2-6:2", "epsilon")
	u.expect("cat slurm-"+id+"_[246].out made.?", strings.Repeat("2 of 3\n4 of 3\n6 of 3\n", 2))
	u.awaitEmpty("gamma")
}
