//go:build testbed

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"jobrace/contrib/testbed"
	"jobrace/shared/job"
)

// writeTask makes task.sh, which notes in the ledger where each index begins, and then runs body.
func (u *user) writeTask(body string) {
	u.write("task.sh", "#!/bin/bash\n"+
		"echo \"${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID $(hostname)\" >>"+u.shared("ledger")+"\n"+body+"\n")
}

// begun returns the indices that have begun on each site.
func (u *user) begun(id string) map[string][]int {
	sites := map[string][]int{}
	for line := range strings.Lines(u.sharedFile("ledger")) {
		var index int
		var site string
		if _, err := fmt.Sscanf(line, id+"_%d %s", &index, &site); err == nil {
			sites[site] = append(sites[site], index)
		}
	}
	return sites
}

func (u *user) awaitBegun(id string, atLeast int, sites ...string) {
	u.Helper()
	u.await(fmt.Sprint(atLeast, " tasks on each of ", sites), func() bool {
		begun := u.begun(id)
		return !slices.ContainsFunc(sites, func(site string) bool { return len(begun[site]) < atLeast })
	})
}

// expectEachOnce checks that just these indices have begun, and on just these sites.
func (u *user) expectEachOnce(id, indices string, sites ...string) {
	u.Helper()
	want, _ := job.ParseIndices(indices)
	begun := u.begun(id)
	all := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(begun))...)))
	if !slices.Equal(all, slices.Collect(want.All())) || !slices.Equal(slices.Sorted(maps.Keys(begun)), sites) {
		u.Errorf("of %s on %v, these began: %v", indices, sites, begun)
	}
}

func TestAnArraySpreadsAndLooksLikeOne(t *testing.T) {
	u := newUser(t, threeSites)
	u.patience *= 2
	// Each request is slow, so that tasks share the next however busy the agent is.
	u.wrap("beta", "sbatch", "echo >>"+u.shared("requests")+`; sleep 1; exec $real "$@"`)
	u.writeTask(`show() { env | grep ^SLURM_ARRAY | sort | xargs; }; show
srun -o step.%A.%2a bash -c "$(declare -f show); show"
` + u.awaitRelease() + "exit $(cat " + u.shared("status.$SLURM_ARRAY_TASK_ID") + " 2>/dev/null || echo 0)")
	waited := make(chan testbed.Result)
	go func() { waited <- u.try("sbatch --wait --array=1-71:2 task.sh >/dev/null") }()
	var id string
	u.await("the array", func() bool {
		all := u.statuses()
		if len(all) > 0 {
			id = all[0].ID
		}
		return len(all) > 0
	})
	u.awaitBegun(id, 8, "alpha", "beta", "gamma")
	first := func(site string) int { return u.begun(id)[site][0] }
	for site, status := range map[string]int{"alpha": 3, "beta": 4, "gamma": 3} {
		u.run(fmt.Sprintf("echo %d >%s%d", status, u.shared("status."), first(site)))
	}
	onBeta := fmt.Sprint(id, "_", first("beta"))
	failed := job.IndicesOf(first("alpha"), first("beta"), first("gamma")).String()
	u.await("one array in squeue", func() bool {
		rows := strings.Fields(u.run("SLURM_BITSTR_LEN=0 squeue -h -t PD -o %K -j " + id))
		pending, _ := job.ParseIndices(strings.Join(rows, ","))
		return pending.Len() == 12 &&
			u.run("squeue -h -t R -o %i -j "+id+" | wc -l; squeue -h -o %N -j "+onBeta+" | cut -d: -f1") == "24\nbeta\n"
	})
	u.expect("scontrol show job "+onBeta+" | grep -o 'JobState=[A-Z]*'; squeue --json | grep -c '\"RUNNING\"'",
		"JobState=RUNNING\n24\n")
	if requests := strings.Count(u.sharedFile("requests"), "\n"); requests >= 8 {
		t.Errorf("beta got its first 8 tasks in %d requests", requests)
	}
	u.release()
	if got := <-waited; got.Status != 4 {
		t.Error("sbatch --wait:", got)
	}
	u.expectEachOnce(id, "1-71:2", "alpha", "beta", "gamma")
	var want string
	for i := 1; i <= 71; i += 2 {
		variables := fmt.Sprintf("SLURM_ARRAY_JOB_ID=%s SLURM_ARRAY_TASK_COUNT=36 SLURM_ARRAY_TASK_ID=%d "+
			"SLURM_ARRAY_TASK_MAX=71 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_STEP=2\n", id, i)
		want += strings.Repeat(variables, 2)
	}
	u.expect("for i in {1..71..2}; do cat slurm-"+id+"_$i.out step."+id+".$(printf %02d $i); done", want)
	s := u.awaitState(id, "failed")
	if s.Tasks.Failed != failed || s.Tasks.Completed != 33 || s.on("beta").Tasks.Ended != len(u.begun(id)["beta"]) {
		t.Errorf("%+v", s)
	}
	u.expect("jobrace status "+id+" | tail -n 1; jobrace logs "+onBeta+" | grep -o 'TASK_ID=[0-9]*'",
		fmt.Sprintf("  failed: --array=%s\nTASK_ID=%d\n", failed, first("beta")))
	u.awaitEmpty()
	u.awaitSettled()
	if s := u.statuses(onBeta)[0]; s.State != "failed" || s.Winner != "beta" || *s.ExitCode != 4 {
		t.Errorf("%+v", s)
	}
	u.awaitOutput(
		"sacct -nXP -o State -j "+id+" | sort | uniq -c | xargs; "+
			"sacct -nP -o JobID,State,ExitCode -j "+onBeta+" | head -n 2; "+
			"ls $XDG_STATE_HOME/jobrace/*/races | wc -l",
		"33 COMPLETED 3 FAILED\n"+onBeta+"|FAILED|4:0\n"+onBeta+".batch|FAILED|4:0\n1\n",
	)
}

