// Package retry submits a job again. It works out the call that a user would have to make, and has the shim make it,
// so that the new job takes the same way as any other.
package retry

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// A Wish says what is to be submitted again.
type Wish struct {
	// Races have one id. Tasks, if there are any, narrow an array.
	Races []store.Race
	Tasks job.Indices
	// OnlyFailed leaves out the jobs and tasks that have not failed. On, if it is set, lists the only clusters.
	OnlyFailed bool
	On         string
}

// Run returns the submit command's exit status.
func Run(wish Wish) (status int, err error) {
	var jobs []submit.Past
	for _, r := range wish.Races {
		past, isWanted, err := wish.pastOf(r)
		if err != nil {
			return 0, err
		}
		if isWanted {
			if err := restore(&past, r, jobs == nil); err != nil {
				return 0, err
			}
			jobs = append(jobs, past)
		}
	}
	if jobs == nil {
		ui.Warn("nothing has failed, so nothing is submitted")
		return 0, nil
	}
	first := jobs[0].Job
	if _, err := os.Stat(first.SubmitDir); err != nil {
		return 0, fmt.Errorf("the folder from which job %s was submitted: %w", first.ID, err)
	}
	replays, err := shim.Again(jobs, wish.On)
	if err != nil {
		return 0, err
	}
	syscall.Umask(int(first.Umask))
	for _, replay := range replays {
		if status, err := run(replay, first.SubmitDir); status != 0 || err != nil {
			return status, err
		}
	}
	return 0, nil
}

func run(replay submit.Replay, dir string) (status int, err error) {
	program, err := tree.Find(tree.ShimName)
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(program, replay.Args...)
	cmd.Args[0], cmd.Dir, cmd.Env = replay.Command, dir, environment(replay, dir, os.Environ())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(replay.Input), os.Stdout, os.Stderr
	err = cmd.Run()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() > 0 {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func (w Wish) pastOf(r store.Race) (past submit.Past, isWanted bool, err error) {
	if past.Record, err = r.Record(); err != nil {
		return past, false, err
	}
	state, err := r.State(past.Record)
	if err != nil {
		return past, false, err
	}
	summary, id, array := state.Summary(), past.Job.ID, state.Array
	past.Began = summary.Winner != "" || array != nil && array.First != ""
	switch {
	case past.StaysHome != "" && !past.IsDistant:
		return past, false, fmt.Errorf("job %s did not race, so jobrace has no copy of it: %s", id, past.StaysHome)
	case len(past.Foreign) > 0:
		return past, false, fmt.Errorf("job %s has variables from a job on a peer, which no command here may get; "+
			"submit its script yourself", id)
	case past.Job.Array == nil && !w.Tasks.IsZero():
		return past, false, fmt.Errorf("job %s is not an array", id)
	case past.Job.Array != nil && !w.Tasks.Without(past.Job.Array.Indices).IsZero():
		return past, false, fmt.Errorf("job %s has no task %s", id, w.Tasks.Without(past.Job.Array.Indices))
	case array == nil && past.Job.Array != nil && w.OnlyFailed:
		return past, false, fmt.Errorf("job %s did not spread, so jobrace does not know which of its tasks failed", id)
	case !summary.Ended() && (array == nil || w.Tasks.IsZero() || !w.Tasks.Without(array.Over).IsZero()):
		return past, false, fmt.Errorf("job %s has not ended; wait for it, or cancel it first", id)
	case past.Job.Array == nil:
		return past, !w.OnlyFailed || summary.State == string(job.Failed), nil
	}
	if past.Tasks = w.Tasks; past.Tasks.IsZero() {
		past.Tasks = past.Job.Array.Indices
	}
	if w.OnlyFailed {
		past.Tasks = past.Tasks.Intersect(array.Failed)
	}
	return past, !past.Tasks.IsZero(), nil
}

// restore gives a job its script and variables. With warns it names the secrets that it goes without.
func restore(past *submit.Past, r store.Race, warns bool) error {
	whole, err := r.WholeJob(past.Record)
	kept := stage.WithoutSecrets(whole)
	if err != nil {
		kept, err = r.Kept()
	}
	id := past.Job.ID
	switch {
	case past.Call == nil && past.MaySubmit:
		return fmt.Errorf("jobrace has no copy of job %s: %s", id, past.StaysHome)
	case errors.Is(err, os.ErrNotExist) || err == nil && past.Call == nil:
		return fmt.Errorf("there is no copy of job %s: it ended over %.0f days ago, or an older jobrace submitted it",
			id, store.KeepRecords.Hours()/24)
	case err != nil:
		return err
	case kept.Script == nil:
		return fmt.Errorf("the script of job %s holds what looks like a secret, so jobrace has kept no copy", id)
	}
	past.Job.Script, past.Job.Env, past.Withheld = kept.Script, kept.Env(), kept.Withheld
	missing, err := addSecrets(past)
	if missing != "" && warns && err == nil {
		ui.Warn("the new job goes without %s, since jobrace keeps no secrets and you have not set that", missing)
	}
	return err
}
