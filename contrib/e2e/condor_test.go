//go:build testbed

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCondorBackendConformsWithSharedFiles(t *testing.T) {
	newPoolUser(t, "delta", "").checkConformance("htcondor", "TryingParking", "Measuring", "Entering", "Spreading")
}

func TestCondorBackendConformsWithTransferOnly(t *testing.T) {
	newPoolUser(t, "epsilon", "").checkConformance("htcondor")
}

func TestCondorJobsRunOnATransferOnlyPoolAndEndAtHome(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.admin("busy", "delta", "epsilon")
	u.run("mkdir results ../" + u.name + "-data; echo common >../" + u.name + "-data/common; for n in 0 1 2; " +
		"do echo old >in.$n; done")
	u.script(`cat in.$1 common >result; echo "$(whoami) on $JOBRACE_CLUSTER"; echo warned >&2; ` +
		`[ $1 != 2 ] || kill -USR1 $$; exit $((7 * $1))`)
	cluster := u.condorSubmit(racing + `arguments = $(Process)
should_transfer_files = YES
transfer_input_files = in.$(Process), ../` + u.name + `-data/common
transfer_output_files = result
transfer_output_remaps = "result = results/$(Cluster).$(Process)"
output = out.$(Cluster).$(Process)
error = err.$(Cluster).$(Process)
queue 3
`)
	// An edit while the jobs wait counts, as it would at home.
	u.awaitAd("epsilon", "-af JobStatus", "1\n1\n1")
	u.run("for n in 0 1 2; do echo input$n >in.$n; done")
	u.admin("free", "epsilon")
	var want string
	for n := range 3 {
		want += fmt.Sprintf("input%d\ncommon\nnobody on epsilon\nwarned\n", n)
	}
	u.expectEqual("what was home when condor_wait returned",
		u.condorWait("log", "for n in "+cluster+".{0,1,2}; do cat results/$n out.$n err.$n; done"), want)
	u.expect(ends, "0 value 0\n1 value 7\n2 signal 10\n")
	u.awaitEmptyPools("delta", "epsilon")
	u.expect(
		"condor_history "+cluster+" -af ProcId JobStatus JobraceWinner 'ExitBySignal ? -ExitSignal : ExitCode' | sort",
		"0 4 epsilon 0\n1 4 epsilon 7\n2 4 epsilon -10\n",
	)
	for n := range 3 {
		u.expectRuns(fmt.Sprint(cluster, ".", n), "epsilon")
	}
	u.awaitState(cluster+".1", "failed")
	if s := u.statuses(cluster)[1]; s.Winner != "epsilon" || *s.ExitCode != 7 {
		u.Errorf("status %+v", s)
	}
}

func TestCondorAHundredJobsOnIdlePoolsEachBeginOnce(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.patience = 5 * time.Minute
	u.script(`echo "$id $(hostname)" | tee made.$1; sleep 1`)
	began := time.Now()
	cluster := u.condorSubmit(racing + "arguments = $(Process)\nshould_transfer_files = YES\n" +
		"output = out.$(Process)\nstream_output = true\nqueue 100\n")
	u.Log("condor_submit took", time.Since(began))
	outputs := strings.Split(u.condorWait("log", "for n in {0..99}; do echo $(cat out.$n made.$n); done"), "\n")
	wins := map[string]int{}
	for n := range 100 {
		id := fmt.Sprint(cluster, ".", n)
		sites := u.runs(id)
		if len(sites) != 1 || outputs[n] != fmt.Sprintf("%s %s %[1]s %[2]s", id, sites[0]) {
			u.Fatalf("job %s began on %v, and its outputs are %q", id, sites, outputs[n])
		}
		wins[sites[0]]++
	}
	u.awaitEmptyPools("delta", "epsilon")
	u.Log("wins:", wins, "in", time.Since(began))
	if wins["delta"] == 0 || wins["epsilon"] == 0 {
		u.Errorf("there was no race: %v", wins)
	}
	u.expect(ends+" | grep -c ' value 0'; ls | grep -c jobrace-; :", "100\n0\n")
	// Only a job that starts opens its output files.
	starts := strings.Fields(u.on("epsilon",
		`condor_history -constraint 'regexp("/`+u.name+`$", Iwd)' -af NumJobStarts`))
	u.Log(len(starts), "siblings were queued on epsilon")
	started := slices.DeleteFunc(starts, func(count string) bool { return count == "0" })
	if len(started) != wins["epsilon"] {
		u.Errorf("%d jobs started on epsilon, which won %d", len(started), wins["epsilon"])
	}
}

