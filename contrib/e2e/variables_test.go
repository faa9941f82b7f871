//go:build testbed

package e2e

import "testing"

// setAtLogin has a site's own login files export variables until the test ends.
func (u *user) setAtLogin(site, pairs string) {
	const file = "/etc/profile.d/site.sh"
	u.must(u.Do("export "+pairs+"\n", "root", site, "cat >"+file))
	u.Cleanup(func() { u.Do("", "root", site, "rm "+file) })
}

func TestTwinsOfVariables(t *testing.T) {
	runTwins(t, map[string]twin{
		"names that look like the machine's or like secrets": {
			files: bashJob(
				`echo ${TEMP:-298} $ENV $PROMPT $WINDOW $LD_CUTOFF $SORT_KEY $TEXT_KEY $DATASET $EOS_TOKEN
date -d @0 +%H
bash other.sh; srun echo step`,
				"other.sh", `printenv "HIST"'_BINS' a.b`,
			),
			commands: `env TEMP=350 ENV=CartPole-v1 PROMPT=hello WINDOW=5 LD_CUTOFF=0.8 \
SORT_KEY=length TEXT_KEY=sentence DATASET=sentence-compression EOS_TOKEN=endoftext \
TZ=UTC-3 HIST_BINS=9 a.b=c SLURM_LABELIO=1 bash -c "$(declare -f sbatch)
sbatch -o out job.sh" >/dev/null; finish; cat out`,
			travels: 1,
			want:    "350 CartPole-v1 hello 5 0.8 length sentence sentence-compression endoftext\n03\n9\nc\n0: step\n",
		},
		"the user's login files and the site's": {
			arrange: func(u *user) {
				u.setAtLogin("alpha", "SCRATCH=/tmp/scratch-alpha THREADS=3")
				u.setAtLogin("beta", "SCRATCH=/tmp/scratch-beta")
			},
			prepare: `echo 'export SEED=42 OUTDIR=run42 UNNAMED=7' >>~/.profile; sed -i '1i export RATE=0.1' ~/.bashrc`,
			files: bashJob(`echo $SEED $OUTDIR/* $RATE $THREADS; printenv UN''NAMED
[[ $SCRATCH == *-$SLURM_CLUSTER_NAME ]] && echo own scratch`),
			peerKeys: "assume: [/tmp]",
			commands: "sbatch -Q -o out job.sh; finish; cat out",
			travels:  1,
			want:     "42 run42/* 0.1 3\n7\nown scratch\n",
		},
		"exported functions": {
			files: bashJob("say; bash -c 'say-twice'; module --version 2>&1 | grep -c Lua"),
			commands: `say() { echo "hi $WHO"; }; say-twice() { say; say; }; export -f say say-twice
WHO=ada sbatch -Q -o out job.sh; finish; cat out`,
			travels: 1, want: "hi ada\nhi ada\nhi ada\n1\n",
		},
	})
}

func TestOptionsAndSchedulersAsUsersTypeThem(t *testing.T) {
	u := newUser(t, "head_start: 0s\nclusters:\n  alpha: {scheduler: Slurm}\n"+
		"  beta: {scheduler: SLURM, ssh: beta, options: [-c 2, --partition accel]}\n")
	u.awaitState(u.sbatch(`--race=beta -o out --wrap 'echo $SLURM_CPUS_PER_TASK $SLURM_JOB_PARTITION'`), "completed")
	u.expect("cat out", "2 accel\n")
}

func TestANearMissOfTheOptOutCopiesNothing(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.run(`for line in '# JOBRACE off' '#jobrace off' '#JOBRACE: off' $'set -e\n#JOBRACE off'; do
  printf '#!/bin/bash\n%s\ntrue\n' "$line" | sbatch || exit
done
for word in 0 no false; do JOBRACE=$word sbatch job.sh || exit; done`)
	if queued, races := u.queue("alpha"), u.statuses(); len(queued) != 7 || len(races) != 0 {
		t.Errorf("home has the jobs %v, and the races are %v", queued, races)
	}
	u.on("beta", "test ! -e "+u.name)
}
