//go:build testbed

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"jobrace/contrib/testbed"
)

// jobsPrompt is that of bash or tcsh in a job, and not the terminal's own.
const jobsPrompt = `(\$|~/\w+>)\s*\z`

// resize gives the terminal that many columns, and waits for the shell in it to know.
func (t *terminal) resize(columns string) {
	t.Helper()
	t.tmux("resize-window", "-x", columns)
	t.answer(`sh -c 'until stty size | grep " ` + columns + `"; do sleep 0.1; done'`)
	t.see(`^60 ` + columns + `\n.*` + jobsPrompt)
}

// work uses a shell that has just been asked for as a person would, and leaves it with status 7.
func (t *terminal) work(columns, command, want string) {
	t.Helper()
	t.see(jobsPrompt)
	t.resize(columns)
	t.answer(`sh -c 'echo "asleep $((1))"; exec sleep 600'`)
	t.see(`^asleep 1$`)
	t.tmux("send-keys", "C-c")
	t.see(`\^C\n.*` + jobsPrompt)
	t.answer(command)
	t.see(want)
	t.answer("exit 7")
	t.finish(7)
}

func (u *user) expectResult(command string, want testbed.Result) {
	u.Helper()
	if got := u.try(command); got != want {
		u.Errorf("%s: %s; want %s", command, got, want)
	}
}

// inBackground starts a command that prints up, waits for that, and runs then, in which $! is the command.
func inBackground(command, then string) string {
	return "rm -f said; set -m; " + command + " </dev/null >said & until grep -qs up said; do sleep 0.1; done; " +
		"set +m; " + then
}

func (u *user) awaitNoProcess(site, pattern string) {
	u.Helper()
	u.await("the end of "+pattern, func() bool { return u.Do("", "on", site, "pgrep -fx '"+pattern+"'").Status == 1 })
}

func TestEnteringAJobWhereverItRuns(t *testing.T) {
	u := newUser(t, alphaAndBeta+"  gamma: {scheduler: slurm, ssh: gamma, setup: 'export MINE=$MINE-set'}\n"+
		"  zeta: {scheduler: slurm, ssh: zeta}\n  box: {scheduler: host, ssh: laptop}\n")
	u.write("job.sh", "#!/bin/bash\n"+`echo "$HOME $PWD $MINE $SLURM_JOB_ID $(umask)" >view; cd /`+"\n"+
		u.awaitRelease())
	t.Cleanup(u.release)
	ids := map[string]string{}
	for cluster, size := range map[string]string{"alpha": "", "gamma": "-N2 -n4", "zeta": "-n1 : -n1", "box": ""} {
		ids[cluster] = strings.TrimSpace(u.run(`umask 027; greet() { echo "hello $1"; }; export -f greet; ` +
			`MINE='a b' sbatch --parsable --race=` + cluster + " " + size + " job.sh"))
	}
	array, held := u.sbatch("--race=beta --array=3-4 --wrap 'sleep 600'"), u.sbatch("--hold job.sh")

	for cluster, id := range ids {
		u.awaitState(id, "running")
		u.expectResult("echo in | jobrace exec "+id+` bash -c 'until [ -s view ]; do sleep 0.1; done
			echo "$HOME $PWD $MINE $SLURM_JOB_ID $(umask)" | diff - view; greet $SLURM_JOB_ID; cat; printf err >&2
			cp view "$0"; exit 3' ~/`+u.name+"/from-"+cluster,
			testbed.Result{Stdout: "hello " + id + "\nin\n", Stderr: "err", Status: 3})
	}
	peer := ids["gamma"]
	u.expect("head -c 100000 /dev/urandom >bytes; jobrace exec "+peer+" cat <bytes | cmp - bytes", "")
	u.expectResult(inBackground("jobrace exec "+peer+` sh -c 'trap "exit 5" INT; echo up; sleep 600'`,
		"kill -INT $!; wait $!"), testbed.Result{Status: 5})
	u.run(inBackground("jobrace exec "+peer+" sh -c 'echo up; exec sleep 601'", "kill -KILL $!"))
	u.awaitNoProcess("gamma", "sleep 601")
	u.expect("srun --jobid "+peer+` --overlap sh -c 'echo $(hostname) $SLURMD_NODENAME $SLURM_JOB_ID' | sort`,
		"gamma n1 "+peer+"\ngamma n2 "+peer+"\n")
	u.expect("srun -N1 -w gamma:n2 --overlap --jobid="+peer+" printenv SLURMD_NODENAME MINE", "n2\na b-set\n")
	u.expect("srun --jobid "+ids["box"]+" --overlap -n1 hostname; srun --jobid "+ids["alpha"]+" --overlap hostname",
		"laptop\nalpha\n")
	u.awaitState(array+"_4", "running")
	u.expect("jobrace exec "+array+"_4 printenv SLURM_ARRAY_TASK_ID", "4\n")

	u.expectRefusal("jobrace exec "+array, "name one of its tasks, as in "+array+"_3")
	u.expectRefusal("jobrace exec "+held+" true", "job "+held+" on alpha: it is not running yet")
	u.expectRefusal("jobrace exec "+peer+" no-such-command", "the job has no command no-such-command")

	term := u.openTerminal(120, u.environment())
	for _, way := range [][]string{
		{"jobrace exec " + peer, "gamma", "101"},
		{"srun --jobid " + ids["zeta"] + " --overlap --pty bash", "zeta", "102"},
		{"jobrace exec " + ids["alpha"], "alpha", "103"},
		{"jobrace exec " + ids["box"], "laptop", "104"},
	} {
		term.start(way[0])
		term.work(way[2], `sh -c 'echo $(hostname) ${PWD##*/}'`, "^"+way[1]+" "+u.name+"$")
	}

	// Nothing but jobrace ends a command on a plain machine.
	u.run(inBackground("jobrace exec "+ids["box"]+" sh -c 'echo up; exec sleep 602'",
		"touch "+u.shared("release")+"; wait $!; [ $? = 129 ]"))
	for cluster, id := range ids {
		u.awaitState(id, "completed")
		u.expectMatch(u.run("cat from-"+cluster), " a b(-set)? "+id+" 0027$")
	}
	u.expectRefusal("jobrace exec "+peer+" true", "job "+peer+" has ended")
}

