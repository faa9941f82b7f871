//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestCondorDAGFinishesWithItsNodesOnSlurm(t *testing.T) {
	u := newPoolUser(t, "delta", onDelta+gammaEntry)
	u.patience *= 2
	u.admin("busy", "delta")
	u.script(`echo "$1 try $2 on $(hostname)" | cat - *.result >$1.new 2>/dev/null; mv $1.new $1.result; ` +
		`[ $1/$2 != first/0 ] || exit 4`)
	u.write("post.sh", "#!/bin/sh\necho \"$1: $(head -n 1 first.result)\" >>posts\nexit $1\n")
	u.write("node.sub", "race = true\nexecutable = job.sh\narguments = $(JOB) $(RETRY)\n"+
		"should_transfer_files = YES\ntransfer_input_files = $(input_files)\nqueue\n")
	u.write("flow.dag", `JOB first node.sub
JOB second node.sub
VARS second input_files="first.result"
SCRIPT POST first post.sh $RETURN
RETRY first 2
PARENT first CHILD second
CONFIG dagman.config
`)
	u.write("dagman.config", "DAGMAN_USER_LOG_SCAN_INTERVAL = 1\n")
	u.run("chmod +x post.sh; condor_submit_dag flow.dag")
	u.Cleanup(func() {
		if t.Failed() {
			t.Log(u.try("tail -n 60 flow.dag.dagman.out").Stdout)
		}
	})
	u.expectEqual(
		"the results",
		u.condorWait("flow.dag.dagman.log",
			"cat posts second.result; grep -o 'return value [0-9]*' flow.dag.dagman.log"),
		"4: first try 0 on gamma\n0: first try 1 on gamma\nsecond try 0 on gamma\nfirst try 1 on gamma\n"+
			"return value 0\n",
	)
	all := u.statuses()
	for _, s := range all {
		u.expectRuns(s.ID, "gamma")
	}
	if len(all) != 3 {
		u.Errorf("races %+v", all)
	}

	// Removing a DAG ends the winner of its node.
	u.script("exec sleep 600")
	u.run("condor_submit_dag -force flow.dag")
	u.await("a node's job", func() bool { return strings.Count(u.sharedFile("ledger"), "\n") == 4 })
	u.run("/usr/bin/condor_rm -constraint 'JobUniverse == 7'")
	u.awaitEmpty("gamma")
	u.awaitEmptyPools("delta")
	u.await("the agent go with the DAG", func() bool { return u.agentPID() == "" })
}

