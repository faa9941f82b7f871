//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func (u *user) expectIn(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestHooksPrepareAPeerAndFollowItsResults(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.run("python3 -m venv --without-pip .venv; echo one >lock; touch .jobrace.yaml")
	// This job's environment is carried. The hook must build its own, and leave that one alone.
	u.awaitState(u.sbatch("--wrap '.venv/bin/python -V'"), "completed")
	u.write(".jobrace.yaml", fmt.Sprintf(`clusters:
  beta:
    prepare: |
      echo "$HOME" | grep -c /trees/ >>%s
      grep -v broken lock >made || { echo no such package; false; }
      test ! -L .venv
      python3 -m venv --without-pip .venv
    prepare_inputs: [lo*]
    after_fetch: echo "$JOBRACE_ID $JOBRACE_CLUSTER $JOBRACE_STATE $JOBRACE_EXIT_CODE $MINE $(<out)" >>after; ls $NEED
`, u.shared("prepared")))
	u.write("job.sh", "#!/bin/bash\nset -e\nsource .venv/bin/activate\ncat made >out\n"+
		"if [ $2 ]; then "+u.awaitRelease()+"fi\nexit $1\n")
	u.expectIn(u.run("jobrace explain job.sh 2>&1"), "jobrace trust")
	u.run("jobrace trust")
	submit := func(before, args string) string {
		return strings.TrimSpace(u.run(before + " sbatch --parsable job.sh " + args))
	}
	expectPrepared := func(times int) {
		u.Helper()
		if got := u.sharedFile("prepared"); got != strings.Repeat("1\n", times) {
			t.Errorf("prepare noted %q, want %d runs in the tree", got, times)
		}
	}

	first := submit("MINE=x", "3")
	u.awaitState(first, "failed")
	second := submit("MINE=y NEED=login", "0")
	s := u.awaitState(second, "completed")
	u.expectIn(s.Reason, "`after_fetch`", "exit status 2", "cannot access 'login'")
	u.expect("cat after; ls made 2>/dev/null; :", first+" beta failed 3 x one\n"+second+" beta completed 0 y one\n")
	expectPrepared(1)

	// An input that changes while the job waits sends it round again.
	u.admin("busy", "beta")
	third := submit("", "0 wait")
	u.awaitSibling(third, "beta", "pending", "")
	u.run("echo two >lock")
	u.admin("free", "beta")
	u.awaitState(third, "running")

	fourth := submit("echo broken >lock;", "0")
	u.awaitSibling(fourth, "beta", "skipped", "waits for the end of job "+third)
	expectPrepared(2)
	u.release()
	u.awaitState(third, "completed")
	u.expect("cat out; ls made 2>/dev/null; :", "two\n")
	u.awaitSibling(fourth, "beta", "skipped", "failed: no such package")
	u.expectIn(u.run("cat $XDG_STATE_HOME/jobrace/notices/*"), "no such package", "cannot access 'login'")
}

// installVersions gives a site modules that set $VERSION to their names, until the test ends.
func (u *user) installVersions(site string, modules ...string) {
	const folder = "/usr/share/lmod/lmod/modulefiles/"
	for _, module := range modules {
		u.root(site, fmt.Sprintf(`install -Dm 644 <(echo 'setenv("VERSION", "%s")') %s%[1]s.lua`, module, folder))
		name, _, _ := strings.Cut(module, "/")
		u.Cleanup(func() { u.Do("", "root", site, "rm -rf "+folder+name) })
	}
}

func TestAModuleIsHomesVersionOrWhatTheUserMapsItTo(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.installVersions("alpha", "cc/11", "cc/12", "fft/3.1", "mesh/2", "blas/1.0")
	u.installVersions("beta", "cc/12", "cc/13", "FFT/3.2", "FFT/4.0", "mesh/2.1", "BLAS/1.0-gnu")
	u.write("env.sh", "module load cc\n")
	for name, lines := range map[string]string{
		"cc": "module load cc", "two": "module load fft mesh/2", "sourced": "source env.sh",
	} {
		u.write(name+".sh", "#!/bin/bash\n"+lines+"\necho $VERSION\n")
	}
	id := u.sbatch("cc.sh")
	const proposal = "modules: {fft/3.1: FFT/3.2, mesh/2: mesh/2.1}"
	u.expectIn(u.run("jobrace explain two.sh"),
		"beta stays out: it cannot load the module fft/3.1, which fft is at home",
		"also: it cannot load the module mesh/2;", proposal)
	u.expectIn(u.run("jobrace explain sourced.sh"), "its module cc is another version than home's; write cc/12")
	u.expectIn(u.run("module load cc fft blas; jobrace init --print beta"),
		"\n      blas/1.0: BLAS/1.0-gnu\n", "\n      # fft/3.1: FFT/3.2\n")
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out", "cc/12\n")

	u.configure(withBeta(proposal))
	id = u.sbatch("two.sh")
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out", "mesh/2.1\n")
}