func TestCondorCommandsAtHomeReachTheWinner(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	u.admin("busy", "delta")
	u.script("echo begun; exec sleep 600")
	cluster := u.condorSubmit(racing + "should_transfer_files = YES\noutput = out.$(Process)\nstream_output = true\n" +
		"race_clusters = delta, $(peer)\nqueue peer in (epsilon, gamma)\n")
	both := []string{cluster + ".0", cluster + ".1"}
	u.await("the output as it is written", func() bool { return u.try("cat out.0 out.1").Stdout == "begun\nbegun\n" })
	u.admin("free", "delta")

	// These are the real commands, so the agent learns of them from the log.
	u.run("/usr/bin/condor_hold " + cluster)
	u.awaitAd("epsilon", "-af JobStatus", "5")
	u.await("gamma's job held", func() bool { return u.on("gamma", "squeue -h -o '%T %Q'") == "PENDING 0\n" })
	u.run("/usr/bin/condor_release " + cluster)
	for _, id := range both {
		u.awaitRuns(id, 2)
	}
	u.awaitAd("delta", "-af JobStatus", "1\n1")
	u.run("/usr/bin/condor_rm " + cluster)
	u.awaitEmptyPools("delta", "epsilon")
	u.awaitEmpty("gamma")
	u.expect(ends, "0 removed\n1 removed\n")
	u.expectRuns(both[0], "epsilon", "epsilon")
	u.expectRuns(both[1], "gamma", "gamma")
	for _, id := range both {
		u.awaitState(id, "cancelled")
	}

	// A job with no log relies on the shim. This one may not run at home.
	id := u.condorSubmit("race = true\nrace_clusters = epsilon\n"+
		"executable = job.sh\nshould_transfer_files = YES\nqueue\n") + ".0"
	u.awaitRuns(id, 1)
	u.awaitSibling(id, "epsilon", "running", "")
	u.expect("condor_rm "+id, "Job "+id+" marked for removal\n")
	u.awaitEmptyPools("epsilon")
	u.expectRuns(id, "epsilon")
}

func TestCondorWithTheAgentKilledPeersStandDownAndHomeRunsTheJob(t *testing.T) {
	u := newPoolUser(t, "delta", "gate_timeout: 2s\n"+deltaAndEpsilon)
	u.admin("busy", "delta", "epsilon")
	id := u.condorSubmit(racing+"should_transfer_files = YES\noutput = out\nstream_output = true\n"+
		"periodic_release = true\nqueue\n") + ".0"
	u.awaitSibling(id, "epsilon", "pending", "")
	u.killAgent()
	u.admin("free", "epsilon")
	u.awaitEmptyPools("epsilon")
	u.expectEqual("epsilon's folder",
		u.on("epsilon", "ls "+u.name+"/out 2>/dev/null; condor_history -limit 1 -af NumJobStarts"), "0\n")
	u.admin("free", "delta")
	u.expectEqual("the output", u.condorWait("log", "cat out"), "hello from delta\n")
	u.expectRuns(id, "delta")
	if s := u.awaitState(id, "completed"); s.Winner != "delta" {
		u.Errorf("status %+v", s)
	}
}

func TestCondorPoliciesKeepTheirMeaning(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	u.admin("busy", "delta")
	u.script(`runs=$(grep -c "^$id " ` + u.shared("ledger") + `); echo "run $runs"; ` +
		`[ $1/$runs != evicted/1 ] || exec sleep 600; [ $runs -ge $2 ] || exit 3`)
	submit := func(lines string) string {
		return u.condorSubmit(racing+"should_transfer_files = YES\noutput = out.$(Cluster).$(Process)\n"+
			lines+"\nqueue\n") + ".0"
	}
	retried := submit("race_clusters = delta, epsilon\narguments = retried 3\nmax_retries = 5")
	retriedOnSlurm := submit("race_clusters = delta, gamma\narguments = retried 9\nmax_retries = 1")
	held := submit("arguments = held 2\non_exit_hold = ExitCode != 0\non_exit_hold_reason = \"it failed\"")
	// The placeholder must not take this for its own, although it is true of it for as long as it is parked.
	evicted := submit("arguments = evicted 2\nstream_output = true\n" +
		"periodic_remove = NumJobStarts == 0 && Doomed =?= true")

	u.awaitAd("delta", held+" -af JobStatus HoldReason", "5 on epsilon: it failed (by user ada)")
	u.awaitSibling(held, "gamma", "skipped", "on_exit_hold")
	u.await("the first run's output", func() bool { return u.try("cat out."+evicted).Stdout == "run 1\n" })
	u.run("/usr/bin/condor_qedit " + evicted + " Doomed true; condor_release " + held)
	u.on("epsilon", "condor_vacate_job "+u.statuses(evicted)[0].on("epsilon").JobID)

	u.expectEqual(
		"the outputs",
		u.condorWait("log", "cat out."+strings.Join([]string{retried, retriedOnSlurm, held, evicted}, " out.")),
		"run 3\nrun 2\nrun 2\nrun 2\n",
	)
	u.expect(ends, "0 value 0\n0 value 0\n0 value 0\n0 value 3\n")
	u.expectRuns(retried, "epsilon", "epsilon", "epsilon")
	u.expectRuns(retriedOnSlurm, "gamma", "gamma")
	u.expectRuns(held, "epsilon", "epsilon")
	u.expectRuns(evicted, "epsilon", "epsilon")
}

