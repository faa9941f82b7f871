//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// heterogeneous needs a free CPU on each node, so it must start before other jobs can fill one.
const heterogeneous = "#!/bin/bash\n#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 1\n"

// awaitBothLocks waits until alpha has that many pending jobs, components and tasks, each held and deferred.
func (u *user) awaitBothLocks(count int) {
	u.Helper()
	want := strings.Repeat("0 2099\n", count)
	u.await("both locks on every placeholder", func() bool {
		const locks = "SLURM_TIME_FORMAT=%Y squeue -hr -O PriorityLong,EligibleTime | awk '{print $1, $2}'"
		return u.on("alpha", locks) == want
	})
}

// runPlainJob returns when alpha has run a new job, and so has had its chance to start all that were queued before.
func (u *user) runPlainJob() {
	u.Helper()
	u.on("alpha",
		"id=$(sbatch --parsable -o /dev/null --wrap true); while [[ $(squeue -h -j $id) ]]; do sleep 0.2; done")
}

func TestNoSingleChangeFreesAPlaceholder(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "gamma")
	addQOS, removeQOS := "sacctmgr -i add qos "+u.name, "sacctmgr -i delete qos "+u.name
	u.root("alpha", addQOS)
	u.Cleanup(func() { u.Do("", "root", "alpha", removeQOS) })
	body := u.noteRun() + u.awaitRelease()
	u.write("job.sh", "#!/bin/bash\n"+body)
	u.write("het.sh", heterogeneous+body)
	submit := func(args string) string { return u.sbatch("--qos=" + u.name + " " + args) }
	single, het := submit("job.sh"), submit("het.sh")
	u.awaitRuns(het, 1)
	away, array := submit("--race=beta job.sh"), submit("-a 1-2 job.sh")
	waiting, waitingArray := submit("--race=gamma job.sh"), submit("--race=gamma -a 1-2 job.sh")
	onBeta := []string{single, het, away, array + "_1", array + "_2"}
	onGamma := []string{waiting, waitingArray + "_1", waitingArray + "_2"}
	for _, id := range onBeta {
		u.awaitRuns(id, 1)
	}
	const placeholders = 9
	u.awaitBothLocks(placeholders)
	u.admin("free", "alpha")

	all := strings.Join([]string{single, het, away, array, waiting, waitingArray}, ",")
	for _, change := range []func(){
		func() { u.on("alpha", "scontrol update StartTime=now JobId="+all) },
		func() { u.on("alpha", "scontrol release "+all) },
		func() {
			u.root("alpha", removeQOS)
			// A later pass of Slurm's may put the hold in place of that reason.
			u.awaitOutput("/usr/bin/squeue -h -o %r | sed s/JobHeldAdmin/InvalidQOS/ | sort -u", "InvalidQOS\n")
			u.root("alpha", addQOS)
		},
	} {
		u.run("jobrace agent stop")
		change()
		u.runPlainJob()
		u.expect("/usr/bin/squeue -hr -t PD -o %T | wc -l", fmt.Sprintln(placeholders))
		u.run("jobrace agent start")
		u.awaitBothLocks(placeholders)
	}
	u.admin("free", "gamma")
	u.release()
	for _, id := range strings.Split(all, ",") {
		u.awaitState(id, "completed")
	}
	u.awaitEmpty()
	for site, ids := range map[string][]string{"beta": onBeta, "gamma": onGamma} {
		for _, id := range ids {
			u.expectRuns(id, site)
		}
	}
}

func TestAUsersHoldIsKeptApartFromTheParkings(t *testing.T) {
	t.Parallel()
	for _, site := range []string{"alpha", "laptop"} {
		t.Run(site, func(t *testing.T) {
			u := newUserOn(t, site,
				strings.Replace(alphaAndBeta, "{scheduler: slurm}", "{scheduler: slurm, ssh: alpha}", 1))
			u.admin("busy", "beta")
			plain, later := u.sbatch("--race=beta job.sh"), u.sbatch("--race=beta job.sh")
			held := u.sbatch("--race=beta --hold job.sh")
			u.awaitBothLocks(3)
			u.expectQuiet("scontrol hold " + later)
			u.expect("squeue -h -S i -o '%r %R'",
				"BeginTime (BeginTime)\n"+strings.Repeat("JobHeldUser (JobHeldUser)\n", 2))
			u.expect("scontrol show job "+plain+" | grep -Eo '(Reason|DelayBoot)=[^ ]*'",
				"Reason=BeginTime\nDelayBoot=00:00:00\n")
			u.expect("squeue --json | grep -c JobHeldUser", "2\n")
			u.admin("free", "beta")
			u.awaitState(plain, "completed")
			u.awaitEmpty("beta")
			for _, id := range []string{later, held} {
				u.expectRuns(id)
				u.expectQuiet("scontrol release " + id)
				u.awaitState(id, "completed")
				u.expectRuns(id, "beta")
			}
		})
	}
}

