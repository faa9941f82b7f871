//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const (
	etaEntry = "  eta: {scheduler: sge, ssh: eta, %s}\n"
	onAlpha  = "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n"
)

func TestGridEngineBackendConforms(t *testing.T) {
	gridYard.newUser(t, "eta", "").checkConformance("sge", "Trying")
}

func TestTwinsOnGridEngine(t *testing.T) {
	fromSlurm, fromPool := *slurmTwins, *poolTwins("eta", "sge")
	fromSlurm.yard, fromSlurm.peer, fromSlurm.federation = gridYard, "eta", onAlpha+etaEntry
	fromSlurm.occupy = func(u *user) { u.admin("busy", "alpha") }
	fromPool.yard = gridYard
	runTwins(t, map[string]twin{
		// To Grid Engine, 99 means that a job is to run again, and 100 that it is to stay queued.
		// The third failure comes last, since it may rest the peer.
		"Slurm's jobs and tasks": {
			sites: &fromSlurm, travels: 4, want: "TEXT 0 3 a b\nTEXT 99 3 a b\nTEXT 100 3 a b\n",
			files: bashJob(`#SBATCH -c 3 --mem=600M -t 5 -J "a b"
#$ -l unheard-of
code=${SGE_TASK_ID:-${SLURM_ARRAY_TASK_ID:-$1}}
echo "$(srun tr a-z A-Z <in) $code $SLURM_CPUS_PER_TASK $SLURM_JOB_NAME" >>out.$code
echo "said ${JOB_ID:-$SLURM_JOB_ID} $(umask)" >said.$code; [[ $SLURM_ARRAY_TASK_ID ]] && rm said.$code
echo oops >&2; exit $code`, "in", "text\n"),
			commands: `sbatch -Q -a 99-100 job.sh; sbatch -Q -p gpu --gres=gpu:a100:1 job.sh 0; finish
sbatch -Q --wrap 'echo dying; kill -USR1 $$'; finish; cat out.{0,99,100}`,
			peerKeys: "partitions: {gpu: gpu.q}",
		},
		"HTCondor's jobs": {
			sites: &fromPool, travels: 2, want: "TEXT 0 2\nTEXT 1 2\n",
			files: bashJob(`echo "$(tr a-z A-Z <in) $1 $OMP_NUM_THREADS" >made.$1; echo said; exit $1`, "in", "text\n"),
			commands: submitEach("should_transfer_files = YES\ntransfer_input_files = in\nrequest_cpus = 2\n"+
				"request_memory = 200\nrequest_disk = 1024\noutput = out.$(Process)\narguments = $(Process)", "queue") +
				"cat made.*",
		},
	})
}

func TestOneArrayRunsOnSlurmHTCondorGridEngineAndAPlainMachine(t *testing.T) {
	u := gridYard.newUser(t, "alpha", onAlpha+fmt.Sprintf(etaEntry, "max_queued: 2")+
		"  delta: {scheduler: htcondor, ssh: delta, max_queued: 2}\n"+
		"  laptop: {scheduler: host, ssh: laptop, max_queued: 2}\n")
	u.patience *= 3
	u.write("in", "text\n")
	u.writeTask(u.awaitRelease() +
		`n=$SLURM_ARRAY_TASK_ID; echo "$(<in) $n of $SLURM_ARRAY_TASK_COUNT on $SLURM_CPUS_PER_TASK" | tee $1/$n`)
	u.run("mkdir raced unraced")
	id := u.sbatch("-c 3 -a 1-14 -o raced/%a.out task.sh raced")
	u.awaitBegun(id, 1, "alpha", "delta", "eta", "laptop")
	u.release()
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "1-14", "alpha", "delta", "eta", "laptop")
	u.run("sbatch --no-race -QW -c 3 -a 1-14 -o unraced/%a.out task.sh unraced")
	u.expect("diff -r raced unraced && cat raced/14", "text 14 of 14 on 3\n")
	u.awaitOutput("ssh eta qstat", "")
}

func TestGridEngineIsSetUpAskedAndSteered(t *testing.T) {
	u := gridYard.newUser(t, "alpha", "")
	u.patience *= 2
	u.expectMatch(u.run("jobrace init --force eta"), `# Grid Engine \(SGE 8`,
		"# partition gpu.q, up to 12 h, GPUs: a100$", `^    scheduler: sge\n    ssh: eta\n`, "^      gpu: gpu.q$")
	u.expectMatch(u.run("jobrace doctor --probe eta"), `ok +scheduler +Grid Engine`, `ok +names`,
		`ok +probe +job \d+ passed its gate`)
	for options, why := range map[string]string{
		"-N 2":        "needs Slurm",
		"--exclusive": "has no counterpart in Grid Engine",
		"--mem=17G":   "offers only hc:mem_free=16",
	} {
		u.expectExplanation(options+" job.sh", why)
	}

	u.configure(onAlpha + fmt.Sprintf(etaEntry, "partitions: {gpu: gpu.q}") +
		"  brief: {scheduler: sge, ssh: eta, options: [-l h_rt=45]}\n")
	u.write("job.sh", "#!/bin/bash\ntrap 'echo warned' USR1; trap 'echo stopped; exit' TERM\n"+u.noteRun()+
		"while :; do sleep 0.2 & wait; done 2>/dev/null\n")
	timed := u.sbatch("--race=brief --signal=B:USR1@2 -o timed job.sh")
	id := u.sbatch("--race=eta -p gpu --gres=gpu:a100:1 -c 2 --mem=1G -t 5 -o steered job.sh")
	u.awaitRuns(id, 1)
	sibling := u.awaitState(id, "running").on("eta").JobID
	u.expectMatch(u.on("eta", "qstat -j "+sibling+"; qstat -F gpu"), `^parallel environment: +threads range: 2$`,
		`^hard_queue_list: +gpu.q$`, `mem_free=512M`, `gpu_type=a100`, `h_rt=395`, `qc:gpu=1$`)
	if r := u.try("jobrace exec " + id + " true"); r.Status == 0 || !strings.Contains(r.Stderr, "no way into") {
		t.Error("jobrace exec:", r)
	}
	u.run("scancel --batch --signal=USR1 " + id)
	u.awaitOutput("ssh eta 'cat .jobrace/trees/*/home/ada/"+u.name+"/steered'", "warned\n")
	u.run("scancel " + id)
	u.awaitState(id, "cancelled")
	u.awaitOutput("cat steered", "warned\nstopped\n")
	if s := u.awaitState(timed, "failed"); !strings.Contains(s.Reason, "TIMEOUT") {
		t.Errorf("%+v", s)
	}
	u.expect("cat timed", "warned\nstopped\njobrace: the job has reached its time limit on brief\n")

	// The limit reaches the job by the user's default requests, which no command shows.
	u.on("eta", "echo '-l h_vmem=4G' >.sge_request")
	t.Cleanup(func() { u.on("eta", "rm .sge_request") })
	u.admin("busy", "alpha")
	u.awaitSibling(u.sbatch("--race=alpha,eta --wrap true"), "eta", "skipped", "address space to 4096 MiB")
	u.awaitOutput("ssh eta qstat", "")
}
