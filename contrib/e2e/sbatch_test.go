//go:build testbed

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/contrib/testbed"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// withoutShims begins a command that must reach Slurm's own programs.
const withoutShims = "PATH=/usr/bin:/bin; "

// tryEach is try for many commands, at the cost of one login.
func (u *user) tryEach(commands ...string) []testbed.Result {
	u.Helper()
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintf(
			&script,
			`(eval %s) </dev/null 2>%[2]s; printf '\0%%d\0' $?; cat %[2]s; printf '\0'`+"\n",
			shell.Quote(command),
			u.shared("stderr"),
		)
	}
	parts := strings.Split(u.must(u.Do(script.String(), "on", u.site, u.environment()+`eval "$(cat)"`)), "\x00")
	results := make([]testbed.Result, len(commands))
	for i := range results {
		results[i] = testbed.Result{Stdout: parts[3*i], Stderr: parts[3*i+2]}
		_, _ = fmt.Sscan(parts[3*i+1], &results[i].Status)
	}
	return results
}

// homeAnd returns a federation of two Slurm sites.
func homeAnd(home, peer string) string {
	return fmt.Sprintf(
		"head_start: 0s\nclusters:\n  %s: {scheduler: slurm}\n  %s: {scheduler: slurm, ssh: %[2]s, max_queued: 100}\n",
		home,
		peer,
	)
}

// onEachRelease runs a test with a home of Slurm 24.11, and with one of 22.05.
func onEachRelease(t *testing.T, peer string, test func(*user)) {
	t.Parallel()
	for _, home := range []string{"alpha", "zeta"} {
		t.Run(home, func(t *testing.T) { test(newUserOn(t, home, homeAnd(home, peer))) })
	}
}

var settingStart = regexp.MustCompile(`(?:^|\s)([A-Z][A-Za-z_/:]*)=`)

// settingsOf reads the output of scontrol show job, for one job or component.
func settingsOf(shown string) map[string]string {
	settings, values := map[string]string{}, settingStart.Split(shown, -1)
	for i, match := range settingStart.FindAllStringSubmatch(shown, -1) {
		settings[match[1]] = strings.TrimSpace(values[i+1])
	}
	return settings
}

// scripted returns a call of sbatch on a script with these lines after its first.
func scripted(lines, call string) string {
	return "printf %s " + shell.Quote("#!/bin/bash\n"+lines+"\ntrue\n") + " >s.sh; " + call
}

// racingCalls are accepted by every release, and each submits one job that peers may run.
var racingCalls = []string{
	"sbatch job.sh a 'b c' : --hold",
	"sbatch --parsable --job abbreviated --part=gpu --cpus-per-t 2 --time 7 --time-m=3 --cores=1 " +
		"--tasks-per-node 2 job.sh",
	"sbatch -OsJclustered -c2 -t9 -N 2 -k -- job.sh -t 1",
	"sbatch -J=sign --nice=5 --exclusive --no-requeue --comment 'a b' --gres=gpu:a100:1 -p gpu job.sh",
	"sbatch -Q job.sh", "sbatch --parsable -OQJ quiet job.sh", "sbatch --qui --wrap true",
	"SBATCH_JOB_NAME=variable SBATCH_TIMELIMIT=11 SBATCH_MEM_PER_NODE=300 SBATCH_NO_REQUEUE= SBATCH_PARTITION=gpu " +
		"sbatch -t 12 job.sh",
	"SBATCH_EXCLUSIVE= SBATCH_GPUS=1 SBATCH_PARTITION=gpu sbatch job.sh",
	"sbatch <job.sh", "sbatch /dev/stdin a <job.sh", "sbatch --wrap '#SBATCH -t 3'",
	"mkdir -p sub; cp job.sh sub/inner.sh; sbatch -D sub inner.sh",
	scripted("#SBATCH -t 3 -c 2 -J script --mem=200",
		"SBATCH_TIMELIMIT=4 SBATCH_JOB_NAME=variable sbatch -J line s.sh"),
	scripted(
		"#SBATCH -J\n  # note\n\n#SBATCH a#b -t 1\n #SBATCH -t 2\n#sbatch -t 3\n##SBATCH -t 4\n#SBATCH-c 2\necho\n"+
			"#SBATCH -t 5",
		"sbatch s.sh",
	),
	scripted(`#SBATCH --comment='a \' "b" #c' -J "" -t 1`+"\n#SBATCH $HOME", "sbatch s.sh"),
	scripted("#SBATCH --parsable -Q --no-requeue", "sbatch --requeue <s.sh"),
	scripted("#SLURM -t 6", "sbatch s.sh"),
	scripted("#SBATCH -t 1\ntrue\n#PBS -l walltime=2:00:00,nodes=2:ppn=2,mem=1gb -j oe -V\n#PBS -Npbs -q main",
		"sbatch s.sh"),
	scripted("#PBS -l select=2:ncpus=4:mpiprocs=2", "sbatch s.sh"),
	scripted("#PBS -N pbs -l walltime=9:00\n#BSUB -n 2,4 -J lsf -W 30", "sbatch s.sh"),
	scripted("#PBS -N pbs", "sbatch --ignore-pbs s.sh"),
	scripted("#SBATCH --ignore-pbs\n#BSUB -J lsf", "sbatch s.sh"),
}

