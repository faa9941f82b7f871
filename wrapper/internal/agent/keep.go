package agent

import "jobrace/wrapper/internal/stage"

// keep saves what `jobrace retry` needs. A task is submitted again by way of its array.
func (r *runner) keep() {
	whole, err := r.files.WholeJob(r.record())
	if err != nil || r.files.IsTask() {
		return
	}
	if err := r.files.Keep(stage.WithoutSecrets(whole)); err != nil {
		r.log.Warn("cannot keep the job for a retry", "error", err)
	}
}
