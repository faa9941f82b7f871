//go:build testbed

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"jobrace/contrib/testbed"
)

// startOnPeer returns as soon as the script has begun, which the agent may not know yet.
func (u *user) startOnPeer(args string) string {
	u.Helper()
	id := u.sbatch(args)
	u.await("job "+id+" begin", func() bool { return len(u.runs(id)) > 0 })
	return id
}

func (u *user) awaitOutput(command, want string) {
	u.Helper()
	var got testbed.Result
	defer func() {
		if got.Stdout != want {
			u.Log("the last answer:", got)
		}
	}()
	u.await(fmt.Sprintf("%q from %s", want, command), func() bool { got = u.try(command); return got.Stdout == want })
}

// expectQuiet runs a command that must succeed without a word.
func (u *user) expectQuiet(command string) {
	u.Helper()
	if r := u.try(command); r != (testbed.Result{}) {
		u.Errorf("%s: %s", command, r)
	}
}

func (u *user) expectRefusal(command, complaint string) {
	u.Helper()
	if r := u.try(command); r.Status == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, complaint) {
		u.Errorf("%s: %s; want %q", command, r, complaint)
	}
}

func TestScancelReachesTheWinner(t *testing.T) {
	onEachRelease(t, "beta", func(u *user) {
		u.admin("busy", u.site)
		u.write("job.sh", "#!/bin/bash\ntrap 'echo batch >>"+u.shared("signals")+"' USR1\n"+u.noteRun()+
			`srun bash -c 'trap "echo step >>$0" USR2; echo up >>$0; `+
			`while :; do sleep 0.1; done' `+u.shared("signals")+" &\nwhile :; do sleep 0.1; done")
		signalled := u.startOnPeer("-J signalled job.sh")
		u.expectQuiet("scancel --batch -s USR1 " + signalled)
		u.awaitOutput("sort "+u.shared("signals"), "batch\nup\n")
		u.expectQuiet("scancel --signal=SIGUSR2 " + signalled + ".0")
		u.awaitOutput("sort "+u.shared("signals"), "batch\nstep\nup\n")
		u.expectRefusal("scancel -s NONSENSE "+signalled, "NONSENSE")

		u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
		byID, byName := u.startOnPeer("-J id job.sh"), u.startOnPeer("-J name job.sh")
		u.startOnPeer("-J NAME job.sh")
		u.sbatch("--no-race -J name job.sh")
		u.sbatch("--no-race -J waiting job.sh")
		array := u.sbatch("--no-race -J array -a 1-4%2 job.sh")
		for _, step := range []struct{ command, left string }{
			{
				"scancel -n id,name; scancel -p gpu --me; scancel -t PD -n id",
				"NAME array array array array id name name signalled waiting",
			},
			{"scancel " + byID + "," + array + "_[1,3]", "NAME array array name name signalled waiting"},
			{"scancel --name=name", "NAME array array signalled waiting"},
			{"scancel -t pending -u $USER", "NAME signalled"},
		} {
			u.expectQuiet(step.command)
			u.expect("squeue -rh -t PD,R -o %j | LC_ALL=C sort | xargs", step.left+"\n")
		}
		u.sbatch("--no-race job.sh")
		u.expectQuiet("scancel -u $USER")
		for _, id := range []string{signalled, byID, byName} {
			u.awaitState(id, "cancelled")
		}
		u.awaitEmpty(u.site, "beta")
		u.expectQuiet("scancel " + byID)
	})
}

func TestScontrolReachesTheWinner(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id, plain := u.startOnPeer("-t 30 -J steered job.sh"), u.sbatch("--no-race job.sh")
	winner := u.awaitState(id, "running").on("beta").JobID
	shows := func(format, want string) {
		t.Helper()
		u.awaitOutput("squeue -h -j "+id+" -o '"+format+"'", want+"\n")
		if there := u.on("beta", "squeue -h -j "+winner+" -o '"+format+"'"); there != want+"\n" {
			t.Errorf("the winner has %q, want %q", there, want)
		}
	}

	u.expectQuiet("scontrol update job " + id + " TimeLimit=20")
	shows("%T %l", "RUNNING 20:00")
	u.expectRefusal("scontrol update JobId="+id+" TimeLimit=40", "permission denied")
	u.expectRefusal("scontrol update JobName=steered StartTime=now", "no longer pending")
	u.expectQuiet("scontrol requeuehold " + id)
	shows("%T", "PENDING")
	u.admin("busy", "beta")
	u.expectQuiet("scontrol release " + id + "; scontrol hold " + id + "," + plain)
	shows("%r", "JobHeldUser")
	u.expect("squeue -h -o %r -j "+plain, "JobHeldUser\n")

	u.expectQuiet("scontrol release name=steered; scontrol update JobId=" + id + " StartTime=now")
	u.admin("free", "alpha", "beta")
	u.await("the second run", func() bool { return len(u.runs(id)) == 2 })
	u.release()
	u.awaitState(id, "completed")
	u.awaitOutput("sacct -nPX -o state,restarts -j "+id, "COMPLETED|1\n")
	u.expectRefusal("scontrol requeue "+id, "already finished")
	u.expectRuns(id, "beta", "beta")
}