func TestJobsDependOnASpreadArrayAsOnOneAtHome(t *testing.T) {
	t.Parallel()
	for _, home := range []string{"alpha", "zeta"} {
		t.Run(home, func(t *testing.T) {
			u := newUserOn(t, home, strings.ReplaceAll(alphaAndBeta, "alpha", home))
			u.patience *= 2
			// Task 1 runs at home and ends last.
			u.writeTask("if ((SLURM_ARRAY_TASK_ID == 1)); then " + u.awaitRelease() +
				"else until [ -e " + u.shared("go") + " ]; do sleep 0.1; done; fi\n" +
				"echo made >result.$SLURM_ARRAY_TASK_ID")
			id := u.sbatch("-c 2 --array=1-8 task.sh")
			dependent := func(kind, options string) string {
				return u.sbatch("--no-race --kill-on-invalid-dep=yes -d " + kind + " " + options)
			}
			whole := dependent("afterok:"+id, "-o whole --wrap 'cat result.? | wc -l'")
			dependent("afternotok:"+id, "-o handler --wrap true")
			dependent("aftercorr:"+id, "--array=1-8 -o next.%a --wrap 'cat result.$SLURM_ARRAY_TASK_ID'")
			dependent("afterok:"+id+"_8,afterany:"+id+"_7", "-o single --wrap 'cat result.[78]'")
			u.awaitBegun(id, 4, home, "beta")
			u.run("touch " + u.shared("go"))
			u.await("the dependents of single tasks", func() bool {
				return u.try("cat next.[2-8] single").Stdout == strings.Repeat("made\n", 9)
			})
			u.awaitOutput("squeue -h -o %T -j "+whole+"; squeue -h -o %i -j "+id, "PENDING\n"+id+"_1\n")
			u.release()
			u.awaitEmpty(home)
			u.expect("cat whole next.1; [[ ! -e handler ]]", "8\nmade\n")
			u.expectEachOnce(id, "1-8", slices.Sorted(slices.Values([]string{home, "beta"}))...)
			u.awaitState(id, "completed")
			dependent("afterok:"+id, "-o late --wrap 'echo ran'")
			u.await("a late dependent", func() bool { return u.try("cat late").Stdout == "ran\n" })
		})
	}
}

