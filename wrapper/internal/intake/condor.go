package intake

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/placement"
	"jobrace/wrapper/internal/store"
)

// A CondorCall is one run of condor_submit.
type CondorCall struct {
	Args   []string
	Line   condor.CommandLine
	Submit RealCommand
	Machine
	// Plain says why jobrace has no part in the call, if it has none. Broken is set too if the user should be told.
	Plain  string
	Broken error
	// Hint is set instead if the user may just not have set things up.
	Hint string

	Federation *federation.Federation
	Home       federation.Cluster
	// Local says that the real condor_submit submits to home.
	Local bool

	// The rest is set by ReadDescription. Input is what it took from standard input, if it took anything.
	Input []byte
	// Stdin is then the whole of standard input, with Input put back. It can be read once.
	Stdin  io.Reader
	Source condor.Source
	Marker condor.Marker
}

// OpenCondor reads all that decides the call but the description. An error is the user's, and nothing may be submitted.
func OpenCondor(args []string) (*CondorCall, error) {
	c := &CondorCall{Args: args, Line: condor.ParseArgs(args), Submit: FindReal("condor_submit")}
	switch {
	case c.Submit.Nested:
		c.Plain = "a site's wrapper has called condor_submit again"
	case c.Line.Bypass != "":
		c.Plain = c.Line.Bypass + " was given"
	case c.Submit.Path != "" && strings.EqualFold(os.Getenv("JOBRACE"), off):
		c.Plain = "JOBRACE is off"
	default:
		c.openFederation()
	}
	if c.Plain != "" && c.Submit.Path == "" {
		return c, fmt.Errorf("this machine has no condor_submit, and the job cannot go elsewhere: %s", c.Plain)
	}
	return c, nil
}

func (c *CondorCall) openFederation() {
	path, found := federation.Locate()
	if !found {
		c.Plain, c.Hint = "there is no federation file at "+path, noFileHint
		return
	}
	var err error
	if c.Federation, err = federation.Load(path); err == nil {
		c.Machine, err = ThisMachine(FindReal("sbatch"))
	}
	switch {
	case err == nil && len(c.Federation.Clusters) == 0:
		c.Plain, c.Hint = path+" lists no clusters", noClustersHint
		return
	case err == nil:
		c.Home, c.Local, err = HomePool(c.Federation, c.Submit.Path != "")
	}
	if err != nil {
		c.Plain, c.Broken = err.Error(), err
	}
}

// HomePool picks the pool that owns this machine's HTCondor jobs. It is local if the real condor_submit submits to it.
func HomePool(fed *federation.Federation, hasHTCondor bool) (home federation.Cluster, local bool, err error) {
	pools := slices.DeleteFunc(slices.Clone(fed.Clusters), func(c federation.Cluster) bool { return c.Scheduler != job.HTCondor })
	for _, matches := range []func(federation.Cluster) bool{
		func(c federation.Cluster) bool { return isThisHost(c.Name) || isThisHost(c.SSH) },
		func(c federation.Cluster) bool { return c.SSH == "" },
	} {
		if i := slices.IndexFunc(pools, matches); i >= 0 && hasHTCondor {
			home = pools[i]
			home.SSH = ""
			return home, true, nil
		}
	}
	pools = slices.DeleteFunc(pools, func(c federation.Cluster) bool { return c.SSH == "" })
	named := slices.IndexFunc(pools, func(c federation.Cluster) bool { return c.Name == fed.Home })
	switch {
	case named >= 0:
		return pools[named], false, nil
	case hasHTCondor:
		// Sending the job elsewhere would give an id that this machine's condor_q does not know.
		return home, false, fmt.Errorf("this machine's pool is not in %s; add an entry {scheduler: htcondor} with no `ssh`", fed.Path)
	case len(pools) == 0:
		return home, false, fmt.Errorf("%s has no htcondor entry with `ssh`", fed.Path)
	}
	return pools[0], false, nil
}

// isThisHost takes a name, or a destination such as user@host.
func isThisHost(name string) bool {
	host, _ := os.Hostname()
	name = name[strings.IndexByte(name, '@')+1:]
	short, _, _ := strings.Cut(host, ".")
	return name != "" && (strings.EqualFold(name, host) || strings.EqualFold(name, short))
}

// ReadDescription sets Plain if a local description is sure not to ask for a race.
func (c *CondorCall) ReadDescription(stdin io.Reader) (err error) {
	if c.Line.File == "-" {
		if c.Input, err = io.ReadAll(io.LimitReader(stdin, condor.MaxDescription+1)); err != nil {
			return err
		}
		if c.Stdin = bytes.NewReader(c.Input); len(c.Input) > condor.MaxDescription {
			if !c.Local && c.Plain == "" {
				return fmt.Errorf("standard input holds more than %d MiB; submit the description as a file", condor.MaxDescription>>20)
			}
			c.Stdin = io.MultiReader(c.Stdin, stdin)
		}
	}
	c.Source = condor.ReadSource(c.Line, c.Input)
	if _, asked := c.Source.Last("race"); !asked || !c.Source.MayRace() {
		c.Broken = nil
	}
	if asked, _ := c.Source.Last("race"); !condor.IsTrue(asked.Value) {
		c.Hint = ""
	}
	if c.Plain == "" && c.Local && !c.Source.MayRace() {
		c.Plain = notAsked
	}
	if c.Plain != "" {
		return nil
	}
	c.Marker = condor.Marker{Token: store.NewToken(), Clusters: c.Federation.Names(), Home: c.Home.Name, Late: c.Local}
	for _, line := range c.Home.OptionSets()[0] {
		if _, err := condor.ParseCommand(line); err != nil {
			c.Plain, c.Broken = err.Error(), fmt.Errorf("%s: the options of %s: %w", c.Federation.Path, c.Home.Name, err)
			return nil
		}
		c.Marker.Commands = append(c.Marker.Commands, line)
	}
	if choice := os.Getenv("JOBRACE"); !strings.EqualFold(choice, off) {
		c.Marker.Chosen, err = chosenNames(choice, c.Federation)
	}
	return err
}

