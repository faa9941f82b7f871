package agent

import (
	"time"

	"jobrace/shared/job"
	"jobrace/shared/pause"
)

// watchOutput takes a change to home's output file as a sign that the job has started, which spares
// the scheduler frequent polls. A file that other jobs keep writing prompts ever more rarely.
func (op *errand) watchOutput(urgent bool) (stop func()) {
	r := op.runner
	j := r.latest().Job
	output := j.Stdout
	if output == job.DevNull {
		output = j.Stderr
	}
	if output == "" || output == job.DevNull {
		return func() {}
	}
	// A file server's clock may lag this machine's.
	seen := r.record().SubmittedAt.Add(-2 * time.Second)
	quiet := pause.Backoff{First: firstRetry, Longest: op.cluster().Poll}
	var quietUntil time.Time
	poller := op.site.Poller
	return r.agent.files.Watch(output, r.record().Job.ID, urgent, func(written time.Time) bool {
		if !written.After(seen) {
			return true
		}
		if time.Now().Before(quietUntil) {
			return false
		}
		poller.Prompt()
		seen, quietUntil = written, time.Now().Add(quiet.Next())
		return true
	})
}
