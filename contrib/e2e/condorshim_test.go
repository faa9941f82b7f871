//go:build testbed

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestCondorSubmitAnswersAsTheRealCommandDoes(t *testing.T) {
	newPoolUser(t, "delta", deltaAndEpsilon).checkCondorShim("/usr/bin")
}

func TestCondorSubmitWorksWithThe25ClientTools(t *testing.T) {
	const tools = "/opt/share/htcondor25"
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.installFromCondaForge(tools, "htcondor-utils=25.7.2")
	// In /usr/local/bin they are also the agent's, and on epsilon the peer's.
	for _, site := range []string{"delta", "epsilon"} {
		u.root(site, "for name in submit q qedit rm hold release history reschedule status; "+
			"do ln -sf "+tools+"/bin/condor_$name /usr/local/bin; done")
		u.Cleanup(func() { u.Do("", "root", site, "rm -f /usr/local/bin/condor_*") })
	}
	u.expect("echo queue | condor_submit -dry-run - - executable=job.sh | grep -o 'Version: [0-9]*' | uniq",
		"Version: 25\n")
	u.checkCondorsNewerCommands()
	u.checkCondorShim("/usr/local/bin")
}

// checkCondorsNewerCommands needs the tools of version 25 on delta and epsilon, and leaves them there.
func (u *user) checkCondorsNewerCommands() {
	u.configure(deltaAndEpsilon + "  gamma: {scheduler: slurm, ssh: gamma, container: apptainer exec}\n")
	defer u.configure(deltaAndEpsilon)
	explain := func(lines string, parts ...string) {
		u.Helper()
		u.write("job.sub", racing+"should_transfer_files = YES\n"+lines+"\nqueue\n")
		u.expectExplanation("job.sub", parts...)
	}
	explain("request_memory = 128", "--mem=128M")
	explain("", "gamma would get", "epsilon would get")
	if explanation := u.run("jobrace explain job.sub"); strings.Contains(explanation, "128M") {
		u.Errorf("condor_submit's own default is asked for:\n%s", explanation)
	}
	for _, retries := range []string{
		"1G\nretry_request_memory = 2G, 3G", "1G\nretry_request_memory = 3G", "1G, 3G",
		"1G\nretry_request_memory_max = 3G\nretry_request_memory_increase = 1G",
	} {
		explain("request_memory = "+retries, "request_memory = 3072M", "--mem=3072M")
	}
	u.run("touch image.sif")
	u.configure(onDelta + "  epsilon: {scheduler: htcondor, ssh: epsilon, assume: [slots]}\n")
	explain("container_image = image.sif\ncontainer_is_common = true",
		"container_image = /user/ada/.jobrace/trees/", "/home/ada/"+u.name+"/image.sif\n")
	explain("want_job_networking = false",
		"epsilon stays out: the job has WantJobNetworking = false, from a submit command")
	explain("mount_under_scratch = /data", "mount_under_scratch = /data")

	u.root("epsilon", "mv /usr/local/bin/condor_submit{,.new}")
	defer u.root("epsilon", "mv /usr/local/bin/condor_submit{.new,}")
	explain("mount_under_scratch = /data", "epsilon stays out: its condor_submit does not know mount_under_scratch")
}

