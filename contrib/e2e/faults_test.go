//go:build testbed

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/sbatch"
)

func TestWithTheAgentKilledPeersStandDownAndHomeRunsTheJob(t *testing.T) {
	u := newUser(t, "gate_timeout: 2s\n"+threeSites)
	u.admin("busy", "alpha", "beta", "gamma")
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "pending", "")
	u.awaitSibling(id, "gamma", "pending", "")
	helpers := strings.Fields(u.run("pgrep -P " + u.agentPID()))
	u.killAgent()
	u.await("the backend and the shells exit", func() bool {
		return u.try("ps -p "+strings.Join(helpers, ",")).Status != 0
	})

	u.admin("free", "beta", "gamma")
	u.awaitEmpty("beta", "gamma")
	u.expectRuns(id)
	u.admin("free", "alpha")
	u.awaitEmpty()
	u.expectRuns(id, "alpha")
	if s := u.awaitState(id, "completed"); s.Winner != "alpha" {
		t.Errorf("status %+v", s)
	}
}

func TestAPeerThatGaveUpIsEnteredAgain(t *testing.T) {
	u := newUser(t, "gate_timeout: 10s\n"+alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	id := u.sbatch("job.sh")
	first := u.awaitSibling(id, "beta", "pending", "")
	u.killAgent()
	u.admin("free", "beta")
	u.awaitEmpty("beta")
	if s := u.awaitState(id, "completed"); s.on("beta").JobID == first.JobID {
		t.Errorf("status %+v", s)
	}
	u.expectRuns(id, "beta")
}

// gamma keeps no accounts, so once its controller has forgotten the job only the gate's record is left.
func TestResultsWaitForTheNextAgent(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "beta")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"echo late; exit 4")
	id := u.sbatch("job.sh")
	u.await("the script", func() bool { return len(u.runs(id)) > 0 })
	u.killAgent()
	u.admin("free", "alpha")
	u.release()
	u.awaitEmpty("gamma")
	u.wrap("gamma", "squeue", `exec $real "$@" --name=forgotten`)
	if s := u.awaitState(id, "failed"); *s.ExitCode != 4 {
		t.Errorf("status %+v", s)
	}
	u.expect("cat slurm-"+id+".out", "late\n")
	u.expectRuns(id, "gamma")
}

func TestACrashedBackendIsRestarted(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "pending", "")
	agent := u.agentPID()
	u.run("kill -9 $(pgrep -P " + agent + " -f jobrace-backend)")
	u.admin("free", "beta")
	u.awaitState(id, "completed")
	if u.expectRuns(id, "beta"); u.agentPID() != agent {
		t.Error("the agent did not survive its backend")
	}
}

func TestEachBadPeerShowsItsOwnErrorAndDelaysNothing(t *testing.T) {
	u := newUser(t, alphaAndBeta+`  closed: {scheduler: slurm, ssh: "127.0.0.1:1"}
  mute: {scheduler: slurm, ssh: "127.0.0.1:2299"}
  stranger: {scheduler: slurm, ssh: localhost}
  locked: {scheduler: slurm, ssh: nobody@gamma}
  bare: {scheduler: slurm, ssh: laptop}
  typo: {scheduler: slrum, ssh: gamma}
  refusing: {scheduler: slurm, ssh: gamma, options: [--constraint=unobtainium]}
`)
	listener := u.run(`python3 -c 'import socket, time; s = socket.create_server(("127.0.0.1", 2299)); ` +
		`time.sleep(120)' >/dev/null 2>&1 & echo $!`)
	defer u.try("kill " + listener)
	u.await("the mute server", func() bool { return u.try(": </dev/tcp/127.0.0.1/2299").Status == 0 })
	u.admin("busy", "alpha")
	quick := u.sbatch("job.sh")
	u.awaitState(quick, "completed")

	u.admin("busy", "beta")
	waiting := u.sbatch("job.sh")
	for cluster, reason := range map[string]string{
		"closed":   "refused",
		"mute":     "unreachable",
		"stranger": "host key",
		"locked":   "needs login",
		"bare":     "Slurm was not found there",
		"typo":     "did you mean `scheduler: slurm`",
		"refusing": "Invalid feature specification",
	} {
		u.awaitSibling(waiting, cluster, "skipped", reason)
	}
	t.Log(u.run("jobrace status " + waiting))
}

