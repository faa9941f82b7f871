package agent

import (
	"context"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/outputfile"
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
		if _, file := outputfile.Newest(output, r.record.Job.ID); file != nil && file.ModTime().After(seen) {
			t.site.Poller.Prompt()
			seen, pause, quiet = file.ModTime(), max(pause, quiet), min(2*quiet, r.cluster(t.effect.Lane).Poll)
		}
		if !site.Sleep(ctx, pause) {
			return
		}
	}
}
