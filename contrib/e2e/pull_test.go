//go:build testbed

package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestARunningJobsFilesComeHomeAndItCanBeToldToStop(t *testing.T) {
	const every = 3 * time.Second
	u := newUser(t, "pull_every: "+every.String()+"\n"+
		strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, poll: 10m", 1))
	u.admin("busy", "alpha")
	u.run("umask 0; touch " + u.shared("calls"))
	for _, command := range []string{"squeue", "sacct", "scontrol"} {
		u.wrap("beta", command, "echo query >>"+u.shared("calls")+`; exec $real "$@"`)
	}
	u.wrap("beta", "find",
		`[[ "$*" != *-prune*-newerct* ]] || echo "walk $PWD" >>`+u.shared("calls")+`; exec $real "$@"`)
	u.run("echo whole >model; echo old >old; echo first >shared.csv")
	u.write("job.sh", `#!/bin/bash
n=$SLURM_ARRAY_TASK_ID
train() { timeout 0.3 tail -f /dev/null; }
mkdir -p runs; echo 1 >temp.$n; echo $n >>shared.csv; echo 0 >$n.exitcode
if ((n == 1)); then rm old; exec 3>model; printf ha >&3; fi
for step in {1..9999}; do echo $step >>runs/loss.$n; [ ! -e STOP ] || break; train; done
((n != 1)) || echo lf >&3
rm temp.$n; echo $step >steps.$n
`)
	id := u.sbatch("--array=1-2 --mem=10 -o /dev/null job.sh")
	u.awaitOutput("head -qn 3 runs/loss.{1,2}; echo *", "1\n2\n3\n1\n2\n3\njob.sh model old runs shared.csv\n")

	// A task's start prompts a few queries, which die down.
	count := func(what string) int { return strings.Count(u.sharedFile("calls"), what) }
	lines := func() string { return u.run("wc -l <runs/loss.1") }
	u.await("a round without a query", func() bool {
		queries, before := count("query"), lines()
		u.await("more lines", func() bool { return lines() != before })
		return count("query") == queries
	})
	u.run("echo home >>shared.csv")
	u.killAgent()
	u.expect("jobrace pull "+id+" 2>warnings | grep temp | sort; "+
		"cat model old; sort shared.csv; ls *.exitcode; grep -c model warnings",
		"temp.1\ntemp.2\nwhole\nold\n1\n2\nfirst\nhome\n1\n")
	u.expectRefusal("jobrace pull "+id+" nothing", "has not written it")
	u.expectRefusal("jobrace pull "+id+" /etc", "none of the folders")
	u.expectRefusal("jobrace push "+id+" nothing", "does not exist")

	folder := "/" + u.name + "\n"
	began, walks := time.Now(), count(folder)
	for range 2 {
		before := lines()
		u.await("more lines", func() bool { return lines() != before })
	}
	if walks, most := count(folder)-walks, int(time.Since(began)/every)+1; walks == 0 || walks > most {
		t.Errorf("%d walks in %s", walks, time.Since(began))
	}

	u.run("rm warnings; touch STOP; jobrace push " + id + "_1 STOP && jobrace pull -f " + id + " runs")
	u.expect("ls -A | xargs; cat model; sort shared.csv; for n in 1 2; do seq $(<steps.$n) | cmp - runs/loss.$n; done",
		"1.exitcode 2.exitcode STOP job.sh model runs shared.csv steps.1 steps.2\nhalf\n1\n2\nfirst\nhome\n")
	if s := u.statuses(id)[0]; s.State != "completed" || s.Reason != "" {
		t.Errorf("%+v", s)
	}
	u.expectRefusal("jobrace push "+id+" STOP", "has ended")
}
