//go:build testbed

package e2e

import (
	"slices"
	"strings"
	"testing"
)

const (
	// rowsProgram inserts rows, and keeps the database open until a file exists, if it is given one.
	rowsProgram = `import sys, os, time
from store import connect
db = connect()
for i in range(int(sys.argv[1])):
    db.execute("insert into t values (?)", (i,))
    db.commit()
os.system(sys.argv[2] if len(sys.argv) > 2 else "true")
`
	storeModule = `import sqlite3
def connect():
    db = sqlite3.connect("runs.db", timeout=60)
    db.execute("pragma journal_mode=wal")
    db.execute("create table if not exists t (i)")
    return db
`
	countProgram = "import sqlite3\nprint(*sqlite3.connect('runs.db').execute('select count(*) from t').fetchone())\n"
)

func TestTwinsOfJobsThatShareFiles(t *testing.T) {
	database := func(others ...string) map[string]string {
		return bashJob(`python3 -B rows.py "$@"`,
			append(others, "rows.py", rowsProgram, "store.py", storeModule, "count.py", countProgram)...)
	}
	holdOpen := "'" + signal("open") + awaitSignal("close") + "'"
	runTwins(t, map[string]twin{
		"two writers of a database, and jobs beside them": {
			files: database("own.sh", `#!/bin/bash
mkdir -p out; [ -f ckpt ] || echo fresh >out/a
flock "${TMPDIR:-/tmp}/lock.$$" python3 -c "import sqlite3; sqlite3.connect(':memory:')
sqlite3.connect('$SLURM_JOB_ID.db')"
rm $SLURM_JOB_ID.db`),
			commands: "sbatch_home -Q job.sh 200 " + holdOpen + "\n" + awaitSignal("open") +
				"sbatch -Q --wait own.sh; sbatch -Q --wait job.sh 30\n" + signal("close") +
				"finish; python3 count.py; rm runs.db",
			stays: "in store.py, the job opens the database runs.db", travels: 1, want: "230\n",
		},
		"a reader of a database, before and while a login has it open": {
			files: database(), prepare: "./job.sh 5",
			commands: "sbatch -Q --wait -o first --wrap 'python3 count.py'\n" +
				"./job.sh 7 " + holdOpen + " &\n" + awaitSignal("open") +
				"sbatch -Q --wait -o second --wrap 'python3 count.py'\n" + signal("close") +
				"wait; cat first second; rm runs.db",
			stays: "which another process has open", travels: 1, want: "5\n12\n",
		},
		"a job and an array that claim one sample": {
			files:    bashJob("if mkdir claim.s1 2>/dev/null; then echo s1 >>processed; fi"),
			commands: "sbatch -Q --array=1-3 job.sh; sbatch_home -Q job.sh; finish; cat processed",
			stays:    "the job locks or claims claim.s1", want: "s1\n",
		},
		"a waiter, a job beside it, and a producer in a folder below": {
			files: bashJob("until [ -e sub/READY ]; do sleep 0.1; done; wc -l <sub/lines",
				"sub/make.sh", "#!/bin/bash\nseq 25 >lines; touch READY\n"),
			commands: "sbatch_home -Q -o read job.sh; sbatch -Q --wait --wrap 'echo 1 >other'\n" +
				"cd sub; sbatch -Q make.sh; finish; cat ../read",
			stays: "which this job may use", travels: 1, want: "25\n",
		},
		"a waiter whose producer has begun": {
			files: bashJob(signal("waiting")+"until [ -e READY ]; do sleep 0.01; done; cat part.* | wc -l",
				"make.sh", "#!/bin/bash\n"+signal("begun")+awaitSignal("waiting")+
					"for i in {1..25}; do echo $i >part.$i; done; touch READY\n"),
			commands: "sbatch -Q make.sh\n" + awaitSignal("begun") + "sbatch_home -Q -o read job.sh; finish; cat read",
			travels:  1, want: "25\n",
		},
		"two jobs that count in one file": {
			files: bashJob("n=$(($(cat n)+1)); echo $n >n\n[ $1 ] || "+signal("second")+awaitSignal("second"),
				"n", "0\n"),
			commands: "sbatch_home -Q job.sh first\nuntil grep -q 1 n; do sleep 0.1; done\n" +
				"sbatch -Q job.sh; finish; cat n",
			stays: "reads and rewrites n, which this job may use", want: "2\n",
		},
		"jobs that come to count while the first one runs": {
			files: bashJob("n=$(($(cat n)+1)); echo $n >n\n"+signal("counted")+awaitSignal("submitted"), "n", "0\n"),
			commands: "sbatch -Q job.sh\n" + awaitSignal("counted") +
				"sbatch_home -Q --wait --wrap 'echo 1 >other'\n" +
				"second=$(sbatch_home --parsable job.sh 2>" + twinSignals + "told); sleep 4\n" +
				signal("submitted") + "finish; cat n",
			travels: 1, want: "2\n",
			check: func(u *user) {
				u.expect("sed 's/job [0-9]* /job N /' "+twinSignals+"told",
					"jobrace: warning: job N uses n on beta, so this job waits for its end\n")
			},
		},
		"a job that does not race and comes to take a name while an array's task runs": {
			files: bashJob("n=0; while [ -d run$n ]; do n=$((n+1)); done; mkdir run$n\n" +
				signal("taken") + awaitSignal("submitted")),
			commands: "sbatch -Q --array=1 job.sh\n" + awaitSignal("taken") +
				"JOBRACE=off sbatch_home -Q <job.sh; sleep 4\n" + signal("submitted") + "finish; echo run*",
			travels: 1, want: "run0 run1\n",
		},
		"an array whose tasks take the first free name": {
			files: bashJob("sleep $((SLURM_ARRAY_TASK_ID * 2))\n" +
				"n=0; while [ -d run$n ]; do n=$((n+1)); done; mkdir run$n"),
			commands: "sbatch -Q --array=0-1 job.sh; finish; echo run*",
			stays:    "takes the first free name of run* in each of its tasks", want: "run0 run1\n",
		},
		"a chain that resumes from its checkpoint": {
			files: bashJob("n=$(($(cat n)+1)); echo $n >n", "n", "0\n"),
			commands: "a=$(sbatch --parsable -H job.sh); b=$(sbatch --parsable -d afterok:$a job.sh)\n" +
				"sbatch -Q -d afterok:$b job.sh; scontrol release $a; finish; cat n",
			travels: 3, want: "3\n",
		},
		"a sweep with a folder, a state and a database for each job": {
			files: bashJob("mkdir out_$1 || exit 1; sed -i s/todo/done/ st$1; python3 own.py $1; rm run_$1.db",
				"own.py", "import sqlite3, sys\nsqlite3.connect(f'run_{sys.argv[1]}.db').execute('create table t (i)')",
				"st1", "todo\n", "st2", "todo\n"),
			commands: "sbatch -Q job.sh 1; sbatch -Q job.sh 2; finish; cat st?",
			travels:  2, want: "done\ndone\n",
		},
		"a lock that the user says is not shared": {
			files: bashJob("flock lock echo done"), commands: "sbatch -Q job.sh",
			peerKeys: "assume: [unshared=~]", travels: 1,
		},
	})
}