func TestScancelTakesTasksWhereverTheyAre(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.writeTask(u.awaitRelease())
	id, other := u.sbatch("-c 2 --array=1-12 task.sh"), u.sbatch("--hold --array=1-3 task.sh")
	u.awaitBegun(id, 4, "beta")
	all, _ := job.ParseIndices("1-12")
	first := u.begun(id)["beta"]
	running := job.IndicesOf(first...)
	pending := all.Without(running)
	awaitListing := func() {
		u.Helper()
		u.await(fmt.Sprint(running, " running and ", pending, " pending"), func() bool {
			listed := func(state string) job.Indices {
				rows := strings.Fields(u.run("squeue -h -o %K -t " + state + " -j " + id))
				tasks, _ := job.ParseIndices(strings.Join(rows, ","))
				return tasks
			}
			return slices.Equal(slices.Collect(listed("R").All()), slices.Collect(running.All())) &&
				slices.Equal(slices.Collect(listed("PD").All()), slices.Collect(pending.All()))
		})
	}
	awaitListing()

	// One range holds a task that runs and all that wait but one, which then takes its place.
	last, _ := pending.Bounds()
	doomed := pending.Without(job.IndicesOf(last)).With(job.IndicesOf(first[0]))
	u.run("scancel " + job.JoinTasks(id, doomed))
	running, pending = running.Without(doomed).With(job.IndicesOf(last)), job.Indices{}
	awaitListing()
	u.run(fmt.Sprint("scancel ", id, "_", first[1]))
	running = running.Without(job.IndicesOf(first[1]))
	awaitListing()
	u.await("the last task", func() bool { return len(u.begun(id)["beta"]) == 5 })
	u.run("scancel " + id + "; jobrace cancel " + other)
	u.awaitEmpty()
	u.expectEachOnce(id, job.IndicesOf(append(first, last)...).String(), "beta")
	if s := u.awaitState(id, "cancelled"); s.Tasks.Cancelled != "1-12" || len(u.begun(other)) > 0 {
		t.Errorf("%+v, and the held array began on %v", s, u.begun(other))
	}
}

// mostAtOnce reads a log to which each task adds + as it begins and - as it ends.
func mostAtOnce(log string) (most int) {
	var running int
	for _, mark := range strings.Fields(log) {
		running += map[string]int{"+": 1, "-": -1}[mark]
		most = max(most, running)
	}
	return most
}

func (u *user) counted(body string) string {
	return "echo + >>" + u.shared("count") + "\n" + body + "\necho - >>" + u.shared("count")
}

func TestCase15AThrottledArrayCompletesAgainstSiteLimits(t *testing.T) {
	// beta has MaxArraySize=101, and alpha gets the limit, which needs accounts.
	u := newUserOn(t, "gamma", "head_start: 0s\nclusters:\n  gamma: {scheduler: slurm}\n"+
		"  alpha: {scheduler: slurm, ssh: alpha}\n  beta: {scheduler: slurm, ssh: beta}\n")
	u.patience *= 6
	u.giveAccounts("alpha", "limited", "MaxSubmitJobs=4")
	u.reconfigure("alpha", "$aAccountingStorageEnforce=limits")
	refused := u.Do("", "on", "alpha", "sbatch --hold --array=1-5 --wrap true")
	if !strings.Contains(refused.Stderr, "MaxSubmit") {
		t.Fatal("the limit is not enforced:", refused)
	}
	// Home has room for four, which wait for a fifth.
	u.writeTask(u.counted("until [ $(grep -c + " + u.shared("count") + ") -gt 4 ]; do sleep 0.2; done\n" +
		"sleep 0.1; echo $SLURM_ARRAY_TASK_COUNT"))
	id := u.sbatch("-c 2 --array=1-300%10 task.sh")
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "1-300", "alpha", "beta", "gamma")
	u.expect("cat slurm-"+id+"_*.out | uniq -c | xargs", "300 300\n")
	if most := mostAtOnce(u.sharedFile("count")); most > 10 || most <= 4 {
		t.Errorf("%d ran at once", most)
	}

	// With no throttle, only the limit narrows the window.
	u.wrap("alpha", "sbatch", `$real "$@" || { echo >>`+u.shared("refused")+"; exit 1; }")
	id = u.sbatch("--race=alpha --array=1-16 task.sh")
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "1-16", "alpha")
	if refused := strings.Count(u.sharedFile("refused"), "\n"); refused == 0 || refused > 12 {
		t.Errorf("alpha refused %d requests", refused)
	}
}

