//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

const quietly = " >/dev/null\n"

func TestTwinsOfJobsThatAppend(t *testing.T) {
	// The sweep's jobs and tasks end in any order.
	const sortResults = "finish; sort -n -o results.csv results.csv; wc -l <results.csv"
	runTwins(t, map[string]twin{
		"to a file that a job at home holds open": {
			files: bashJob("echo peer >>results.csv; echo rewritten >notes.txt",
				"results.csv", "header\n", "notes.txt", "old\n",
				"hold.py", "import sys\nfiles = [open(name, 'a') for name in ('results.csv', 'notes.txt')]\n"+
					"print(flush=True)\nsys.stdin.read()\n"+
					"for f in files: f.write('home\\n'); f.close()\n",
				"hold.sh", "#!/bin/bash\n("+awaitSignal("go")+") | python3 hold.py | (read; "+signal("open")+")"),
			commands: "sbatch_home hold.sh" + quietly + awaitSignal("open") +
				"sbatch --wait job.sh" + quietly + signal("go") + "finish; cat results.csv notes.txt",
			travels: 1, want: "header\npeer\nhome\nrewritten\nhome\n",
		},
		"in a sweep on both clusters": {
			files:    bashJob("echo $1 >>results.csv"),
			commands: "for i in $(seq 20); do sbatch job.sh $i; sbatch_home job.sh 1$i; done" + quietly + sortResults,
			travels:  20, want: "40\n",
		},
		"in an array beside jobs at home": {
			files: bashJob("sleep 0.$RANDOM; python3 row.py ${SLURM_ARRAY_TASK_ID:-$1}", "row.py", `import os, sys
is_new = not os.path.exists("results.csv")
with open("results.csv", "a") as f:
    f.write("seed,loss\n" * is_new + sys.argv[1] + ",0.5\n")
`, "results.csv", "seed,loss\n"),
			commands: "(sbatch --array=1-16 job.sh; for i in $(seq 21 28); do sbatch_home job.sh $i; sleep 0.3; done)" +
				quietly + sortResults,
			travels: 16, want: "25\n",
		},
		"to a new file with a header": {
			files: bashJob("[ -e results.csv ] || echo seed >results.csv\necho $1 >>results.csv\n" +
				signal("$1") + awaitSignal("2")),
			commands: "sbatch job.sh 1" + quietly + awaitSignal("1") + "sbatch_home job.sh 2" + quietly + sortResults,
			travels:  1, want: "3\n",
		},
		"and one that reads what they have appended": {
			files: bashJob("exec 3>>results.csv\necho first >&3\n"+signal("began")+awaitSignal("read")+"echo last >&3",
				"results.csv", "header\n",
				"count.sh", "#!/bin/bash\nsort results.csv >seen\n"+signal("read")),
			commands: "sbatch job.sh" + quietly + awaitSignal("began") +
				"echo home >>results.csv; sbatch count.sh" + quietly + sortResults + "; cat seen",
			travels: 2, want: "4\nfirst\nheader\nhome\n",
		},
	})
}

