//go:build testbed

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"jobrace/shared/resources"
)

func TestTwinsNamedByTheirID(t *testing.T) {
	const show = "#!/bin/sh\necho $1 $SLURM_JOB_ID, $SLURM_JOBID $EXTRA\n"
	runTwins(t, map[string]twin{
		"a dependent reads what shell and Python wrote": {
			files: map[string]string{
				"train.sh": "#!/bin/bash\nmkdir -p runs/$SLURM_JOB_ID; echo shell >runs/$SLURM_JOB_ID/a\n" +
					"python3 train.py\n",
				"train.py": "import os\nprint('python', file=open(f\"runs/{os.environ['SLURM_JOB_ID']}/b\", 'w'))\n",
				"eval.sh":  "#!/bin/bash\ncat $1/a $1/b >score\n",
			},
			commands: "id=$(sbatch --parsable train.sh); sbatch -Q -d afterok:$id eval.sh runs/$id; finish; cat score",
			travels:  2, want: "shell\npython\n",
		},
		"steps, however srun is called": {
			files: bashJob(`srun -N2 ./show plain
srun -N1 ./show word=$SLURM_JOB_ID,
srun -N1 --jobid $SLURM_JOB_ID ./show jobid
/usr/bin/srun -N1 ./show path
bash helper.sh
srun -N1 --export=NONE ./show none
srun -N1 --task-prolog $PWD/prolog ./show prolog
SLURM_TASK_PROLOG=$PWD/prolog srun -N1 ./show variable
name=job%j.step%J; srun -N1 -lo $name ./show file; cat job$SLURM_JOB_ID.step$SLURM_JOB_ID.*
srun -N1 sh -c 'squeue -h -j $SLURM_JOB_ID -o %j'
module purge
anew() { export PATH=/usr/bin:/bin; timeout 20 srun -N1 ./show anew; }; anew
python3 -c 'import os; os.system("srun -N1 ./show python")'
sbcast -f -j $SLURM_JOB_ID show $PWD/copy.$SLURM_JOB_ID
scontrol update JobId=$SLURM_JOB_ID Comment=$SLURM_JOB_ID; squeue -hj$SLURM_JOB_ID -o 'comment %k'
sstat -n -j $SLURM_JOB_ID.batch -o JobID | grep -c batch
sacct -nPX --jobs=$SLURM_JOB_ID -o JobName
squeue -h -o '%i %t' | grep "^$SLURM_JOB_ID "
srun -N1 scontrol -o show job $SLURM_JOB_ID | cut -d ' ' -f 1
set -x; true`, "show", show, "helper.sh", "/bin/srun -N1 ./show helper\n",
				"prolog", "#!/bin/sh\necho export EXTRA=for-$SLURM_JOB_ID\n"),
			commands: "sbatch -Q -N2 -o out job.sh; finish; cat out",
			travels:  1,
			want: `plain JOB1, JOB1
plain JOB1, JOB1
word=JOB1, JOB1, JOB1
jobid JOB1, JOB1
path JOB1, JOB1
helper JOB1, JOB1
none JOB1, JOB1
prolog JOB1, JOB1 for-JOB1
variable JOB1, JOB1 for-JOB1
0: file JOB1, JOB1
job.sh
anew JOB1, JOB1
python JOB1, JOB1
comment JOB1
1
job.sh
JOB1 R
JobId=JOB1
+ true
`,
		},
		"tcsh, and Python as the script": {
			files: map[string]string{
				"show": show, "a.csh": "#!/bin/tcsh\n#SBATCH -o a\nsrun ./show $SLURM_JOB_ID,\n",
				"b.py": "#!/usr/bin/python3\nimport os\nos.system('srun ./show ' + os.environ['SLURM_JOB_ID'] + ',')\n",
			},
			commands: "sbatch -Q a.csh; sbatch -Q -o b b.py; finish; cat a b",
			travels:  2, want: "JOB1, JOB1, JOB1\nJOB2, JOB2, JOB2\n",
		},
		"a job that requeues itself": {
			files: bashJob(`echo run >>runs.$SLURM_JOB_ID
[ "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 60; }`),
			commands: "id=$(sbatch --parsable -o /dev/null job.sh); finish; cat runs.$id",
			travels:  1, want: "run\nrun\n",
		},
		"another shell that sets PATH anew": {
			files:    map[string]string{"job.sh": "#!/bin/sh\nPATH=/usr/bin\nsrun echo step\n"},
			commands: "sbatch -Q job.sh", stays: "sets PATH anew",
		},
	})
}