func TestAChangedThrottleHoldsAcrossClusters(t *testing.T) {
	u := newUser(t, threeSites)
	u.writeTask(u.counted(u.awaitRelease()))
	id := u.sbatch("-c 4 --array=1-14%3 task.sh")
	running := func(n int) {
		u.Helper()
		u.await(fmt.Sprint(n, " tasks running"), func() bool { return strings.Count(u.sharedFile("count"), "+") == n })
	}
	running(3)
	u.run("scontrol update JobId=" + id + " ArrayTaskThrottle=5")
	running(5)
	u.release()
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "1-14", "alpha", "beta", "gamma")
	if most := mostAtOnce(u.sharedFile("count")); most != 5 {
		t.Errorf("%d ran at once", most)
	}
}

func TestEachTaskBeginsOnceThoughTheAgentIsKilledAndALinkIsCut(t *testing.T) {
	u := newUser(t, threeSites)
	u.patience *= 3
	u.writeTask("if [[ $(hostname) == gamma ]]; then " + u.awaitRelease() +
		"fi\nuntil [ -e " + u.shared("go") + " ]; do sleep 0.3; done; sleep 1; echo done")
	id := u.sbatch("--array=1-100 task.sh")
	u.awaitBegun(id, 8, "alpha", "beta", "gamma")
	u.admin("cut", "gamma")
	u.run("touch " + u.shared("go"))
	for _, reached := range []int{30, 50} {
		u.await(fmt.Sprint(reached, " tasks"), func() bool {
			return strings.Count(u.sharedFile("ledger"), "\n") >= reached
		})
		u.killAgent()
		u.statuses(id)
	}
	// The dark peer keeps the eight that it has begun, and no more.
	u.await("all other tasks", func() bool { return u.statuses(id)[0].Tasks.Completed == 92 })
	u.release()
	u.admin("mend", "gamma")
	u.killAgent()
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "1-100", "alpha", "beta", "gamma")
	u.expect("cat slurm-"+id+"_*.out | uniq -c | xargs", "100 done\n")
	u.awaitEmpty()
}

func TestAGPUArrayLandsOnlyWhereThereIsThatType(t *testing.T) {
	u := newUser(t, "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n  gamma: {scheduler: slurm, ssh: gamma}\n"+
		"  beta: {scheduler: slurm, ssh: beta, partitions: {gpu: accel}, gpus: {a100: nvidia_a100}}\n"+
		"  box: {scheduler: host, ssh: laptop}\n")
	for site, name := range map[string]string{"beta": "nvidia_a100", "gamma": "v100"} {
		u.root(site, "sed -i s/a100/"+name+"/ /etc/slurm/gres.conf")
		u.Cleanup(func() { u.root(site, "sed -i s/"+name+"/a100/ /etc/slurm/gres.conf") })
		u.reconfigure(site, "s/a100/"+name+"/")
	}
	u.writeTask(u.awaitRelease() + "echo $CUDA_VISIBLE_DEVICES")
	id := u.sbatch("-p gpu --gres=gpu:a100:1 --array=1-12 task.sh")
	u.awaitBegun(id, 2, "alpha", "beta")
	u.awaitSibling(id, "gamma", "skipped", "configuration is not available")
	u.awaitSibling(id, "box", "skipped", "too few GPUs")
	u.release()
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "1-12", "alpha", "beta")
	u.expect("cat slurm-"+id+"_*.out | grep -c '^[01]$'", "12\n")
}

func TestAnArrayThatLeavesHomeOutRunsOnAPlainMachine(t *testing.T) {
	u := newUser(t, alphaAndBeta+"  box: {scheduler: host, ssh: laptop, slots: 3}\n")
	u.writeTask(u.counted("sleep 0.5; echo $SLURM_ARRAY_TASK_ID"))
	id := u.sbatch("--race=box --array=0,5,7-9%2 -o out.%a task.sh")
	u.awaitState(id, "completed")
	u.expectEachOnce(id, "0,5,7-9", "laptop")
	u.expect("cat out.? | xargs", "0 5 7 8 9\n")
	if most := mostAtOnce(u.sharedFile("count")); most > 2 {
		t.Errorf("%d ran at once", most)
	}
	u.awaitEmpty("alpha")
}
