package stage

import (
	"context"
	_ "embed" // for afterfetch.bash
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/wrapper/internal/store"
)

//go:embed afterfetch.bash
var afterFetchScript string

const afterFetchPatience = 10 * time.Minute

// AfterFetch runs the cluster's `after_fetch` for a run whose files are home, and returns what the user should know.
// It is safe to repeat: the hook outlives its agent, and a later call waits for the same one. Only ctx makes it fail.
func (c *Cluster) AfterFetch(ctx context.Context, record store.Record, run Run, outcome job.Outcome) (string, error) {
	config, _ := record.Federation.Cluster(c.Name)
	if config.AfterFetch == "" {
		return "", nil
	}
	files := c.all.store.RaceOf(record)
	whole, _ := files.WholeJob(record)
	exitCode := ""
	if outcome.ExitCode != nil {
		exitCode = strconv.Itoa(*outcome.ExitCode)
	}
	hook := homeHook{
		lines: config.AfterFetch, notes: files.HookFolder(), dir: run.Job.Dir, patience: afterFetchPatience,
		env: slices.Concat(forThisMachine(record, whole.Env), []string{
			"JOBRACE_ID=" + run.Job.ID, "JOBRACE_CLUSTER=" + c.Name,
			"JOBRACE_STATE=" + string(outcome.State), "JOBRACE_EXIT_CODE=" + exitCode,
		}),
	}
	if peer, err := c.peer(ctx, run.Place, false); err == nil {
		hook.dir = c.presentName(peer, run, hook.dir)
	}
	// The hooks of one folder take turns, unless that would hold up a job for longer than its own may.
	waiting, stop := context.WithTimeout(ctx, hook.patience)
	defer stop()
	if release, err := c.all.awaitTurn(waiting, "after fetch "+hook.dir); err == nil {
		defer release()
	}
	failure := hook.run(ctx)
	if failure == "" || ctx.Err() != nil {
		return "", ctx.Err()
	}
	first, _, _ := strings.Cut(hook.lines, "\n")
	remark := fmt.Sprintf("`after_fetch` (%s) %s", first, failure)
	_, _ = c.all.store.AddNotices(store.NoticeName(run.Job.ID, run.Attempt)+"-hook", []string{remark})
	return remark, nil
}

// A homeHook is shell lines that run once on this machine. The folder notes shows that they have begun.
type homeHook struct {
	lines, dir, notes string
	env               []string
	patience          time.Duration
}

// run returns how the hook has failed, if it has. That means nothing once ctx has ended.
func (h homeHook) run(ctx context.Context) string {
	if h.dir == "" {
		return "was not run, since the job's folder has gone"
	}
	if !exists(h.notes) && ctx.Err() == nil {
		cmd := exec.Command("bash", "-c", afterFetchScript, "after_fetch", h.notes, h.lines,
			fmt.Sprint(h.patience.Seconds()))
		cmd.Dir, cmd.Env, cmd.SysProcAttr = h.dir, h.env, &syscall.SysProcAttr{Setsid: true}
		if err := cmd.Start(); err != nil {
			return "could not start: " + err.Error()
		}
		go func() { _ = cmd.Wait() }()
	}
	const grace = 15 * time.Second
	began := time.Now()
	if info, err := os.Stat(h.notes); err == nil {
		began = info.ModTime()
	}
	for pauses := (pause.Backoff{First: 20 * time.Millisecond, Longest: time.Second}); ; {
		switch status, err := os.Readlink(filepath.Join(h.notes, "status")); {
		case status == "0":
			return ""
		case status == "late":
			return fmt.Sprintf("was stopped after %s%s", h.patience, h.output())
		case err == nil:
			return "failed with exit status " + status + h.output()
		case time.Since(began) > h.patience+grace || !pauses.Wait(ctx):
			return "was cut off, and is not run again" + h.output()
		}
	}
}

// output returns the end of what the hook has printed, after a colon.
func (h homeHook) output() string {
	const most = 2000
	log, err := os.Open(filepath.Join(h.notes, "log"))
	if err != nil {
		return ""
	}
	defer log.Close()
	// A shorter log is read from its start.
	_, _ = log.Seek(-most, io.SeekEnd)
	text, _ := io.ReadAll(io.LimitReader(log, most))
	if strings.TrimSpace(string(text)) == "" {
		return ""
	}
	return ": " + remote.Result{Stderr: text}.Complaint()
}
