//go:build testbed

package e2e

import (
	"strings"
	"testing"
	"time"
)

// writeStage makes stage.sh NAME [STATUS], which prints the names of the stages before it and adds its own.
func (u *user) writeStage() {
	u.write("stage.sh", "#!/bin/bash\n"+u.noteRun()+"cat chain 2>/dev/null; echo $1 >>chain; exit ${2:-0}")
}

func (u *user) dependency(id string) string {
	return strings.TrimSpace(u.on(u.site, "squeue -h -o %E -j "+id))
}

func (u *user) awaitDependency(id, text string) {
	u.Helper()
	u.await("the dependency of "+id+" become "+text, func() bool { return strings.Contains(u.dependency(id), text) })
}

func TestAPipelineMovesFromPeerToPeerWithItsFiles(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta", "gamma")
	u.writeStage()
	first := u.sbatch("--race=alpha,beta stage.sh first")
	second := u.sbatch("--race=gamma -d afterok:" + first + " stage.sh second")
	third := u.sbatch("--race=alpha,beta -d afterok:" + first + ":" + second +
		" --kill-on-invalid-dep=yes stage.sh third")
	u.admin("free", "beta", "gamma")
	u.awaitState(third, "completed")
	u.expect("cat slurm-"+third+".out chain", "first\nsecond\nfirst\nsecond\nthird\n")
	for id, site := range map[string]string{first: "beta", second: "gamma", third: "beta"} {
		u.expectRuns(id, site)
	}
	u.awaitEmpty()
}

func TestASingletonChainRunsInOrder(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha")
	u.writeStage()
	// A failure does not break such a chain.
	ids := strings.Fields(u.run("for link in one 'two 3' three; " +
		"do sbatch --parsable -J chain -d singleton stage.sh $link; done"))
	u.awaitState(ids[2], "completed")
	u.expect("cat chain", "one\ntwo\nthree\n")
	u.awaitEmpty()
}

func TestAfterWaitsForTheStartAndAfteranyForTheEnd(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.write("parent.sh", "#!/bin/bash\n"+u.awaitRelease()+"echo parent >result; exit 1")
	parent := u.sbatch("parent.sh")
	after, atEnd := u.sbatch("-d after:"+parent+" job.sh"), u.sbatch("-d afterany:"+parent+" --wrap 'cat result'")
	either := u.sbatch("-d 'afterok:" + parent + "?after:" + parent + "' job.sh")
	delayed := u.sbatch("-d after:" + parent + "+30 job.sh")
	u.awaitSibling(parent, "beta", "pending", "")
	u.awaitSibling(after, "beta", "skipped", "dependency")

	u.admin("free", "beta")
	u.awaitState(after, "completed")
	u.awaitState(either, "completed")
	u.awaitState(u.sbatch("-d after:"+parent+" job.sh"), "completed")
	for _, id := range []string{atEnd, delayed} {
		u.awaitDependency(id, "unfulfilled")
	}
	u.release()
	u.awaitState(atEnd, "completed")
	u.expect("cat slurm-"+atEnd+".out", "parent\n")
}

// Each kind is tried on a job that home ran and on one that a peer ran, so Slurm itself says what is right.
func TestEveryKindOfDependencyActsAsOnOneCluster(t *testing.T) {
	t.Parallel()
	kinds := []string{"after", "afterany", "afterok", "afternotok", "aftercorr", "afterburstbuffer"}
	for name, ending := range map[string]string{
		"success": "exit 0",
		"failure": "exit 1",
		"cancel":  "scancel $SLURM_JOB_ID; sleep 600",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, alphaAndBeta)
			u.write("parent.sh", "#!/bin/bash\n"+u.awaitRelease()+ending)
			plain, raced := u.sbatch("--no-race parent.sh"), u.sbatch("--race=beta parent.sh")
			depend := func(parent string) []string {
				return strings.Fields(u.run("for kind in " + strings.Join(kinds, " ") + "; " +
					"do /usr/bin/sbatch --parsable -d $kind:" + parent + " job.sh; done"))
			}
			onPlain, onRaced := depend(plain), depend(raced)
			u.awaitState(raced, "running")
			u.release()
			u.await("every dependent run or be given up", func() bool {
				return u.run("/usr/bin/squeue -h -o '%i %E' | grep -v -e failed -e '^"+raced+" '; :") == ""
			})
			for i, kind := range kinds {
				if want, got := len(u.runs(onPlain[i])), len(u.runs(onRaced[i])); got != want {
					t.Errorf("%s ran %d times after the race, and %d after the plain job", kind, got, want)
				}
			}
			u.expectRuns(onRaced[0], "alpha")
		})
	}
}