func TestAHomeThatForbidsParkingKeepsItsJobAndSaysWhy(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.wrap("alpha", "scontrol",
		`[[ $1 == update ]] || exec $real "$@"; echo "Access/permission denied for job" >&2; exit 1`)
	id := u.sbatch("job.sh")
	u.awaitSibling(
		id,
		"beta",
		"cancelled",
		"would not park its job: scontrol update StartTime: Access/permission denied",
	)
	u.admin("free", "alpha")
	u.awaitEmpty()
	u.expectRuns(id, "alpha")
}

func TestPendingRacesCostNoQueries(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	for _, site := range []string{"alpha", "beta"} {
		for _, command := range []string{"squeue", "sacct", "sinfo", "scontrol"} {
			u.wrap(site, command, "echo "+site+" >>"+u.shared("queries")+`; exec $real "$@"`)
		}
	}
	for _, id := range strings.Fields(u.run("for i in $(seq 15); do sbatch --parsable job.sh; done")) {
		u.awaitSibling(id, "beta", "pending", "")
	}
	u.run("sleep 2; : >" + u.shared("queries") + "; for i in $(seq 16); do jobrace status >/dev/null; sleep 0.5; done")
	for _, site := range []string{"alpha", "beta"} {
		if queries := strings.Count(u.sharedFile("queries"), site); queries > 1 {
			t.Errorf("%s got %d queries", site, queries)
		}
	}
}

// pausingAt makes a wrapper that stops once, before or after the command that matches, until the agent has been killed.
func (u *user) pausingAt(pattern string, after bool) string {
	pause := fmt.Sprintf(`[[ "$*" == %s ]] && mkdir %s 2>/dev/null && { until [ -e %s ]; do sleep 0.05; done; }`,
		pattern, u.shared("reached"), u.shared("killed"))
	if after {
		return `output=$($real "$@"); status=$?; ` + pause + `; printf '%s\n' "$output"; exit $status`
	}
	return pause + `; exec $real "$@"`
}

func TestCase8KillingTheAgentAtEachStepLeavesOneRunAndNoOrphan(t *testing.T) {
	t.Parallel()
	type step struct {
		name, site, command, pattern string
	}
	for _, step := range []step{
		{"send", "beta", "tar", "*-xpo*"},
		{"submit", "beta", "sbatch", "*"},
		{"park", "alpha", "scontrol", "*StartTime=2099*"},
		{"grant", "beta", "ln", "*go:*"},
		{"cancel", "gamma", "scancel", "*"},
		{"fetch", "beta", "find", "*newerct*"},
		{"finish", "alpha", "scontrol", "*DelayBoot=" + sbatch.Succeeded.String() + "*"},
	} {
		for _, after := range []bool{false, true} {
			if after && slices.Contains([]string{"send", "fetch"}, step.name) {
				continue
			}
			t.Run(fmt.Sprintf("%s/after=%v", step.name, after), func(t *testing.T) {
				u := newUser(t, "gate_timeout: 10s\n"+threeSites)
				u.admin("busy", "alpha", "beta", "gamma")
				u.wrap(step.site, step.command, u.pausingAt(step.pattern, after))
				id := u.sbatch("job.sh")
				if step.name != "send" && step.name != "submit" {
					u.awaitSibling(id, "gamma", "pending", "")
					u.admin("free", "beta")
				}
				u.await("the step", func() bool { return u.try("test -d "+u.shared("reached")).Status == 0 })
				u.killAgent()
				u.run("touch " + u.shared("killed"))

				u.admin("free", "alpha", "beta", "gamma")
				u.awaitEmpty("beta", "gamma")
				if runs := u.runs(id); len(runs) > 1 {
					t.Errorf("with no agent, the script began on %v", runs)
				}
				s := u.awaitState(id, "completed")
				u.awaitEmpty()
				u.expectRuns(id, s.Winner)
				u.expect("cat slurm-"+id+".out", "hello from "+s.Winner+"\n")
			})
		}
	}
}
