//go:build testbed

package e2e

import (
	"strings"
	"testing"

	"jobrace/shared/shell"
)

// showRequest is a script that prints what its job was given.
const showRequest = `PATH=/usr/bin:$PATH
squeue -h -j "$SLURM_JOB_ID" -O TimeLimit:12,NumCPUs:3,Requeue:3,OverSubscribe:3 | sort
echo "$SLURM_JOB_NAME c=$SLURM_CPUS_PER_TASK n=$SLURM_NTASKS m=$SLURM_MEM_PER_CPU/$SLURM_MEM_PER_NODE" \
  "g=$SLURM_GPUS_ON_NODE e=$SLURM_EXPORT_ENV $OWN"`

// jobSubmit changes a job by its comment.
const jobSubmit = `function slurm_job_submit(job)
  if job.comment == "renamed" then job.name = "site"; job.std_out = "site-%x-%j.log"; job.std_err = "site.err" end
  if job.comment == "larger" then
    job.cpus_per_task = 2; job.min_cpus = 2; job.min_mem_per_node = 700; job.time_limit = 90
  end
  if job.comment == "array" then job.std_out = "task-%a.log" end
  if job.comment == "gpu" then job.tres_per_node = "gres/gpu:1" end
  return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end`

func (u *user) addJobSubmit(site string) {
	u.root(site, "printf %s "+shell.Quote(jobSubmit)+" >/etc/slurm/job_submit.lua")
	u.Cleanup(func() { u.Do("", "root", site, "rm /etc/slurm/job_submit.lua") })
}

func TestTwinsOfWhatHomeMakesOfAJob(t *testing.T) {
	runTwins(t, map[string]twin{
		"the site's defaults and plugins": {
			arrange: func(u *user) {
				u.addJobSubmit("alpha")
				u.reconfigure("alpha",
					`s/^DefMemPerCPU=.*/DefMemPerCPU=300\nJobFileAppend=1\nJobRequeue=0\nJobSubmitPlugins=lua/`)
				u.reconfigure("beta", `s/^PartitionName=batch.*/& DefaultTime=1 DefMemPerNode=50/`)
			},
			files: bashJob(showRequest + "\necho oops >&2"),
			commands: `for i in 1 2 3; do sbatch -Q -o log.txt job.sh; finish; done
sbatch -Q -o fresh.txt --open-mode=truncate -t 5 --mem=800 --requeue job.sh
id=$(sbatch --parsable --comment=renamed job.sh)
sbatch -Q --comment=larger -t 5 -o larger.txt job.sh
sbatch -Q --comment=gpu -o gpu.txt job.sh
sbatch -Q --comment=array -a 1-2 --wrap 'echo $SLURM_MEM_PER_CPU'
finish; grep -c oops log.txt; cat larger.txt task-2.log; jobrace agent stop >/dev/null
if [[ $(type -t sbatch) == function ]]; then cat site-site-$id.log site.err; else jobrace logs $id 2>&1; fi`,
			want: "3\n1:30:00     2  0  OK \njob.sh c= n= m=/700 g= e= \noops\n300\n" +
				"1-00:00:00  1  0  OK \nsite c= n= m=300/ g= e= \noops\n",
			travels: 9,
		},
		"the user's defaults on both sides": {
			arrange: func(u *user) {
				u.reconfigure("alpha", `$a CliFilterPlugins=user_defaults`)
				u.reconfigure("beta", `$a CliFilterPlugins=user_defaults\nJobFileAppend=1`)
			},
			files: bashJob(showRequest, "~/.slurm/defaults",
				"# mine\r\ntime = 45\r\nsbatch:*:output=my-%x.log\nbeta:mem=9G\nalpha:mem=900M\nsrun:*:time=1\n"),
			prepare: `ssh -o UpdateHostKeys=no beta 'mkdir .slurm; printf "%s\n" time=1 cpus-per-task=3 ntasks=2 \
  mem=10 export=NONE output=theirs job-name=theirs input=missing nice=5 >.slurm/defaults
echo export SBATCH_EXPORT=NIL SBATCH_EXCLUSIVE=exclusive SBATCH_GRES=gpu:1 SLURM_HOSTFILE=/missing >>.profile'`,
			commands: `export OWN=own; sbatch -Q job.sh; finish; sbatch -Q job.sh; finish; cat my-job.sh.log
echo cpus-per-task=2 >>~/.slurm/defaults; sbatch -Q -J two job.sh; finish; cat my-two.log`,
			want: "45:00       1  1  OK \njob.sh c= n= m=/900 g= e= own\n45:00       2  1  OK \n" +
				"two c=2 n= m=/900 g= e= own\n",
			travels: 3,
		},
		"whole nodes": {
			arrange: func(u *user) {
				u.reconfigure("alpha", `/^DefMemPerCPU/d; s/^PartitionName=main.*/& OverSubscribe=EXCLUSIVE/`)
			},
			files: bashJob(`echo $SLURM_CPUS_ON_NODE; /usr/bin/squeue -h -j $SLURM_JOB_ID -O tres-alloc:50 | ` +
				`grep -o 'mem=[^,]*'`),
			commands: "sbatch -Q -o log job.sh; finish; cat log", want: "4\nmem=16000M\n", travels: 1,
		},
		"a list of hosts": {
			files:    bashJob("echo $SLURMD_NODENAME", "hosts", "n2\n"),
			commands: "SLURM_HOSTFILE=hosts sbatch -Q -o log job.sh; finish; cat log", want: "n2\n",
			stays: "SLURM_HOSTFILE names nodes of home",
		},
	})
}

