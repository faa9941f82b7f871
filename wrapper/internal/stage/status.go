package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/scheduler"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// This file is for the tasks that an engine follows through a status file. On a peer that file is a link into the
// attempt's folder, so no mirror brings it early and no other run's lines are in it.

const (
	taskStatus = "task-status"
	// largestStatus bounds what is read of a status file, and pollPatience the command that prompts the engine.
	largestStatus = 16 << 20
	pollPatience  = time.Minute
)

// hasOwnCopy reports whether the job's version of a file is another than home's.
func hasOwnCopy(place placement.Placement, name string) bool {
	name = physicalStart(name)
	return slices.ContainsFunc(place.Folders, func(f placement.Folder) bool {
		// A folder in a mirror may only be a link to one that is shared.
		rest, inside := placement.Inside(f.Home, name)
		return inside && !f.Shared && !f.Borrowed && f.Scope.Sends(rest)
	})
}

// checkTask refuses a task that needs more of its engine than the status file, or whose end could not be held back.
func (p Plan) checkTask() error {
	task := engine.TaskOf(p.wholeJob())
	switch {
	case task == nil:
		return nil
	case scheduler.Named(p.Scheduler).CarriesFolders:
		return refusal("a %s task's status file cannot be followed on a pool's nodes", task.Engine)
	case p.copiesAny() && !hasOwnCopy(p.Place, task.Status):
		return refusal("it shares %s with home but not all of the task's folders, so %s would hear of the task's end "+
			"before its files are home", p.withTilde(task.Logs), task.Engine)
	}
	if tie := task.Tie(codeOf(p.wholeJob())); tie != "" {
		return refusal("%s", tie)
	}
	return nil
}

// asTask returns the job for the cluster, and the lines that must run before it.
func (e Entry) asTask(place placement.Placement, attempt string) (j job.Job, setup string) {
	j, task := e.job, engine.TaskOf(e.wholeJob())
	if task == nil || e.asHome {
		return j, ""
	}
	// The task logs in anew, which may reset PATH. At home that login brings the software that has been carried.
	var carried string
	for _, folder := range filepath.SplitList(environ.Parse(e.homeLogin)["PATH"]) {
		if slices.ContainsFunc(place.Software, func(c placement.Carried) bool { return holds(c.Home, folder) }) {
			carried += shell.Quote(folder) + ":"
		}
	}
	j.Script = task.OnPeer("export PATH=" + carried + "$PATH${JOBRACE_PATH:+:$JOBRACE_PATH}; unset JOBRACE_PATH")
	setup = "\nexport JOBRACE_PATH=$PATH"
	if hasOwnCopy(place, task.Status) {
		there, _ := place.Map(task.Status)
		status := path.Join(attempt, taskStatus)
		setup += fmt.Sprintf("\n: >>%s && %s && %s || exit", shell.Quote(status),
			shell.Join("mkdir", "-p", "--", path.Dir(there)), shell.Join("ln", "-sfT", "--", status, there))
	}
	return j, setup
}

// A relay passes on the status of one run.
type relay struct {
	*Cluster
	*engine.Task
	run Run
	// there is the status file that the job writes, and env the variables that it was submitted with.
	there string
	env   []string
}

func (c *Cluster) relayOf(record store.Record, run Run) *relay {
	whole, _ := c.all.store.RaceOf(record).WholeJob(record)
	task := engine.TaskOf(whole)
	if task == nil || c.Name == record.Home.Cluster {
		return nil
	}
	r := &relay{Cluster: c, Task: task, run: run, there: path.Join(run.Attempt, taskStatus)}
	r.env = forThisMachine(record, whole.Env)
	if !hasOwnCopy(run.Place, task.Status) {
		r.there, _ = run.Place.Map(task.Status)
	}
	return r
}

