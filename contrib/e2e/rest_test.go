//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

func TestAPeerWhereTasksFailSlowlyGetsNoMoreUntilTheyFailAtHomeToo(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.patience *= 2
	u.admin("busy", "alpha")
	u.writeTask("[[ ! -e broken ]] || exit 4; [[ $(hostname) == alpha ]] || { sleep 11; exit 3; }")
	id := u.sbatch("--array=1-24 task.sh")
	u.awaitSibling(id, "beta", "skipped", "rested until")
	u.admin("free", "alpha")
	row := u.awaitState(id, "failed").on("beta")
	if row.State != "failed" || !strings.Contains(row.Reason, "of its tasks failed") || len(u.begun(id)["beta"]) > 16 {
		t.Errorf("beta shows %+v, and ran %v", row, u.begun(id)["beta"])
	}
	u.expect("jobrace explain job.sh | grep -c 'beta stays out: rested'", "1\n")

	u.run("touch broken")
	u.awaitState(u.sbatch("task.sh"), "failed")
	u.expect("jobrace explain job.sh | grep -c 'beta would get'", "1\n")
}

func TestAnArrayThatRunsOneTaskAtATimeSaysWhyItDoesNotSpread(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.expect("jobrace explain --array=1-3%1 job.sh | grep -c 'beta stays out: .*limit of %1'", "1\n")
	u.awaitSibling(u.sbatch("--array=1-3%1 job.sh"), "beta", "waiting", "limit of %1")
}

func TestAPlainMachineAssignsGPUsAndEndsAJobAtTheTimeLimit(t *testing.T) {
	u := newUser(t, "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n"+
		"  box: {scheduler: host, ssh: laptop, slots: 2}\n")
	u.patience *= 3
	u.admin("busy", "alpha")
	const devices = "/dev/nvidiactl /dev/nvidia0 /dev/nvidia3"
	u.root("laptop", "touch "+devices)
	t.Cleanup(func() { u.root("laptop", "rm "+devices) })
	u.write("job.sh", "#!/bin/bash\n#SBATCH -p gpu --gres=gpu:1 -t 1 --signal=B:USR1@20\n"+
		"trap 'echo warned' USR1; echo $CUDA_VISIBLE_DEVICES\nwhile :; do sleep 1 & wait; done\n")
	ids := []string{u.sbatch("-o a job.sh"), u.sbatch("-o b job.sh")}
	for _, id := range ids {
		u.awaitState(id, "failed")
	}
	u.expect("cat a b | sed 's/.*DUE TO TIME LIMIT.*/limit/' | sort | xargs", "0 1 limit limit warned warned\n")
	u.awaitOutput("sacct -XnP -o State,ExitCode -j "+ids[0], "TIMEOUT|0:0\n")
}
