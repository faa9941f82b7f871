package agent

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/site"
)

const (
	urgentWatch = 100 * time.Millisecond
	// Races with no sibling to cancel share a budget of one look each idleWatchCost.
	idleWatch     = time.Second
	idleWatchCost = 20 * time.Millisecond
)

// watchOutput takes a change to home's output file as a sign that the job has started, which spares
// the scheduler frequent polls. A file that other jobs keep writing prompts ever more rarely.
func (t *task) watchOutput(ctx context.Context) {
	r := t.runner
	output := r.record.Job.Stdout
	if output == job.DevNull {
		output = r.record.Job.Stderr
	}
	if output == "" || output == job.DevNull {
		return
	}
	r.agent.outputWatches.Add(1)
	defer r.agent.outputWatches.Add(-1)
	// A file server's clock may lag this machine's.
	seen := r.record.SubmittedAt.Add(-2 * time.Second)
	for quiet := firstRetry; ; {
		pause := urgentWatch
		if t.effect.N == 0 {
			pause = max(idleWatch, time.Duration(r.agent.outputWatches.Load())*idleWatchCost)
		}
		if written := lastWritten(output, r.record.Job.ID); written.After(seen) {
			t.site.Poller.Prompt()
			seen, pause, quiet = written, max(pause, quiet), min(2*quiet, r.cluster(t.effect.Lane).Poll)
		}
		if !site.Sleep(ctx, pause) {
			return
		}
	}
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

func lastWritten(output job.Pattern, id string) (latest time.Time) {
	names := []string{output.Expand(id, "")}
	if names[0] != output.Expand(id, "node") {
		names, _ = filepath.Glob(job.Pattern(globEscaper.Replace(string(output))).Expand(id, "*"))
	} else if folder, err := os.Open(filepath.Dir(names[0])); err == nil {
		// Opening the folder makes an NFS client forget that the name was missing.
		folder.Close()
	}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest
}