func TestTwinsOfLimitsAndUmask(t *testing.T) {
	files := bashJob("./show; srun ./show; touch made-$SLURM_JOB_NAME",
		"show", "#!/bin/bash\necho $(ulimit -Ss) $(ulimit -Sn) $(ulimit -St) $(umask)\n")
	const limit = "ulimit -Ss unlimited; ulimit -Sn 777; ulimit -St 500\n"
	runTwins(t, map[string]twin{
		"on a peer that passes none on": {
			arrange: func(u *user) { u.reconfigure("beta", `$a PropagateResourceLimits=NONE`) },
			files:   files,
			commands: limit + `SLURM_UMASK=0007 sbatch -Q -J a -o a.log job.sh
(umask 077; sbatch -Q -J b -o b.log --export=NONE --wrap '/usr/bin/srun ./show'); finish; cat a.log b.log`,
			want: "unlimited 777 500 0007\nunlimited 777 500 0007\nunlimited 777 500 0077\n", travels: 2,
		},
		"from a home that holds some back": {
			arrange: func(u *user) { u.reconfigure("alpha", `$a PropagateResourceLimitsExcept=CPU`) },
			files:   files,
			prepare: `ssh -o UpdateHostKeys=no beta 'echo ulimit -St 300 >>.profile'`,
			commands: limit + `sbatch -Q -J a -o a.log job.sh
sbatch -Q -o b.log --propagate=CPU --wrap 'ulimit -St; [ $(ulimit -Sn) != 777 ]'; finish; cat a.log b.log`,
			want: "unlimited 777 unlimited 0022\nunlimited 777 unlimited 0022\n500\n", travels: 2,
		},
	})
}

// requestOn returns fields of squeue for a job's sibling, once that is queued.
func (u *user) requestOn(site, id, fields string) string {
	u.Helper()
	sibling := u.awaitSibling(id, site, "pending", "").JobID
	return strings.Join(strings.Fields(u.on(site, "/usr/bin/squeue -h -j "+sibling+" -O "+fields)), " ")
}

func TestADefaultIsCutToWhatThePeerGrantsButNotToATrial(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.reconfigure("alpha", `s/^DefMemPerCPU=.*/DefMemPerNode=30000/; s/RealMemory=16000/RealMemory=64000/`)
	u.reconfigure("beta", `/^PartitionName=batch/s/MaxTime=1-0/MaxTime=6:00:00 DefaultTime=10/
/^PartitionName=accel/s/MaxTime=1-0/MaxTime=30 MaxMemPerNode=8000/`)
	u.configure(withBeta("partitions: {gpu: accel}"))
	u.admin("busy", "alpha", "beta")
	if got := u.requestOn("beta", u.sbatch("job.sh"), "TimeLimit,MinMemory"); got != "6:00:00 0" {
		t.Errorf("beta was asked for %s", got)
	}
	if got := u.requestOn("beta", u.sbatch("-p gpu -t 20 job.sh"), "TimeLimit,MinMemory"); got != "20:00 8000M" {
		t.Errorf("beta was asked for %s", got)
	}
	het := u.awaitSibling(u.sbatch("-t 5 : -t 5 job.sh"), "beta", "pending", "").JobID
	u.expect("ssh beta squeue -h -j "+het+" -S i -o %m", "0\n0\n")
	const tooShort = "it allows 30 minutes, and a job without --time gets 1-00:00:00 at home"
	u.awaitSibling(u.sbatch("-p gpu job.sh"), "beta", "skipped", tooShort)
	u.expect("jobrace explain -p gpu job.sh | grep -c "+shell.Quote(tooShort), "1\n")
	u.awaitSibling(u.sbatch("-t 1-0 job.sh"), "beta", "skipped", "the job asks for --time=1-0")
}

