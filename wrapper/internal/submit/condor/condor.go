// Package condor is the front end for condor_submit and condor_submit_dag. The real command reads the description,
// with lines appended that mark the jobs which ask for a race. Their ads are then read back.
package condor

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// JobCommands are the other commands of HTCondor that jobrace stands in for. They change jobs.
var JobCommands = []string{"condor_rm", "condor_hold", "condor_release"}

// A Frontend is one run of condor_submit.
type Frontend struct {
	submit.Call
	Args []string
	Line condor.CommandLine
	// Tool runs one of home's commands, and returns its output.
	Tool func(name string, args []string, stdin io.Reader) (string, error)

	// Source and Marker are set by Read.
	Source condor.Source
	Marker condor.Marker
	// input is what it took from standard input, if it took anything.
	input []byte
	// schedd holds the arguments that name the jobs' schedd, if a site's wrapper has chosen an unusual one.
	schedd []string
}

var notAsked = submit.Because(submit.Chosen, "the description does not say race = true")

// New reads the arguments.
func New(args []string) *Frontend {
	restoreSettings()
	f := &Frontend{Args: args, Line: condor.ParseArgs(args)}
	f.Real, f.Dialect, f.Tool = machine.FindReal("condor_submit"), job.HTCondor, f.localTool
	switch {
	case f.Line.Bypass != "":
		f.Bypass = submit.Because(submit.NotAJob, "%s was given", f.Line.Bypass)
	case f.Real.Path != "" && submit.TurnedOff():
		f.Bypass = submit.OffByVariable
	}
	return f
}

func (f *Frontend) readSource(stdin io.Reader) (err error) {
	if f.Line.File == "-" {
		f.input, err = io.ReadAll(io.LimitReader(stdin, condor.MaxDescription+1))
	}
	f.Source = condor.ReadSource(f.Line, f.input)
	return err
}

// Stdin returns the whole of standard input, with whatever has been read of it.
func (f *Frontend) Stdin() io.Reader {
	switch {
	case len(f.input) > condor.MaxDescription:
		return io.MultiReader(bytes.NewReader(f.input), os.Stdin)
	case f.input != nil || !f.Local && f.Bypass.IsZero():
		return bytes.NewReader(f.input)
	}
	return os.Stdin
}

// Read implements submit.Frontend. A remote home needs jobrace even for jobs that do not race.
func (f *Frontend) Read(stdin io.Reader) error {
	if err := f.readSource(stdin); err != nil {
		return err
	}
	switch chosen, _ := f.Source.Last("race_clusters"); {
	case !f.Local && len(f.input) > condor.MaxDescription:
		return fmt.Errorf("standard input holds more than %d MiB; submit the description as a file",
			condor.MaxDescription>>20)
	case f.Local && !f.Source.MayRace():
		f.Bypass = notAsked
	case f.Local && job.IsOff(chosen.Value):
		f.Bypass = submit.Because(submit.Chosen, "race_clusters is %s", chosen.Value)
	default:
		return cmp.Or(f.checkLists(), f.makeMarker())
	}
	return nil
}

func (f *Frontend) makeMarker() (err error) {
	f.Marker = condor.Marker{
		Token: store.NewToken(), Submitted: time.Now().Unix(), Clusters: f.Federation.Names(),
		Home: f.Entry.Name, Late: f.Local, Commands: f.Entry.OptionSets()[0],
	}
	for _, line := range f.Marker.Commands {
		if _, mistake := condor.ParseCommand(line); mistake != nil {
			f.Bypass = submit.Because(submit.BrokenFile, "%s: the options of %s: %v",
				f.Federation.Path, f.Entry.Name, mistake)
		}
	}
	if !f.Bypass.IsZero() {
		return nil
	}
	if !submit.TurnedOff() {
		f.Marker.Chosen, err = f.ChosenNames(os.Getenv("JOBRACE"))
	}
	setting, _ := f.Source.Last("race_clusters")
	chosen := submit.SplitNames(unquoted(setting.Value))
	if asked, _ := f.Source.Last("race"); len(chosen) == 0 && condor.IsTrue(asked.Value) {
		chosen = f.Marker.Chosen
	}
	if len(chosen) > 0 && !slices.Contains(chosen, f.Entry.Name) {
		f.NeedsRace = "leaving " + f.Entry.Name + " out"
	}
	return err
}

// RunReal implements submit.Frontend. What is amiss with the federation matters only if a race is asked for.
func (f *Frontend) RunReal() int {
	reason := f.Bypass
	if reason.Code == submit.NoHome {
		reason.Code = submit.BrokenFile
	}
	if reason.Code == submit.BrokenFile || reason.Hint() != "" && ui.IsTalking() {
		if f.input == nil {
			if err := f.readSource(os.Stdin); err != nil {
				return ui.Fail(err)
			}
		}
		asked, isSet := f.Source.Last("race")
		if condor.IsTrue(asked.Value) || isSet && f.Source.MayRace() && reason.Code == submit.BrokenFile {
			reason.Tell()
		}
	}
	if f.input == nil {
		return f.Real.Exec(f.Args)
	}
	return f.Real.Relay(f.Args, f.Stdin())
}

// Await implements submit.Frontend. condor_submit waits for nothing.
func (*Frontend) Await([]store.Race) int { return 0 }
