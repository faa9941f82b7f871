package slurm

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/forward"
)

// HomeOptions returns what home's job gets besides the user's options: parking for each component, and for the first
// a dependency in place of its own.
func (f *Frontend) HomeOptions() (parking, dependency job.Options) {
	dependency = f.trueDependency(f.Store)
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

// bypassWords is homeWords for a job that does not race. It reads more of standard input only if there may be rivals.
func (f *Frontend) bypassWords(m machine.Machine) ([]string, error) {
	var loans []store.Loan
	if f.Bypass.Code != submit.NotAJob {
		loans = m.Store.Loans()
	}
	if f.Request.Job.Components == nil {
		f.Machine, f.Local = m, true
		var stdin io.Reader
		if loans != nil {
			stdin = os.Stdin
		}
		switch unread := f.resolve(stdin); {
		case errors.As(unread, &lostInputError{}):
			return nil, unread
		case errors.As(unread, &namelessFolderError{}):
			f.Request = sbatch.Resolve(f.Line, nil, sbatch.Caller{User: userName, Env: os.Environ()})
		}
	}
	err := f.followRivals(loans)
	return f.Line.WordsWith(nil, wordsOf(f.trueDependency(m.Store))), err
}

func wordsOf(options job.Options) (words []string) {
	for _, option := range options {
		words = append(words, sbatch.Word(option))
	}
	return words
}

// trueDependency returns the option, if one is needed, that makes a dependency on placeholders act on
// what their jobs have really done, or that adds the rivals to it.
func (f *Frontend) trueDependency(st store.Store) job.Options {
	dependency, changed := f.dependency(), f.hasOwnTerms
	var ids []string
	for _, term := range dependency.Terms {
		ids = append(ids, term.Job)
	}
	if ids == nil || f.Request.Has("clusters") {
		return nil
	}
	for id, in := range st.PeerJobs(ids, time.Time{}) {
		var started, succeeded bool
		awaitsWord := f.isParent(id) && f.origin.After == forward.AfterWord
		if !in.Started.IsZero() && !awaitsWord {
			dependency, started = dependency.AfterStart(id, max(time.Since(in.Started), 0))
		}
		if in.State == "COMPLETED" {
			dependency, succeeded = dependency.AfterEnd(id)
		}
		changed = changed || started || succeeded
	}
	for _, term := range dependency.Terms {
		if term.Kind == "aftercorr" && st.HasOutstayed(term.Job) {
			// Slurm lifts a dependency on a job that it has forgotten.
			dependency, _ = dependency.AfterCorresponding(term.Job)
			changed = true
		}
	}
	if !changed {
		return nil
	}
	return job.Options{{Name: "dependency", Value: dependency.String()}}
}
