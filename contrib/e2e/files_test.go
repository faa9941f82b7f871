//go:build testbed

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"jobrace/contrib/testbed"
	"jobrace/shared/shell"
)

// makeAwkward fills the folder $1, and describe prints all that must survive the trip.
const (
	makeAwkward = `make() (mkdir "$1"; cd "$1"; mkdir empty 'a b'; mkdir -m 750 private
for name in "a b/it's \"so\"" $'new\nline' -rf 日本語 עברית $'\xff' '$(x)*'; do echo "$name" >"./$name"; done
chmod 751 ./-rf; chmod 400 日本語; ln -s 'a b' link; ln -s /nowhere dangling; head -c 2M /dev/urandom >'-large one')
`
	describe = `describe() (cd "$1"
find . -printf '%p %y %m %l\0' -type f -printf '%p %T@\0' -exec cksum {} \; | LC_ALL=C sort -z | cksum)
`
)

func TestAwkwardNamesAndModesMakeTheTripWithAndWithoutRsync(t *testing.T) {
	u := newUser(t, threeSites)
	u.wrap("gamma", "rsync", "exit 127")
	u.run(makeAwkward + "make in")
	u.write("job.sh", "#!/bin/bash\n"+makeAwkward+describe+`make "out-$1"; describe in; describe "out-$1"`)
	for _, peer := range []string{"beta", "gamma"} {
		id := u.sbatch("--race=" + peer + " job.sh " + peer)
		u.awaitState(id, "completed")
		u.expect(describe+"describe in; describe out-"+peer, u.run("cat slurm-"+id+".out"))
	}
}

func TestAHugeResultNeedsLittleMemorySurvivesAKillAndDelaysNoOtherRace(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.patience *= 4
	u.Cleanup(func() { u.try("rm -rf huge .jobrace-tmp-*") })
	u.wrap("beta", "rsync", "touch "+u.shared("moving")+"\n"+u.awaitRelease()+`exec $real "$@"`)
	huge := u.sbatch(`--race=beta --wrap 'echo start >huge; truncate -s 2G huge; echo end >>huge; cksum huge'`)
	u.await("the transfer", func() bool { return u.try("test -e "+u.shared("moving")).Status == 0 })

	other := u.sbatch("--race=beta --wrap '" + u.noteRun() + "sleep 600'")
	u.await("another race's verdict", func() bool { return len(u.runs(other)) > 0 })
	u.run("scancel " + other)
	u.awaitEmpty("beta")
	u.awaitState(huge, "fetching")

	u.release()
	u.run(`until [[ $(find . -name huge -size +50M) ]]; do sleep 0.02; done; kill -9 ` + u.agentPID())
	u.expect(`[[ ! -e huge ]] || cksum huge | diff - slurm-`+huge+`.out`, "")
	// This job keeps the agent alive to be measured.
	u.sbatch("--hold job.sh")
	u.awaitState(huge, "completed")
	u.expect("cksum huge; find . -name '*.jobrace-*'", u.run("cat slurm-"+huge+".out"))
	peak, _ := strconv.Atoi(strings.Fields(u.run("grep VmHWM /proc/" + u.agentPID() + "/status"))[1])
	if t.Logf("the agent's peak was %d KiB", peak); peak == 0 || peak > 256<<10 {
		t.Error("the agent's memory grew with the file")
	}
}

// smallDisk puts the project folder of a site on a disk of 8 MiB.
func (u *user) smallDisk(site string) {
	folder := strings.TrimSpace(u.on(site, "mkdir -p ~/"+u.name+"; echo ~/"+u.name))
	u.root(site, "mount -t tmpfs -o size=8m,uid=2000,mode=755 small "+folder)
	u.Cleanup(func() { u.Do("", "root", site, "umount -l "+folder) })
}

const fillDisk = "cat /dev/zero >.git 2>/dev/null; "

func TestResultsWaitOnThePeerWhileHomesDiskIsFull(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.smallDisk("alpha")
	// The agent's own files are on that disk too.
	u.run("mkdir state; ln -s ~/" + u.name + "/state ~/." + u.name)
	u.Cleanup(func() { u.try("jobrace agent stop") })
	u.admin("busy", "alpha")
	id := u.sbatch("--wrap '" + u.awaitRelease() + "head -c 3M /dev/urandom >large; echo 1 >small; cksum large small'")
	u.awaitState(id, "running")
	u.run(fillDisk + "true")
	u.release()
	u.await("advice", func() bool {
		s := u.statuses(id)[0]
		return s.State == "fetching" && strings.Contains(s.Reason, "at home is full") &&
			strings.Contains(s.Reason, "free some space")
	})
	u.expect("squeue -h -o %i; [[ ! -e large ]]", id+"\n")
	want := u.on("beta", "cd "+u.name+"; cksum large small")
	u.run("rm .git")
	u.awaitState(id, "completed")
	u.expect("cksum large small; cat slurm-"+id+".out", want+want)
}