func TestExplainAsksThePeersSchedulerAndQueuesNothing(t *testing.T) {
	u := newUser(t, withBeta("options: [--licenses=none]"))
	u.expectIn(u.run("jobrace explain job.sh"), "beta stays out", "Invalid license specification", "`drop: [NAME]`")
	u.configure(withBeta("options: [--mem=9999G]"))
	u.expectIn(u.run("jobrace explain job.sh"), "beta stays out", "node configuration is not available")
	u.configure(alphaAndBeta)
	u.root("beta", "scontrol update NodeName=n1,n2 State=DRAIN Reason=test")
	defer u.root("beta", "scontrol update NodeName=n1,n2 State=RESUME")
	u.expectIn(u.run("jobrace explain job.sh"), "beta would get")
	if queued := u.queue("beta"); len(queued) > 0 {
		t.Errorf("explain queued %v", queued)
	}
}

func TestCleanFreesOnlyWhatHomeHasAndNoJobUses(t *testing.T) {
	u := newUser(t, "")
	spool := "~/." + u.name + "-spool"
	scratch := "/srv/" + u.name
	u.root("alpha", "install -d -o ada "+scratch)
	u.root("beta", "install -d -o ada "+scratch+"-b")
	u.configure(withBeta(fmt.Sprintf("spool: %s, paths: {%s: %[2]s-b}", spool, scratch)))
	u.admin("busy", "alpha")
	const old, recent, cut = "old-0123456789abcdef", "new-0123456789abcdef", "cut-0123456789abcdef"
	u.on("beta", fmt.Sprintf(`mkdir -p %s/software; cd $_; mkdir -p mine {%s,%s,%s}/lib
echo x >%[2]s/lib/x; ln %[2]s/lib/x %[3]s/lib; chmod -R a-w %[2]s %[3]s
touch %[3]s.done; touch -d '31 days ago' %[2]s.done`, spool, old, recent, cut))
	software := func() string { return strings.Join(strings.Fields(u.on("beta", "ls "+spool+"/software")), " ") }
	u.run("touch .jobrace.yaml; mkdir -p data/deep; echo 1 >data/deep/in")
	u.write("job.sh", "#!/bin/bash\n"+u.awaitRelease()+"cp data/deep/in out; cp out "+scratch+"/copy\n")
	id := u.sbatch("job.sh")
	u.awaitState(id, "running")
	u.await("the unused environment expire", func() bool { return !strings.Contains(software(), old) })
	u.expectIn(u.run("jobrace clean"), "now, by job "+id, "-spool/trees/"+u.name, "-b/.jobrace/trees/"+u.name,
		cut, recent, "nothing was removed")
	u.run("jobrace clean --yes --unused 1d")
	u.expectIn(u.on("beta", "stat -c %a "+spool+"/software/new*/lib/x"), "444\n")
	u.run("jobrace clean --yes")
	if left := software(); left != "mine" {
		t.Errorf("the software folder holds %q", left)
	}
	u.release()
	u.awaitState(id, "completed")

	u.on("beta", "echo edit >>"+u.name+"/out")
	u.expectIn(u.run("jobrace clean --yes beta"), "kept ", "last had them: 1, such as ", u.name+"/out")
	u.expect("ssh beta 'ls "+u.name+"/; rm "+u.name+"/out'", "out\n")
	u.on("beta", "cd "+spool+"/trees/*/; mkdir .jobrace-kept; echo edit >.jobrace-kept/in")
	u.expectIn(u.run("jobrace clean --yes"), "kept ", "/.jobrace-kept/in")
	u.on("beta", "rm "+spool+"/trees/*/.jobrace-kept/in")
	u.expectIn(u.run("jobrace clean --yes"), "beta: removed ")
	u.expect("ssh beta 'find "+spool+"/trees "+scratch+"-b/.jobrace/trees -mindepth 1; "+
		"find . -maxdepth 1 -name "+u.name+"'; jobrace clean", "beta: jobrace keeps nothing there\n")
	u.awaitState(u.sbatch("job.sh"), "completed")
	u.expect("cat out data/deep/in "+scratch+"/copy", "1\n1\n1\n")
}
