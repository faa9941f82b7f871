//go:build testbed

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var mailSubject = regexp.MustCompile(`Name=(.*), Run time [\d:]+(, .*) \S+$|(Array Summary.*)`)

// mailOn returns the names and results in the subjects of the user's mail from a site.
func (u *user) mailOn(site string) (subjects []string) {
	for line := range strings.SplitSeq(u.Do("", "root", site, "cat /var/log/slurm/mail.log").Stdout, "\n") {
		if match := mailSubject.FindStringSubmatch(line); match != nil && strings.HasSuffix(line, u.name) {
			subjects = append(subjects, strings.Join(match[1:], ""))
		}
	}
	slices.Sort(subjects)
	return subjects
}

// The minute that a dependent has to wait is used for the other checks.
func TestASpreadArraysDependentsAndMailHearTheTruth(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.patience *= 3
	u.reconfigure("alpha", "$aMinJobAge=10")
	u.write("long.sh", "#!/bin/bash\ndate +%s >"+u.shared("began.$SLURM_ARRAY_TASK_ID")+"\n"+u.awaitRelease())
	long := u.sbatch("--race=beta -a 1-2 long.sh")
	u.sbatch("-d after:" + long + "+1 --race=alpha --wrap 'date +%s >" + u.shared("after") + "'")

	u.writeTask(`until [ -e ` + u.shared("go") + ` ]; do sleep 0.3; done; exit $((3 * (SLURM_ARRAY_TASK_ID == $1)))`)
	submit := func(name, types, options string) string {
		return u.sbatch(fmt.Sprintf("-J %s --mail-user=%s --mail-type=%s %s", name, u.name, types, options))
	}
	// Home has room for two of these tasks.
	good := submit("good", "END,FAIL", "-c 3 -a 1-3 task.sh 0")
	u.awaitBegun(good, 1, "alpha", "beta")
	bad := submit("bad", "FAIL", "--race=beta -a 1-3 task.sh 2")
	quiet := submit("quiet", "FAIL", "--race=beta -a 1-2 task.sh 0")
	each := submit("each", "END,ARRAY_TASKS", "--race=beta -a 1-2 task.sh 2")
	u.run("touch " + u.shared("go"))
	u.awaitState(bad, "failed")
	stopped := submit("stopped", "END", "--race=beta -a 5-6 long.sh")

	// Home would have forgotten the array by now, and would let every task of a new dependent start.
	u.await("the placeholders go", func() bool {
		return u.try("/usr/bin/squeue -h -t PD -j "+bad).Stdout == ""
	})
	u.sbatch("--no-race --kill-on-invalid-dep=yes -a 1-3 -o /dev/null -d aftercorr:" + bad +
		` --wrap 'touch next.$SLURM_ARRAY_TASK_ID'`)
	u.awaitOutput("echo next.*", "next.1 next.2 next.3\n")
	u.awaitOutput("cat "+u.shared("began.[56]")+" | wc -l; squeue -h -t R -j "+stopped+" | wc -l", "2\n2\n")
	u.run("scancel " + stopped)

	u.await("the dependent start while the array runs", func() bool { return u.sharedFile("after") != "" })
	u.expect("cd "+u.shared("")+"; echo $(($(<after) - $(sort began.[12] | tail -n 1) >= 58))", "1\n")
	u.release()
	for _, id := range []string{long, good, quiet} {
		u.awaitState(id, "completed")
	}
	u.awaitState(each, "failed")
	u.awaitSettled()
	u.awaitEmpty("alpha", "beta")
	want := []string{
		"bad (array " + bad + ": 2 of 3 tasks completed, 1 failed) Failed, FAILED, ExitCode 3",
		"good (array " + good + ": 3 of 3 tasks completed) Ended, COMPLETED, ExitCode 0",
		"stopped (array " + stopped + ": 0 of 2 tasks completed, 2 cancelled) Ended, CANCELLED, ExitCode 0",
		"each Ended, COMPLETED, ExitCode 0", "each Ended, FAILED, ExitCode 3",
	}
	var got []string
	u.await("the mail", func() bool {
		got = append(u.mailOn("alpha"), u.mailOn("beta")...)
		return len(got) >= len(want)
	})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the mail (-want +got):\n%s", diff)
	}
}