func TestAFullPeerStaysOutUntilItHasRoomAndStillGivesUpItsResults(t *testing.T) {
	u := newUser(t, "")
	u.configure("head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n" +
		"  beta: {scheduler: slurm, ssh: beta, spool: ~/" + u.name + "/.jobrace}\n")
	u.smallDisk("beta")
	u.on("beta", "cd "+u.name+"; "+fillDisk+"true")
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\necho result >result; echo said; "+fillDisk+"true\n")
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "skipped", "there is full; free some space")
	u.on("beta", "rm "+u.name+"/.git")
	u.awaitState(id, "completed")
	u.expect("cat result slurm-"+id+".out", "result\nsaid\n")
}

func TestFiftyJobsFromOneFolderOnThreeClustersDoNotConflict(t *testing.T) {
	u := newUser(t, threeSites)
	u.patience *= 4
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+"mkdir -p results; echo one >results/$1; echo $1\n"+u.awaitRelease()+
		"sleep 0.$RANDOM; echo two >>results/$1; echo done\n")
	ids := strings.Fields(u.run("for i in {1..50}; do sbatch --parsable job.sh $i; done"))
	u.await("jobs running on all three", func() bool {
		ledger := u.sharedFile("ledger")
		return !slices.ContainsFunc([]string{"alpha", "beta", "gamma"}, func(site string) bool {
			return strings.Count(ledger, site) < 4
		})
	})
	u.release()
	u.awaitEmpty("alpha")
	var want string
	for i := range ids {
		want += fmt.Sprintf("%d\ndone\none\ntwo\n", i+1)
	}
	u.expect(
		"i=0; for id in "+strings.Join(ids, " ")+"; do cat slurm-$id.out results/$((++i)); done; "+
			"find . -name '*.jobrace-*'",
		want,
	)
	for _, s := range u.statuses(ids...) {
		if len(u.runs(s.ID)) != 1 || s.Reason != "" ||
			slices.ContainsFunc(s.Siblings, func(s sibling) bool { return strings.Contains(s.Reason, "differs") }) {
			t.Errorf("%+v began on %v", s, u.runs(s.ID))
		}
	}
	u.expect("jobrace explain job.sh 1 | grep -c 'would get'", "3\n")
}

func TestFromHomeNoDotFileOrCredentialTravelsAndAHugeFolderStays(t *testing.T) {
	u := newAccount(t, "alpha", "beta")
	u.configure(alphaAndBeta)
	u.admin("busy", "alpha")
	u.run(`cd; mkdir -p .aws code/.git data; truncate -s 100G data/huge
for f in deploy id_rsa server.pem; do cp .ssh/id_ed25519 code/$f; done
echo API_KEY=made-up-1 | tee .aws/credentials .netrc >code/.env; touch code/{.git/config,main.c}`)
	submit := func(script string) string {
		return strings.TrimSpace(u.run("cd; sbatch --parsable -o log --wrap " + shell.Quote(script)))
	}
	u.awaitState(submit("cat code/main.c"), "completed")
	const copies = `cd .jobrace/trees/*/home/ada; find . -type f ! -exec grep -q JOBRACE_TREE {} \; -print | sort`
	if got := u.on("beta", copies); got != "./code/main.c\n./log\n" {
		t.Errorf("beta has %q", got)
	}
	u.awaitSibling(submit("wc data/*"), "beta", "skipped", "~/data has more than 1 GiB to copy")
	u.on("beta", "test ! -e .jobrace/trees/*/home/ada/data/huge")
}

func TestOutputGrowsAtHomeAlsoAcrossARequeue(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.write("job.sh", "#!/bin/bash\necho \"run ${SLURM_RESTART_COUNT:-0}\"; echo oops >&2\n"+
		u.awaitRelease()+"echo end\n")
	replaced := u.sbatch("--race=beta -e errors job.sh")
	appended := u.sbatch("--race=beta --open-mode=append -o log -e /dev/null job.sh")
	outputs := "cat slurm-" + replaced + ".out errors log"
	u.await("the first run's output", func() bool { return u.try(outputs).Stdout == "run 0\noops\nrun 0\n" })
	if got := u.try("jobrace logs " + replaced); got != (testbed.Result{Stdout: "run 0\n", Stderr: "oops\n"}) {
		t.Error(got)
	}
	inode := u.run("stat -c %i slurm-" + replaced + ".out")
	followed := make(chan testbed.Result)
	go func() { followed <- u.try("timeout 120 jobrace logs -f " + appended) }()
	u.run("scontrol requeue " + replaced + "; scontrol requeue " + appended)
	u.await("the second run's output", func() bool { return u.try(outputs).Stdout == "run 1\noops\nrun 0\nrun 1\n" })
	u.release()
	if got := <-followed; got != (testbed.Result{Stdout: "run 0\nrun 1\nend\n"}) {
		t.Error(got)
	}
	u.awaitState(replaced, "completed")
	u.expect("stat -c %i slurm-"+replaced+".out; cat slurm-"+replaced+".out", inode+"run 1\nend\n")
}

