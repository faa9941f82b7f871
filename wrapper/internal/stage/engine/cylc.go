package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// This file holds all that is known of Cylc 8. Its scheduler submits a task from ~, and hears from it over the network
// or by polling its status file. A task on a peer only writes that file, and jobrace passes the lines on.

var (
	cylcWorkflow = lazily(`(?m)^export CYLC_WORKFLOW_ID="([^"$\\` + "`" + `]+)"$`)
	cylcJob      = lazily(`(?m)^ +export CYLC_TASK_JOB="([^"$/\\` + "`" + `]+/[^"$/\\` + "`" + `]+/\d+)"$`)
	cylcWorkDir  = lazily(`(?m)^ +CYLC_TASK_WORK_DIR_BASE='(.*)'$`)
	cylcMethod   = lazily(`(?m)^( +export CYLC_TASK_COMMS_METHOD=)\w+$`)
	// cylcPrelude is what a task does after its login to find its version of cylc.
	cylcPrelude = lazily(`(?ms)^CYLC_FAIL_SIGNALS=.*?^export CYLC_WORKFLOW_ID=.*?\n`)
	cylcLogin   = lazily(`(?ms)^if \[\[ \$1 == 'noreinvoke' \]\]; then$.*?^fi\n`)
)

const cylcEpilogue = "\nCYLC_RUN_DIR=\"${CYLC_RUN_DIR:-$HOME/cylc-run}\"\n"

// A Task is a job that its engine follows through a status file. Its paths are home's.
type Task struct {
	Engine string
	// Project is the folder that it works in, whichever it was submitted from. Logs holds those of all tasks.
	Project, Logs string
	// Status is the file to which it adds a line for each event.
	Status string
	// Poll holds the lines by which a login shell at home makes the engine read that file.
	Poll string

	script        []byte
	workflow, job string
}

// TaskOf returns nil for any other job. j has its script and all of its variables.
func TaskOf(j job.Job) *Task {
	if !bytes.Contains(j.Script, []byte(cylcEpilogue)) {
		return nil
	}
	workflow, name := cylcWorkflow().FindSubmatch(j.Script), cylcJob().FindSubmatch(j.Script)
	prelude := cylcPrelude().Find(j.Script)
	if workflow == nil || name == nil || prelude == nil || !cylcMethod().Match(j.Script) ||
		bytes.Count(j.Script, []byte("CYLC_RUN_DIR=")) > 1 {
		return nil
	}
	env := job.Variables(j.Env...)
	t := &Task{Engine: "Cylc", script: j.Script, workflow: string(workflow[1]), job: string(name[1])}
	t.Project = path.Join(cmp.Or(env["CYLC_RUN_DIR"], cmp.Or(env["HOME"], j.SubmitDir)+"/cylc-run"), t.workflow)
	t.Logs = t.Project + "/log"
	t.Status = path.Join(t.Logs, "job", t.job, "job.status")
	t.Poll = string(prelude) + shell.Join("cylc", "poll", "--", t.workflow+"//"+path.Dir(t.job))
	return t
}

// OnPeer returns the script for a peer, where it sends no messages. afterLogin is run once it has logged in anew.
func (t *Task) OnPeer(afterLogin string) []byte {
	script := cylcMethod().ReplaceAll(t.script, []byte("${1}poll"))
	at := cylcPrelude().FindIndex(script)[0]
	return slices.Concat(script[:at], []byte(afterLogin+"\n"), script[at:])
}

// AsRun returns a job for reading, in which plain lines stand for what an engine's own code does around the user's.
// Any other job is returned as it is.
func AsRun(j job.Job) job.Job {
	t := TaskOf(j)
	if t == nil {
		if script := profileOf(j).asRun; script != "" {
			j.Script = []byte(script)
		}
		return j
	}
	point, name := path.Split(path.Dir(t.job))
	point, logs := path.Clean(point), path.Dir(t.Status)
	work := point + "/" + name
	if base := cylcWorkDir().FindSubmatch(j.Script); base != nil {
		work = string(base[1])
	}
	given := []string{
		"CYLC_RUN_DIR=" + strings.TrimSuffix(t.Project, "/"+t.workflow),
		"CYLC_TASK_CYCLE_POINT=" + point, "CYLC_TASK_NAME=" + name, "CYLC_TASK_ID=" + point + "/" + name,
		"CYLC_TASK_SHARE_CYCLE_DIR=" + t.Project + "/share/cycle/" + point,
		"CYLC_TASK_WORK_DIR=" + path.Join(t.Project, "work", work),
	}
	for _, prefix := range []string{"CYLC_WORKFLOW_", "CYLC_SUITE_"} {
		given = append(given, prefix+"RUN_DIR="+t.Project, prefix+"SHARE_DIR="+t.Project+"/share",
			prefix+"WORK_DIR="+t.Project+"/work")
	}
	body, _, _ := strings.Cut(string(cylcLogin().ReplaceAll(j.Script, nil)), cylcEpilogue)
	var lines []string
	for _, pair := range given {
		// A folder whose variable is never used would be taken for one that some program needs whole.
		name, value, _ := strings.Cut(pair, "=")
		lines = append(lines, fmt.Sprintf(`export %s=%s; true "$%[1]s"`, name, shell.Quote(value)))
	}
	// The root of its logs' names is also its script's name, which must not be spelt out, or that would be read too.
	lines = append(lines, "export CYLC_TASK_LOG_DIR="+shell.Quote(logs),
		`export CYLC_TASK_LOG_ROOT=$CYLC_TASK_LOG_DIR/job; true "$CYLC_TASK_LOG_ROOT"`, body)
	call := func(functions string) {
		for function := range strings.FieldsSeq(functions) {
			if function = "cylc__job__inst__" + function; strings.Contains(body, "\n"+function+"() {") {
				lines = append(lines, function)
			}
		}
	}
	call("cylc_env init_script")
	lines = append(lines, "cylc message started",
		fmt.Sprintf(`export PATH=%[1]s/share/bin:%[1]s/bin:$PATH`, shell.Quote(t.Project)),
		fmt.Sprintf(`export PYTHONPATH=%[1]s/share/lib/python:%[1]s/lib/python:$PYTHONPATH`, shell.Quote(t.Project)),
		fmt.Sprintf(`CYLC_TASK_WORK_DIR=%s/work/"%s"`, shell.Quote(t.Project), work),
		`mkdir -p "$CYLC_TASK_LOG_DIR" "$CYLC_TASK_WORK_DIR"`, `cd "$CYLC_TASK_WORK_DIR"`)
	call("env_script user_env pre_script script post_script err_script exit_script")
	search := t.Project + "/share/bin:" + t.Project + "/bin"
	if own := job.Variables(j.Env...)["PATH"]; own != "" {
		given = append(given, "PATH="+search+":"+own)
	}
	j.Env = slices.DeleteFunc(slices.Concat(j.Env, given), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return cylcPrivate().MatchString(name)
	})
	j.Script, j.Dir = []byte(strings.Join(lines, "\n")+"\n"), t.Project
	return j
}

