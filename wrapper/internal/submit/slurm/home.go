package slurm

import (
	"os"
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// HomeOptions returns what home's job gets besides the user's options: parking for each component, and for the first
// a dependency in place of its own.
func (f *Frontend) HomeOptions() (parking, dependency job.Options) {
	dependency = trueDependency(f.Store, f.Request)
	if !f.Prepared.Rules.HomeOut {
		return nil, dependency
	}
	parking = job.Options{{Name: "begin", Value: sbatch.ParkingTime}}
	// A hold is the second lock, unless the user's own hold or a dependency is, or the user's --delay-boot would
	// replace its mark. The agent then adds it in time.
	hasOwn := slices.ContainsFunc([]string{"hold", "dependency", "delay-boot"}, f.Request.Has)
	if f.Entry.Scheduler == job.Slurm && !hasOwn {
		mark := job.Option{Name: "delay-boot", Value: sbatch.OwnHold.String()}
		parking = append(parking, job.Option{Name: "hold", Bare: true}, mark)
	}
	return parking, dependency
}

// homeWords returns the arguments for the real sbatch. Home's configured options come before line's,
// so they beat the script's and yield to the user's own.
func (f *Frontend) homeWords(line sbatch.CommandLine) []string {
	parking, dependency := f.HomeOptions()
	return line.WordsWith(slices.Concat(f.Entry.OptionSets()[0], wordsOf(parking)), wordsOf(dependency))
}

// bypassWords is homeWords for a job that does not race. It reads no more of standard input.
func (f *Frontend) bypassWords(st store.Store) []string {
	if f.Request.Job.Components == nil {
		var script []byte
		if len(f.Line.Operands) > 0 && f.Line.Operands[0] != "/dev/stdin" {
			f.Local = true
			script, _ = f.readScript(nil, ".")
		}
		f.Request = sbatch.Resolve(f.Line, script, sbatch.Caller{Env: os.Environ()})
	}
	return f.Line.WordsWith(nil, wordsOf(trueDependency(st, f.Request)))
}

func wordsOf(options job.Options) (words []string) {
	for _, option := range options {
		words = append(words, sbatch.Word(option))
	}
	return words
}

// trueDependency returns the option, if one is needed, that makes a dependency on placeholders act on
// what their jobs have really done.
func trueDependency(st store.Store, request sbatch.Request) job.Options {
	text, _ := request.Job.Components[0].Options.Get("dependency")
	dependency, changed := sbatch.ParseDependency(text), false
	var ids []string
	for _, term := range dependency.Terms {
		ids = append(ids, term.Job)
	}
	if ids == nil || request.Has("clusters") {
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
	return job.Options{{Name: "dependency", Value: dependency.String()}}
}