func TestEveryOtherSrunIsTheRealOne(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	// The stand-in lies among the user's own files, as it does in ~/.local, and must not travel with them.
	u.run("mkdir -p ~/" + u.name + "-own; cp -a " + prefix + "/{bin,libexec} ~/" + u.name + "-own")
	u.prefix = "~/" + u.name + "-own"
	u.write("job.sh", "#!/bin/bash\nsrun -n2 hostname; srun --jobid $SLURM_JOB_ID -n1 echo --jobid 1\n")
	if explanation := u.run("jobrace explain -n2 job.sh"); strings.Contains(explanation, "-own") {
		t.Error(explanation)
	}
	for _, site := range []string{"alpha", "beta"} {
		id := u.sbatch("-n2 --race=" + site + " job.sh")
		u.awaitState(id, "completed")
		u.expect("cat slurm-"+id+".out", site+"\n"+site+"\n--jobid 1\n")
	}
	for _, args := range []string{"--bogus", "--jobid=7 true", "-n1 -w n1 sh -c 'cat; ulimit -n; exit 4' <job.sh"} {
		typed := func(folder string) testbed.Result { return u.try("ulimit -Sn 999; PATH=" + folder + " srun " + args) }
		if shim, plain := typed("$PATH"), typed("/usr/bin"); shim != plain {
			t.Errorf("srun %s: %s; the real one gives %s", args, shim, plain)
		}
	}
}

// queued waits for the job of the command that has just been typed, and returns its id.
func (t *terminal) queued() string {
	t.Helper()
	announced := regexp.MustCompile(`(?:Submitted batch job|submitted to cluster) (\d+)`)
	return announced.FindStringSubmatch(t.see(announced.String()))[1]
}

const killShell = `kill -KILL $(pgrep -f '^jobrace remote [s]hell')`

func TestAShellRacesAndBringsItsFilesHome(t *testing.T) {
	u := newUser(t, threeSites)
	u.write("input", "from home\n")
	u.expectRefusal("jobrace shell hostname", "no command")
	u.expectRefusal("jobrace shell --array=1-2", "cannot have --array")
	term := u.openTerminal(120, u.environment())
	u.admin("busy", "alpha", "beta", "gamma")

	for _, end := range []func(){
		func() { term.tmux("send-keys", "C-c"); term.finish(130) },
		func() { u.run(killShell); term.finish(137) },
	} {
		term.start("jobrace shell")
		id := term.queued()
		u.awaitSibling(id, "beta", "pending", "")
		end()
		u.awaitState(id, "cancelled")
		u.awaitEmpty("alpha", "beta", "gamma")
	}

	u.admin("free", "gamma")
	term.start("jobrace shell --gpus=1 -p gpu -t 2:00:00")
	id := term.queued()
	term.work("101", `cat input >made; srun sh -c 'echo $(hostname) $SLURM_GPUS_ON_NODE'`, "^gamma 1$")
	u.expect("cat made; ls", "from home\ninput\njob.sh\nmade\n")
	u.awaitState(id, "completed")

	term.start("jobrace shell")
	id = term.queued()
	term.see(jobsPrompt)
	term.answer("echo unsaved | tee work")
	term.see("^unsaved$")
	u.run(killShell)
	u.awaitState(id, "completed")
	u.expect("cat work", "unsaved\n")

	u.admin("free", "alpha")
	if r := u.try("echo 'hostname >made; exit 4' | jobrace shell --race=alpha"); r.Status != 4 {
		t.Error(r)
	}
	u.expect("cat made", "alpha\n")
	u.awaitEmpty("alpha", "beta", "gamma")
}

