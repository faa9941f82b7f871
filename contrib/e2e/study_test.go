//go:build testbed

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"jobrace/shared/joblog"
)

func TestTheStudyReadsWhatSacctPrints(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	const pipe = joblog.SacctCommand + " | jobrace study"
	if docs, err := os.ReadFile("../../docs/admins.md"); !strings.Contains(string(docs), pipe) {
		t.Errorf("docs/admins.md lacks %q: %v", pipe, err)
	}
	u.run(`export JOBRACE=off; submit() { sbatch -Q -J ` + u.name + ` -o /dev/null "$@"; }
		submit -n 3 --time 5 --wrap 'srun sleep 1'; submit --array 1-2 --wrap true; submit --hold --wrap true`)
	// The accounts hold the jobs of other tests too.
	own := joblog.SacctCommand + " --name " + u.name
	u.await("the jobs in the accounts", func() bool {
		return u.run(own+" | grep -c -v -e Unknown -e JobID; true") == "3\n"
	})
	want := regexp.MustCompile(`(?s)^standard input: 3 jobs of 1 users .* on 8 CPUs .*100% +jobrace +\d`)
	for _, command := range []string{own, strings.Replace(own, "-aXP", "-ap", 1), "SLURM_TIME_FORMAT=%s " + own} {
		if got := u.run(command + " | jobrace study --cpus 8"); !want.MatchString(got) {
			t.Errorf("%s gives\n%s", command, got)
		}
	}
	if got := u.run(own + " | jobrace study"); !strings.Contains(got, "CPUs of its busiest moment") {
		t.Error(got)
	}
	if r := u.try("sacct | jobrace study"); r.Status != 1 || !strings.Contains(r.Stderr, joblog.SacctCommand) {
		t.Error(r)
	}
}