func TestADefaultTimeIsCutToThePeersQOS(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.root("beta", "sacctmgr -i add qos "+u.name+" MaxWall=5:00:00")
	u.giveAccounts("beta", "brief", "qos="+u.name)
	u.reconfigure("beta", `$a AccountingStorageEnforce=limits,qos`)
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n/usr/bin/squeue -h -j $SLURM_JOB_ID -o %l\n")
	id := u.sbatch("job.sh")
	u.awaitState(id, "completed")
	u.expect("cat slurm-"+id+".out", "5:00:00\n")
}

func TestAnOldHomesJobsAreReadBackInAFewQueries(t *testing.T) {
	u := newUserOn(t, "zeta", "head_start: 0s\nclusters:\n  zeta: {scheduler: slurm}\n"+
		"  beta: {scheduler: slurm, ssh: beta, max_queued: 50}\n")
	u.admin("busy", "zeta", "beta")
	u.wrap("zeta", "squeue", `[[ $* == *MinMemory* ]] && echo listing >>`+u.shared("asked")+`; exec $real "$@"`)
	u.wrap("zeta", "scontrol", `echo "$*" >>`+u.shared("asked")+`; exec $real "$@"`)
	ids := strings.Fields(u.run("for i in {1..30}; do sbatch -H --parsable job.sh; done"))
	u.run("scontrol release " + strings.Join(ids, ","))
	u.await("thirty siblings", func() bool { return len(u.queue("beta")) == len(ids) })
	asked := u.sharedFile("asked")
	if strings.Count(asked, "listing") > len(ids)/5 || strings.Count(asked, "show job") != 1 {
		t.Errorf("zeta was asked %q", asked)
	}
	if got := u.requestOn("beta", ids[0], "TimeLimit,MinMemory,Name"); got != "1-00:00:00 100M job.sh" {
		t.Errorf("beta was asked for %s", got)
	}
	u.run("scancel " + strings.Join(ids[1:], " "))
	array := u.sbatch("-a 1 -o %x-%a.out -e none --wrap 'echo task'")
	u.admin("free", "beta")
	u.awaitState(ids[0], "completed")
	u.awaitState(array, "completed")
	u.expect("cat slurm-"+ids[0]+".out wrap-1.out", "hello from beta\ntask\n")
}

func TestSitesThatKeepTheirDataPrivateRace(t *testing.T) {
	t.Parallel()
	for _, private := range []string{"nodes", "accounts,events,jobs,nodes,partitions,reservations,usage,users"} {
		t.Run(private, func(t *testing.T) {
			u := newUser(t, withBeta("partitions: {gpu: accel}, gpus: {a100: a100}"))
			u.reconfigure("alpha", "$a PrivateData="+private)
			u.reconfigure("beta", `/^PartitionName=batch/s/MaxTime=1-0/MaxTime=6:00:00/; $a PrivateData=`+private)
			if doctor := u.try("jobrace doctor"); doctor.Status != 0 || strings.Contains(doctor.Stdout, "warn") {
				t.Error(doctor)
			}
			draft := u.run("JOBRACE_CONFIG=$PWD/new.yaml jobrace init beta --yes >/dev/null; cat new.yaml")
			for _, want := range []string{"partition batch (default), up to 6 h", "does not show its nodes"} {
				if !strings.Contains(draft, want) || strings.Contains(draft, "Nothing here matches") {
					t.Errorf("init wrote %s", draft)
				}
			}
			u.admin("busy", "alpha")
			for _, id := range []string{
				u.sbatch("job.sh"),
				u.sbatch("-p main job.sh"),
				u.sbatch("-p gpu --gres=gpu:a100:1 job.sh"),
			} {
				u.awaitState(id, "completed")
				u.expectRuns(id, "beta")
			}
		})
	}
}

func TestAPeersHourlyLimitIsWaitedOut(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.reconfigure("beta", `s/^SchedulerParameters=/JobSubmitPlugins=throttle\n&jobs_per_user_per_hour=1,/`)
	u.on("beta", "sbatch --hold --output=/dev/null --wrap=true")
	u.admin("busy", "alpha")
	id := u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "skipped", "jobs per hour")
	// The controller keeps the count in its memory.
	u.admin("restart", "beta")
	u.awaitState(id, "completed")
	u.expectRuns(id, "beta")
}

func TestLogsFindsAFileThatTheSiteHasRenamedAtHome(t *testing.T) {
	u := newUser(t, strings.Replace(alphaAndBeta, "0s", "1h", 1))
	u.addJobSubmit("alpha")
	u.reconfigure("alpha", `$a JobSubmitPlugins=lua`)
	id := u.sbatch("--comment=renamed job.sh")
	u.awaitEmpty("alpha")
	// scancel has the agent look at home's queue, as the next poll would.
	u.awaitOutput("scancel --name=none; jobrace logs "+id, "hello from alpha\n")
}
