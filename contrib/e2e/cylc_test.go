//go:build testbed

package e2e

import (
	"jobrace/contrib/readme"
	"os"
	"regexp"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

const (
	// cylcSite follows the guide's platform.
	cylcSite = `[install]
    [[symlink dirs]]
        [[[localhost]]]
            share = $HOME/big
            log = $HOME/big
`
	// integrate reads a file that only it names, outside the workflow.
	integrate = "#!/bin/bash\nawk -v step=$(cat ~/constants/step) '{print sum += $1 * step}' \"$1\"\n"
	// cylcResults prints what Cylc has recorded of each job and task, and all that they have written.
	cylcResults = `python3 -c 'import sqlite3
db = sqlite3.connect("log/db")
for query in ("name, submit_num, submit_status, run_status from task_jobs",
        "name, status from task_states", "name, outputs from task_outputs"):
    for row in sorted(db.execute("select " + query)): print(*row)'
find share/ work/ -type d | sort; grep -r '' share/ work/ | sort
grep -E 'CYLC_(JOB_EXIT=|MESSAGE)' log/job/1/{prep,model,post}/0?/job.status
grep -v User@Host log/job/1/{prep,model,post}/0?/job.{out,err}`
)

// runCylc runs testdata/cylc/flow.cylc to its end, and returns its results.
// path comes before each command, and beforeHalfWay is called once Cylc sees the model run.
func (u *user) runCylc(cylc engine, name, path string, beforeHalfWay func()) string {
	signals := u.shared(name)
	u.run("mkdir -m 777 " + signals + "; sed -i '/SIGNALS =/d; /DATA =/a SIGNALS = " + signals + "' flow/flow.cylc")
	u.run(path + cylc.command + " --workflow-name=" + name)
	dir := "cd ~/cylc-run/" + name + "/run1; "
	logs := func(event string) func() bool {
		return func() bool { return u.try(dir+"grep -E '"+event+"' log/scheduler/log").Status == 0 }
	}
	u.Cleanup(func() {
		if u.Failed() {
			u.Log(u.try(dir + "tail -n 70 log/scheduler/log log/job/1/*/0?/job.{status,err}").Stdout)
		}
		u.try(dir + "sed -n 's/^CYLC_WORKFLOW_PID=//p' .service/contact | xargs -r kill -9")
	})
	u.await("the model running", logs(`1/model.*=> running`))
	beforeHalfWay()
	u.run("touch " + signals + "/begun")
	u.await("the task that the custom output starts", logs(`1/stuck.*=> running`))
	u.await("that task's work", func() bool { return u.try("test -e "+signals+"/stuck").Status == 0 })
	u.run(path + "cylc kill " + name + "//1/stuck")
	u.await("the kill", logs(`1/stuck.*=> failed`))
	u.expect(dir+"cat work/1/stuck/seen", "10\n30\n60\n")
	u.run("touch " + signals + "/go-on")
	u.await("the first try", logs(`1/post.*=> waiting`))
	u.await("the workflow's end", logs(`INFO - DONE`))
	u.awaitEmpty()
	results := u.run(dir + cylcResults)
	return regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|Workflow : .*`).ReplaceAllString(results, "")
}

// Only alpha has Cylc. Cylc's own poll comes after 15 minutes, so all that it hears of a peer's task is from jobrace.
func TestACylcWorkflowRunsOnThreeClustersWithItsSoftware(t *testing.T) {
	cylc := guidedEngine(readme.Guide(t, "engines.md#Cylc"))
	u := newUser(t, threeSites)
	u.install(software{kinds: "cylc", commands: `python3 -m venv --without-pip ~/envs/cylc
echo 'PATH=~/envs/cylc/bin:$PATH' >>~/.profile
mkdir -p flow/bin ~/constants ~/.cylc/flow; echo 10 >~/constants/step; echo private >~/diary`})
	u.newHome("beta", "cylc")
	u.newHome("gamma", "cylc")
	flow, err := os.ReadFile("testdata/cylc/flow.cylc")
	if err != nil {
		t.Fatal(err)
	}
	u.write("flow/flow.cylc", string(flow))
	u.write("flow/bin/integrate", integrate)
	u.write("../.cylc/flow/global.cylc", cylc.settings+cylcSite)
	u.run("chmod +x flow/bin/integrate")

	atHome := u.runCylc(cylc, "unraced", "PATH=${PATH#*:}; ", func() {})
	u.expectMatch(atHome, `^share/data/report:100$`, `^share/data/report:1000$`, `^share/data/report:ocean of 2$`,
		`^share/data/report:try 2$`, `^work/1/stuck/seen:60$`, `^stuck failed$`, `^post 1 0 1$`, `^post succeeded$`)

	u.root("alpha", "scontrol update PartitionName=main State=DOWN")
	u.admin("busy", "gamma")
	raced := u.runCylc(cylc, "raced", "", func() {
		u.admin("busy", "beta")
		u.admin("free", "gamma")
	})
	if difference := gocmp.Diff(atHome, raced); difference != "" {
		t.Errorf("the race changed the result (-unraced +raced):\n%s", difference)
	}
	const places = "1/prep/01 alpha\n1/model/01 beta\n1/stuck/01 gamma\n1/post/01 gamma\n1/post/02 gamma\n"
	if got := u.sharedFile("raced/ledger"); got != places {
		t.Errorf("the jobs ran as\n%swant\n%s", got, places)
	}
	for _, peer := range []string{"beta", "gamma"} {
		const private = `find ~ -path '*/.service/*' -type f -printf '%f\n' -o -path '*/log/db*' -print ` +
			`-o -path '*/log/scheduler/*' -print -o -name diary -print`
		if got := u.on(peer, private); got != "job.sh\n" {
			t.Errorf("of what Cylc and the user keep to themselves, %s has:\n%s", peer, got)
		}
	}
	// On a peer that is taken to share the logs with home, the status file would be a plain one.
	if got := u.on("beta", "find ~ -name job.status -printf '%y\\n'"); got != "l\n" {
		t.Errorf("beta's status files are of the kinds %q, want one link", got)
	}
	u.expect("find ~/cylc-run ~/big -name '*.jobrace-*'", "")
	cylc.followRest(u)
}
