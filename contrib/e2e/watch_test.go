//go:build testbed

package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRaceWaitShowsALiveTableAndCtrlCCancelsEverySibling(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "gamma")
	// With its nodes taken for an hour, beta can tell when it expects a start.
	filler := strings.TrimSpace(u.on("beta",
		"sbatch --parsable -N 2 --exclusive -t 60 -o /dev/null --wrap 'sleep 3600'"))
	u.await("beta full", func() bool { return u.on("beta", "squeue -h -o %T -j "+filler) == "RUNNING\n" })
	u.configure(strings.Replace(threeSites, "ssh: beta", "ssh: beta, poll: 2s", 1))

	term := u.openTerminal(100, u.environment())
	term.start("sbatch --race-wait -t 5 job.sh")
	term.see(`^  gamma +\d+ +pending +- +PartitionDown$`)
	screen := term.see(`^  beta +5\d+ +pending +(\w+ \d+ )?\d\d:\d\d +(Resources|Priority)$`)
	u.expectMatch(screen, `\ASubmitted batch job \d+\n\d+  job.sh  pending\n  CLUSTER +JOB +STATE +START +REASON\n`+
		`  alpha .*\n  beta .*\n  gamma .*\z`)
	u.expectMatch(term.tmux("capture-pane", "-p", "-e"), "\x1b\\[33mpending")

	narrow := u.openTerminal(36, u.environment()+"export NO_COLOR=1; ")
	narrow.start("jobrace watch")
	narrow.see(`\A\d+  job.sh  pending\n  CLUSTER +STATE +REASON\n  alpha +pending.*\n  beta +pending +\w+\n` +
		`  gamma +pending +PartitionDown\z`)
	if coloured := narrow.tmux("capture-pane", "-p", "-e"); strings.Contains(coloured, "\x1b") {
		t.Errorf("colour despite NO_COLOR: %q", coloured)
	}

	term.tmux("send-keys", "C-c")
	u.expectMatch(term.finish(130), `\ASubmitted.*\n\d+  job.sh  cancelled.*\n.*\n(  \w+ +\d+ +cancelled.*\n){3}\z`)
	u.expectMatch(narrow.finish(0), `\A\d+  job.sh  cancelled`)
	u.on("beta", "scancel "+filler)
	u.awaitEmpty("alpha", "beta", "gamma")
	if ledger := u.sharedFile("ledger"); ledger != "" {
		t.Errorf("the script ran: %s", ledger)
	}
}

func TestWatchShowsCopyingAndAnArraysProgress(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	// A tar that waits holds the copy where it can be seen.
	u.wrap("beta", "tar", u.awaitRelease()+`exec $real "$@"`)
	u.run("for i in {1..8}; do head -c 500K /dev/urandom >data$i; done")
	id := u.sbatch("job.sh")
	term := u.openTerminal(100, u.environment())
	term.start("jobrace watch")
	term.see(`^  beta +- +submitting +- +\[[# ]+\] \d+% of 4 MiB$`)
	u.release()
	u.expectMatch(term.finish(0), `\A`+id+`  job.sh  completed on beta\n`)

	array := u.sbatch(`--array=1-4 -J sweep --wrap '[ $SLURM_ARRAY_TASK_ID -le 2 ] || exit 0; ` +
		`until [ -e ` + u.shared("rest") + ` ]; do sleep 0.1; done'`)
	term.start("jobrace watch " + array + " >log & jobrace watch " + array + "; wait")
	term.see(`^` + array + `  sweep  running  \[#{10} {10}\] 2/4 ended\n(.*\n)+` +
		`  beta .* 2 ended, 2 running, 0 pending$`)
	u.await("the same in the log", func() bool { return strings.Contains(u.run("cat log"), "2/4 ended") })
	u.run("touch " + u.shared("rest"))
	u.expectMatch(term.finish(0), `completed  \[#{20}\] 4/4 ended`)
	log := u.run("cat log")
	u.expectMatch(log, `^\d\d:\d\d:\d\d `+array+` sweep running, 2/4 ended$`, `sweep completed, 4/4 ended\n\z`)
	if strings.ContainsAny(log, "\x1b\r") {
		t.Errorf("the log is not plain: %q", log)
	}
}