func TestDependentsMayComeLateAndFromTheRealSbatch(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("parent.sh", "#!/bin/bash\n"+u.awaitRelease()+"echo parent >result.$1; exit $1")
	u.write("child.sh", "#!/bin/bash\n"+u.noteRun()+"cat result.$1")
	good, bad := u.sbatch("parent.sh 0"), u.sbatch("parent.sh 1")
	u.awaitState(good, "running")
	u.awaitState(bad, "running")
	var run, never []string
	submit := func(sbatch, dependency string) string {
		return strings.TrimSpace(u.run(sbatch + " --parsable -d " + dependency))
	}
	submitAll := func(sbatch string) {
		run = append(run, submit(sbatch, "afterok:"+good+" child.sh 0"),
			submit(sbatch, "afternotok:"+bad+" child.sh 1"))
		never = append(never, submit(sbatch, "afterok:"+bad+" job.sh"), submit(sbatch, "afternotok:"+good+" job.sh"))
	}
	submitAll("/usr/bin/sbatch")
	u.release()
	u.awaitState(good, "completed")
	u.awaitState(bad, "failed")
	run = append(run, submit("/usr/bin/sbatch", "afterok:"+good+" child.sh 0"))
	submitAll("sbatch")

	u.admin("free", "alpha")
	for _, id := range run {
		u.await("the output of "+id, func() bool { return u.try("cat slurm-"+id+".out").Stdout == "parent\n" })
	}
	for _, id := range never {
		u.awaitDependency(id, "failed")
		u.expectRuns(id)
	}
}

func TestAnArrayAndAHeldJobMayDependOnARace(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	parent := u.sbatch("--wrap 'echo parent >result'")
	array := u.sbatch("-a 1-3%2 -d afterok:" + parent + " -o task.%a --wrap 'cat result'")
	held := u.sbatch("--hold -d afterok:" + parent + " job.sh")
	u.admin("free", "beta")
	u.awaitState(parent, "completed")
	u.admin("free", "alpha")
	u.awaitState(array, "completed")
	u.expect("cat task.[123]; squeue -h -o '%r %E' -j "+held, "parent\nparent\nparent\nJobHeldUser (null)\n")
	u.expectRuns(held)
}

func TestSqueueRescuesADependentThatTheAgentNeverSaw(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	parent := u.sbatch("job.sh")
	u.awaitState(parent, "completed")
	u.admin("free", "alpha")
	u.patience = 2 * time.Minute
	u.awaitSettled()
	late := strings.TrimSpace(u.run("/usr/bin/sbatch --parsable -d afterok:" + parent + " job.sh"))
	u.awaitDependency(late, "failed")
	u.run("squeue")
	u.await("the dependent", func() bool { return len(u.runs(late)) > 0 })
}

// While its partition is down, Slurm does not notice that a dependency on which it gave up has been removed.
func TestARescueThatIsInterruptedIsFinished(t *testing.T) {
	u := newUser(t, strings.Replace(alphaAndBeta, "{scheduler: slurm}", "{scheduler: slurm, poll: 1s}", 1))
	u.admin("busy", "alpha")
	u.wrap("alpha", "scontrol", u.pausingAt("*Dependency=*", true))
	u.wrap("alpha", "squeue",
		`$real "$@"; status=$?; [[ ! -d `+u.shared("reached")+" ]] || echo >>"+u.shared("polls")+"; exit $status")
	parent := u.sbatch("job.sh")
	u.awaitState(parent, "completed")
	u.on("alpha", "scancel "+parent)
	late := strings.TrimSpace(u.run("/usr/bin/sbatch --parsable -d afterok:" + parent + " job.sh"))
	u.await("two polls after the rewrite", func() bool { return len(u.sharedFile("polls")) >= 2 })
	u.killAgent()
	u.run("touch " + u.shared("killed") + "; jobrace agent start")
	u.await("the dependent revived", func() bool {
		return !strings.Contains(u.on("alpha", "squeue -h -o %r -j "+late), "NeverSatisfied")
	})
	u.admin("free", "alpha")
	u.await("the dependent", func() bool { return len(u.runs(late)) > 0 })
}