func TestCondorPoolsRunSlurmScripts(t *testing.T) {
	u := newPoolUser(t, "gamma", "head_start: 0s\nclusters:\n  gamma: {scheduler: slurm}\n"+
		"  delta: {scheduler: htcondor, ssh: delta}\n"+epsilonEntry)
	u.admin("busy", "gamma")
	u.run("mkdir data; printf '2\\n1\\n' >data/numbers; echo kept >untouched")
	u.write("job.sh", "#!/bin/bash\n#SBATCH -J sorter -c 2 --mem=1G --tmp=3 -t 1:30:00 -o %x-%j.out\n"+u.noteRun()+
		`cd "$SLURM_SUBMIT_DIR" || exit
mkdir -p results/$SLURM_JOB_ID
srun -n1 --cpus-per-task 2 sort data/numbers >/home/ada/`+u.name+`/results/$SLURM_JOB_ID/sorted
echo $SLURM_JOB_ID $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK $SLURM_NTASKS $SLURM_MEM_PER_NODE
printf '[%s]' "$@" "$ODD" "${EMPTY-unset}" >&2; echo >&2
grep -E '^(Request(Cpus|Memory|Disk)|AllowedExecuteDuration) ' "$_CONDOR_JOB_AD" | sort
seff $SLURM_JOB_ID 2>/dev/null || exit
`+u.awaitRelease()+"exit 3\n")
	ids := map[string]string{}
	for _, pool := range []string{"delta", "epsilon"} {
		ids[pool] = strings.TrimSpace(u.run(`ODD='a "b" '\''c'\'' $(d)' EMPTY= sbatch --parsable ` +
			`--race=gamma,` + pool + ` job.sh 'a b' '' "it's" '"' '$(x)'`))
	}
	for pool, id := range ids {
		want := id + ` sorter 2 1 1024
[a b][][it's]["][$(x)][a "b" 'c' $(d)][]
AllowedExecuteDuration = ` + map[string]string{"delta": "5400", "epsilon": "5430"}[pool] + `
RequestCpus = 2
RequestDisk = 3072
RequestMemory = 1024
`
		u.await("the output of job "+id+" as it is written", func() bool {
			return strings.Contains(u.try("cat sorter-"+id+".out").Stdout, "RequestMemory")
		})
		u.expect("cat sorter-"+id+".out", want)
	}
	u.release()
	for pool, id := range ids {
		if s := u.awaitState(id, "failed"); s.Winner != pool || *s.ExitCode != 3 {
			u.Errorf("status %+v", s)
		}
		u.expect("cat results/"+id+"/sorted", "1\n2\n")
		u.expectRuns(id, pool)
	}
	u.expect("ls",
		fmt.Sprintf("data\njob.sh\nresults\nsorter-%s.out\nsorter-%s.out\nuntouched\n", ids["delta"], ids["epsilon"]))

	// A minute is Slurm's shortest limit, so the pool's own option sets one.
	u.configure("head_start: 0s\nclusters:\n  gamma: {scheduler: slurm}\n" +
		"  epsilon: {scheduler: htcondor, ssh: epsilon, options: [allowed_execute_duration = 5]}\n")
	late := u.sbatch(`--wrap 'echo saved >checkpoint; exec sleep 600'`)
	u.awaitState(late, "failed")
	u.expect("cat checkpoint slurm-"+late+".out", "saved\njobrace: the job has reached its time limit\n")

	u.configure("clusters:\n  gamma: {scheduler: slurm}\n  delta: {scheduler: htcondor, ssh: delta}\n" + epsilonEntry)
	u.expectExplanation("-n 2 job.sh", "delta stays out: --ntasks=2 needs Slurm")
	u.expectExplanation("-C fast job.sh", "delta stays out: --constraint=fast has no counterpart",
		"`drop: [constraint]`")
	u.expectExplanation("-p gpu job.sh", "delta stays out: --partition=gpu names a partition of home")
	u.expectExplanation("--gres=gpu:1 job.sh", "delta stays out: no slot there can ever match request_gpus = 1")
	u.expectExplanation("--wrap 'srun -n 4 hostname'", "delta stays out: the script has srun start several tasks")
	for _, site := range []string{"gamma", "delta", "epsilon"} {
		u.on(site, "touch ~/"+u.name+".table")
	}
	u.expectExplanation("--wrap 'cat ~/"+u.name+".table'", "delta would get",
		"epsilon stays out: the job names ", u.name+".table, and the pool's nodes get only")
}

func TestCondorJobsArriveUnchangedOnEveryKindOfPeer(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry+"  laptop: {scheduler: host, ssh: laptop, slots: 2}\n")
	u.script(`printf '[%s]' "$@" "$SPACED" "$QUOTES" "$MACRO" "${EMPTY-unset}" "${OWN-unset}" \
  "$(env | grep -c hush)" "$(cat)" "$(cat data/in in 2>/dev/null)"
echo made >made.$id; echo other >other; echo "${_CONDOR_SCRATCH_DIR:+scratch}" >&2; kill -TERM $$`)
	u.run("mkdir -p 'run here/data'; cd 'run here'; echo data >data/in; echo fed >fed")
	const description = racing + `initialdir = run here
arguments = "'a b' '' 'it''s' ""q"" $(DOLLAR)(x) back\slash\"
environment = "SPACED='a  b' QUOTES='""it''s""' MACRO=$(DOLLAR)(HOME) EMPTY="
input = fed
output = out.$(Cluster).$(Process)
error = err.$(Cluster).$(Process)
race_clusters = $(where)
`
	const queue = "queue where in (delta, epsilon, gamma, laptop)\n"
	u.write("sandbox.sub", description+"should_transfer_files = YES\ntransfer_input_files = data/in\n"+
		"transfer_output_files = made.$(Cluster).$(Process)\n"+queue)
	u.write("folder.sub", description+"getenv = true\n"+queue)
	clusters := strings.Fields(u.run("for kind in sandbox folder; " +
		"do OWN=mine MY_API_TOKEN=hush condor_submit -terse $kind.sub | cut -d . -f 1; done"))
	u.condorWait("'run here/log'", ":")
	for kind, cluster := range clusters {
		for proc, site := range []string{"delta", "epsilon", "gamma", "laptop"} {
			id, inherited := fmt.Sprint(cluster, ".", proc), "[unset][0]"
			if kind == 1 && site == "delta" {
				inherited = "[mine][1]"
			} else if kind == 1 {
				inherited = "[mine][0]"
			}
			u.expect(fmt.Sprintf("cd 'run here'; cat out.%s made.%[1]s err.%[1]s", id),
				`[a b][][it's]["q"][$(x)][back\slash\][a  b]["it's"][$(HOME)][]`+inherited+"[fed][data]made\nscratch\n")
			u.expectRuns(id, site)
		}
	}
	// A plain machine knows only a status, and no signal.
	u.expect("cd 'run here'; "+ends+" | uniq", "0 signal 15\n1 signal 15\n2 signal 15\n3 value 143\n")
}