func TestNoPeerRunsAJobWithSettingsThatHaveBeenChanged(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	changed, reniced, refused := u.sbatch("job.sh"), u.sbatch("job.sh"), u.sbatch("job.sh")
	away := u.sbatch("--race=beta job.sh")
	u.awaitSibling(changed, "beta", "pending", "")
	u.expectQuiet("scontrol update JobId=" + changed + " NumCPUs=2 MinCPUsNode=2; " +
		"scontrol update JobId=" + reniced + " Nice=5 Comment=x")
	u.expectRefusal("scontrol update JobId="+refused+" Partition=nowhere", "Invalid partition")
	for _, setting := range []string{"TimeLimit=5", "StartTime=now"} {
		u.expectRefusal("scontrol update JobId="+away+" "+setting, "submit it again")
	}
	u.admin("free", "beta")
	for _, id := range []string{reniced, refused, away} {
		u.awaitState(id, "completed")
		u.expectRuns(id, "beta")
	}
	u.awaitSibling(changed, "beta", "cancelled", "NumCPUs was changed")
	u.admin("free", "alpha")
	u.awaitEmpty("alpha", "beta")
	u.expectRuns(changed, "alpha")
}

func TestAChangeThatComesTooLateForThePeerIsReported(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id := u.sbatch("job.sh")
	u.wrap("alpha", "scontrol", `if [[ $* = *NumCPUs* ]]; then
	echo yes >`+u.shared("asked")+`; until [ -s `+u.shared("ledger")+` ]; do sleep 0.1; done
fi; exec $real "$@"`)
	u.run("(scontrol update JobId=" + id + " NumCPUs=2; echo status $?) >" + u.shared("answer") + " 2>&1 &")
	u.await("the real scontrol", func() bool { return u.sharedFile("asked") != "" })
	u.admin("free", "beta")
	u.awaitOutput("grep -o 'old settings\\|^status.*' "+u.shared("answer"), "old settings\nstatus 1\n")
	u.release()
	u.awaitState(id, "completed")
	u.expectRuns(id, "beta")
}

func TestCase14TheIdActsOnTheRaceAndNotOnTheWinnersNamesake(t *testing.T) {
	u := newUser(t, homeAnd("alpha", "gamma"))
	u.admin("busy", "alpha")
	useIDsBelow := func(site string, id int) (next int) {
		script := "while n=$(sbatch --parsable -HJ filler --wrap true) && ((n + 1 < %d)); do :; done; " +
			"scancel -n filler; echo $((n + 1))"
		_, _ = fmt.Sscan(u.on(site, fmt.Sprintf(script, id)), &next)
		return next
	}
	useIDsBelow("gamma", useIDsBelow("alpha", 0)+5)
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id := u.startOnPeer("job.sh")
	winner := u.awaitState(id, "running").on("gamma").JobID
	number, _ := strconv.Atoi(winner)
	useIDsBelow("alpha", number)
	namesake := u.sbatch("--no-race job.sh")
	if winner != namesake {
		t.Fatalf("the winner is job %s, and the local job %s", winner, namesake)
	}
	both := id + "," + namesake
	u.expect("squeue -h -S i -o '%i %T' -j "+both, id+" RUNNING\n"+namesake+" PENDING\n")
	u.awaitOutput("sacct -nPX -o jobid,state -j "+both, id+"|RUNNING\n"+namesake+"|PENDING\n")
	dependent := u.sbatch("--dependency=afterok:" + id + " job.sh")

	cancelled := u.startOnPeer("job.sh")
	u.expectQuiet("scancel " + cancelled)
	u.awaitState(cancelled, "cancelled")
	u.expect("squeue -h -o %T -j "+namesake, "PENDING\n")
	u.expectQuiet("scancel " + namesake)
	u.expectRuns(dependent)
	u.release()
	u.awaitState(dependent, "completed")
	u.awaitOutput("sacct -nPX -o jobid,state -j "+both, id+"|COMPLETED\n"+namesake+"|CANCELLED by "+u.run("id -u"))
}

func TestWithNoRacedJobInvolvedAShimBecomesTheRealCommand(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	expectExec := func(calls ...string) {
		t.Helper()
		for _, call := range calls {
			command, args, _ := strings.Cut(call, " ")
			if pid, got, _ := strings.Cut(u.run("echo $$; PROBE=1 exec "+call), "\n"); got != pid+" "+args+"\n" {
				t.Errorf("%s ran as %q in process %s", command, got, pid)
			}
		}
	}
	for _, command := range []string{"squeue", "sacct", "scancel", "scontrol"} {
		u.wrap("alpha", command, `[ "$PROBE" ] || exec $real "$@"; echo $$ "$*"`)
	}
	u.run("jobrace status")
	expectExec("squeue -l", "sacct -X", "scancel --me", "scontrol show job", "scontrol hold name=x")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	u.awaitState(u.sbatch("job.sh"), "running")
	expectExec(
		"squeue -j 7",
		"squeue --steps",
		"sacct -j 7,8",
		"scancel 7",
		"scontrol show job 7",
		"scontrol show node",
		"scontrol update JobId=7 Nice=1",
	)
}

func TestALaptopsCommandsRunAtHome(t *testing.T) {
	u := newUserOn(t, "laptop", "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm, ssh: alpha}\n"+
		"  beta: {scheduler: slurm, ssh: beta}\n")
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	id := u.startOnPeer("-J 'a b' job.sh")
	u.awaitOutput("SQUEUE_FORMAT='%i %j %T' squeue -h", id+" a b RUNNING\n")
	u.expectRefusal("squeue -j 99999999", "Invalid job id")
	u.expectQuiet("scancel -n 'a b'")
	u.awaitState(id, "cancelled")
	u.awaitOutput("sacct -nPX -o state,cluster -j "+id, "CANCELLED|beta\n")
}
