package usertest

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheDemoRacesAndCleansUp(t *testing.T) {
	u := newUser(t, "not: [a federation")
	output := u.run("SLURM_JOB_ID=1 jobrace demo")
	if !strings.Contains(output, "is running on gamma.\n1\n2\n3\n") || !strings.Contains(output, "completed on gamma") {
		t.Error(output)
	}
	if left := u.run("ls -A $TMPDIR $HOME/project | grep -v : ; ls -d $ROOT/state 2>/dev/null; :"); left != "" {
		t.Errorf("it left %q", left)
	}
	u.await(`! pgrep -f "$TMPDIR/jobrace-[d]emo"`)
}

func TestTheShimLinksNeitherGRPCNorSSH(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", "jobrace/wrapper/cmd/jobrace-shim").Output()
	if err != nil || !strings.Contains(string(imports), "yaml.v3") {
		t.Fatalf("%v: %s", err, imports)
	}
	for _, heavy := range []string{"grpc", "x/crypto", "go-plugin", "cobra", "\nnet\n"} {
		if strings.Contains(strings.ReplaceAll(string(imports), "vendor/golang.org/x/crypto", ""), heavy) {
			t.Errorf("the shim imports %s", strings.TrimSpace(heavy))
		}
	}
}

func TestAPassedThroughCallIsTheRealCommandItself(t *testing.T) {
	u := newUser(t, "")
	u.write("site/sbatch", "#!/bin/sh\necho $$; printf '[%s]' \"$@\"; cat; env | grep -c JOBRACE_[^C]; exit 42")
	for _, setting := range []string{"", "JOBRACE_CONFIG=", "JOBRACE=off"} {
		r := u.try(`echo $$; ` + setting + ` exec sbatch -J "" --no-race 'a b' --no-race <<<in`)
		lines := strings.SplitN(r.stdout, "\n", 3)
		if r.status != 42 || r.stderr != "" || lines[0] != lines[1] || lines[2] != "[-J][][a b][--no-race]in\n0\n" {
			t.Errorf("with %q: %+v", setting, r)
		}
	}
}

func TestSrunIsTheRealOneOnAnyProcessor(t *testing.T) {
	u := newUser(t, "")
	u.write("site/srun", "#!/bin/bash -p\nprintf '[%s]' \"$@\"; cat; env | grep -v ^_= | sort; exit 3")
	const call = `f() { :; }; export -f f BASH_ENV=/no/such; export name=a real=b; srun '' 'a b' <<<in; echo $?`
	u.run(`top=$(dirname "$(command -v srun)")/..; mkdir -p own/libexec/jobrace own/bin
cp -P "$top/bin/srun" own/bin; cp "$top"/libexec/jobrace/jobrace-shim* own/libexec/jobrace`)
	const ownFirst = "PATH=$PWD/own/bin:$PATH; "
	want := u.run(ownFirst + strings.Replace(call, "srun", u.root+"/site/srun", 1))
	u.expect(ownFirst+call, want)
	// These bytes of the header name the processor.
	u.run(`printf '\377\177' | dd of=own/libexec/jobrace/jobrace-shim bs=1 seek=18 conv=notrunc 2>/dev/null`)
	u.expect(ownFirst+call, want)
}

func TestCopiesOfTheShimDoNotCallEachOther(t *testing.T) {
	u := newUser(t, "")
	u.write("site/sbatch", "#!/bin/sh\necho real")
	u.expect(
		`for copy in a b; do mkdir $copy; cp -L "$(command -v sbatch)" $copy; done; `+
			`PATH=$PWD/a:$PWD/b:$PATH timeout 60 sbatch x`,
		"real\n",
	)
}

func TestWithoutARealScontrolNoShimCallsAnother(t *testing.T) {
	u := newUser(t, "")
	// With this PATH, jobrace notes its call in place of making the next.
	u.write("tmp/jobrace", "#!/bin/sh\necho $* >>calls")
	u.write("tmp/sbatch", "#!/bin/sh\necho real")
	got := u.run(`mkdir -p shims $XDG_STATE_HOME/jobrace; cp -L "$(command -v sbatch)" shims/jobrace-shim; touch calls
ln -s jobrace-shim shims/sbatch; ln -s jobrace-shim shims/scontrol
SLURM_CONF=/dev/null PATH=$PWD/shims:$ROOT/tmp sbatch --no-race x; cat calls`)
	if got != "real" {
		t.Errorf("got %q", got)
	}
}

func TestMistakesGetAClearErrorAndSubmitNothing(t *testing.T) {
	u := newUser(t, twoBoxes)
	for command, want := range map[string]string{
		"sbatch missing.sh":                       "there is no script missing.sh",
		"sbatch --race= --wrap true":              "--race needs the names of clusters",
		"JOBRACE=thre sbatch --wrap true":         `did you mean "there"?`,
		"sbatch -N 2 --wrap true":                 "cannot honour --nodes=2",
		"JOBRACE_CONFIG=/none sbatch --wrap true": "/none",
		"jobrace status 7":                        "job 7 is not a race of yours",
		"jobrace cancel":                          "name the jobs to cancel",
	} {
		if r := u.try(command); r.status != 1 || r.stdout != "" || !strings.Contains(r.stderr, want) {
			t.Errorf("%s: %+v", command, r)
		}
	}
	u.expect("jobrace status --json", "[]\n")
}

