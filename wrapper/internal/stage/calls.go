package stage

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"jobrace/shared/gate"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// This file is for the jobs that submit jobs.

// checkSubmissions refuses a job whose own submissions might not give there what they would at home.
func (p Plan) checkSubmissions() error {
	if p.found == nil {
		return nil
	}
	submits := engine.Submits(p.wholeJob())
	if submits == "" {
		submits = p.found.Submits
	}
	switch tie := p.code().TieToChildren(submits != ""); {
	case tie != "":
		return refusal("%s", tie)
	case submits == "":
	case !scheduler.Named(p.Scheduler).Forwards:
		return refusal("%s, which only a job on a Slurm cluster can have done at home", submits)
	case !ChildrenCanWait(p.record):
		return refusal("%s, and home could not make the new job wait for this one's files", submits)
	}
	return nil
}

// ChildrenCanWait reports whether a job that the record's job submits can wait at home until that one's files are.
func ChildrenCanWait(record store.Record) bool { return rivalsCanWait(record) }

// A HomeCall is a call as the job would have made it at home.
type HomeCall struct {
	gate.Call
	// Trusted is the environment for a process on this machine: the job's, less all that a peer has had a hand in.
	Trusted []string
	// IsOwnScript says that the job submits its own script again.
	IsOwnScript bool
	// theirs is the script as the peer has it. isCopy says that it is an untouched copy of home's file.
	theirs []byte
	isCopy bool
}

// Homeward puts a call of a running job in home's terms.
func (c *Cluster) Homeward(ctx context.Context, record store.Record, run Run, call gate.Call) (HomeCall, error) {
	parent, err := c.all.store.RaceOf(record).WholeJob(record)
	if err != nil {
		return HomeCall{}, err
	}
	toHome := run.Place.Homeward()
	back := func(text string) string {
		return toHome(strings.ReplaceAll(text, path.Join(run.Attempt, "at")+"/", "/"))
	}
	isHomes := func(there string) bool {
		return !placement.Holds(run.Attempt, there) && (back(there) != there || c.SSH == "" ||
			slices.ContainsFunc(run.Place.Prefixes, func(p placement.Prefix) bool { return holds(p.There, there) }))
	}
	submitted, err := c.all.startedWith(ctx, parent.Env)
	if err != nil {
		return HomeCall{}, err
	}
	if parent.Task != nil {
		submitted = slices.Concat(submitted, parent.Task.Env)
	}
	h := HomeCall{Call: call, theirs: call.Script}
	h.isCopy = call.Source == gate.FromFile && placement.IsInTree(call.Path)
	h.Dirs, h.Path, h.Args = [2]string{back(call.Dirs[0]), back(call.Dirs[1])}, back(call.Path), nil
	for _, word := range call.Args {
		h.Args = append(h.Args, back(word))
	}
	env := environ.Homeward(submitted, call.StartEnv, call.Env, back, isHomes)
	for _, kind := range scheduler.Kinds {
		// With these the shim would take itself to be inside a job.
		delete(env, kind.JobVariable)
	}
	delete(env, "JOBRACE_ID")
	if env["PWD"] != "" {
		env["PWD"] = h.Dirs[1]
	}
	h.Env, h.Trusted = env.Pairs(), trusted(record, submitted, env)

	h.Script = []byte(back(string(call.Script)))
	isOwn := bytes.Equal(h.Script, parent.Script) || bytes.Equal(h.theirs, parent.Script)
	h.IsOwnScript = isOwn || call.Source == gate.FromItself
	switch {
	case call.Source == gate.FromItself:
		h.Script = parent.Script
	case h.IsAtHome():
		h.Script = mirror.Text(h.Path)
	}
	return h, nil
}

// startedWith returns the variables that a job has at home. One that was given few gets a login's.
func (s *Stager) startedWith(ctx context.Context, given []string) ([]string, error) {
	if set := environ.Parse(given); set["HOME"] != "" && set["PATH"] != "" {
		return given, nil
	}
	login, err := s.login.get(ctx)
	isNoVariable := func(pair string) bool { return pair == "" || strings.HasPrefix(pair, "BASH_FUNC_") }
	return slices.Concat(slices.DeleteFunc(slices.Clone(login.env), isNoVariable), given), err
}

// trusted returns the variables that the job still has as its user gave them. In place of the others, the agent's own
// lead to its commands, its store and the federation file.
func trusted(record store.Record, submitted []string, now environ.Set) []string {
	env := environ.Parse(submitted)
	for name := range env {
		if _, isKept := now[name]; !isKept || strings.HasPrefix(name, "JOBRACE_") ||
			slices.Contains(record.Foreign, name) {
			delete(env, name)
		}
	}
	for name, value := range environ.Parse(site.NeutralEnvironment()) {
		if _, has := env[name]; !has && (now[name] != "" || name == "HOME" || name == "PATH") {
			env[name] = value
		}
	}
	delete(env, "XDG_STATE_HOME")
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		env["XDG_STATE_HOME"] = state
	}
	env["JOBRACE_CONFIG"] = record.Federation.Path
	return env.Pairs()
}

// forThisMachine returns those of a job's variables that a process here may get: none that a peer has set.
func forThisMachine(record store.Record, env []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(record.Foreign, name)
	})
	if slices.Contains(record.Foreign, "PATH") {
		env = append(env, "PATH="+os.Getenv("PATH"))
	}
	return env
}

func (e Entry) localEnv() []string { return forThisMachine(e.record, e.wholeEnv) }

// Dir returns the working folder at home, or an error if there is none.
func (h HomeCall) Dir() (string, error) {
	for _, dir := range h.Dirs {
		if path.IsAbs(dir) && isFolder(dir) {
			return dir, nil
		}
	}
	return "", fmt.Errorf("it was called in %s, which home does not have", h.Dirs[0])
}

// IsAtHome reports whether home's own file is the script: it is the same, or only the user has edited it.
func (h HomeCall) IsAtHome() bool {
	text := mirror.Text(h.Path)
	return text != nil && (h.isCopy || bytes.Equal(text, h.theirs) || bytes.Equal(text, h.Script))
}

// SendBack gives a running job what its children, or anyone else, have written at home.
func (c *Cluster) SendBack(ctx context.Context, record store.Record, run Run) error {
	_, err := c.send(ctx, record.Federation, run.Place, limitsOf(record.Federation), nil, nil)
	return err
}