const notAsked = "the description does not say race = true"

// Words returns the arguments for the real condor_submit.
func (c *CondorCall) Words() []string {
	return append(slices.Clone(c.Args), "-append", c.Marker.Append())
}

// Blame returns the mistake for which the marker's lines made the real command fail, or nil if it failed for another reason.
func (c *CondorCall) Blame(complaint string) error {
	where := func(name string) string {
		if setting, found := c.Source.Last(name); found {
			return setting.Where + ": "
		}
		return ""
	}
	valueAfter := func(word string) (string, bool) {
		_, rest, found := strings.Cut(complaint, word)
		value, _, _ := strings.Cut(rest, "\n")
		return strings.TrimSpace(value), found
	}
	if chosen, found := valueAfter(condor.UnknownCluster); found {
		_, err := chosenNames(chosen, c.Federation)
		return fmt.Errorf("%srace_clusters: %w", where("race_clusters"), cmp.Or(err, errors.New("it must be a list of clusters, with commas between")))
	}
	if chosen, found := valueAfter(condor.NeedsHome); found {
		return fmt.Errorf("%sthe job cannot run on %s: jobs of its universe, and those materialized late on another machine, run only on %s", where("race_clusters"), chosen, c.Home.Name)
	}
	// A condition that is neither true nor false is the one mistake for which condor_submit gives no reason.
	if !regexp.MustCompile(`ERROR: on Line \d+ of .*: \n\s*ERROR: Failed to parse`).MatchString(complaint) {
		return nil
	}
	for _, setting := range slices.Backward(c.Source.Settings) {
		if setting.Name == "race" && !condor.IsTrue(setting.Value) && !condor.IsFalse(setting.Value) {
			hint := ""
			if strings.Contains(setting.Value, "#") {
				hint = "; a comment needs a line of its own"
			}
			return fmt.Errorf("%s: race = %s: race must be true or false%s", setting.Where, setting.Value, hint)
		}
	}
	if c.Source.Partial && len(c.Line.Lines) == 0 {
		return errors.New("race must be true or false, and text that the description includes sets it to something else")
	}
	return nil
}

// Record returns the race of a job whose ad has the marker's attributes. environ is what the real command ran with.
// With an error, home's job is parked and nothing else can run it.
func (c *CondorCall) Record(ad condor.Ad, environ []string) (store.Record, error) {
	call := Call{Machine: c.Machine, Federation: c.Federation, Home: c.Home, Local: c.Local}
	request := &call.Request
	request.Job, request.StaysHome = condor.JobOf(ad, c.Source.Without(c.Marker.Commands))
	request.Job.Umask, request.Job.SubmitDir = umask(), request.Job.Dir
	request.Job.Inputs = condor.WithLinkTargets(request.Job.Inputs)
	request.Named = namedVariables(request.Job.Env, ad.Text(condor.GetenvAttribute), environ)
	chosen := ad.Text(condor.ClustersAttribute)
	if _, err := chosenNames(chosen, c.Federation); err != nil {
		request.StaysHome, chosen = "race_clusters: "+err.Error(), ""
	}
	if !condor.IsTrue(ad.Text(condor.RaceAttribute)) || strings.EqualFold(os.Getenv("JOBRACE"), off) {
		request.StaysHome, chosen = notAsked, ""
	}
	err := call.makeRecord(chosen)
	record := call.Record
	record.Rules.Faithful = true
	// DAGMan would take a placeholder that was removed for a node that has failed.
	record.Rules.Placeholder = record.Rules.Placeholder || ad.Has("DAGManJobId")
	record.Home.Status.Submitted, record.Home.Status.Server = ad.Int("QDate"), cmp.Or(ad.Schedd(), "unknown")
	for i, lane := range record.Lanes {
		if other, _ := c.Federation.Cluster(lane.Cluster); c.Local && other.Scheduler == job.HTCondor && other.SSH == "" && other.Name != c.Home.Name {
			if listed, _ := c.Federation.Cluster(c.Home.Name); listed.SSH != "" {
				record.Lanes[i].Out = cmp.Or(lane.Out, "it has no `ssh`, and this machine belongs to "+c.Home.Name)
			}
		}
	}
	if log := cmp.Or(ad.Text("DAGManNodesLog"), ad.Text("UserLog")); log != "" && c.Local {
		record.Journal.File = condor.Absolute(request.Job.Dir, log)
		if info, err := os.Stat(record.Journal.File); err == nil {
			record.Journal.From = info.Size()
		}
		for _, event := range []int{condor.Executing, condor.Terminated, condor.Aborted, condor.Held, condor.Released} {
			record.Journal.Marks = append(record.Journal.Marks, condor.EventStart(event, request.Job.ID))
		}
	}
	return record, err
}

// namedVariables returns those that the description sets or asks for by name, as against those that getenv swept in.
func namedVariables(env []string, getenv string, environ []string) (named []string) {
	listed := strings.FieldsFunc(getenv, func(r rune) bool { return r == ',' || r == ';' || r == ' ' })
	inherited := make(map[string]bool, len(environ))
	for _, pair := range environ {
		inherited[pair] = true
	}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if condor.IsFalse(getenv) || !inherited[pair] || slices.Contains(listed, name) && !placement.IsHostVariable(name) {
			named = append(named, name)
		}
	}
	return named
}
