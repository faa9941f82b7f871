// Package submit is the one way from a scheduler's submit command to a race. A front end reads the call, Prepare makes
// each job's record, and a delivery queues the jobs at home. If the process is killed on the way, it leaves plain jobs.
// The shim links it, so it must stay clear of gRPC and SSH.
package submit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// A Call is what the pipeline knows of one run of a submit command. A front end embeds it.
type Call struct {
	// Real is the command that the user would have run, and Dialect says how its jobs are written.
	Real    machine.Command
	Dialect string
	// Home is set unless Bypass is.
	machine.Home
	// Bypass says why jobrace has no part in the call, if it has none.
	Bypass Reason
	// NeedsRace names what the user has asked for that the real command alone cannot do.
	NeedsRace string
}

// Common returns the Call of the front end that embeds it.
func (c *Call) Common() *Call { return c }

// A Frontend knows one submit command's words. Its constructor sets Bypass if the arguments alone call for that.
type Frontend interface {
	Common() *Call
	// Read reads what is to be submitted, and may set Bypass and NeedsRace. An error is the user's.
	Read(stdin io.Reader) error
	// RunReal runs a call that is bypassed, and returns the exit status.
	RunReal() int
	// Rehearse returns what a delivery would queue, or sets Bypass.
	Rehearse() (Rehearsal, error)
	// Await does what the user has asked for after the submission, and returns the exit status.
	Await(races []store.Race) int
	// Delivery is the real command on this machine.
	Delivery
}

// A Delivery queues a call's jobs at home.
type Delivery interface {
	// Submit returns the jobs with their ids, or a status other than 0 if the real command has refused them.
	Submit() (queued []Prepared, status int, err error)
	// Withdraw takes jobs out of home's queue.
	Withdraw(ids []string) error
}

// A Rehearsal is a submission that has not been made.
type Rehearsal struct {
	// Note, if it is set, says which of several jobs Record is.
	Note   string
	Record store.Record
	// Words are the arguments for the real command.
	Words []string
}

// ErrRemoteHome says that only a program that can reach other machines can deliver the call.
var ErrRemoteHome = errors.New("home is not this machine's cluster")

// Open finds home, and has the front end read the call. Unless canLeave is set, it returns ErrRemoteHome, with nothing
// read, if the real command does not submit there.
func Open(front Frontend, canLeave bool) error {
	c := front.Common()
	if c.Real.Nested {
		c.Bypass = Because(Nested, "a site's wrapper has called %s again", c.Real.Name)
	}
	if c.Bypass.IsZero() {
		var err error
		c.Home, err = machine.FindHome(c.Dialect)
		c.Bypass = LackOfHome(err)
	}
	if c.Bypass.IsZero() {
		if !c.Local && !canLeave {
			return ErrRemoteHome
		}
		if err := front.Read(os.Stdin); err != nil {
			return err
		}
	}
	if c.Bypass.IsZero() && c.Local && store.InsideJob() {
		if _, alive := c.Store.Agent(); !alive {
			c.Bypass = Because(NoAgent, "no agent is running, and none starts inside a job")
		}
	}
	switch {
	case c.Bypass.IsZero():
	case c.Real.Path == "":
		return fmt.Errorf("this machine has no %s, and the job cannot go elsewhere: %s",
			c.Real.Name, c.Bypass.withAdvice())
	case c.NeedsRace != "":
		return fmt.Errorf("%s needs a race: %s", c.NeedsRace, c.Bypass.Text)
	}
	return nil
}

// Run carries out a call that Open has accepted, and returns the exit status.
func Run(front Frontend, delivery Delivery) int {
	c := front.Common()
	if !c.Bypass.IsZero() {
		return front.RunReal()
	}
	recorded := c.Store.NoteSubmission()
	defer recorded()
	queued, status, err := delivery.Submit()
	if err != nil {
		return ui.Fail(err)
	}
	if len(queued) == 0 {
		return status
	}
	races, stranded, cause := c.record(queued)
	recorded()
	broken := slices.IndexFunc(queued, func(p Prepared) bool { return !p.broken.IsZero() })
	switch {
	case stranded != nil:
		if delivery.Withdraw(stranded) != nil {
			return ui.Fail(fmt.Errorf("job %s cannot race, and is still queued; cancel it: %w", stranded[0], cause))
		}
		return ui.Fail(fmt.Errorf("job %s cannot race, and has been cancelled: %w", stranded[0], cause))
	case cause != nil:
		ui.Warn("job %s stays on this cluster: %v", queued[0].Job.ID, cause)
	case broken >= 0:
		p := queued[broken]
		ui.Warn("job %s goes to %s alone: %s", p.Job.ID, p.Home.Cluster, ui.Printable(p.broken.Text))
	case queued[0].lacksRetry:
		ui.Warn("job %s gets no retry at home, since %s is left out or is reached over SSH",
			queued[0].Job.ID, c.Entry.Name)
	case ui.IsTalking():
		ui.Hint(queued[0].hint(c.Store))
	}
	return front.Await(races)
}

// record stores the races and tells the agent. stranded are the jobs that have no race, and are of no use without one.
func (c *Call) record(queued []Prepared) (races []store.Race, stranded []string, cause error) {
	failures := make([]error, len(queued))
	for i, p := range queued {
		failures[i] = p.Refusal
		if p.Refusal == nil {
			_, failures[i] = c.Store.Add(p.Record)
		}
	}
	unheard := c.Store.NotifyIfActive()
	for i, p := range queued {
		err := cmp.Or(failures[i], unheard)
		switch {
		case err == nil:
			races = append(races, c.Store.RaceOf(p.Record))
		case p.Rules.HomeOut || p.NeedsRace || !c.Local:
			stranded = append(stranded, p.Job.ID)
		}
		cause = cmp.Or(cause, err)
	}
	return races, stranded, cause
}
