// Package intake turns a call of sbatch or condor_submit into a race's record, or a reason why there is none.
// The shim links it, so it must stay clear of gRPC and SSH.
package intake

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"syscall"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/store"
)

// A Call is one run of sbatch.
type Call struct {
	Line sbatch.CommandLine
	Route

	// Input is what ReadJob took from standard input, if it took anything.
	Input []byte
	// Request and Record are set by ReadJob, unless it sets Plain.
	Request sbatch.Request
	Record  store.Record
}

// Open reads all that decides the call but the script. An error is the user's, and nothing may be submitted.
func Open(args []string) (*Call, error) {
	c := &Call{Line: sbatch.ParseArgs(args), Route: Route{Machine: Machine{Sbatch: FindReal("sbatch")}}}
	switch {
	case c.Sbatch.Nested:
		c.Plain = "a site's wrapper has called sbatch again"
	case sbatch.IsQuery(c.Line.Components...):
		c.Plain = "it submits nothing"
	case c.Sbatch.Path != "" && c.chosen("") == off:
		c.Plain = c.whyOff()
	case c.openFederation(c.Sbatch):
		var err error
		if c.Home, c.Local, err = c.Machine.Home(c.Federation); err != nil {
			c.Plain, c.Hint = err.Error(), err.Error()+"; add it there, without `ssh`"
		}
	}
	return c, c.checkPlain()
}

// checkPlain rejects a call whose own options cannot be honoured without a race.
func (c *Call) checkPlain() error {
	switch {
	case c.Plain == "":
		return nil
	case c.Sbatch.Path == "":
		if c.Hint == noFileHint {
			c.Plain += "; run `jobrace init`"
		}
		return fmt.Errorf("this machine has no sbatch, and the job cannot go elsewhere: %s", c.Plain)
	case c.Line.Race.Has("race-wait") && !sbatch.IsQuery(c.Line.Components...):
		return fmt.Errorf("--race-wait needs a race: %s", c.Plain)
	}
	return nil
}

// ReadJob reads the script, and makes the record but for the id that home will give.
func (c *Call) ReadJob(stdin io.Reader) error {
	caller := sbatch.Caller{LookUpUser: userName, Env: os.Environ(), Umask: umask()}
	if c.Local {
		caller.Limits, caller.Defaults = softLimits(), c.userDefaults()
	}
	var err error
	// Like sbatch, and unlike os.Getwd, this ignores $PWD.
	if caller.Dir, err = syscall.Getwd(); err != nil {
		c.Plain = "the working folder cannot be named: " + err.Error()
		return c.checkPlain()
	}
	script, unread := c.readScript(stdin, caller.Dir)
	c.Request = sbatch.Resolve(c.Line, script, caller)
	if unread != nil {
		if !c.Local || errors.As(unread, &lostInputError{}) {
			return unread
		}
		c.Request.StaysHome = unread.Error()
	}
	if c.Request.StaysHome == "" {
		c.Request.StaysHome = cmp.Or(engine.Recognise(c.Request.Job).StaysHome, engine.HelperTie(c.Request.Job))
	}
	chosen := c.chosen(c.Request.Race)
	switch {
	case sbatch.IsQuery(c.Request.Job.Components[0].Options):
		c.Plain = "it submits nothing"
	case chosen == off && c.Local:
		c.Plain = c.whyOff()
	case c.Request.Has("clusters") || c.Request.Has("cluster-constraint"):
		// The id would be another cluster's, so there is no job here to keep a record of.
		c.Plain = "--clusters picks the cluster itself"
	default:
		return c.makeRecord(chosen)
	}
	return c.checkPlain()
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}

func umask() uint32 {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return uint32(mask)
}
