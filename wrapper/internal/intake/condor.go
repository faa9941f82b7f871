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
	"time"

	"jobrace/shared/condor"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// A CondorCall is one run of condor_submit.
type CondorCall struct {
	Args   []string
	Line   condor.CommandLine
	Submit RealCommand
	Route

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
	case c.Submit.Path != "" && TurnedOff():
		c.Plain = "JOBRACE is off"
	case c.openFederation(FindReal("sbatch")):
		if c.Home, c.Local, c.Broken = HomePool(c.Federation, c.Submit.Path != ""); c.Broken != nil {
			c.Plain = c.Broken.Error()
		}
	}
	if c.Plain != "" && c.Submit.Path == "" {
		return c, fmt.Errorf("this machine has no condor_submit, and the job cannot go elsewhere: %s", c.Plain)
	}
	return c, nil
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
	if chosen, _ := c.Source.Last("race_clusters"); c.Plain == "" && c.Local && sbatch.IsOff(chosen.Value) {
		c.Plain = "race_clusters is " + chosen.Value
	}
	if c.Plain != "" {
		return nil
	}
	if err := c.checkClusters(); err != nil {
		return err
	}
	c.Marker = condor.Marker{
		Token: store.NewToken(), Submitted: time.Now().Unix(), Clusters: c.Federation.Names(), Home: c.Home.Name, Late: c.Local,
	}
	for _, line := range c.Home.OptionSets()[0] {
		if _, err := condor.ParseCommand(line); err != nil {
			c.Plain, c.Broken = err.Error(), fmt.Errorf("%s: the options of %s: %w", c.Federation.Path, c.Home.Name, err)
			return nil
		}
		c.Marker.Commands = append(c.Marker.Commands, line)
	}
	if !TurnedOff() {
		c.Marker.Chosen, err = chosenNames(os.Getenv("JOBRACE"), c.Federation)
	}
	return err
}

// checkClusters finds the mistakes in race_clusters that condor_submit would pass over, or report as one in a macro.
func (c *CondorCall) checkClusters() error {
	if !c.Source.MayRace() {
		return nil
	}
	if setting, found := c.Source.Last("+race_clusters"); found {
		return fmt.Errorf("%s: race_clusters is a submit command, and takes no + or MY. before it", setting.Where)
	}
	for _, setting := range c.Source.Settings {
		if setting.Name != "race_clusters" {
			continue
		}
		if list := unquoted(setting.Value); strings.ContainsAny(list, `"'\[]{}#`) && !strings.Contains(list, "$") {
			return fmt.Errorf("%s: race_clusters = %s: give only names with commas between, as in race_clusters = %s",
				setting.Where, setting.Value, strings.Join(c.Federation.Names(), ", "))
		}
	}
	return nil
}

// unquoted takes off a pair of quotes around a whole value, as the marker's lines do.
func unquoted(value string) string {
	if len(value) >= 2 && strings.ContainsAny(value[:1], `"'`) && value[len(value)-1] == value[0] {
		return value[1 : len(value)-1]
	}
	return value
}

// LeavesHomeOut reports whether race_clusters, or else JOBRACE, names only other clusters. It follows ReadDescription.
func (c *CondorCall) LeavesHomeOut() bool {
	setting, _ := c.Source.Last("race_clusters")
	chosen := splitNames(unquoted(setting.Value))
	if asked, _ := c.Source.Last("race"); len(chosen) == 0 && condor.IsTrue(asked.Value) {
		chosen = c.Marker.Chosen
	}
	return len(chosen) > 0 && !slices.Contains(chosen, c.Home.Name)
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
			} else if unquoted(setting.Value) != setting.Value {
				hint = ", with no quotes"
			}
			return fmt.Errorf("%s: race = %s: race must be true or false%s", setting.Where, setting.Value, hint)
		}
	}
	if c.Source.Partial && len(c.Line.Lines) == 0 {
		return errors.New("race must be true or false, and text that the description includes sets it to something else")
	}
	return nil
}
