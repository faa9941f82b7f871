//go:build testbed

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/federation"
)

func TestInitFindsWhatSlurmOffersAndNeverOverwritesUnasked(t *testing.T) {
	u := newUser(t, "# mine\n")
	u.giveAccounts("beta", "def-lab,rrg-lab", "defaultaccount=rrg-lab maxsubmit=12")
	u.configureSSH("Host *.example.org\n  User ada\nHost forge\n  User git\nHost alpha\nHost beta\nHost unused\n" +
		"Host laptop\n")

	if r := u.try("jobrace init beta"); r.Status == 0 || !strings.Contains(r.Stderr, "--force") ||
		u.sharedFile("federation.yaml") != "# mine\n" {
		t.Fatal(r)
	}
	r := u.try("echo 1 2,laptop | jobrace init --force")
	u.expectMatch(
		u.must(r),
		"^Every folder that you submit a job from will be copied to beta\\.$",
		"# accounts: def-lab rrg-lab$",
		"# partition accel, up to 24 h, GPUs: a100$",
	)
	u.expectMatch(r.Stderr, `\AHosts in ~/.ssh/config:\n +1  alpha\n +2  beta\n +3  unused\n +4  laptop\n`,
		"^alpha: the same cluster as alpha$")
	if old := u.sharedFile("federation.yaml.old1"); old != "# mine\n" {
		t.Errorf("the old file is now %q", old)
	}
	got, err := federation.Parse("", []byte(u.sharedFile("federation.yaml")))
	want, _ := federation.Parse("", []byte(`clusters:
  alpha: {scheduler: slurm}
  beta: {scheduler: slurm, ssh: beta, options: [--account=rrg-lab], partitions: {gpu: accel}, max_queued: 6}
  laptop: {scheduler: host, ssh: laptop, disabled: true}`))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	u.expect(
		"sbatch --race=beta --wait -Q -o out -p gpu --gres=gpu:a100:1 --wrap 'echo $SLURM_JOB_PARTITION' && cat out",
		"accel\n",
	)
}

func TestInitAndDoctorKnowHTCondor(t *testing.T) {
	u := poolYard.newUser(t, "delta", "")
	u.expectMatch(u.run("jobrace init --force gamma"),
		`# HTCondor \d+\.\d+\.\d+\n(  #.*\n)*  delta:\n    scheduler: htcondor\n\n`)
	u.expectMatch(
		u.run("jobrace doctor --probe delta"),
		`ok +scheduler +HTCondor \d`,
		`ok +parking`,
		`ok +probe +job \d+\.0 passed its gate`,
	)
	u.await("an empty queue", func() bool { return u.on("delta", "condor_q -af ClusterId") == "" })

	term := u.openTerminal(200, u.environment())
	u.write("job.sub", "executable = /bin/true\nhold = true\nqueue\n")
	if output := term.do("JOBRACE_CONFIG= condor_submit job.sub"); strings.Contains(output, "hint") {
		t.Errorf("a hint for a job that asked for no race:\n%s", output)
	}
	u.expectMatch(term.do("JOBRACE_CONFIG= condor_submit race=true job.sub"), "^jobrace: hint: .*`jobrace init`")
}

func TestDoctorPassesASoundFederationAndLeavesNothing(t *testing.T) {
	u := newUser(t, strings.ReplaceAll(threeSites, "scheduler: slurm", "scheduler: slurm, spool: ~/doctor-spool"))
	u.admin("busy", "gamma")
	u.expectMatch(
		u.run("jobrace doctor --probe alpha beta"),
		`ok +PATH`,
		`ok +scheduler +Slurm 24\.11`,
		`ok +spool +/u/ada/doctor-spool$`,
		`ok +parking`,
		`ok +probe +job \d{4} passed its gate, and began on n\d$`,
		`ok +probe +job 5\d+ passed its gate`,
	)
	u.expectMatch(u.run("jobrace doctor --probe --wait 1ms gamma"),
		`warning +probe +job \d+ was accepted, and had not started.*\n +remedy: +wait longer`)
	u.awaitEmpty("alpha", "beta", "gamma")
	for _, site := range []string{"alpha", "beta", "gamma"} {
		if left := u.on(site, "find ~/doctor-spool -mindepth 2 -not -name bell"); left != "" {
			t.Errorf("left on %s: %s", site, left)
		}
	}
}

func TestDoctorGivesEachFailureItsRemedy(t *testing.T) {
	u := newUser(t, `clusters:
  alpha: {scheduler: slurm}
  beta: {scheduler: slurm, ssh: beta, spool: /usr/spool, partitions: {gpu: gpus}, `+
		`paths: {/data: $NOWHERE}, check: test -d /absent}
  gamma: {scheduler: slurm, ssh: gamma, options: [--partition=none]}
  guarded: {scheduler: slurm, ssh: 'beta:2222'}
  closed: {scheduler: slurm, ssh: 'beta:2223'}
  plain: {scheduler: slurm, ssh: laptop}
`)
	u.guard("beta")
	u.wrap("alpha", "scontrol",
		`[[ $1 != update ]] || { echo "Access/permission denied" >&2; exit 1; }; exec $real "$@"`)
	r := u.try("PATH=/usr/local/bin:/usr/bin:$PATH jobrace doctor --probe --json")
	var checks []struct{ Cluster, Check, Result, Text, Remedy string }
	if err := json.Unmarshal([]byte(r.Stdout), &checks); err != nil || r.Status != 1 {
		t.Fatal(err, r)
	}
	want := map[string]string{
		" PATH":              `/usr/bin/sbatch comes before.* export PATH=` + prefix + `/bin:`,
		"alpha parking":      "permission denied.* submit from another cluster",
		"beta names":         "no partition gpus, but accel, batch.* correct .*`partitions`",
		"beta paths":         `\$NOWHERE is not set.* correct .paths. of beta`,
		"beta check":         "correct `check` of beta",
		"beta spool":         "Permission denied.* correct `spool` of beta",
		"gamma names":        "no partition none",
		"gamma probe":        "partition.* `options`",
		"guarded connection": "needs login.* run `jobrace login guarded`",
		"closed connection":  "cannot reach beta.* try `ssh -p 2223 beta`",
		"plain scheduler":    "no sinfo.* load the scheduler",
	}
	for _, c := range checks {
		pattern, expected := want[c.Cluster+" "+c.Check]
		if delete(want, c.Cluster+" "+c.Check); expected == (c.Result == "ok") || expected == (c.Remedy == "") {
			t.Errorf("%+v", c)
		}
		u.expectMatch(c.Text+" "+c.Remedy, pattern)
	}
	if len(want) > 0 {
		t.Errorf("never checked: %v", want)
	}
	u.awaitEmpty("alpha")
}