// checkCondorShim compares the shim with the real command in a folder, and has epsilon run what races.
func (u *user) checkCondorShim(folder string) {
	u.admin("busy", "delta")
	u.script(`echo "$@"`)
	const plain = "executable = job.sh\nlog = log\noutput = out.$(Cluster).$(Process)\n"
	for name, content := range map[string]string{
		"plain.sub":   plain + "typo = 1\nqueue 2\n",
		"off.sub":     plain + "race = $(wanted:false)\narguments = $(race)\nqueue\n",
		"broken.sub":  "race = true\nqueue\n",
		"command.sub": "include command : cat plain.sub\n",
		"local.sub": "race = true\nuniverse = local\narguments = $(race)\nexecutable = /bin/true\n" +
			"hold = true\nqueue\n",
		"common.inc":  plain + "RACE = Yes\nmax_retries = 1\nretry_until = 2\n",
		"rows":        "a,1\nb,2\n",
		"noqueue.sub": plain,
		"table.sub": "base = common\ninclude : $(base).inc\narguments = $(letter) $(digit)\n" +
			"queue letter,digit from rows\n",
		"some.sub":    plain + "race = $(choice)\narguments = $(choice)\nqueue choice in (true, false)\n",
		"maybe.sub":   plain + "race = maybe\nqueue\n",
		"comment.sub": "race = true # please\n" + plain + "queue\n",
		"unknown.sub": racing + "race_clusters = epsylon\nqueue\n",
		"each.sub":    racing + "race_clusters = \"delta\", \"epsilon\"\nqueue\n",
		"quoted.sub":  plain + "race = true\r\nrace_clusters = \"delta, epsilon\"\r\narguments = quoted\nqueue\n",
		"late.sub": plain + "race = true\nrace_clusters = '$(peer)'\narguments = $(peer)\nmax_materialize = 1\n" +
			"queue peer in (epsilon)\n",
	} {
		u.write(name, content)
	}
	numbers := regexp.MustCompile(`\d+`)
	for _, arguments := range []string{
		"plain.sub",
		"-terse - <plain.sub",
		"off.sub",
		"broken.sub",
		"missing.sub",
		"command.sub",
		"local.sub",
		"-nonsense plain.sub",
		"-dry-run /dev/null table.sub",
	} {
		const ad = `; echo "status $?"; condor_q -long | sort -u; /usr/bin/condor_rm ada >/dev/null 2>&1; ` +
			`while [ "$(condor_q -af ClusterId)" ]; do sleep 0.1; done`
		shimmed := u.try("condor_submit hold=true " + arguments + ad)
		direct := u.try("PATH=" + folder + ":$PATH condor_submit hold=true " + arguments + ad)
		u.expectEqual("the answer to "+arguments, numbers.ReplaceAllString(shimmed.String(), "N"),
			numbers.ReplaceAllString(direct.String(), "N"))
	}
	for arguments, want := range map[string]string{
		"maybe.sub": "maybe.sub, line 4: race = maybe: race must be true or false\n",
		"comment.sub": "comment.sub, line 1: race = true # please: race must be true or false; " +
			"a comment needs a line of its own\n",
		"plain.sub -a race=perhaps": "the command line: race = perhaps: race must be true or false\n",
		"unknown.sub": `unknown.sub, line 4: race_clusters: there is no cluster "epsylon" in ` +
			u.shared("federation.yaml") + "; did you mean \"epsilon\"?\n",
		"each.sub": `each.sub, line 4: race_clusters = "delta", "epsilon": ` +
			`give only names with commas between, as in race_clusters = delta, epsilon` + "\n",
		"plain.sub race=true '+race_clusters=\"delta\"'": "the command line: race_clusters is a submit command, " +
			"and takes no + or MY. before it\n",
		`plain.sub 'race="true"'`: `the command line: race = "true": ` +
			`race must be true or false, with no quotes` + "\n",
		"local.sub race_clusters=epsilon": "the command line: the job cannot run on epsilon: " +
			"jobs of its universe, and those materialized late on another machine, run only on delta\n",
	} {
		r := u.try("condor_submit " + arguments)
		if r.Status != 1 || strings.TrimPrefix(r.Stderr, "\n") != "jobrace: error: "+want {
			u.Errorf("condor_submit %s: %s; want %q", arguments, r, want)
		}
	}
	for _, command := range []string{
		"JOBRACE=0 condor_submit table.sub",
		"condor_submit table.sub race_clusters=none",
	} {
		u.expect(command+" hold=true >/dev/null 2>&1; condor_q -af JobraceId; /usr/bin/condor_rm ada >/dev/null",
			"undefined\nundefined\n")
		u.awaitEmptyPools("delta")
	}
	u.expect("rm log; condor_q -af ClusterId; jobrace status --json", "[]\n")

	want := map[string]string{}
	for arguments, outputs := range map[string][]string{
		"table.sub":    {"a 1", "b 2"},
		"some.sub":     {"true"},
		"quoted.sub":   {"quoted"},
		"late.sub":     {"epsilon"},
		"- <table.sub": {"a 1", "b 2"},
		"noqueue.sub race=true -append 'arguments = $(Item)' -queue matching ro*s": {"rows"},
		"<(cat off.sub) wanted=true": {"true"},
	} {
		cluster, _, _ := strings.Cut(u.run("condor_submit -terse "+arguments), ".")
		for proc, output := range outputs {
			want[fmt.Sprint(cluster, ".", proc)] = output + "\n"
		}
	}
	u.condorWait(fmt.Sprintf("-num %d log", len(want)), ":")
	for id, output := range want {
		u.expect("cat out."+id, output)
		u.expectRuns(id, "epsilon")
	}
	u.expectAllRanOn("epsilon", len(want))
}

// Field case 17: a site's condor_submit is a script that prints more, and sends jobs to another schedd.
func TestCase17CondorSubmitIsAWrapperForAnotherSchedd(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	for _, site := range []string{"delta", "epsilon"} {
		u.root(site, "install -d -o condor -g condor /var/spool/second")
		u.reconfigurePool(site, `SECOND = $(SCHEDD)
SECOND_ARGS = -local-name second
SECOND.SCHEDD_NAME = second
SECOND.SCHEDD_LOG = $(LOG)/SecondLog
SECOND.SPOOL = /var/spool/second
SECOND.SCHEDD_ADDRESS_FILE = /var/spool/second/address
SECOND.SCHEDD_DAEMON_AD_FILE = /var/spool/second/ad
DAEMON_LIST = $(DAEMON_LIST) SECOND
DC_DAEMON_LIST = + SECOND`)
		u.wrap(site, "condor_submit",
			`echo "Notice 12.0: jobs now go to a central schedd"; exec $real -name second@`+site+` "$@"`)
	}
	for _, site := range []string{"delta", "epsilon"} {
		u.await("the second schedd", func() bool {
			return u.Do("", "on", site, "condor_q -name second@"+site).Status == 0
		})
		u.Cleanup(func() { u.Do("", "on", site, "condor_rm -name second@"+site+" ada") })
	}
	u.admin("busy", "delta")
	u.script(`[ $1 = 0 ] || exec sleep 600; echo done`)
	u.write("job.sub", racing+"should_transfer_files = YES\narguments = $(Process)\noutput = out.$(Process)\nqueue 2\n")
	cluster := regexp.MustCompile(`cluster (\d+)`).FindStringSubmatch(u.run("condor_submit job.sub"))[1]
	u.expectEqual("the output", u.condorWait("log "+cluster+".0", "cat out.0"), "done\n")
	u.awaitRuns(cluster+".1", 1)
	u.run("jobrace cancel " + cluster + ".1")
	for _, site := range []string{"delta", "epsilon"} {
		u.awaitAd(site, "-name second@"+site+" -af ClusterId", "")
	}
	u.expect(ends, "0 value 0\n1 removed\n")
}
