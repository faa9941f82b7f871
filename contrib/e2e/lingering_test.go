//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// lateDependent defines `late NAME DEPENDENCY [OPTION...]`, which submits a job with the real sbatch. The job makes
// a file if it runs, and Slurm cancels it if it never can.
const lateDependent = `late() {
	/usr/bin/sbatch -Q -p gpu -o /dev/null --kill-on-invalid-dep=yes -d "$2" "${@:3}" \
		--wrap "touch ran.$1\$SLURM_ARRAY_TASK_ID"
}
`

func TestTwinsOfDependentsThatComeAfterTheEnd(t *testing.T) {
	runTwins(t, map[string]twin{
		"a job": {
			files: bashJob("exit $1"),
			commands: lateDependent +
				`good=$(sbatch --parsable -J chain job.sh 0); bad=$(sbatch --parsable job.sh 3); finish
scancel --me; scancel $good; scancel -n chain
for kind in after afterany afterok afternotok; do late good.$kind $kind:$good; late bad.$kind $kind:$bad; done
late either "afternotok:$good?afterok:$bad"; late both "afterok:$good,afternotok:$bad"
late singleton singleton -J chain
sbatch -Q -p gpu -o /dev/null --kill-on-invalid-dep=yes -d afternotok:$good --wrap 'touch ran.shim'
finish; echo ran.*`,
			want: "ran.bad.after ran.bad.afterany ran.bad.afternotok ran.both ran.good.after ran.good.afterany " +
				"ran.good.afterok ran.singleton\n",
			travels: 2,
		},
		"an array": {
			files: bashJob("exit $((SLURM_ARRAY_TASK_ID == $1))"),
			commands: lateDependent +
				`good=$(sbatch --parsable -a 1-3 -J chain job.sh 0); bad=$(sbatch --parsable -a 1-3 job.sh 2)
finish; scancel --me
for kind in afterany afterok afternotok; do late good.$kind $kind:$good; late bad.$kind $kind:$bad; done
for task in 1 2 3; do late ok$task afterok:${bad}_$task; late notok$task afternotok:${bad}_$task; done
late corresponding aftercorr:$bad -a 1-3; late singleton singleton -J chain
finish; echo ran.*`,
			want: "ran.bad.afterany ran.bad.afternotok ran.corresponding1 ran.corresponding3 ran.good.afterany " +
				"ran.good.afterok ran.notok2 ran.ok1 ran.ok3 ran.singleton\n",
			travels: 6,
		},
	})
}

func TestALateDependentWaitsForAnAgent(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	parent := u.sbatch("--race=beta job.sh")
	u.awaitState(parent, "completed")
	u.run("jobrace agent stop\n" + lateDependent + "late ok afterok:" + parent + "; late notok afternotok:" + parent)
	u.runPlainJob()
	u.expect("/usr/bin/squeue -h -o %r -p gpu; echo ran.*", "Dependency\nDependency\nran.*\n")
	u.awaitOutput("squeue -h; echo ran.*", "ran.ok\n")
}

func TestPlaceholdersGoAfterMinJobAgeAndLeaveTheTrueResultInTheAccounts(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.reconfigure("alpha", "$aMinJobAge=10\n$aAccountingStoreFlags=job_comment")
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n((SLURM_ARRAY_TASK_ID != 9)) || "+u.awaitRelease()+"exit $1")
	u.write("het.sh", heterogeneous)
	good, bad := u.sbatch("--comment='my own' job.sh 0"), u.sbatch("job.sh 7")
	quoted := u.sbatch(`--comment="it's" job.sh 7`)
	het, array := u.sbatch("het.sh"), u.sbatch("-a 1,2,9 job.sh 0")
	u.awaitState(good, "completed")

	// The array's anchor stays beside its last task.
	u.await("the other placeholders go", func() bool {
		return len(u.lingering("alpha")) == 1 && len(u.queue("alpha")) == 1
	})
	u.release()
	u.awaitOutput("/usr/bin/squeue -h; jobrace agent status | grep -o 'active races: .*'", "active races: 0\n")
	list := "sacct -nXP -o State%9,DerivedExitCode,Comment -j " +
		strings.Join([]string{good, bad, quoted, het, array}, ",")
	u.awaitOutput("/usr/bin/"+list+" | sed 's/ by [0-9]*//'", `CANCELLED|0:0|my own [jobrace: COMPLETED 0:0 on beta]
CANCELLED|7:0|[jobrace: FAILED 7:0 on beta]
CANCELLED|7:0|it's
`+strings.Repeat("CANCELLED|0:0|[jobrace: COMPLETED 0:0 on beta]\n", 2)+
		strings.Repeat("CANCELLED|0:0|[jobrace: COMPLETED 0:0 on a peer]\n", 3))
	u.awaitOutput("sacct -nXP -o State,Comment -j "+good+","+bad, "COMPLETED|my own\nFAILED|\n")
}

// limitSubmissions gives ada the account tight on alpha, in which she may have only so many jobs.
func (u *user) limitSubmissions(jobs int) {
	u.giveAccounts("alpha", "tight", fmt.Sprint("MaxSubmitJobs=", jobs))
	u.reconfigure("alpha", "$aAccountingStorageEnforce=limits")
}

func TestLingeringPlaceholdersMakeRoomUnderASubmitLimit(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.limitSubmissions(2)
	u.admin("busy", "alpha")
	first, second := u.sbatch("-A tight job.sh"), u.sbatch("-A tight job.sh")
	u.awaitState(first, "completed")
	u.awaitState(second, "completed")
	u.expectRefusal("/usr/bin/sbatch -A tight job.sh", "MaxSubmit")
	u.awaitState(u.sbatch("-A tight job.sh"), "completed")
	u.sbatch("-A tight --no-race job.sh")
	u.sbatch("-A tight --no-race job.sh")
	u.expectRefusal("sbatch -A tight job.sh", "MaxSubmit")
}