func TestCondorGateFailsClosed(t *testing.T) {
	t.Parallel()
	for setting, reason := range map[string]string{
		"ENABLE_CHIRP = false":                 "it gives jobs no chirp",
		"SHADOW.ENABLE_URL_TRANSFERS = false":  "its access point forbids transfer plugins",
		"STARTER.ENABLE_URL_TRANSFERS = false": "the gate",
	} {
		t.Run(setting, func(t *testing.T) {
			u := newPoolUser(t, "delta", deltaAndEpsilon)
			u.admin("busy", "delta")
			awaitSlots := func(withPlugins bool) {
				u.await(fmt.Sprint("slots with plugins: ", withPlugins), func() bool {
					names := u.on("epsilon", "condor_status -constraint HasJobTransferPlugins -af Name")
					return (names != "") == withPlugins
				})
			}
			u.Cleanup(func() { awaitSlots(true) })
			u.reconfigurePool("epsilon", setting)
			// A job that is queued before the slots say so just stays idle.
			awaitSlots(!strings.HasPrefix(setting, "STARTER."))
			description := racing + "should_transfer_files = YES\nqueue\n"
			first := u.condorSubmit(description) + ".0"
			u.await("the reason", func() bool {
				return strings.Contains(u.statuses(first)[0].on("epsilon").Reason, reason)
			})
			second := u.condorSubmit(description) + ".0"
			u.awaitSibling(second, "epsilon", "skipped", reason)
			u.awaitEmptyPools("epsilon")
			u.admin("free", "delta")
			u.condorWait("log", ":")
			u.expectRuns(first, "delta")
			u.expectRuns(second, "delta")
		})
	}
}

func TestCondorOnALaptopUsesAPoolOverSSH(t *testing.T) {
	u := newPoolUser(t, "laptop", "head_start: 0s\nclusters:\n"+epsilonEntry+
		"  delta: {scheduler: htcondor, ssh: delta}\n")
	u.admin("busy", "epsilon")
	u.run("echo far >../" + u.name + ".input")
	u.script(`cat *.input >made.$id; echo "$(hostname) $COLOUR"`)
	const description = "executable = job.sh\nshould_transfer_files = YES\ngetenv = COLOUR\n" +
		"output = out.$(Cluster).$(Process)\n"
	u.write("plain.sub", description+"transfer_input_files = ../"+u.name+".input\nqueue\n")
	ids := strings.Fields(u.run("for race in true false false; " +
		"do COLOUR=red condor_submit -terse plain.sub race=$race | cut -d ' ' -f 1; done"))
	u.awaitState(ids[0], "completed")
	u.expect("condor_rm "+ids[2], "Job "+ids[2]+" marked for removal\n")
	u.awaitState(ids[2], "cancelled")
	u.admin("free", "epsilon")
	u.awaitState(ids[1], "completed")
	u.expect(fmt.Sprintf("cat out.%s made.%[1]s out.%s made.%[2]s", ids[0], ids[1]),
		"delta red\nfar\nepsilon red\nfar\n")
	u.awaitEmptyPools("delta", "epsilon")
	u.expectRuns(ids[0], "delta")
	u.expectRuns(ids[1], "epsilon")
}

func TestCondorFilesOutsideTheInitialFolderTravel(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	u.admin("busy", "delta")
	far := "/var/tmp/" + u.name
	u.run("mkdir -p run0 run1 " + far + "/{in,out}; echo linked >" + far + "/in/data; echo '*.big' >.jobraceignore")
	u.run("for n in 0 1; do ln -s " + far + "/in/data run$n/data; " +
		"echo stale | tee run$n/result >" + far + "/out/moved.$n; done")
	u.script(`cat data | tee result moved ignored.big; echo "$JOBRACE_CLUSTER"`)
	u.condorSubmit(`race = true
race_clusters = delta, $(peer)
executable = job.sh
initialdir = run$(Process)
log = ../log
transfer_input_files = data
transfer_output_files = result, moved, ignored.big
transfer_output_remaps = "moved = ` + far + `/out/moved.$(Process)"
output = ` + far + `/out/stdout.$(Process)
queue peer in (epsilon, gamma)
`)
	u.expectEqual(
		"the files",
		u.condorWait("log", "grep -r . run? "+far+"/out | sed 's|"+far+"/||' | sort"),
		`out/moved.0:linked
out/moved.1:linked
out/stdout.0:epsilon
out/stdout.0:linked
out/stdout.1:gamma
out/stdout.1:linked
run0/ignored.big:linked
run0/result:linked
run1/ignored.big:linked
run1/result:linked
`,
	)
}