func TestTheAgentKeepsNothingOfItsStarterOpen(t *testing.T) {
	u := newUser(t, twoBoxes)
	u.run("jobrace agent start 9>$ROOT/held")
	// A descriptor may close while it is listed, so ls's status says nothing.
	open := u.try("ls -l /proc/" + agentPID + "/fd").stdout
	if !strings.Contains(open, " -> ") || strings.Contains(open, "/held") {
		t.Errorf("the agent has open:\n%s", open)
	}
	r := u.try("jobrace agent stop; SLURM_JOB_ID=1 jobrace agent start; jobrace agent status")
	if r.status != 3 || !strings.Contains(r.stderr, "inside a job") {
		t.Errorf("%+v", r)
	}
}

func TestInsideAJobWithNoAgentHomeGetsOnlyWhatItMayRun(t *testing.T) {
	u := newUser(t, "clusters:\n  pool: {scheduler: htcondor}\n  pool2: {scheduler: host}\n")
	u.write("site/condor_submit", "#!/bin/sh\necho submitted")
	for _, c := range []struct{ variable, lines, want string }{
		{"", "race = true\nrace_clusters = pool2", "none starts inside a job"},
		{"pool2", "race = true", "none starts inside a job"},
		{"pool2", "race = true\nrace_clusters = pool2, pool", "submitted"},
		{"pool2", "race = false", "submitted"},
		{"", "race = true\nrace_clusters =", "submitted"},
	} {
		u.write("home/project/job.sub", c.lines+"\nqueue\n")
		u.expect("SLURM_JOB_ID=1 JOBRACE="+c.variable+" condor_submit job.sub", c.want)
	}
}

func TestAnAgentOnAnotherNodeIsLeftToItUntilItsLeaseLapses(t *testing.T) {
	u := newUser(t, twoBoxes)
	id := u.startOnPeer()
	u.leaveToAnotherNode()
	u.expect("jobrace status; jobrace agent status", "running on login2")
	u.run(`cd $ROOT/state/jobrace/*/lease; touch -h -d -1min beat 99`)
	u.awaitCompletion(id)
}

func TestADamagedRecordHarmsOnlyItsOwnRace(t *testing.T) {
	u := newUser(t, twoBoxes)
	noRecord, noState, fromTheFuture := u.startOnPeer(), u.startOnPeer(), u.startOnPeer()
	u.run(`jobrace agent stop; cd $ROOT/state/jobrace/*/races
: >$(echo ` + noRecord + `-*)/record.json
echo '{"version": 1, "hom' >$(echo ` + noState + `-*)/state.json
echo '{"version": 99}' | tee $ROOT/future >$(echo ` + fromTheFuture + `-*)/state.json
touch $ROOT/release`)
	u.awaitCompletion(noState)
	u.expect("jobrace status", "record.json is damaged")
	u.expect("jobrace status", "written by a newer jobrace")
	u.run(`cd $ROOT/state/jobrace/*; cmp $ROOT/future races/` + fromTheFuture + `-*/state.json && rm -f active/*`)
}

func TestStateAndSpoolArePrivateAndTheEnvironmentIsNotKept(t *testing.T) {
	u := newUser(t, twoBoxes)
	id := u.run(`umask 0; MY_TOKEN=hush sbatch --parsable --race=there --wrap 'touch $ROOT/began; ` +
		untilReleased + `'`)
	u.await("test -e $ROOT/began")
	if open := u.run("find $ROOT/state/jobrace $ROOT/there/.spool -maxdepth 0 -perm /077"); open != "" {
		t.Errorf("others can read %s", open)
	}
	u.run("touch $ROOT/release")
	u.await("jobrace status " + id + " | grep -q completed && ! grep -rq hush $ROOT/state $ROOT/there $HOME")
}

func TestInterruptingRaceWaitCancelsEverySibling(t *testing.T) {
	u := newUser(t, strings.Replace(twoBoxes, "slots: 4", "slots: 1", 1))
	for _, cluster := range []string{"here", "there"} {
		u.run("sbatch --race-wait --race=" + cluster + " --wrap '" + untilReleased + "'")
	}
	r := u.try(`set -m; sbatch --race-wait -J waiter --wrap 'touch $ROOT/ran' &
until jobrace status | grep -A2 waiter | grep -q 'there .*pending'; do sleep 0.05; done; kill -INT $!; wait $!`)
	if r.status != 130 {
		t.Errorf("%+v", r)
	}
	u.await(`[ $(jobrace status | grep -A2 waiter | grep -c cancelled) = 3 ] && [ ! -e $ROOT/ran ]`)
}
