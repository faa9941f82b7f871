package slurm

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/shim/slurmcmd"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// A run is the real sbatch under way.
type run struct {
	*machine.Child
	reply  *replyReader
	stderr *errorFilter
	// finish waits for its end, and returns the exit status.
	finish func() int
}

// start runs the real command, and returns when it has ended or, with --wait, has printed the id. Placeholders that
// outlive their jobs count against the user's submit limit, as those jobs would not. So if that limit refuses the job,
// they go and the command is run again.
func (f *Frontend) start(m machine.Machine, words []string, reply replyReader, quiet bool) (*run, error) {
	words, err := f.withVariables(words)
	if err != nil {
		return nil, err
	}
	readsInput := f.input == nil && !f.Line.Has("wrap") && len(f.Line.Operands) == 0
	for mayRepeat := !readsInput && m.Store.HasParked(); ; mayRepeat = false {
		r := &run{reply: new(reply), stderr: &errorFilter{quiet: quiet, keepsRefusal: mayRepeat}}
		r.reply.found = make(chan struct{})
		if r.Child, err = f.Real.Start(words, f.stdin(), r.reply, r.stderr.orDirect()); err != nil {
			return nil, err
		}
		r.finish = sync.OnceValue(func() int {
			status := r.Wait()
			r.reply.flush()
			r.stderr.flush()
			return status
		})
		var found chan struct{}
		if f.Request.Has("wait") {
			found = r.reply.found
		}
		select {
		case <-found:
			return r, nil
		case <-r.Done:
		}
		if r.Wait() == 0 || r.stderr.refusal == nil || !slurmcmd.AtThisMachine(m).MakeRoom() {
			return r, nil
		}
	}
}

// stdin returns the real command's standard input, with whatever has been read of it.
func (f *Frontend) stdin() io.Reader {
	if f.input == nil {
		return os.Stdin
	}
	return bytes.NewReader(f.input)
}

// RunReal implements submit.Frontend.
func (f *Frontend) RunReal() int {
	f.Bypass.Tell()
	words := f.Line.Words
	m, hasRaces := machine.WithRaces(f.Real)
	if hasRaces {
		var err error
		if words, err = f.bypassWords(m); err != nil {
			return ui.Fail(err)
		}
	}
	switch {
	case hasRaces && m.Store.HasParked() || f.origin != nil:
		r, err := f.start(m, words, replyReader{}, false)
		if err != nil {
			return ui.Fail(err)
		}
		return r.finish()
	case f.input != nil:
		return f.Real.Relay(words, f.stdin())
	}
	return f.Real.Exec(words)
}

// HidesID reports whether the user has asked not to see the line with home's id.
func (f *Frontend) HidesID() bool {
	return f.isQuiet() || f.WaitsForStart() && f.Request.Has("parsable")
}

func (f *Frontend) isQuiet() bool { return f.Line.Has("quiet") && !f.Request.Has("verbose") }

// Submit implements submit.Delivery.
func (f *Frontend) Submit() ([]submit.Prepared, int, error) {
	if err := f.followRivals(f.Store.Loans()); err != nil {
		return nil, 1, err
	}
	line := f.Line
	if f.isQuiet() {
		line = sbatch.ParseArgs(line.Loud)
	}
	f.CatchInterrupts()
	// With an unknown option on the line, the script was not read, and a directive may ask for a bare id.
	reply := replyReader{parsable: f.Request.Has("parsable") || f.Line.Unknown != nil, hideID: f.HidesID()}
	r, err := f.start(f.Machine, f.homeWords(line), reply, f.isQuiet())
	if err != nil {
		return nil, 1, err
	}
	select {
	case <-r.reply.found:
		if f.Request.Has("wait") {
			f.running = r
			return f.Queued(r.reply.id), 0, nil
		}
	default:
	}
	// A site's script is heard out, since what it prints first need not be the id.
	status, id := r.finish(), sbatch.FindID(r.reply.seen.String())
	switch {
	// Ctrl-C may have ended the real command too late to keep the job out of the queue.
	case id != "" && (status == 0 || len(interrupts) > 0):
		return f.Queued(id), 0, nil
	case status == 0 && f.Prepared.Rules.HomeOut:
		return nil, 1, errors.New("sbatch printed no job id, so the job cannot race and will not start; " +
			"find it with squeue and cancel it")
	}
	return nil, status, nil
}

// Queued returns the call's job with the id that home has given it.
func (f *Frontend) Queued(id string) []submit.Prepared {
	f.Prepared.Job.ID = id
	return []submit.Prepared{f.Prepared}
}

// Withdraw implements submit.Delivery.
func (f *Frontend) Withdraw(ids []string) error {
	_, err := slurmcmd.AtThisMachine(f.Machine).Query("scancel", ids)
	return err
}
