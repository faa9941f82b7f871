//go:build testbed

package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestOptionsAreTranslatedForEachSibling(t *testing.T) {
	u := newUser(t, `head_start: 0s
clusters:
  alpha: {scheduler: slurm, options: [--comment=home]}
  beta:
    scheduler: slurm
    ssh: beta
    options: [--time=9]
    drop: [mem]
    partitions: {gpu: accel}
    gpus: {v100: a100}
    variants: [[--comment=one], [--comment=two, -c, "2"]]
  gamma: {scheduler: slurm, ssh: gamma, disabled: true}
`)
	u.admin("busy", "alpha", "beta")
	// Home has no v100 either; its wrapper stands in for a site that calls its GPUs so.
	u.wrap("alpha", "sbatch", `exec $real "${@/v100/a100}"`)
	u.write("job.sh", "#!/bin/bash\n#SBATCH --account=home-only --comment=script -t 3 --mem=7G\n"+u.noteRun())
	id := u.sbatch("--part gpu --gres=gpu:v100:1 job.sh")
	u.await("both variants", func() bool { return len(u.queue("beta")) == 2 })
	u.expect("squeue -h -o '%k %l'", "home 3:00\n")
	rows := strings.Split(strings.TrimSpace(u.on("beta", "squeue -h -o '%k %j %P %l %m %b %c %a'")), "\n")
	slices.Sort(rows)
	want := []string{
		"one job.sh accel 9:00 100M gres/gpu:a100:1 1 (null)",
		"two job.sh accel 9:00 100M gres/gpu:a100:1 2 (null)",
	}
	if !slices.Equal(rows, want) {
		t.Errorf("beta has %q, want %q", rows, want)
	}
	u.awaitSibling(id, "gamma", "skipped", "disabled")
	u.admin("free", "beta")
	u.awaitState(id, "completed")
	u.expectRuns(id, "beta")
	u.awaitEmpty()
}

func TestAnUnmappedPartitionKeepsAPeerOut(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta", "gamma")
	id := u.sbatch("-p gpu job.sh")
	u.awaitSibling(id, "beta", "skipped", "`partitions: {gpu: NAME}`")
	u.awaitSibling(id, "gamma", "pending", "")
	u.awaitSibling(u.sbatch("-p main job.sh"), "beta", "pending", "")
}

func TestHomesOtherVariantsRaceAsPeers(t *testing.T) {
	u := newUser(t, "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm, variants: [[-p, main], [-p, gpu]]}\n")
	u.must(u.Do("", "root", "alpha", "scontrol update PartitionName=main State=DOWN"))
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+"echo $SLURM_JOB_PARTITION $MY_TOKEN ${FIRST-unset}; greet")
	u.run("FIRST=1 jobrace agent start")
	id := strings.TrimSpace(u.run("greet() { echo hi; }; export -f greet; MY_TOKEN=local sbatch --parsable job.sh"))
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out", "gpu local unset\nhi\n")
	u.expectRuns(id, "alpha")
	u.awaitEmpty()
}

