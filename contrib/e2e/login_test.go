//go:build testbed

package e2e

import (
	"strings"
	"testing"

	"jobrace/shared/shell"
)

const secondFactor = "493817"

// guard gives a site a second sshd, on port 2222, that demands ada's key and then a keyboard-interactive answer.
// It returns a function that counts the logins so far.
func (u *user) guard(site string, options ...string) func() int {
	log := u.shared(site + "-sshd.log")
	words := []string{"/usr/sbin/sshd", "-p", "2222", "-E", log}
	for _, option := range append(
		options,
		"PidFile=/run/guard.pid",
		"UsePAM=yes",
		"KbdInteractiveAuthentication=yes",
		"AuthenticationMethods=publickey,keyboard-interactive",
	) {
		words = append(words, "-o", option)
	}
	u.root(site, "echo ada:"+secondFactor+" | chpasswd; "+shell.Join(words...)+"; "+
		"until [ -s /run/guard.pid ]; do sleep 0.05; done")
	u.Cleanup(func() {
		u.Do("", "on", u.site, "for socket in /tmp/jobrace-login-*/*.master; do ssh -S $socket -O exit any; done")
		u.Do("", "root", site,
			`pid=$(cat /run/guard.pid); kill $pid; while kill -0 $pid; do sleep 0.05; done; usermod -p '*' ada`)
	})
	return func() int { return strings.Count(u.sharedFile(site+"-sshd.log"), "Accepted keyboard-interactive") }
}

func (u *user) configureSSH(config string) {
	u.must(u.Do(config, "on", u.site, "cat >~/.ssh/config"))
	u.Cleanup(func() { u.Do("", "on", u.site, "rm ~/.ssh/config") })
}

func (t *terminal) passSecondFactor(site string) {
	t.Helper()
	t.see(`@` + site + `\) Password:\s*\z`)
	t.answer(secondFactor)
}

func TestLoginPromptsInTurnAndWaitingRacesTakeTheClusterIn(t *testing.T) {
	u := newUser(t, threeSites)
	betaLogins, gammaLogins := u.guard("beta"), u.guard("gamma")
	u.configureSSH("Host beta gamma\n  Port 2222\n")
	u.admin("busy", "alpha", "gamma")
	waiting := u.sbatch("job.sh")
	for _, site := range []string{"beta", "gamma"} {
		u.expectMatch(u.awaitSibling(waiting, site, "skipped", "needs login").Reason, "run `jobrace login`")
	}
	term := u.openTerminal(120, u.environment())
	u.expectMatch(term.do("sbatch --hold job.sh"), "^jobrace: hint: not racing: gamma needs login; run `jobrace login`")

	term.start("jobrace login")
	if screen := term.see(`@beta\) Password:`); strings.Contains(screen, "gamma") {
		t.Errorf("gamma did not wait for its turn:\n%s", screen)
	}
	term.passSecondFactor("beta")
	term.passSecondFactor("gamma")
	u.expectMatch(term.finish(0), "^alpha: this machine$", "^beta: logged in$", "^gamma: logged in$")
	u.awaitState(waiting, "completed")
	u.expectRuns(waiting, "beta")

	u.expect("jobrace login beta", "beta: logged in\n")
	u.expectMatch(term.do("sbatch --race-wait --parsable job.sh"), `\Abeta:5\d+\n\z`)
	if betaLogins() != 1 || gammaLogins() != 1 {
		t.Errorf("%d logins to beta and %d to gamma, want one each", betaLogins(), gammaLogins())
	}

	u.expect("jobrace logout", "beta: logged out\ngamma: logged out\n")
	u.expectMatch(term.do("sbatch --hold job.sh"), "hint: not racing: gamma needs login")
	u.await("no relay", func() bool { return u.try("pgrep -f 'hold-logi[n]'").Status != 0 })
}

// The agent, sbatch and squeue all need home here, and it allows one session at a time.
func TestOneLoginServesEveryCommandWhereMultiplexingIsForbidden(t *testing.T) {
	u := newUserOn(t, "laptop", "clusters:\n  alpha: {scheduler: slurm, ssh: 'alpha:2222'}\n")
	logins := u.guard("alpha", "MaxSessions=1")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"sha256sum <input >sum; cp input copy\n")
	r := u.try("head -c 20M /dev/urandom >input; sbatch job.sh")
	if r.Status == 0 || !strings.Contains(r.Stderr, "needs login") {
		t.Fatal(r)
	}
	term := u.openTerminal(120, u.environment())
	term.start("jobrace login")
	term.passSecondFactor("alpha")
	term.finish(0)

	first := u.sbatch("job.sh")
	u.awaitState(first, "running")
	second := u.sbatch("--wrap 'echo second'")
	u.expect("squeue -h -o %T -j "+first, "RUNNING\n")
	u.release()
	u.awaitState(first, "completed")
	u.awaitState(second, "completed")
	u.expect("cmp input copy && sha256sum <input | cmp - sum && cat slurm-"+second+".out", "second\n")
	if logins() != 1 {
		t.Errorf("%d logins, want one", logins())
	}
}

func TestLoginUsesTheUsersOwnMasterAndNeverEndsIt(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	logins := u.guard("beta")
	u.configureSSH("Host beta\n  Port 2222\n  ControlMaster auto\n" +
		"  ControlPath /tmp/" + u.name + "\n  ControlPersist yes\n")
	t.Cleanup(func() { u.try("ssh -O exit beta") })
	term := u.openTerminal(120, u.environment())
	term.start("ssh beta true")
	term.passSecondFactor("beta")
	term.finish(0)
	master := u.run("ssh -O check beta 2>&1")

	u.expect("jobrace login", "alpha: this machine\nbeta: ready, with no prompt\n")
	id := u.sbatch("--race=beta job.sh")
	u.awaitState(id, "completed")
	u.expect("jobrace logout beta; jobrace agent stop; ssh -O check beta 2>&1",
		"beta: jobrace has no login there\n"+master)
	if logins() != 1 {
		t.Errorf("%d logins, want only the user's own", logins())
	}
}

// Sleep is every process of the user's stopped and the network gone. The laptop wakes with another address.
func TestALaptopSleepsAndWakesOnAnotherNetwork(t *testing.T) {
	u := newUserOn(t, "laptop", "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm, ssh: alpha}\n"+
		"  beta: {scheduler: slurm, ssh: beta}\n")
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"echo done >result\n")
	id := u.sbatch("job.sh")
	u.awaitState(id, "running")
	// These are the signs that docs/admins.md gives.
	u.on("beta", `squeue -o '%i %u %o' | grep '/attempts/.*/gate$'`)
	u.on("alpha", `squeue -t PD -O JobID,UserName,EligibleTime | grep ' 209[89]-'`)
	agent := u.agentPID()
	u.run("kill -STOP " + agent + " $(pgrep -P " + agent + ")")
	u.admin("cut", "laptop")
	u.release()
	u.awaitEmpty("beta")

	move := func(from, to string) {
		u.root("laptop", "ip address del "+from+"/24 dev eth0; ip address add "+to+"/24 dev eth0")
	}
	address := strings.Fields(u.on("laptop", "getent hosts laptop"))[0]
	move(address, address+"0")
	t.Cleanup(func() { move(address+"0", address) })
	u.admin("mend", "laptop")
	u.run("kill -CONT " + agent + " $(pgrep -P " + agent + ")")

	u.awaitState(id, "completed")
	u.expect("cat result", "done\n")
	u.expectRuns(id, "beta")
	if now := u.agentPID(); now != agent {
		t.Errorf("agent %s did the work, and not %s, which slept", now, agent)
	}
}