func TestALaptopEntersJobsThroughALogin(t *testing.T) {
	u := newUserOn(t, "laptop", "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm, ssh: 'alpha:2222'}\n"+
		"  beta: {scheduler: slurm, ssh: 'beta:2222'}\n")
	logins := u.guard("alpha")
	u.guard("beta", "MaxSessions=1")
	term := u.openTerminal(120, u.environment())
	term.start("jobrace login")
	term.passSecondFactor("alpha")
	term.passSecondFactor("beta")
	term.finish(0)

	id := u.sbatch("--race=alpha --array=1 --wrap 'sleep 600'")
	u.awaitState(id+"_1", "running")
	u.expect("jobrace exec "+id+"_1 cat job.sh | cmp - job.sh; srun --jobid "+id+"_1 --overlap hostname", "alpha\n")
	u.expectRefusal("srun hostname", "`jobrace shell` asks for a new allocation")
	term.start("jobrace shell --race=alpha")
	term.work("101", "hostname | tee -a made", "^alpha$")
	if logins() != 1 {
		t.Errorf("%d logins, want one", logins())
	}

	// The login's one session is the agent's, so the terminal needs another.
	id = u.sbatch("--race=beta --wrap 'sleep 600'")
	u.awaitState(id, "running")
	u.expectRefusal("jobrace exec "+id+" true", "where a login carries only one, use a terminal")
	term.start("jobrace shell --race=beta")
	term.passSecondFactor("beta")
	term.work("102", "hostname | tee -a made", "^beta$")
	u.expect("cat made", "alpha\nbeta\n")
}

func TestEnteringHTCondorsJobs(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	// Debian's HTCondor looks in the wrong folder for what gives the user nobody a shell.
	u.root("epsilon", "ln -sf /usr/lib/libgetpwnam.so /usr/lib/condor/")
	u.script(`echo "$PWD $MINE" >view; echo "said on $(hostname)"; ` + u.awaitRelease())
	const sandboxed = "should_transfer_files = YES\ntransfer_input_files = input\n"
	u.write("input", "from home\n")
	start := func(cluster, more string) string {
		return u.condorSubmit(racing + "output = out.$(Cluster)\nenvironment = MINE=mine\nrace_clusters = " + cluster +
			"\n" + more + "queue\n")
	}
	ids := [][2]string{
		{start("epsilon", sandboxed), "epsilon"}, {start("epsilon", ""), "epsilon"},
		{start("gamma", sandboxed), "gamma"}, {start("delta", ""), "delta"},
	}
	for _, on := range ids {
		id, site := on[0], on[1]
		u.awaitRuns(id+".0", 1)
		u.awaitState(id, "running")
		u.expectResult("timeout 100 condor_ssh_to_job "+id+
			` 'echo "$PWD $MINE" | diff - view; cat input -; exit 3' <<<in`,
			testbed.Result{Stdout: "from home\nin\n", Status: 3})
		// The real condor_tail never answers for a job with no sandbox.
		if site != "delta" {
			u.expect("timeout 100 condor_tail "+id, "said on "+site+"\n")
		}
	}
	u.expect("jobrace exec "+ids[3][0]+" cat input; condor_tail -maxbytes 6 -no-stdout "+ids[2][0]+" input",
		"from home\n home\n")
	u.release()

	u.admin("busy", "delta", "gamma")
	u.write("shell.sub", "race = true\nexecutable = job.sh\n"+sandboxed+"queue\n")
	term := u.openTerminal(120, u.environment())
	term.start("condor_submit -interactive shell.sub")
	term.work("101", "hostname | cat input - | tee made", "^epsilon$")
	u.expect("cat made", "from home\nepsilon\n")

	u.reconfigurePool("epsilon", "ENABLE_SSH_TO_JOB = false")
	if r := u.try("condor_submit -i race=true"); r.Status != 1 ||
		!strings.Contains(r.Stderr, "on epsilon: the pool does not let condor_ssh_to_job in") {
		t.Error(r)
	}
	u.awaitEmptyPools("delta", "epsilon")
}