func TestDisablingWithdrawsSiblingsUntilEnabledOrTheTimeIsUp(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	id := u.sbatch("job.sh")
	first := u.awaitSibling(id, "beta", "pending", "")

	u.expect("jobrace disable beta", "beta: disabled until `jobrace enable beta`\n")
	u.awaitSibling(id, "beta", "cancelled", "disabled until")
	u.awaitEmpty("beta")
	u.expectMatch(u.run("jobrace explain job.sh"), "^beta stays out: disabled until")
	u.expectMatch(u.try("sbatch --race=beta job.sh").Stderr, "cannot run on beta: disabled until")
	u.expect("jobrace enable beta", "beta: enabled\n")
	if again := u.awaitSibling(id, "beta", "pending", ""); again.JobID == first.JobID {
		t.Errorf("job %s came back from being cancelled", again.JobID)
	}

	u.expectMatch(u.run("jobrace disable beta --for 3s"), `^beta: disabled until \w+ \d+ \d\d:\d\d`)
	u.admin("free", "beta")
	u.awaitState(id, "completed")
	u.expectRuns(id, "beta")
}

func TestStatsCountWinsAndWhatALoserUsed(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	id := u.sbatch("job.sh")
	loser := u.awaitSibling(id, "beta", "pending", "").JobID
	// With no agent to open its gate, the sibling holds its allocation until the job is cancelled.
	u.run("jobrace agent stop")
	u.admin("free", "beta")
	u.await("a second used", func() bool { return u.on("beta", "squeue -h -o %M -j "+loser) > "0:01" })
	u.run("jobrace cancel " + id)
	u.awaitSettled()
	used := u.on("beta", "SLURM_TIME_FORMAT=%s squeue -h -t all -o '%e - %S' -j "+loser+" | xargs expr")
	u.run("sbatch --race-wait job.sh")
	u.admin("free", "alpha")
	u.run("sbatch --race-wait --race=alpha job.sh; sbatch --no-race job.sh")

	var report struct {
		Races    int
		Clusters []struct {
			Cluster       string
			Entered, Wins int
			Wait          *int `json:"median_wait_seconds"`
			Losers        struct {
				Starts, Timed int
				Seconds       json.Number
			}
		}
	}
	text := u.run("jobrace stats --json")
	if err := json.Unmarshal([]byte(text), &report); err != nil || report.Races != 3 || len(report.Clusters) != 2 {
		t.Fatal(err, text)
	}
	alpha, beta := report.Clusters[0], report.Clusters[1]
	if alpha.Entered != 3 || alpha.Wins != 1 || alpha.Wait == nil || alpha.Losers.Starts != 0 ||
		beta.Entered != 2 || beta.Wins != 1 || beta.Wait == nil ||
		beta.Losers.Starts != 1 || beta.Losers.Timed != 1 || beta.Losers.Seconds.String() != strings.TrimSpace(used) {
		t.Errorf("Slurm says that the loser used %s seconds, and the report is %s", used, text)
	}
	u.expectMatch(u.run("jobrace stats"), `^beta +2 +1 +\d+s +\d+s +0 +1 +`+strings.TrimSpace(used)+`s$`)
}

func TestAHintComesOnlyOnATerminalAndOnlyForWhatTheUserCanMend(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	term := u.openTerminal(200, u.environment())
	u.write("alone.yaml", "clusters: {alpha: {scheduler: slurm}}")
	u.write("foreign.yaml", "clusters: {beta: {scheduler: slurm, ssh: beta}}")
	for _, c := range [][2]string{
		{"JOBRACE_CONFIG= sbatch -H job.sh", "there is no federation file; run `jobrace init`"},
		{"JOBRACE_CONFIG=alone.yaml sbatch -H job.sh", "lists no other cluster"},
		{"JOBRACE_CONFIG=foreign.yaml sbatch -H job.sh", `this machine's cluster \(alpha\) is not in`},
		{"sbatch -H --nodelist=n1 job.sh", "--nodelist"},
		{"sbatch -H job.sh", ""},
		{"JOBRACE_CONFIG= sbatch -H --no-race job.sh", ""},
		{"jobrace disable beta >/dev/null; sbatch -H job.sh", "beta is disabled until `jobrace enable beta`"},
		{"sbatch -H --race=alpha job.sh", ""},
	} {
		output := term.do(c[0])
		if hints := strings.Count(output, "jobrace:"); hints != min(len(c[1]), 1) {
			t.Errorf("%s:\n%s", c[0], output)
		} else if hints > 0 {
			u.expectMatch(output, "^jobrace: hint: not racing: .*"+c[1])
			u.expect(c[0]+" 2>&1 >/dev/null", "")
		}
	}
}

func TestCtrlCOnALaptopCancelsAtHomeToo(t *testing.T) {
	u := newUserOn(t, "laptop", strings.Replace(alphaAndBeta, "slurm}", "slurm, ssh: alpha}", 1))
	u.admin("busy", "alpha", "beta")
	term := u.openTerminal(100, u.environment())
	term.start("sbatch --race-wait --parsable job.sh")
	u.await("both siblings", func() bool { return len(u.queue("alpha"))+len(u.queue("beta")) == 2 })
	term.tmux("send-keys", "C-c")
	term.finish(130)
	u.awaitEmpty("alpha", "beta")
}