// otherCalls submit nothing, or a job that no peer is given.
var otherCalls = []string{
	"sbatch --version",
	"sbatch --usage",
	"sbatch -h",
	"sbatch --test-only job.sh",
	"sbatch --test-only -N 9 job.sh",
	scripted("#SBATCH --test-only", "sbatch <s.sh"),
	"sbatch -H -o 'logs/%x-%5j' -e %u.err -i job.sh --mail-type=END job.sh",
	"sbatch -a 1-3%2 job.sh",
	"sbatch -w n1 job.sh",
	"sbatch -H -v job.sh",
	"sbatch -H -n 1 : -n 2 -p gpu job.sh",
	scripted("#SBATCH -H -n 1\n#SBATCH hetjob\n#SBATCH -n 2", "sbatch s.sh"),
	"sbatch -M $HOSTNAME job.sh",
	"sbatch --parsable -M $HOSTNAME job.sh",
	"sbatch <(cat job.sh)",
	"JOBRACE=off sbatch job.sh",
	scripted("#JOBRACE off", "sbatch <s.sh"),

	"sbatch missing.sh",
	"sbatch .",
	"sbatch -",
	"sbatch ''",
	"sbatch",
	"echo ' ' | sbatch",
	"echo true | sbatch",
	`printf '#!/bin/sh\r\n' | sbatch`,
	`printf '\xef\xbb\xbf#!/bin/sh\n' | sbatch`,
	`printf '#!/bin/sh\n\0' | sbatch`,
	"sbatch --wrap true job.sh",
	"sbatch --wrap :",
	"sbatch --nice 5 job.sh",
	"sbatch --nonsense job.sh",
	"sbatch -Q --nonsense job.sh",
	"sbatch -Z job.sh",
	"sbatch --par x job.sh",
	"sbatch -J",
	"sbatch -Q --time",
	"sbatch --hold=1 job.sh",
	"sbatch -t never job.sh",
	"SBATCH_TIMELIMIT=never sbatch job.sh",
	"sbatch -Qv job.sh",
	"sbatch -Q -N 2 -n 1 -H job.sh",
	"sbatch -p nowhere job.sh",
	"sbatch -Q -p nowhere job.sh",
	"SLURM_EXIT_ERROR=42 sbatch --mem=999G job.sh",
	"sbatch -W -p nowhere job.sh",
	"sbatch -d afterok:x job.sh",
	"sbatch -a 1-2 -n 1 : -n 1 job.sh",
	scripted("#SBATCH -J 'a", "sbatch s.sh"),
	scripted("#SBATCH --time = 5", "sbatch s.sh"),
	scripted("#SBATCHX", "sbatch s.sh"),
	scripted("#SBATCH --site-option", "sbatch s.sh"),
	scripted("#SBATCH --race=beta", "sbatch s.sh"),
	scripted("#SBATCH --mem=1G", "sbatch --mem-per-cpu=1G s.sh"),
	scripted("#SBATCH -v", "sbatch -Q s.sh"),
	scripted("#PBS -?", "sbatch s.sh"),
}

// An answer is all that comes of a call of sbatch.
type answer struct {
	Stdout, Stderr string
	Status         int
	Script         string
	Components     []map[string]string
}