// RelayStatus tells a task's engine of its start, and of each output once the files written before it are home, until
// ctx ends. It returns at once for any other job, and tells warn of the first failure of a series.
func (c *Cluster) RelayStatus(ctx context.Context, record store.Record, run Run, warn func(error)) {
	r := c.relayOf(record, run)
	for seen, failing := "", false; r != nil && ctx.Err() == nil; {
		versions, err := c.outputs.Call(ctx, r.there)
		if err == nil && versions[r.there] != seen {
			if err = r.passOn(ctx, warn); err == nil {
				seen = versions[r.there]
			}
		}
		if err != nil && !failing && ctx.Err() == nil {
			warn(err)
		}
		if failing = err != nil; failing {
			pause.For(ctx, outputRetry)
		}
	}
}

func (r *relay) passOn(ctx context.Context, warn func(error)) error {
	theirs, err := r.read(ctx)
	if err != nil {
		return err
	}
	var news engine.News
	added, err := r.add(func(ours string) []string { news = r.News(ours, theirs); return news.Start })
	// The outputs of a task that is ending come with its fetch.
	if err == nil && news.Outputs != nil && news.End == nil {
		var left []string
		if left, err = r.HandOver(ctx, r.run); err == nil && left != nil {
			err = fmt.Errorf("%s hears of the task's outputs once %s can come home", r.Engine, left[0])
		}
		if err == nil {
			added = true
			_, err = r.add(func(ours string) []string { return r.News(ours, theirs).Outputs })
		}
	}
	if added || !hasOwnCopy(r.run.Place, r.Status) {
		if err := r.prompt(ctx); err != nil && ctx.Err() == nil {
			warn(err)
		}
	}
	return err
}

// RelayEnd tells a task's engine all that is left to tell, once the files are home. It is safe to repeat.
// An engine that cannot be prompted finds the lines at its own next poll, so that is only given to warn.
func (c *Cluster) RelayEnd(ctx context.Context, record store.Record, run Run, warn func(error)) error {
	r := c.relayOf(record, run)
	if r == nil {
		return nil
	}
	theirs, err := r.read(ctx)
	if err != nil {
		return err
	}
	_, err = r.add(func(ours string) []string {
		news := r.News(ours, theirs)
		last := r.LastLine(ours+"\n"+theirs, time.Now().Format(time.RFC3339))
		return slices.Concat(news.Start, news.Outputs, news.End, []string{last})
	})
	if err != nil {
		return err
	}
	if err := r.prompt(ctx); err != nil && ctx.Err() == nil {
		warn(err)
	}
	return ctx.Err()
}

// read returns the job's status file, with home's paths.
func (r *relay) read(ctx context.Context) (string, error) {
	script := fmt.Sprintf("[ ! -f %[1]s ] || tail -c %[2]d -- %[1]s", shell.Quote(r.there), largestStatus)
	text, err := remote.Output(ctx, r.Site, remote.Command{Script: script})
	if !hasOwnCopy(r.run.Place, r.Status) {
		return string(text), err
	}
	return r.run.Place.Homeward()(string(text)), err
}

// add appends to home's status file the lines that choose picks, given its text. A file that has gone stays so.
func (r *relay) add(choose func(ours string) []string) (added bool, err error) {
	defer r.all.takeTurn("status " + r.Status)()
	ours, err := os.ReadFile(r.Status)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	text := strings.Join(choose(string(ours)), "")
	if err != nil || text == "" {
		return false, err
	}
	file, err := os.OpenFile(r.Status, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return false, err
	}
	_, err = file.WriteString(text)
	return true, errors.Join(err, file.Close())
}

// prompt finds the engine's command as the task would have at home.
func (r *relay) prompt(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, pollPatience)
	defer stop()
	env, err := r.all.startedWith(ctx, r.env)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "bash", "-lc", "PATH=$PATH:$1\n"+r.Poll, "bash", environ.Parse(env)["PATH"])
	var said bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = "/", env, &said, time.Second
	if err := cmd.Run(); err != nil {
		complaint := remote.Result{Stderr: said.Bytes()}.Complaint()
		return fmt.Errorf("%s could not be asked to poll the task: %w: %s", r.Engine, err, complaint)
	}
	return nil
}
