//go:build testbed

package e2e

import (
	"slices"
	"strings"
	"testing"
)

const mappedBeta = `head_start: 0s
clusters:
  alpha: {scheduler: slurm}
  beta: {scheduler: slurm, ssh: beta, partitions: {main: batch, gpu: accel}, options: [--comment=site]}
`

func TestCase16AHeterogeneousJobIsOneSibling(t *testing.T) {
	u := newUser(t, mappedBeta)
	// Slurm plans each component on a node of its own.
	u.reconfigure("beta", `/^NodeName=n1/{p; s/n1/n3/; s/7001/7003/}; s/n\[1-2\]/n[1-3]/`)
	u.admin("busy", "alpha", "beta")
	body := u.noteRun() + `for ((part = 0; part < SLURM_HET_SIZE; part++)); do
  srun --het-group=$part sh -c 'echo $SLURM_JOB_PARTITION $SLURM_CPUS_ON_NODE ${SLURM_GPUS_ON_NODE:-0}'
done
` + u.awaitRelease()
	u.write("three.sh", "#!/bin/bash\n#SBATCH -p main -c 3\n#SBATCH hetjob\n#SBATCH -p gpu --gres=gpu:1\n"+
		"#SBATCH hetjob\n#SBATCH -c 2\n"+body)
	u.write("job.sh", "#!/bin/bash\n"+body)

	cancelled := u.sbatch("three.sh")
	there := u.awaitSibling(cancelled, "beta", "pending", "").JobID
	rows := strings.Split(strings.TrimSpace(u.on("beta", "squeue -h -o '%i %P %c %k'")), "\n")
	slices.Sort(rows)
	want := []string{there + "+0 batch 3 site", there + "+1 accel 1 site", there + "+2 batch 2 site"}
	if !slices.Equal(rows, want) {
		t.Errorf("beta has %q, want %q", rows, want)
	}
	u.run("scancel " + cancelled)
	u.awaitEmpty()

	u.admin("free", "beta")
	byDirective := u.sbatch("three.sh")
	dependent := u.sbatch("-d afterok:" + byDirective + " -c 1 : -p gpu --gres=gpu:a100:2 job.sh")
	u.awaitState(byDirective, "running")
	u.admin("free", "alpha")
	u.expect("squeue -h -o '%i %T' -j "+byDirective+" | sort",
		strings.ReplaceAll("#+0 RUNNING\n#+1 RUNNING\n#+2 RUNNING\n", "#", byDirective))
	u.admin("busy", "alpha")
	u.release()
	u.awaitState(dependent, "completed")
	u.expect("cat slurm-"+byDirective+".out slurm-"+dependent+".out",
		"batch 3 0\naccel 1 1\nbatch 2 0\nbatch 1 0\naccel 1 2\n")
	u.awaitEmpty()
	u.expectRuns(cancelled)
	u.expectRuns(byDirective, "beta")
	u.expectRuns(dependent, "beta")
}

func TestAHeterogeneousJobGoesBackToHomeWhenThePeerFallsAtTheGate(t *testing.T) {
	u := newUser(t, "gate_timeout: 2s\n"+mappedBeta)
	u.admin("busy", "alpha")
	u.wrap("beta", "ln", `[[ $* != *go:* ]] || exit 1; exec $real "$@"`)
	id := u.sbatch("-c 1 : -p gpu --gres=gpu:1 job.sh")
	u.awaitSibling(id, "beta", "cancelled", "no verdict in time")
	u.admin("free", "alpha")
	u.awaitState(id, "completed")
	u.expectRuns(id, "alpha")
}

func TestSrunSpreadsOverThePeersNodes(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", `#!/bin/bash
#SBATCH -N 2 --ntasks-per-node=2
srun sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME $LR' | sort
srun -N 1 -n 1 --output=step-%j-%t.log echo step`)
	id := strings.TrimSpace(u.run("LR=0.1 sbatch --parsable job.sh"))
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out step-"+id+"-0.log", "0 n1 0.1\n1 n1 0.1\n2 n2 0.1\n3 n2 0.1\nstep\n")
}

func TestAJobThatWaitsForItsChildStaysHomeAndTheChildRaces(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("parent.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+
		"sbatch --parsable --wait job.sh >child && cat slurm-$(<child).out")
	parent := u.sbatch("parent.sh")
	u.awaitSibling(parent, "beta", "skipped", "calls sbatch")
	u.admin("free", "alpha")
	u.await("the parent", func() bool { return len(u.runs(parent)) > 0 })
	u.admin("busy", "alpha")
	u.release()
	u.awaitEmpty("alpha")
	u.expect("cat slurm-"+parent+".out", "hello from beta\n")
	u.expectRuns(parent, "alpha")
}

func TestSlurm2205IsHomeAndPeer(t *testing.T) {
	t.Parallel()
	for _, sites := range [][2]string{{"zeta", "alpha"}, {"alpha", "zeta"}} {
		home, peer := sites[0], sites[1]
		t.Run("home "+home, func(t *testing.T) {
			u := newUserOn(t, home, "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm, ssh: alpha}\n"+
				"  zeta: {scheduler: slurm, ssh: zeta}\n")
			if version := u.on("zeta", "sbatch --version"); !strings.Contains(version, " 22.05.") {
				t.Fatal("zeta runs", version)
			}
			u.admin("busy", home)
			u.write("first.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"srun echo made >result")
			// In the other order, the backfill of Slurm 22.05 finds no room for these components.
			first := u.sbatch("-p gpu --gres=gpu:1 : -c 1 first.sh")
			second := u.sbatch("-d afterok:" + first + " --wrap 'cat result; exit 7'")
			u.awaitState(first, "running")
			u.expect("squeue -h -o %T -j "+first, "RUNNING\nRUNNING\n")
			u.release()
			if s := u.awaitState(second, "failed"); s.Winner != peer || *s.ExitCode != 7 {
				t.Errorf("status %+v", s)
			}
			u.expect("cat slurm-"+second+".out; squeue -h -t all -o %T -j "+second, "made\nFAILED\n")
			u.expectRuns(first, peer)

			u.admin("busy", peer)
			loser := u.sbatch("job.sh")
			u.awaitSibling(loser, peer, "pending", "")
			u.admin("free", home)
			u.awaitEmpty()
			u.expectRuns(loser, home)
		})
	}
}