var (
	// cylcCommand matches the commands that reach a scheduler or read its database, in a shell or in a list of words.
	cylcCommand = lazily(`\bcylc['", ]+(broadcast|bcast|cat-log|clean|dump|ext-trigger|get-workflow-\w+|` +
		`hold|install|kill|pause|ping|play|poll|reinstall|release|reload|remove|scan|set|show|stop|trigger|vip|vr|` +
		`workflow-state|suite-state)($|['"\s])`)
	cylcPrivate = lazily(`CYLC_(WORKFLOW|SUITE)_(HOST|OWNER|LOG_DIR)|cylc__job__poll_grep_workflow_log|` +
		`/\.service\b|/log/db\b|(LOG_ROOT\}?"?|/job)\.status\b|\brose['", ]+(task-run|task-env)\b`)
)

// Tie says why the task can work only at home, given all of its code without comments.
func (t *Task) Tie(code string) string {
	if command := cylcCommand().FindStringSubmatch(code); command != nil {
		return "the Cylc task runs cylc " + command[1] + ", which needs its scheduler"
	}
	if name := cylcPrivate().FindString(code); name != "" {
		return "the Cylc task uses " + name + ", which needs files that only its scheduler has"
	}
	return ""
}

var cylcOwn = lazily(`^(.*)/(?:\.service/([^/]+)|log/db(?:-\w+)?|log/job/[^/]+/[^/]+/\d+/job\.status)$`)

// IsOwn reports whether a name at home is one that an engine keeps for itself, and that no mirror may copy either way:
// Cylc's keys, contact file and databases, and its status files.
func IsOwn(name string) bool {
	if !strings.Contains(name, "/.service/") && !strings.Contains(name, "/log/db") &&
		!strings.HasSuffix(name, "/job.status") {
		return false
	}
	match := cylcOwn().FindStringSubmatch(name)
	if match == nil || match[2] == "etc" {
		return false
	}
	// The log folder may lie on another disk than the rest.
	return slices.ContainsFunc([]string{"/.service/db", "/.service/contact", "/.service/etc/job.sh", "/log/scheduler"},
		func(mark string) bool { _, err := os.Lstat(match[1] + mark); return err == nil })
}

// News is the lines of a task's status file on a peer that home's lacks, by when the engine may see them.
type News struct {
	// Start may be told at once, Outputs when the files written so far are home, and End when all are.
	Start, Outputs, End []string
}

// News takes both status files. It passes over a line that is not whole, or not one that a task writes.
func (t *Task) News(ours, theirs string) (news News) {
	had := map[string]int{}
	for line := range strings.Lines(ours) {
		had[line]++
	}
	for line := range strings.Lines(theirs) {
		if had[line]--; had[line] >= 0 || !strings.HasSuffix(line, "\n") {
			continue
		}
		switch key, _, _ := strings.Cut(line, "="); key {
		case "CYLC_JOB_PID", "CYLC_JOB_INIT_TIME":
			news.Start = append(news.Start, line)
		case "CYLC_MESSAGE":
			news.Outputs = append(news.Outputs, line)
		case "CYLC_JOB_EXIT", "CYLC_JOB_EXIT_TIME":
			news.End = append(news.End, line)
		}
	}
	return news
}

var cylcSettled = lazily(`(?m)^(CYLC_JOB_EXIT=(SUCCEEDED|ERR|EXIT)$|CYLC_JOB_RUNNER_EXIT_POLLED=)`)

// LastLine returns what the status file of a task that has ended still lacks, if anything. Cylc believes in a death by
// a signal only once the job has left the queue, which its placeholder has yet to do.
func (t *Task) LastLine(status, now string) string {
	if cylcSettled().MatchString(status) {
		return ""
	}
	return "CYLC_JOB_RUNNER_EXIT_POLLED=" + now + "\n"
}