// describeNewJob prints the id of the job submitted since it last ran, its script and its description.
const describeNewJob = withoutShims + `id=$(squeue -h -o '%i' | sed 's/[^0-9].*//' | sort -n | tail -n 1)
[ "$id" != "$(cat $PWD.newest 2>/dev/null)" ] || exit 0
echo "$id" | tee $PWD.newest; scontrol write batch_script "$id" -; printf '\1'; scontrol -o show job "$id"`

var idsAndTimes = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}|\d{4,5}`)

func (u *user) answers(prelude string, calls []string) (ids []string, answers []answer) {
	commands := []string{describeNewJob}
	for _, call := range calls {
		commands = append(commands, prelude+call, describeNewJob)
	}
	for pair := range slices.Chunk(u.tryEach(commands...)[1:], 2) {
		blur := func(text string) string { return idsAndTimes.ReplaceAllString(text, "#") }
		id, description, _ := strings.Cut(pair[1].Stdout, "\n")
		script, components, _ := strings.Cut(description, "\x01")
		a := answer{Stdout: blur(pair[0].Stdout), Stderr: blur(pair[0].Stderr), Status: pair[0].Status, Script: script}
		for line := range strings.Lines(blur(components)) {
			settings := settingsOf(line)
			// These follow the scheduler's passes, and the order of submission.
			for _, key := range []string{
				"Priority",
				"Reason",
				"EligibleTime",
				"AccrueTime",
				"StartTime",
				"EndTime",
				"Scheduler",
				"AllocNode:Sid",
			} {
				delete(settings, key)
			}
			a.Components = append(a.Components, settings)
		}
		ids, answers = append(ids, id), append(answers, a)
	}
	return ids, answers
}

func TestTheShimAnswersAsTheRealCommandDoes(t *testing.T) {
	onEachRelease(t, "gamma", func(u *user) {
		u.admin("busy", u.site, "gamma")
		calls := slices.Concat(otherCalls, racingCalls)
		_, plain := u.answers(withoutShims, calls)
		ids, shimmed := u.answers("", calls)
		for i, call := range calls {
			if diff := cmp.Diff(plain[i], shimmed[i]); diff != "" {
				u.Errorf("%s (-real +shim):\n%s", call, diff)
			}
		}

		// Home reads the call for itself. Only a peer's job shows how jobrace has read it.
		ids, plain = ids[len(otherCalls):], plain[len(otherCalls):]
		for i, id := range ids {
			if id == "" {
				u.Fatalf("%s submitted nothing: %+v", racingCalls[i], plain[i])
			}
			sibling := settingsOf(u.on("gamma",
				"scontrol -o show job "+u.awaitSibling(id, "gamma", "pending", "").JobID))
			for _, key := range []string{
				"JobName",
				"Comment",
				"Partition",
				"TimeLimit",
				"TimeMin",
				"Nice",
				"Requeue",
				"OverSubscribe",
				"NumTasks",
				"CPUs/Task",
				"NtasksPerN:B:S:C",
				"ReqB:S:C:T",
				"MinCPUsNode",
				"MinMemoryNode",
				"MinMemoryCPU",
				"NumCPUs",
			} {
				if strings.HasPrefix(key, "MinMemory") && sibling["OverSubscribe"] == "NO" &&
					sibling["MinMemoryNode"] == "0" {
					// A default for each CPU of a whole node becomes all of its memory.
					continue
				}
				if want := plain[i].Components[0][key]; idsAndTimes.ReplaceAllString(sibling[key], "#") != want {
					u.Errorf("%s: the peer's job has %s=%s, and home's %s", racingCalls[i], key, sibling[key], want)
				}
			}
		}
	})
}

func TestEveryOptionOfTheRealCommandIsKnown(t *testing.T) {
	onEachRelease(t, "gamma", func(u *user) {
		// getopt lists the candidates for an ambiguous prefix, hidden options included.
		names := regexp.MustCompile(`'--([a-z-]+)'`).FindAllStringSubmatch(u.try(withoutShims+"sbatch --=").Stderr, -1)
		var commands []string
		for _, name := range names {
			commands = append(commands, withoutShims+"sbatch --"+name[1])
		}
		if len(names) < 100 {
			u.Fatalf("sbatch has only %q", names)
		}
		for i, r := range u.tryEach(commands...) {
			line := sbatch.ParseArgs([]string{"--" + names[i][1], "word"})
			takesWord := len(line.Operands) == 0
			if line.Unknown != nil || takesWord != strings.Contains(r.Stderr, "requires an argument") {
				u.Errorf("--%s was read as %+v; sbatch says %q", names[i][1], line, r.Stderr)
			}
		}
	})
}

func TestAJobOnAPeerLeavesWhatItWouldHaveAtHome(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.run(`mkdir real raced; cd real; echo input >in
printf '#!/usr/bin/env python3\nimport sys\nprint(sys.argv[1:]); sys.exit(3)\n' >py
printf '#!/usr/bin/tcsh -f\necho $#argv $1\n' >csh
printf '#!/bin/bash -e\nfalse\necho reached\n' >strict
printf '#!/usr/bin/awk BEGIN { print "no shell" }\n' >awk
printf '#!/bin/sh\n#PBS -o pbs.out\necho out; echo err >&2; cat\n' >sh
echo earlier | tee kept >replaced; cp * ../raced`)
	calls := []string{
		"py a '' 'b c'",
		"csh 'a b'",
		"strict",
		"awk",
		"sh",
		"-o stdin-%x <sh",
		"--wrap 'kill -9 $$'",
		"--wrap 'exit 200'",
		"-J name -o '%x.%u.%j.%J.%A.%a.%b.%n.%3t.%s.%%.%q' -e 'logs/%7j/err' -i in sh",
		`-o '\%j' -e none sh`,
		"-o kept --open-mode=append sh",
		"-o replaced sh",
		"-D .. -o $PWD/elsewhere ./sh",
	}
	outcomes := map[string][]string{}
	var script strings.Builder
	for folder, command := range map[string]string{"real": "/usr/bin/sbatch", "raced": "sbatch --race=beta"} {
		for i, call := range calls {
			fmt.Fprintf(
				&script,
				"(cd %s; %s --parsable --wait %s; echo $?) >%s 2>&1 &\n",
				folder,
				command,
				call,
				u.shared(fmt.Sprint(folder, i)),
			)
		}
	}
	u.run(script.String() + "wait")
	for _, folder := range []string{"real", "raced"} {
		files := u.run("cd " + folder + `; find . -type f -printf '%p: ' -exec paste -s {} \;`)
		for i, call := range calls {
			id, status, _ := strings.Cut(u.sharedFile(fmt.Sprint(folder, i)), "\n")
			files = strings.ReplaceAll(files, id, fmt.Sprint("ID", i)) + call + " exits with " + status
		}
		outcomes[folder] = slices.Sorted(strings.Lines(files))
	}
	if diff := cmp.Diff(outcomes["real"], outcomes["raced"]); diff != "" {
		t.Errorf("-home +peer:\n%s", diff)
	}
}

func TestWaitExitsAsItWouldForAJobCancelledAtHome(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease())
	for _, c := range []struct{ option, state, status string }{{"--hold", "PD", "0"}, {"", "R", "1"}} {
		u.run("(sbatch -QW " + c.option + " job.sh; echo $?) >" + u.shared(c.state) + " 2>&1 &")
		u.awaitOutput("squeue -h -o %t", c.state+"\n")
		u.expectQuiet("scancel --me")
		u.awaitOutput("cat "+u.shared(c.state), c.status+"\n")
		u.awaitEmpty("alpha")
	}
}

func TestAJobWhoseRaceCannotBeRecordedIsPlainOrCancelled(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.run("mkdir -p $XDG_STATE_HOME/jobrace; mkdir -m 500 $XDG_STATE_HOME/jobrace/slurm-alpha")
	u.admin("busy", "alpha")
	for _, option := range []string{"--race=beta", "--race-wait"} {
		r := u.try("sbatch " + option + " job.sh")
		if r.Status != 1 || !strings.Contains(r.Stderr, "has been cancelled") || len(u.queue("alpha")) > 0 {
			t.Errorf("%s: %s", option, r)
		}
	}
	u.admin("free", "alpha")
	r := u.try("sbatch --wait --wrap 'exit 4'")
	if r.Status != 4 || !strings.Contains(r.Stderr, "stays on this cluster") {
		t.Error(r)
	}
}
