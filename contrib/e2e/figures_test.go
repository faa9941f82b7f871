//go:build testbed

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/sbatch"
)

// burn holds 60 MB and uses a second of CPU time.
const burn = `python3 -c 'import time; held = b"x" * 60_000_000
while time.process_time() < 1.2: pass
time.sleep(2)'` + "\n"

// expectWinnersWord runs each query on beta for the winner, and at home for home's id. $id stands for either.
func (u *user) expectWinnersWord(id, winner string, queries ...string) {
	u.Helper()
	words := func(listing string) (lines []string) {
		for line := range strings.Lines(strings.ReplaceAll(listing, "beta:", "")) {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
		return lines
	}
	script := strings.Join(queries, "; echo; ")
	want := strings.ReplaceAll(u.on("beta", "id="+winner+"; "+script), winner, id)
	if diff := cmp.Diff(words(want), words(u.run("id="+id+"; "+script))); diff != "" {
		u.Errorf("%s (-beta +home):\n%s", script, diff)
	}
}

func TestAWinnersFiguresShowUnderHomesID(t *testing.T) {
	u := newUser(t, "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n"+
		"  beta: {scheduler: slurm, ssh: beta, options: [--time=45]}\n  gamma: {scheduler: slurm, ssh: gamma}\n")
	u.reconfigure("beta", "$aJobAcctGatherType=jobacct_gather/linux\n$aJobAcctGatherFrequency=1")
	for _, command := range []string{"sacct", "sstat"} {
		u.wrap("beta", command, "[[ -z $JOBRACE ]] || echo "+command+" >>"+u.shared("asked")+`; exec $real "$@"`)
	}
	u.write("job.sh", "#!/bin/bash\nsrun -n 1 -J first "+burn+"srun -n 2 -J second bash -c '"+
		"touch "+u.shared("second")+"; "+u.awaitRelease()+"'\nsrun -n 1 bash -c 'exit 3'; true\n")
	u.write("task.sh", "#!/bin/bash\nsrun -J task$SLURM_ARRAY_TASK_ID bash -c '"+
		"touch "+u.shared("task$SLURM_ARRAY_TASK_ID")+"; "+u.awaitRelease()+"'\n")
	u.write("het.sh", heterogeneous+"srun --het-group=1 true\n")
	het := u.sbatch("--race=beta het.sh")
	u.awaitState(het, "completed")
	id, array := u.sbatch("--race=beta -t 30 -n 2 --mem=200 job.sh"), u.sbatch("--race=beta -a 4,7 task.sh")
	unaccounted, plain := u.sbatch("--race=gamma --wrap true"), u.sbatch("--no-race task.sh")
	u.awaitOutput("cd "+u.shared("")+"; echo second* task*", "second task task4 task7\n")
	u.awaitOutput("squeue -h -o '%T %l' -j "+id+"; sacct -nXP -o State,Timelimit,TimelimitRaw -j "+id,
		"RUNNING 45:00\nRUNNING|00:45:00|45\n")
	u.expect("seff "+id+" | grep -c 'State: RUNNING\\|not ended'; scontrol show job "+id+" | grep -o 'TimeLimit=\\S*'",
		"2\nTimeLimit=00:45:00\n")
	u.awaitOutput("sacct -nP -o JobID -j "+het+" | xargs", fmt.Sprintf("%s+0 %[1]s+0.batch %[1]s+1 %[1]s+1.0\n", het))
	asked := u.sharedFile("asked")
	u.run("for i in 1 2 3; do sacct; squeue; seff " + id + "; done")
	u.expectEqual("what beta was asked while its jobs ran", u.sharedFile("asked"), asked)

	winner := u.statuses(id)[0].on("beta").JobID
	u.expectWinnersWord(id, winner, "sstat -j $id -o JobID,NTasks", "sstat -a -p -o ntasks,jobid,nodelist $id",
		"sstat -nP --fields=JobID%20 -j $id.batch", "sstat -j $id | head -n 2", "sstat -aP -j $id | cut -d'|' -f1")
	u.expect("sstat -nP -o MaxRSS -j "+id+".batch | grep -c '^[1-9].*[KM]$'", "1\n")
	u.expect(fmt.Sprintf("sstat -anP -o JobID -j %s_4,%s,%[1]s_7.0", array, plain),
		fmt.Sprintf("%[2]s.batch\n%[2]s.0\n%[1]s_4.batch\n%[1]s_4.0\n%[1]s_7.0\n", array, plain))
	u.expectRefusal("sstat -o nonsense -j "+id, `Invalid field requested: "nonsense"`)

	u.release()
	for _, id := range []string{id, array, unaccounted} {
		u.awaitState(id, "completed")
	}
	// Home's own accounts take a moment to list a task's placeholder, and beta's may be late.
	for _, task := range []string{"4", "7"} {
		u.awaitOutput("sacct -nP -o JobID,JobName -j "+array+"_"+task,
			fmt.Sprintf("%s_%s|task.sh\n%[1]s_%[2]s.batch|batch\n%[1]s_%[2]s.0|task%[2]s\n", array, task))
	}
	u.awaitOutput("sacct -nP -o State -j "+id+".2", "FAILED\n")
	const usage = " -o JobID,State,ExitCode,DerivedExitCode,Start,End,Elapsed,Timelimit,NCPUS,NTasks,AllocTRES%40," +
		"TotalCPU,UserCPU,MaxRSS,MaxRSSNode,AveVMSize,MaxDiskRead,AveCPUFreq,TRESUsageInTot%90"
	u.expectWinnersWord(id, winner, "sacct -j $id"+usage, "sacct -P --units=G -j $id"+usage,
		"sacct -p --noconvert -j $id"+usage, "sacct -n -o JobID,JobName,MaxRSS -j $id.batch,$id.0")

	asked, everything := u.sharedFile("asked"), "sacct -P -j "+id+usage+"; seff "+id
	before := u.run(everything)
	u.admin("cut", "beta")
	u.expect("jobrace agent stop >/dev/null; "+everything, before)
	u.expectEqual("what beta was asked", u.sharedFile("asked"), asked)
	report := regexp.MustCompile(`Job ID: ` + id + `\nCluster: beta\nUser/Group: ada/ada\n` +
		`State: COMPLETED \(exit code 0\)\nNodes: 1\nCores per node: 2\nCPU Utilized: 00:00:0[1-9]\n(.*\n){2}` +
		`Memory Utilized: [67]\d\.\d\d MB\nMemory Efficiency: 3\d\.\d\d% of 200.00 MB \(200.00 MB/node\)\n$`)
	if !report.MatchString(before) {
		t.Error("seff's report is wrong:", before)
	}
	u.awaitOutput("sacct -nP -o TotalCPU,MaxRSS -j "+unaccounted+"; seff "+unaccounted+" | tail -n 1",
		"|\n|\nEfficiency not available: gamma gave no usage figures for this job.\n")
	u.expectRefusal("seff "+plain, "this cluster has no seff")
	u.wrap("alpha", "seff", `echo "real $*"`)
	u.expect("seff "+plain, "real "+plain+"\n")
}

func TestCondorShowsAndEditsAJobWhereItRuns(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	// The testbed's pools count no CPU time, and gamma has no accounts of its own.
	row := make([]string, len(sbatch.FigureFields))
	for field, value := range map[string]string{"jobid": "$id", "state": "COMPLETED", "usercpu": "01:01.500"} {
		row[slices.Index(sbatch.FigureFields, field)] = value
	}
	u.wrap("gamma", "sacct", `[[ $* =~ usercpu.*--jobs=([0-9]+) ]] || exec $real "$@"; id=${BASH_REMATCH[1]}; echo "`+
		strings.Join(row, "\x1f")+`"`)
	u.script(u.awaitRelease())
	const sandbox = racing + "should_transfer_files = YES\n+Hours = 1\n+Double = 2 * Hours\n"
	id := u.condorSubmit(sandbox+"race_clusters = epsilon\nqueue\n") + ".0"
	onSlurm := u.condorSubmit(racing+"race_clusters = gamma\nqueue\n") + ".0"
	idle := u.condorSubmit("executable = /bin/true\nrequirements = false\nqueue\n") + ".0"
	u.awaitOutput("condor_q -af:j JobStatus JobraceWinner Double",
		id+" 2 epsilon 2\n"+onSlurm+" 2 gamma undefined\n"+idle+" 1 undefined undefined\n")
	u.expect("/usr/bin/condor_q -af JobStatus | xargs", "1 1 1\n")
	u.expect("condor_q -run | awk '/ada/ {print $1, substr($NF, 1, 6)}'; condor_q -const 'JobStatus == 1' -af:j Owner",
		id+" epsilo\n"+onSlurm+" gamma:\n"+idle+" ada\n")
	u.expect("condor_q -json "+id+" | grep -c '\"JobStatus\": 2'; condor_q -idle | grep -c ada", "1\n1\n")
	// A listing differs from the real one only in states, times and counts.
	const plain = " | tr -s ' 0-9_' ' ' | sed 's/ [RI] / /'"
	for _, options := range []string{"", "-nobatch", "-nobatch " + id, "-totals", "-all -dag", "ada"} {
		u.expect("condor_q "+options+plain, u.run("/usr/bin/condor_q "+options+plain))
	}
	u.expect("condor_q | grep -c 'Total for .* 1 idle, 2 running'", "3\n")

	winner := u.statuses(id)[0].on("epsilon").JobID
	u.run("condor_qedit " + id + " RequestMemory 300 Hours=5; condor_qedit " + onSlurm + ` JobBatchName '"b"'`)
	u.expectRefusal("condor_qedit "+id+` Cmd '"other"'`, "is on epsilon, where Cmd cannot be changed")
	u.expectRefusal("condor_qedit ada RequestMemory 400", "is on gamma, which is no pool")
	u.run("condor_qedit -constraint 'JobStatus == 1' RequestMemory 500")
	u.run("condor_qedit -constraint 'JobStatus == 2 && Hours == 5' JobPrio 7")
	u.expectEqual("the winner", u.on("epsilon", "condor_q "+winner+" -af RequestMemory Double JobPrio"), "300 10 7\n")
	u.expect("/usr/bin/condor_q "+id+" "+idle+" -af RequestMemory JobPrio", "300 7\n500 0\n")

	u.release()
	u.condorWait("log", "condor_rm "+idle)
	u.awaitEmptyPools("delta", "epsilon")
	const ran = " -limit 1 -af 'JobStartDate >= QDate && JobStartDate < CompletionDate' " +
		"'split(LastRemoteHost, \":\")[0]' "
	u.expect("condor_history "+id+ran+"'MemoryUsage > 0'; condor_history "+onSlurm+ran+"RemoteUserCpu",
		"true epsilon true\ntrue gamma 61.5\n")
}

func TestCondorListsAWinnerOnALaptopsTerminal(t *testing.T) {
	u := newPoolUser(t, "laptop", "head_start: 0s\nhome: delta\nclusters:\n"+
		"  delta: {scheduler: htcondor, ssh: delta}\n"+epsilonEntry)
	u.script(u.awaitRelease())
	id := u.condorSubmit(racing+"should_transfer_files = YES\nrace_clusters = epsilon\nqueue\n") + ".0"
	u.awaitOutput("condor_q -af:j JobStatus JobraceWinner", id+" 2 epsilon\n")
	u.expect(`script -qec 'stty cols 100; condor_q -run' /dev/null | grep -c '^ *`+id+` .* epsilon:'`, "1\n")
	u.run("condor_qedit " + id + " RequestMemory 300")
	u.awaitAd("epsilon", "-af RequestMemory", "300")
	u.release()
	u.awaitState(id, "completed")
}