func TestJobsThatShareALockGoToOneOfTheChosenPeers(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "beta")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+"flock lock true\n")
	id := u.sbatch("--race=beta,gamma job.sh")
	u.awaitSibling(id, "gamma", "skipped", "the job locks or claims lock")
	u.admin("free", "beta")
	u.awaitState(id, "completed")
	u.expectRuns(id, "beta")
}

func TestAJobIsNotLetThroughItsGateWhileARivalIsBeingSubmitted(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.admin("busy", "beta")
	u.write("n", "0\n")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+"n=$(($(cat n)+1)); echo $n >n\n")
	first := u.sbatch("job.sh")
	u.awaitSibling(first, "beta", "pending", "")
	u.wrap("alpha", "sbatch", `touch entered; until [ -e resume ]; do sleep 0.1; done; exec $real "$@"`)
	u.run("sbatch job.sh </dev/null &>/dev/null & until [ -e entered ]; do sleep 0.1; done")
	u.admin("free", "beta")
	u.run("until ls ${XDG_STATE_HOME:-~/.local/state}/jobrace/*/loans/*; do sleep 0.1; done; sleep 2")
	u.run("touch resume")
	u.await("the first job to stand down", func() bool {
		return slices.ContainsFunc(u.statuses(), func(s status) bool {
			return s.ID == first && strings.Contains(s.on("beta").Reason, "reads and rewrites n")
		})
	})
	u.admin("free", "alpha")
	u.awaitState(first, "completed")
	u.expectRuns(first, "alpha")
}

func TestARivalGetsItsDependencyBesideItsOwnOrIsRefused(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\nn=$(($(cat n)+1)); echo $n >n; sleep 600\n")
	first, held := u.sbatch("job.sh"), u.sbatch("--hold --wrap=true")
	u.awaitState(first, "running")
	u.expect("squeue -h -o %E -j $(sbatch --no-race --parsable -d afterok:"+held+" job.sh)",
		"afterok:"+held+"(unfulfilled),afterany:"+first+"(unfulfilled)\n")
	refused := u.try("sbatch -d 'afterok:" + held + "?afternotok:" + held + "' job.sh")
	if refused.Status != 1 || refused.Stdout != "" || !strings.Contains(refused.Stderr, "uses n on beta") {
		t.Errorf("with a dependency on either of two things: %s", refused)
	}
}

func TestAPoolsJobThatLocksStaysHomeUnlessItHasASandbox(t *testing.T) {
	u := newPoolUser(t, "delta", onDelta+gammaEntry)
	u.admin("busy", "delta")
	u.script("flock lock true")
	inFolder := u.condorSubmit(racing+"queue\n") + ".0"
	u.write("count.sh", "#!/bin/bash\nn=$(($(cat n)+1)); echo $n >n\n")
	counting := u.condorSubmit(racing+"executable = count.sh\nqueue\n") + ".0"
	u.awaitSibling(counting, "gamma", "skipped", "home could not make a later job wait for it")
	inSandbox := u.condorSubmit(racing+"should_transfer_files = YES\ntransfer_output_files = \"\"\nqueue\n") + ".0"
	u.awaitSibling(inFolder, "gamma", "skipped", "in job.sh, the job locks or claims lock")
	u.awaitState(inSandbox, "completed")
	u.expectRuns(inSandbox, "gamma")
	u.expectRuns(inFolder)
}
