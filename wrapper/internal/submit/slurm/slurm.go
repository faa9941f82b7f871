// Package slurm is the front end for sbatch, and the only reader of its arguments and scripts.
package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"syscall"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/forward"
)

// A Frontend is one run of sbatch.
type Frontend struct {
	submit.Call
	Line sbatch.CommandLine
	// Request, Prepared and StaysHome are set by Read, unless it sets Bypass.
	Request   sbatch.Request
	Prepared  submit.Prepared
	StaysHome submit.Reason

	// input is what Read took from standard input, if it took anything.
	input []byte
	// hasOwnTerms says that jobrace has changed the dependency in Request.
	hasOwnTerms bool
	// running is the real command, if it goes on after the submission.
	running *run
	// origin is set if a job on a peer has made the call.
	origin *forward.Origin
}

var submitsNothing = submit.Because(submit.NotAJob, "it submits nothing")

// New reads the arguments.
func New(args []string) *Frontend {
	f := &Frontend{Line: sbatch.ParseArgs(args)}
	f.Real, f.Dialect = machine.FindReal("sbatch"), job.Slurm
	if sbatch.IsQuery(f.Line.Components...) {
		f.Bypass = submitsNothing
		return f
	}
	if f.Real.Path != "" {
		_, f.Bypass = f.chosen("")
	}
	if f.WaitsForStart() {
		f.NeedsRace = "--race-wait"
	}
	return f
}

// WaitsForStart reports whether the call has --race-wait.
func (f *Frontend) WaitsForStart() bool { return f.Line.Race.Has("race-wait") }

// chosen returns the list of clusters that the user has given, or why there is to be no race.
// The command line beats JOBRACE, which beats the script's line.
func (f *Frontend) chosen(scriptLine string) (list string, off submit.Reason) {
	list, off = scriptLine, submit.Because(submit.Chosen, "the script says #JOBRACE off")
	if variable := os.Getenv("JOBRACE"); variable != "" {
		list, off = variable, submit.OffByVariable
	}
	for _, option := range f.Line.Race {
		switch option.Name {
		case "no-race":
			list, off.Text = job.Off, "--no-race was given"
		case "race":
			list, off.Text = cmp.Or(option.Value, ","), "--race=off was given"
		}
	}
	if job.IsOff(list) {
		return "", off
	}
	return list, submit.Reason{}
}

// Read implements submit.Frontend.
func (f *Frontend) Read(stdin io.Reader) error {
	unread := f.resolve(stdin)
	if errors.As(unread, &namelessFolderError{}) {
		f.Bypass = submit.Because(submit.NotUnderstood, "the working folder cannot be named: %v", unread)
		return nil
	}
	if unread != nil && (!f.Local && f.Line.Unknown == nil || errors.As(unread, &lostInputError{})) {
		return unread
	}
	list, off := f.chosen(f.Request.Race)
	switch {
	case sbatch.IsQuery(f.Request.Job.Components[0].Options):
		f.Bypass = submitsNothing
	case f.Local && !off.IsZero():
		f.Bypass = off
	case f.Request.Has("clusters") || f.Request.Has("cluster-constraint"):
		// The id would be another cluster's, so there is no job here to keep a record of.
		f.Bypass = submit.Because(submit.NotAJob, "--clusters picks the cluster itself")
	default:
		f.StaysHome = f.whyHome(unread)
		return f.prepare(list, cmp.Or(off, f.StaysHome))
	}
	return nil
}

type namelessFolderError struct{ error }

// resolve sets Request, and returns why the script could not be read whole.
func (f *Frontend) resolve(stdin io.Reader) (err error) {
	env, err := f.adoptOrigin()
	if err != nil {
		return lostInputError{err}
	}
	caller := sbatch.Caller{User: userName, Env: env, Umask: submit.Umask()}
	if f.Local {
		caller.Limits, caller.Defaults = softLimits(), f.userDefaults()
	}
	// Like sbatch, and unlike os.Getwd, this ignores $PWD.
	if caller.Dir, err = syscall.Getwd(); err != nil {
		return namelessFolderError{err}
	}
	script, unread := f.readScript(stdin, caller.Dir)
	f.Request = sbatch.Resolve(f.Line, script, caller)
	f.nameParent()
	return unread
}

func (f *Frontend) whyHome(unread error) submit.Reason {
	j := f.Request.Job
	switch {
	case unread != nil:
		return submit.Because(submit.NotUnderstood, "%v", unread)
	case f.Request.OptionOfHome:
		return submit.Because(submit.OptionOfHome, "%s", f.Request.StaysHome)
	case f.Request.StaysHome != "":
		return submit.Because(submit.NotUnderstood, "%s", f.Request.StaysHome)
	}
	tie := cmp.Or(engine.Recognise(j).StaysHome, engine.HelperTie(j))
	if !f.Local && tie == "" {
		// A new job could not wait at a remote home for this one's files.
		tie = engine.Submits(j)
	}
	if task := engine.TaskOf(j); !f.Local && task != nil {
		tie = "a " + task.Engine + " task shares a status file with its scheduler"
	}
	return submit.Because(submit.TiedToHome, "%s", tie)
}

func (f *Frontend) prepare(list string, staysHome submit.Reason) error {
	chosen, err := f.ChosenNames(list)
	if err != nil {
		return err
	}
	request := submit.Request{
		Job: f.Request.Job, Named: f.Request.Named, Chosen: chosen, StaysHome: staysHome,
		Send: f.Request.Listed.Send, Fetch: f.Request.Listed.Fetch, Mistake: f.Request.Listed.Mistake,
		Retries: f.Request.Retries, Call: f.call(),
	}
	f.Prepared = f.Prepare(request)
	f.Prepared.NeedsRace, f.Prepared.Foreign = f.WaitsForStart(), f.foreignVariables()
	if !f.Prepared.Rules.HomeOut || f.Prepared.Refusal != nil {
		return f.Prepared.Refusal
	}
	f.NeedsRace = "leaving " + f.Entry.Name + " out"
	if f.Request.Has("begin") {
		return fmt.Errorf("--begin needs %s among the chosen clusters, because its scheduler keeps the time",
			f.Entry.Name)
	}
	return nil
}

// Rehearse implements submit.Frontend.
func (f *Frontend) Rehearse() (submit.Rehearsal, error) {
	r := submit.Rehearsal{Record: f.Prepared.Record, Words: f.Line.Words}
	if !f.Bypass.IsZero() {
		return r, nil
	}
	r.Record.Job.ID, r.Words = "ID", f.homeWords(f.Line)
	switch {
	case !r.Record.Spreads():
	case r.Record.Job.Array.Throttle == 1 && !r.Record.Rules.HomeOut:
		r.Record.Targets = slices.Clone(r.Record.Targets)
		for i, target := range r.Record.Targets {
			r.Record.Targets[i].Out = cmp.Or(target.Out, "the array's limit of %1 leaves no place for it")
		}
	default:
		_, last := r.Record.Job.Array.Indices.Bounds()
		r.Note = fmt.Sprintf("Peers would get windows of the array's tasks from the back. This is task %d.", last)
		r.Record.Job = sbatch.Task(r.Record.Job, last)
	}
	return r, nil
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}
