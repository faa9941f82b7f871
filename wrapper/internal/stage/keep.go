package stage

import (
	"fmt"
	"path/filepath"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/secret"
	"jobrace/wrapper/internal/store"
)

// WithoutSecrets returns what may be kept of a job after its end.
func WithoutSecrets(whole job.Job) store.Kept {
	env, withheld := environ.WithoutSecrets(whole.Env)
	if secret.InCode(string(whole.Script)) {
		whole.Script = nil
	}
	return store.NewKept(whole.Script, env, withheld)
}

// KeepFailure saves the output of a run that has failed, which its retry at home will overwrite, and tells the user.
func (c *Cluster) KeepFailure(run Run) {
	notice := "it failed on " + c.Name + ", and is run again at home"
	for _, output := range run.Place.Outputs(run.Job, run.Attempt) {
		file := output.Home.Expand(run.Job.ID, run.Signals.Node)
		if err := c.all.mirrors.KeepCopy(file, c.label(run)); err != nil {
			fmt.Fprintf(c.all.log, "job %s: %v\n", run.Job.ID, err)
		}
	}
	if kept := filepath.Join(c.all.mirrors.Replaced, c.label(run)); exists(kept) {
		notice += "; that output is kept below " + kept
	}
	_, _ = c.all.store.AddNotices(store.NoticeName(run.Job.ID, run.Attempt)+"-retry", []string{notice})
}