func TestCondorJobsStayOffClustersThatCannotRunThem(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon+gammaEntry)
	explain := func(lines string, parts ...string) {
		u.Helper()
		u.write("job.sub", racing+"should_transfer_files = YES\n"+lines+"\nqueue\n")
		u.expectExplanation("job.sub", parts...)
	}
	const never = "epsilon stays out: no slot there can ever match "
	explain("request_cpus = 2\nrequest_memory = 1.5G\nrequest_disk = 2048\nallowed_execute_duration = 61",
		"request_memory = 1536M", "request_disk = 2048K", "--cpus-per-task=2 --mem=1536M --time=2 ")
	explain("request_memory = 1T", never+"request_memory = 1048576M")
	explain("request_gpus = 2", never+"request_gpus = 2", "--gres=gpu:2")
	explain("requirements = TARGET.Machine == \"delta\"", never+`requirements = TARGET.Machine == "delta"`,
		"gamma stays out: the job's requirements")
	explain("+Site = \"epsilon\"\nrequirements = Machine == Site", "epsilon would get", `+Site = "epsilon"`)
	explain("universe = docker\ndocker_image = debian:13", never+"a job of the docker universe",
		"gamma stays out: the job runs in a container")
	explain("transfer_input_files = https://127.0.0.1/data", "epsilon would get",
		"gamma stays out: the job's input https://127.0.0.1/data")
	explain("deferral_time = 2000000000", "epsilon stays out: it is to start at a set time")
	explain("use_scitokens = true\nscitokens_file = bt_u1000", "epsilon stays out: the job needs a credential",
		"gamma stays out: the job's scitokens_file")

	// With both dropped, the job runs. The other attribute goes along, and the credential stays.
	u.configure(onDelta + "  epsilon: {scheduler: htcondor, ssh: epsilon, " +
		"drop: [requirements, scitokens_file, +Gone], options: ['+Added = 3'], setup: export SET_UP=yes}\n")
	u.admin("busy", "delta")
	u.run("echo secret >bt_u1000")
	u.script(`echo $SET_UP; grep -E '^(Kept|Gone|Added|Scitokens)' "$_CONDOR_JOB_AD" | sort`)
	id := u.condorSubmit(racing+"should_transfer_files = YES\noutput = out\nrequirements = Machine == \"delta\"\n"+
		"+Kept = \"a \\\"b\\\"\"\nMY.Gone = 1\n"+
		"use_scitokens = true\nscitokens_file = bt_u1000\nqueue\n") + ".0"
	u.expectEqual("the output", u.condorWait("log", "cat out"), "yes\nAdded = 3\nKept = \"a \\\"b\\\"\"\n")
	u.expectRuns(id, "epsilon")
	u.expectEqual("credentials on epsilon", u.on("epsilon", "find "+u.name+" .jobrace -name 'bt_u*'"), "")
}