func TestSyncSettlesADifferenceThatKeptAPeerOut(t *testing.T) {
	u := newAccount(t, "alpha", "beta")
	u.configure("send: [~/listed]\n" + alphaAndBeta)
	u.admin("busy", "alpha")
	u.run("mkdir ~/listed; echo home\\'s >~/listed/settings")
	u.on("beta", "mkdir listed; echo \"the peer's\" >listed/settings")
	id := u.sbatch("--wrap 'cat ~/listed/settings'")
	u.awaitSibling(id, "beta", "skipped", "settings differs")
	got := u.try("jobrace sync")
	if got.Status != 1 || !strings.Contains(got.Stdout, "changed on both sides: settings") {
		t.Error(got)
	}
	if shown := u.run("script -qec 'jobrace sync --prefer home' /dev/null"); !strings.Contains(shown, "####] 100%") {
		t.Errorf("no progress bar in %q", shown)
	}
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out; ssh beta 'cat listed/settings.jobrace-*'", "home's\nthe peer's\n")
}

func TestOldAttemptsAreClearedFromTheSpool(t *testing.T) {
	u := newUser(t, "")
	spool := "~/." + u.name + "-spool"
	u.configure(strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, spool: "+spool, 1))
	u.on("beta", "mkdir -p "+spool+"/attempts; cd "+spool+`/attempts; mkdir old.1 recent.1 undelivered.1
ln -s began undelivered.1/start; echo 1 >undelivered.1/stdout; touch -d '100 days ago' old.1 undelivered.1`)
	u.awaitState(u.sbatch("--race=beta job.sh"), "completed")
	u.await("a tidy spool", func() bool {
		return u.on("beta", "ls -I bell "+spool+"/attempts") == "recent.1\nundelivered.1\n"
	})
}

func TestACleanUpOnThePeerDeletesNothingAtHomeAndTheUserHearsOfIt(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.run("mkdir data; for i in {1..30}; do echo $i >data/$i; done")
	u.write("job.sh", "#!/bin/bash\ncat data/* | wc -l\n"+u.noteRun()+u.awaitRelease())
	id := u.sbatch("--race=beta -e errors job.sh")
	u.awaitRuns(id, 1)
	u.on("beta", "rm -r "+u.name+"/data")
	u.release()
	const warning = "data/1 (and 29 more) went missing there"
	if reason := u.awaitState(id, "completed").Reason; !strings.Contains(reason, warning) {
		t.Error(reason)
	}
	u.expect("ls data | wc -l; tail -n 1 errors | grep -cF '"+warning+"'", "30\n1\n")
	// A program is never told, and a person once.
	const onTerminal = "script -qec squeue /dev/null | grep -cF '" + warning + "'; "
	u.expect("squeue 2>&1 | grep -c warning; "+onTerminal+onTerminal+":", "0\n1\n0\n")
}

func TestAFolderThatIsClosedAtHomeIsClosedOnThePeer(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.run("mkdir -m 700 private; mkdir private/{new,known}; echo patient | tee private/{new,known}/data")
	u.on("beta", "mkdir -p "+u.name+"/private/known")
	for _, folder := range []string{"private/new", "private/known"} {
		u.run("cd " + folder + "; sbatch --wait --race=beta --wrap 'cat data >result'")
		u.expect("cat "+folder+"/result", "patient\n")
	}
	read := u.root("beta", "setpriv --reuid nobody --regid ada --clear-groups grep -rsl patient ~ada; :")
	if read != "" {
		t.Errorf("another user can read %s", read)
	}
}

func TestAnAgentThatIsKilledDuringASendLeavesNothingOnThePeer(t *testing.T) {
	for command, size := range map[string]string{"tar": "1K", "rsync": "2M"} {
		t.Run(command, func(t *testing.T) {
			u := newUser(t, alphaAndBeta)
			u.admin("busy", "alpha")
			u.run("head -c " + size + " /dev/urandom >input")
			u.wrap("beta", command, `[[ $PWD != */`+u.name+` ]] || { touch `+u.shared("sending")+"; sleep 60; }\n"+
				`exec $real "$@"`)
			id := u.sbatch("job.sh")
			u.await("the transfer", func() bool { return u.try("test -e "+u.shared("sending")).Status == 0 })
			litter := func() string { return u.on("beta", "find "+u.name+"/ -name '.jobrace-tmp-*'") }
			if litter() == "" {
				t.Fatal("nothing is on its way")
			}
			u.killAgent()
			u.admin("free", "alpha")
			u.awaitEmpty("alpha")
			u.awaitState(id, "completed")
			u.await("a clean folder", func() bool { return litter() == "" })
		})
	}
}