func TestUnparkingLiftsOnlyTheParkingsHold(t *testing.T) {
	u := newUser(t, "gate_timeout: 30s\n"+alphaAndBeta)
	u.admin("busy", "alpha")
	u.wrap("beta", "ln", `[[ $* != *go:* ]] || until [ -e `+u.shared("late")+` ]; do sleep 0.1; done; exec $real "$@"`)
	plain, undeferred, held := u.sbatch("--delay-boot=7 job.sh"), u.sbatch("job.sh"), u.sbatch("job.sh")
	heldLate := u.sbatch("job.sh")
	u.wrap("alpha", "scontrol", `if [[ $* == "release `+heldLate+`" ]]; then touch `+u.shared("releasing")+
		`; until [ -e `+u.shared("held")+` ]; do sleep 0.1; done; fi; exec $real "$@"`)
	u.awaitBothLocks(4)
	u.expectQuiet("scontrol hold " + held)
	u.run("jobrace agent stop; /usr/bin/scontrol update StartTime=now JobId=" + undeferred)
	u.awaitEmpty("beta")
	u.run("touch " + u.shared("late") + "; jobrace agent start")
	u.awaitOutput("ls "+u.shared("")+" | grep releasing", "releasing\n")
	u.expectQuiet("scontrol hold " + heldLate + "; touch " + u.shared("held"))
	u.awaitOutput("/usr/bin/squeue -h -S i -O DelayBoot,PriorityLong | awk '{print $1, ($2 == 0)}'",
		"7:00 0\n0:00 0\n0:00 1\n0:00 1\n")
	u.admin("free", "alpha")
	u.awaitState(plain, "completed")
	u.awaitState(undeferred, "completed")
	u.expectRuns(held)
	u.expectRuns(heldLate)
	u.expectQuiet("scontrol release " + held)
	u.awaitState(held, "completed")
	u.expectRuns(held, "alpha")
}

func TestAJobThatAnotherUsersWaitsForStaysHome(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.writeTask("")
	awaited, array, free := u.sbatch("job.sh"), u.sbatch("-a 1-2 task.sh"), u.sbatch("job.sh")
	u.root("alpha",
		"sbatch -D /tmp -o /dev/null -d afterok:"+awaited+":"+array+"_2 --wrap 'touch "+u.shared("followed")+"'")
	u.admin("free", "beta")
	u.awaitState(free, "completed")
	u.awaitSibling(awaited, "beta", "cancelled", "of the user root waits for it")
	u.awaitRuns(array+"_1", 1)
	u.awaitEmpty("beta")
	u.admin("free", "alpha")
	u.awaitOutput("ls "+u.shared("")+" | grep followed", "followed\n")
	for id, site := range map[string]string{
		awaited:      "alpha",
		array + "_1": "beta",
		array + "_2": "alpha",
		free:         "beta",
	} {
		u.expectRuns(id, site)
	}
}

// The testbed's Slurm has no SLUIDs, so its commands are taught one.
func TestASLUIDActsOnTheRace(t *testing.T) {
	const sluid = "s8FNK3Z1AB7C00"
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\ntrap 'echo signalled' USR1\n"+u.noteRun()+u.awaitRelease())
	id := u.startOnPeer("job.sh")
	for _, command := range []string{"squeue", "sacct", "scancel", "scontrol"} {
		u.wrap("alpha", command, `exec $real "${@//`+sluid+"/"+id+`}"`)
	}
	u.awaitOutput("squeue -h -o %T -j "+sluid+"; sacct -nXP -o State -j "+sluid, "RUNNING\nRUNNING\n")
	u.expect("scontrol show job "+sluid+" | grep -o 'JobState=[A-Z]*'", "JobState=RUNNING\n")
	u.expectQuiet("scancel -b -s USR1 " + sluid)
	u.awaitOutput("cat slurm-"+id+".out", "signalled\n")

	// Only the agent removes the placeholder, once the files are home.
	u.wrap("alpha", "scancel", "echo $* >>"+u.shared("cancels")+`; exec $real "${@//`+sluid+"/"+id+`}"`)
	u.expectQuiet("scancel " + sluid)
	u.awaitState(id, "cancelled")
	if cancels := u.sharedFile("cancels"); cancels != "--quiet -- "+id+"\n" {
		t.Errorf("home's scancel got %q", cancels)
	}
}