func TestMaxQueuedBoundsPendingSiblings(t *testing.T) {
	u := newUser(t, strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, max_queued: 2", 1))
	u.admin("busy", "alpha", "beta")
	ids := strings.Fields(u.run("for i in 1 2 3 4 5; do sbatch --parsable job.sh; done"))
	twoAndThree := func() bool {
		states := map[string]int{}
		for _, s := range u.statuses() {
			states[s.on("beta").State]++
		}
		return states["pending"] == 2 && states["waiting"] == 3
	}
	u.await("two pending and three waiting", twoAndThree)
	u.killAgent()
	u.await("a new agent", func() bool { return twoAndThree() && u.agentPID() != "" })
	// A later race gets as far as waiting only after the earlier ones have been taken up again.
	ids = append(ids, u.sbatch("job.sh"))
	u.awaitSibling(ids[5], "beta", "waiting", "max_queued")
	if queued := u.queue("beta"); len(queued) != 2 {
		t.Errorf("beta holds %v", queued)
	}
	u.admin("free", "beta")
	for _, id := range ids {
		u.awaitState(id, "completed")
		u.expectRuns(id, "beta")
	}
}

func TestWithoutAPlaceholderHomesJobGoesAtOnce(t *testing.T) {
	u := newUser(t, "placeholder: false\n"+alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.awaitRelease()+"echo done")
	id := u.sbatch("job.sh")
	u.awaitEmpty("alpha")
	u.awaitState(id, "running")
	u.release()
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out", "done\n")
}

func TestEnvSetupCheckSendAndFetch(t *testing.T) {
	u := newUser(t, "")
	u.configure(strings.ReplaceAll(`head_start: 0s
send: [~/NAME.data]
fetch: [/tmp/NAME.out]
clusters:
  alpha: {scheduler: slurm}
  beta: {scheduler: slurm, ssh: beta, env: {MODE: offline}, setup: export READY=$MODE, check: test -d /u}
  gamma: {scheduler: slurm, ssh: gamma, check: test -d /u}
`, "NAME", u.name))
	u.admin("busy", "alpha", "beta")
	u.run("echo data >~/" + u.name + ".data; mkdir /tmp/" + u.name + ".out; echo earlier >/tmp/" + u.name + ".log")
	u.write("job.sh", "#!/bin/bash\ncp ~/"+u.name+".data /tmp/"+u.name+".out/copy; echo $READY")
	id := u.sbatch("--open-mode=append -o /tmp/" + u.name + ".log job.sh")
	u.awaitSibling(id, "gamma", "skipped", "its check (test -d /u) failed")
	u.admin("free", "beta")
	u.awaitState(id, "completed")
	u.expect("cat /tmp/"+u.name+".out/copy /tmp/"+u.name+".log", "data\nearlier\noffline\n")
}

func TestChoosingClusters(t *testing.T) {
	u := newUser(t, threeSites)
	id := u.sbatch("--race=gamma job.sh")
	u.awaitState(id, "completed")
	u.expectRuns(id, "gamma")

	u.write("beta.sh", "#!/bin/bash\n#JOBRACE beta\nexit 9")
	r := u.try("sbatch --parsable --race-wait --wait beta.sh")
	if r.Status != 9 || !strings.HasPrefix(r.Stdout, "beta:5") || r.Stderr != "" {
		t.Error(r)
	}
	refused := strings.TrimSpace(u.run("JOBRACE=beta sbatch --parsable -p gpu job.sh"))
	u.awaitState(refused, "failed")
	u.expectRuns(refused)

	for args, want := range map[string]string{"--race=bata": `did you mean "beta"`, "--race=beta -w n1": "--nodelist"} {
		r := u.try("sbatch " + args + " job.sh")
		if r.Status != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: %s", args, r)
		}
	}
	u.awaitEmpty()
}

func TestWhatCannotRaceGoesToHomeAlone(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	for args, reason := range map[string]string{
		"--deadline=now+1day job.sh": "--deadline",
		"-w n1 job.sh":               "--nodelist",
	} {
		u.awaitSibling(u.sbatch(args), "beta", "skipped", reason)
		explained := u.run("jobrace explain " + args)
		if !strings.Contains(explained, "beta stays out: ") || !strings.Contains(explained, reason) {
			t.Errorf("explain %s: %s", args, explained)
		}
	}
	u.write("off.sh", "#!/bin/bash\n#JOBRACE off\ntrue")
	for command, reason := range map[string]string{
		"%s --no-race job.sh": "--no-race", "JOBRACE=off %s job.sh": "JOBRACE", "%s <off.sh": "#JOBRACE off",
		"JOBRACE_CONFIG= %s job.sh": "no federation file",
	} {
		id := strings.TrimSpace(u.run(strings.Replace(command, "%s", "sbatch --parsable", 1)))
		explained := u.run(strings.Replace(command, "%s", "jobrace explain", 1))
		if !strings.Contains(explained, reason) || u.try("jobrace status "+id).Status != 1 {
			t.Errorf("%s: %s", command, explained)
		}
	}
	explained := u.run("jobrace explain -t 5 job.sh")
	if !strings.Contains(explained, "sbatch --job-name=job.sh --time=5 ") ||
		!strings.Contains(explained, "\n    job.sh\n") {
		t.Errorf("explain: %s", explained)
	}
	u.on("beta", "test ! -e "+u.name)

	u.configure("clusters:\n  alpha: {schedular: slurm}\n")
	r := u.try("sbatch job.sh")
	if r.Status != 0 || !strings.HasPrefix(r.Stdout, "Submitted") || strings.Count(r.Stderr, "\n") != 1 ||
		!strings.Contains(r.Stderr, "federation.yaml:2: ") {
		t.Error(r)
	}
}
