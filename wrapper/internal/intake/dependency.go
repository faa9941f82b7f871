package intake

import (
	"os"
	"time"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// PlainDependency returns the dependency of a job that does not race. It reads no more of standard input.
func (c *Call) PlainDependency() string {
	if c.Request.Job.Components == nil {
		var script []byte
		if len(c.Line.Operands) > 0 && c.Line.Operands[0] != "/dev/stdin" {
			c.Local = true
			script, _ = c.readScript(nil, ".")
		}
		c.Request = sbatch.Resolve(c.Line, script, sbatch.Caller{Env: os.Environ()})
	}
	if c.Request.Has("clusters") {
		return ""
	}
	dependency, _ := c.Request.Job.Components[0].Options.Get("dependency")
	return dependency
}

// TrueDependency returns the option, if one is needed, that makes a dependency on placeholders act on
// what their jobs have really done.
func TrueDependency(st store.Store, text string) []string {
	dependency, changed := sbatch.ParseDependency(text), false
	var ids []string
	for _, term := range dependency.Terms {
		ids = append(ids, term.Job)
	}
	if ids == nil {
		return nil
	}
	for id, in := range st.PeerJobs(ids, time.Time{}) {
		var started, succeeded bool
		if !in.Started.IsZero() {
			dependency, started = dependency.AfterStart(id, max(time.Since(in.Started), 0))
		}
		if in.State == "COMPLETED" {
			dependency, succeeded = dependency.AfterEnd(id)
		}
		changed = changed || started || succeeded
	}
	if !changed {
		return nil
	}
	return []string{"--dependency=" + dependency.String()}
}
