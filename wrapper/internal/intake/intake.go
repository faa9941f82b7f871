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
	"slices"
	"strings"
	"syscall"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/engine"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// A Call is one run of sbatch.
type Call struct {
	Line sbatch.CommandLine
	Machine
	// Plain says why jobrace has no part in the call, if it has none. Broken is set too if the user should be told.
	Plain  string
	Broken error
	// Hint is set instead if the user may just not have set things up.
	Hint string

	Federation *federation.Federation
	Home       federation.Cluster
	// Local says that the real sbatch submits to home.
	Local bool

	// Input is what ReadJob took from standard input, if it took anything.
	Input []byte
	// Request and Record are set by ReadJob, unless it sets Plain.
	Request sbatch.Request
	Record  store.Record
}

// Open reads all that decides the call but the script. An error is the user's, and nothing may be submitted.
func Open(args []string) (*Call, error) {
	c := &Call{Line: sbatch.ParseArgs(args), Machine: Machine{Sbatch: FindReal("sbatch")}}
	switch {
	case c.Sbatch.Nested:
		c.Plain = "a site's wrapper has called sbatch again"
	case sbatch.IsQuery(c.Line.Components...):
		c.Plain = "it submits nothing"
	case c.Sbatch.Path != "" && c.chosen("") == off:
		c.Plain = c.whyOff()
	default:
		c.openFederation()
	}
	return c, c.checkPlain()
}

func (c *Call) openFederation() {
	path, found := federation.Locate()
	if !found {
		c.Plain, c.Hint = "there is no federation file at "+path, noFileHint
		return
	}
	var err error
	if c.Federation, err = federation.Load(path); err == nil {
		c.Machine, err = ThisMachine(c.Sbatch)
	}
	switch {
	case err != nil:
		c.Plain, c.Broken = err.Error(), err
	case len(c.Federation.Clusters) == 0:
		c.Plain, c.Hint = path+" lists no clusters", noClustersHint
	default:
		if c.Home, c.Local, err = c.Machine.Home(c.Federation); err != nil {
			c.Plain, c.Hint = err.Error(), err.Error()+"; add it there, without `ssh`"
		}
	}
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
	caller := sbatch.Caller{User: userName(), Env: os.Environ(), Umask: umask()}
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

func (c *Call) makeRecord(chosen string) error {
	fed := *c.Federation
	fed.Clusters = slices.Clone(fed.Clusters)
	record := store.Record{
		SubmittedAt: time.Now().UTC(), Job: c.Request.Job, Named: c.Request.Named, StaysHome: c.Request.StaysHome,
		Home: race.Home{Cluster: c.Home.Name}, SSHAgent: os.Getenv("SSH_AUTH_SOCK"),
		Rules: race.Rules{Token: store.NewToken(), HeadStart: fed.HeadStart, GateTimeout: fed.GateTimeout, Placeholder: fed.Placeholder},
	}
	if chosen == off {
		record.StaysHome, chosen = c.whyOff(), ""
	}
	names, err := chosenNames(chosen, &fed)
	if err != nil {
		return err
	}
	for i, cluster := range fed.Clusters {
		isHome := cluster.Name == c.Home.Name
		if isHome {
			fed.Clusters[i] = c.Home
		}
		for variant := range cluster.OptionSets() {
			if !isHome || variant > 0 {
				out := c.whyOut(cluster, isHome, names, record.StaysHome)
				record.Lanes = append(record.Lanes, race.Lane{Cluster: cluster.Name, Variant: variant, Out: out})
			}
		}
	}
	record.Federation = fed
	record.Rules.HomeOut = names != nil && !slices.Contains(names, c.Home.Name)
	c.Record = record
	if !record.Rules.HomeOut {
		return nil
	}
	return c.leaveHomeOut(names)
}

func (c *Call) whyOut(cluster federation.Cluster, isHome bool, chosen []string, staysHome string) string {
	switch {
	case staysHome != "":
		return staysHome
	case cluster.Disabled:
		return disabledInFile
	case chosen != nil && !slices.Contains(chosen, cluster.Name):
		return notChosen
	case isHome || cluster.SSH != "" || cluster.Scheduler != slurm:
		return ""
	case !c.Local || !strings.EqualFold(c.Home.Name, c.Cluster):
		return ""
	}
	return "it has no `ssh`, and this machine belongs to " + c.Home.Name
}

// leaveHomeOut has home's job submitted parked, so that it can never start.
func (c *Call) leaveHomeOut(chosen []string) error {
	i := slices.IndexFunc(c.Record.Lanes, func(lane race.Lane) bool { return slices.Contains(chosen, lane.Cluster) })
	disabled := c.Store.Disabled(time.Now())
	switch {
	case !slices.ContainsFunc(c.Record.Lanes, func(lane race.Lane) bool { return lane.Out == "" && disabled[lane.Cluster] == "" }):
		return fmt.Errorf("the job cannot run on %s: %s", c.Record.Lanes[i].Cluster, cmp.Or(c.Record.Lanes[i].Out, disabled[c.Record.Lanes[i].Cluster]))
	case c.Request.Has("begin"):
		return fmt.Errorf("--begin needs %s among the chosen clusters, because its scheduler keeps the time", c.Home.Name)
	}
	return nil
}

// HomeWords returns the arguments for the real sbatch. Home's configured options come before line's,
// so they beat the script's and yield to the user's own.
func (c *Call) HomeWords(line sbatch.CommandLine) []string {
	added := slices.Clone(c.Home.OptionSets()[0])
	if c.Record.Rules.HomeOut {
		added = append(added, sbatch.Word(Parking))
	}
	dependency, _ := c.Request.Job.Components[0].Options.Get("dependency")
	return line.WordsWith(added, TrueDependency(c.Store, dependency))
}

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
	for id, in := range st.StandIns(ids, time.Time{}) {
		var started, succeeded bool
		if !in.Started.IsZero() {
			dependency, started = dependency.AfterStart(id, max(time.Since(in.Started), 0))
		}
		if in.State == "COMPLETED" {
			dependency, succeeded = dependency.AfterSuccess(id)
		}
		changed = changed || started || succeeded
	}
	if !changed {
		return nil
	}
	return []string{"--dependency=" + dependency.String()}
}

// Parking is the option that submits a job parked.
var Parking = job.Option{Name: "begin", Value: sbatch.ParkingTime}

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
