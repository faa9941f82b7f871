package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/job"
)

// cylcTask has the lines of a job script that the profile goes by.
func cylcTask(body string) job.Job {
	script := `#!/bin/bash -l
CYLC_FAIL_SIGNALS='EXIT ERR TERM XCPU'
export CYLC_WORKFLOW_ID="sea/run2"
cylc__job__inst__cylc_env() {
    export CYLC_TASK_COMMS_METHOD=zmq
    export CYLC_TASK_JOB="2030/tide/02"
}
cylc__job__inst__script() {
` + body + "\n}\n" + cylcEpilogue + "cylc__job__main\n"
	return job.Job{Dir: "/home/ada", SubmitDir: "/home/ada", Script: []byte(script)}
}

func TestACylcTaskIsKnownByItsScript(t *testing.T) {
	j := cylcTask("true")
	task := TaskOf(j)
	if task == nil || task.Status != "/home/ada/cylc-run/sea/run2/log/job/2030/tide/02/job.status" ||
		!strings.HasSuffix(task.Poll, "\ncylc poll -- sea/run2//2030/tide") {
		t.Fatalf("the task is %+v", task)
	}
	if script := string(task.OnPeer(":")); strings.Contains(script, "zmq") {
		t.Errorf("on a peer it would send messages:\n%s", script)
	}
	if why := Recognise(j).StaysHome; why != "" {
		t.Errorf("it stays home: %s", why)
	}
	for body, want := range map[string]string{
		"CYLC_RUN_DIR=/elsewhere": "not laid out",
		"jupyter lab":             "Jupyter",
	} {
		if why := Recognise(cylcTask(body)).StaysHome; !strings.Contains(why, want) {
			t.Errorf("for %q the reason is %q, want %q", body, why, want)
		}
	}
}

func TestCylcTasksThatNeedTheirScheduler(t *testing.T) {
	for body, want := range map[string]string{
		`cylc broadcast "$CYLC_WORKFLOW_ID" -s '[environment]A=1'`: "cylc broadcast",
		`subprocess.run(["cylc", "trigger", name])`:                "cylc trigger",
		`sqlite3 "$CYLC_WORKFLOW_RUN_DIR/log/db"`:                  "/log/db",
		`grep ID "$CYLC_TASK_LOG_ROOT.status"`:                     ".status",
		`ssh "$CYLC_WORKFLOW_HOST" true`:                           "CYLC_WORKFLOW_HOST",
		"rose task-run":                                            "rose task-run",

		"cylc message -- 'set up'; cylc cycle-point --offset=P1D; echo cylc settings": "",
	} {
		j := cylcTask(body)
		if got := TaskOf(j).Tie(string(AsRun(j).Script)); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("for %q the reason is %q, want %q", body, got, want)
		}
	}
}

func TestTheFilesThatCylcKeepsForItself(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{"run/.service/etc/job.sh", "disk/log/scheduler"} {
		if err := os.MkdirAll(filepath.Join(top, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]bool{
		"run/.service/server.key_secret": true, "run/.service/client_public_keys": true, "run/.service/db": true,
		"run/log/db": true, "disk/log/db-journal": true, "disk/log/job/1/a/01/job.status": true,
		"run/.service": false, "run/.service/etc": false, "run/.service/etc/job.sh": false,
		"run/share/db": false, "run/log/job/1/a/01/job.out": false, "run/work/1/a/job.status": false,
		"other/log/db": false, "other/.service/unit": false,
	} {
		if got := IsOwn(filepath.Join(top, name)); got != want {
			t.Errorf("%s is Cylc's own: %t", name, got)
		}
	}
}

func TestEachLineOfAStatusFileIsPassedOnOnce(t *testing.T) {
	const start, message, end = "CYLC_JOB_INIT_TIME=t\n", "CYLC_MESSAGE=t|INFO|step\n", "CYLC_JOB_EXIT=TERM\n"
	task := TaskOf(cylcTask("true"))
	ours := "CYLC_JOB_ID=7\n" + start + message
	theirs := start + message + "CYLC_JOB_ID=50000\n" + message + end + "CYLC_JOB_EXIT_TIME=20"
	news := task.News(ours, theirs)
	if difference := cmp.Diff(News{Outputs: []string{message}, End: []string{end}}, news); difference != "" {
		t.Error(difference)
	}
	ours += strings.Join(slices.Concat(news.Outputs, news.End), "")
	if difference := cmp.Diff(News{}, task.News(ours, theirs)); difference != "" {
		t.Error(difference)
	}
	const left = "CYLC_JOB_RUNNER_EXIT_POLLED=now\n"
	for status, want := range map[string]string{
		start: left, ours: left, ours + left: "", "CYLC_JOB_EXIT=ERR\n": "", "CYLC_JOB_EXIT=SUCCEEDED\n": "",
	} {
		if got := task.LastLine(status, "now"); got != want {
			t.Errorf("after %q comes %q, want %q", status, got, want)
		}
	}
}