func TestALoginShellWithComponentsSeesHomesID(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", `#!/bin/bash -l
srun --het-group=1 printenv SLURM_JOB_ID; srun printenv SLURM_JOB_ID : printenv SLURM_JOB_ID
echo $((SLURM_JOB_ID_HET_GROUP_1 - SLURM_JOB_ID)) $LINENO
squeue -h -j $SLURM_JOB_ID_HET_GROUP_1 -o %C
`)
	id := u.sbatch("-o out -n1 : -n1 -c2 job.sh")
	u.awaitState(id, "completed")
	u.expect("cat out", strings.Repeat(id+"\n", 3)+"1 3\n2\n")
}

func TestTasksOnPeersHaveNumbersOfTheirOwn(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", `#!/bin/bash
name=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
[ "$SLURM_RESTART_COUNT" ] || ((SLURM_ARRAY_TASK_ID == 7)) || { scontrol requeue $name; sleep 60; }
srun -o step.%A_%a sh -c 'echo $((SLURM_JOB_ID % 100000000 - SLURM_ARRAY_JOB_ID))'
for id in $SLURM_JOB_ID $name $SLURM_ARRAY_JOB_ID; do squeue -h -j $id -o %i; done
scancel ${name%_*} 2>&1 | grep -c 'cannot reach'
`)
	id := u.sbatch("--array=7-8 -o out.%a job.sh")
	u.awaitState(id, "completed")
	for _, task := range []string{"7", "8"} {
		name := id + "_" + task
		u.expect("cat step."+name+" out."+task, task+"\n"+strings.Repeat(name+"\n", 3)+"1\n")
	}
}

func TestALastSeffFailsNoJobOnAPeerWithoutOne(t *testing.T) {
	u := newUser(t, alphaAndBeta+"  box: {scheduler: host, ssh: laptop}\n")
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\necho $SLURM_JOBID >ran.$SLURM_JOB_ID\nseff $SLURM_JOB_ID\n")
	for _, peer := range []string{"beta", "box"} {
		id := u.sbatch("--race=alpha," + peer + " -o out job.sh")
		u.awaitState(id, "completed")
		u.expect("cat ran."+id+" out", id+"\n"+resources.NoSeff+"\n")
	}
}

func TestAPeersJobWithHomesIDIsLeftAlone(t *testing.T) {
	u := newUser(t, "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n  gamma: {scheduler: slurm, ssh: gamma}\n")
	next := func(site string) int {
		n, _ := strconv.Atoi(strings.TrimSpace(u.on(site, slurmTwins.nextID)))
		return n
	}
	id := strconv.Itoa(max(next("alpha"), next("gamma")))
	for _, site := range []string{"alpha", "gamma"} {
		u.reconfigure(site, "s/^FirstJobId=.*/FirstJobId="+id+"/")
	}
	u.admin("busy", "alpha")
	u.on("gamma", "sbatch -J other -o /dev/null --wrap 'sleep 600'")
	u.write("job.sh", `#!/bin/bash
squeue -h -j $SLURM_JOB_ID -o %j
srun printenv SLURM_JOB_NAME SLURM_JOB_ID
sinfo -h -p main -o %R
folder=/usr/bin
$folder/squeue -h -j $SLURM_JOB_ID -o %j
env $folder/srun true 2>/dev/null || echo no step
echo hold $SLURM_JOB_ID | scontrol 2>&1 | grep -c -m1 'by name'
env $folder/scancel $SLURM_JOB_ID 2>&1 | grep -c -m1 'by name'
srun sh -c "$folder/scancel $SLURM_JOB_ID 2>/dev/null || echo not from a task"
scancel -sTERM $SLURM_JOB_ID; scancel $SLURM_JOB_ID; sleep 60
`)
	if got := u.sbatch("-J mine -o out -e /dev/null job.sh"); got != id {
		t.Fatalf("the job is %s, and gamma's is %s", got, id)
	}
	u.awaitState(id, "cancelled")
	u.expect("cat out", "mine\nmine\n"+id+"\nmain\nmine\nno step\n1\n1\nnot from a task\n")
	other := u.on("gamma", "squeue -h -j "+id+" -o '%j %T'; squeue -h -s -j "+id+" -o %i")
	if want := "other RUNNING\n" + id + ".batch\n"; other != want {
		t.Errorf("gamma's own job shows %q, want %q", other, want)
	}
}

func TestTwinsWithMPIOnTwoNodes(t *testing.T) {
	const ranks = `import os
from mpi4py import MPI
seen = MPI.COMM_WORLD.gather("{SLURMD_NODENAME} {SLURM_JOB_ID}, {SLURM_JOBID}".format_map(os.environ))
if seen:
    print(*seen, sep=", ")
`
	cases := map[string]twin{}
	for library, pmi := range map[string]string{"openmpi": "pmix", "mpich": "pmi2"} {
		prefix := "/opt/share/" + library
		cases[library] = twin{
			arrange: func(u *user) { u.installFromCondaForge(prefix, "python=3.13", "mpi4py", library+"=5.0") },
			files: bashJob(fmt.Sprintf(`export PATH=%s/bin:/usr/bin:/bin
mpirun -n 2 python ranks.py && srun --mpi=%s python ranks.py`, prefix, pmi), "ranks.py", ranks),
			// The libraries' complaints hold process ids.
			commands: "sbatch -Q -N2 --ntasks-per-node=1 --mem=1G -o out -e /dev/null job.sh; finish; cat out",
			travels:  1, want: strings.Repeat("n1 JOB1, JOB1, n2 JOB1, JOB1\n", 2),
		}
	}
	runTwins(t, cases)
}
