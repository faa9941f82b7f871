//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"jobrace/shared/shell"
)

// installModule gives a site a module that provides the command tool, until the test ends.
func (u *user) installModule(site, name string) {
	file, bin := "/usr/share/lmod/lmod/modulefiles/"+name+".lua", "/opt/"+name
	u.root(site, fmt.Sprintf(`mkdir %[2]s; echo 'prepend_path("PATH", "%[2]s")' >%[1]s
printf '#!/bin/sh\necho %[3]s\n' | install -m 755 /dev/stdin %[2]s/tool`, file, bin, name))
	u.Cleanup(func() { u.Do("", "root", site, "rm -r "+file+" "+bin) })
}

func withBeta(settings string) string {
	return strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, "+settings, 1)
}

func TestAPeerThatLacksWhatTheJobNeedsIsSkippedUntilThatIsMended(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	data := "/srv/" + u.name
	u.root("alpha", fmt.Sprintf("mkdir %[1]s; install -m 711 /bin/dash %[1]s/sh", data))
	u.root("beta", fmt.Sprintf("mkdir %[1]s-b; cp /bin/dash %[1]s-b/sh", data))
	u.installModule("alpha", "solver")
	u.installModule("beta", "Solver2")
	cases := []struct{ script, reason, remedy string }{
		{"#!" + data + "/sh\ntrue", "it lacks the interpreter " + data + "/sh", "`paths: {"},
		{"#!/bin/bash\nmodule load solver\ntool", "cannot load the module solver", "`modules: {solver: Solver2}`"},
		{
			"#!/bin/bash\n#SBATCH -t 2-0\ntrue",
			"time limit is too short: the job asks for --time=2-0, and batch allows 1-00:00:00",
			"`options: [--time=LIMIT]`",
		},
	}
	submitAll := func() (ids []string) {
		for i, c := range cases {
			u.write(fmt.Sprint(i, ".sh"), c.script+"\n")
			ids = append(ids, u.sbatch(fmt.Sprint(i, ".sh")))
		}
		return ids
	}
	for i, id := range submitAll() {
		if s := u.awaitSibling(id, "beta", "skipped", cases[i].reason); !strings.Contains(s.Reason, cases[i].remedy) {
			t.Errorf("no remedy in %q", s.Reason)
		}
	}
	if explained := u.run("jobrace explain 1.sh"); !strings.Contains(explained, "beta stays out: it "+cases[1].reason) {
		t.Error(explained)
	}
	u.write("ordinary.sh", `#!/bin/bash
#SBATCH -t 30
set -eu; cd "$SLURM_SUBMIT_DIR"; mkdir -p out; scratch=$(mktemp -d /tmp/job.XXXX)
grep -c . /etc/os-release job.sh >"$scratch/counts"
/usr/bin/env python3 -c 'print(6 * 7)' | tee out/answer
`)
	u.awaitState(u.sbatch("ordinary.sh"), "completed")

	const remedies = "paths: {%[1]s: %[1]s-b}, modules: {solver: Solver2}, options: [--time=60]"
	u.configure(withBeta(fmt.Sprintf(remedies, data)))
	for i, id := range submitAll() {
		u.awaitState(id, "completed")
		u.expect("cat slurm-"+id+".out", []string{"", "Solver2\n", ""}[i])
	}
	inherited := strings.TrimSpace(u.run("module load solver; sbatch --parsable --wrap tool"))
	u.awaitState(inherited, "completed")
	u.expect("cat slurm-"+inherited+".out", "Solver2\n")
}

func TestALoopOfSubmissionsCostsOneRoundOfChecks(t *testing.T) {
	u := newUser(t, "")
	u.configure(withBeta("max_queued: 50, check: " + shell.Quote("echo check >>"+u.shared("asked"))))
	u.wrap("beta", "sinfo", "echo sinfo >>"+u.shared("asked")+`; exec $real "$@"`)
	u.admin("busy", "alpha", "beta")
	u.run("for i in {1..30}; do sbatch job.sh $i; done")
	u.await("thirty siblings", func() bool { return len(u.queue("beta")) == 30 })
	if got := u.sharedFile("asked"); got != "sinfo\ncheck\n" {
		t.Errorf("beta was asked %q", got)
	}
}

func TestAPeerWhereWinnersKeepFailingIsRestedAndNoJobIsRerun(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("bad.sh", "#!/bin/bash\n"+u.noteRun()+"exit 3\n")
	failed := []string{u.sbatch("bad.sh"), u.sbatch("bad.sh"), u.sbatch("bad.sh")}
	for _, id := range failed {
		u.awaitState(id, "failed")
	}
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "skipped", "rested until")
	u.admin("free", "alpha")
	u.awaitEmpty("alpha")
	u.expectRuns(id, "alpha")
	for _, id := range failed {
		u.expectRuns(id, "beta")
	}
	u.awaitState(u.sbatch("--race=beta job.sh"), "completed")
	u.expect("jobrace explain job.sh | grep -c 'beta would get'", "1\n")
}