func TestTwinsOfJobsThatRemoveAndMakeFiles(t *testing.T) {
	runTwins(t, map[string]twin{
		"a folder with an ignored file is set aside": {
			files: bashJob("mv out out_old; mkdir out; echo 2 >out/a",
				".jobraceignore", "*.raw\n", "out/a", "1\n", "out/big.raw", "big"),
			commands: "sbatch --wait job.sh" + quietly + "echo out*/*",
			travels:  1, want: "out/a out_old/a out_old/big.raw\n",
		},
		"deletions and renames, and a job after them": {
			files: bashJob("mv a b; gzip -n x; rm RUN.lock; rm -rf out; "+
				"mkdir out; echo new >out/part-0; mv data old; echo 1 >old/note",
				"a", "1", "x", "2", "RUN.lock", "", "out/part-7", "old", "data/deep/y", "3"),
			commands: "sbatch --wait job.sh" + quietly + "sbatch -o list --wrap 'echo * */*'" +
				quietly + "finish; sed 's/slurm-[0-9]*.out //' list",
			travels: 2, want: "b job.sh list old out x.gz old/deep old/note out/part-0\n",
			check: func(u *user) {
				u.expect("cat $XDG_STATE_HOME/jobrace/*/replaced/*$PWD/{x,out/part-7}", "2old")
			},
		},
		"other kinds, modes, and a copy of equal size and time": {
			files: bashJob("rm a; mkdir a; echo 1 >a/x; rm -r d; echo 2 >d; cp -p other same; chmod 700 e",
				"a", "", "d/x", "", "e/x", "", "other", "1", "same", "2"),
			prepare: "touch -r other same",
			commands: "sbatch --wait job.sh" + quietly +
				"cat same; echo -n 3 >third; touch -r same third; cp -p third same; " +
				"sbatch --wait -o got --wrap 'cat same'" + quietly + "cat got",
			travels: 2, want: "13",
		},
		"earlier logs, a repository and an environment": {
			files: bashJob("cat slurm-[12].out | grep -c acc >count\npython3 -m venv --without-pip env\n"+
				"git init -q repo; echo 1 >repo/x; git -C repo hash-object -w x >id",
				"slurm-1.out", "acc 1\n", "slurm-2.out", "acc 2\n"),
			commands: "sbatch --wait job.sh" + quietly +
				`cat count; git -C repo cat-file -p $(<id); ` +
				`. env/bin/activate; [[ $(command -v python) == $PWD/env/bin/python ]]`,
			travels: 1, want: "2\n1\n",
		},
		"large files with the names of comments": {
			files:    bashJob(`cksum ./#* ./\;*; cp '#traj.xtc.1#' '#traj.xtc.2#'`),
			prepare:  `seq 300000 | tee '#traj.xtc.1#' >';x'`,
			commands: "sbatch job.sh", travels: 1,
		},
		"a link that a run at home moves meanwhile": {
			files: bashJob("mkdir -p wandb/run-$1; ln -sfn run-$1 wandb/latest-run; echo $1 >last\n"+
				signal("$1")+awaitSignal("3"),
				"next.sh", "#!/bin/bash\nreadlink wandb/latest-run; cat last\n"+signal("3")),
			commands: "sbatch job.sh 1" + quietly + awaitSignal("1") +
				"sleep 0.2; mkdir -p wandb/run-2; ln -sfn run-2 wandb/latest-run; echo 2 >last\n" +
				"sbatch -o next.out next.sh" + quietly + "finish; head -n 2 next.out",
			travels: 2, want: "run-2\n2\n", warns: "changed on both sides",
		},
	})
}

func TestTwinsOfFoldersThatChangeAtHome(t *testing.T) {
	waiting := "#!/bin/bash\necho before\n" + signal("began") + awaitSignal("go") + "cat in >result; echo after\n"
	runTwins(t, map[string]twin{
		"renamed, with a new one in its place": {
			files: map[string]string{"run/job.sh": waiting, "run/in": "A"},
			commands: "(cd run; sbatch job.sh)" + quietly + awaitSignal("began") +
				"mv run run_A; mkdir run; cp run_A/job.sh run; echo -n B >run/in\n" +
				"(cd run; sbatch job.sh)" + quietly + signal("go") + "finish; cat run_A/result run/result",
			travels: 2, want: "AB",
		},
		"deleted": {
			files: map[string]string{
				"run/job.sh": strings.Replace(waiting, "cat in >result", "(echo 1 >result) 2>/dev/null", 1),
			},
			commands: "(cd run; sbatch job.sh)" + quietly + awaitSignal("began") +
				"rm -rf run\n" + signal("go") + "finish; ls; echo end",
			travels: 1, want: "end\n",
			check: func(u *user) {
				reason := u.statuses()[0].Reason
				if !strings.Contains(reason, "stayed there, in /u/ada/.jobrace/trees/") {
					u.Error(reason)
				}
			},
		},
	})
}
