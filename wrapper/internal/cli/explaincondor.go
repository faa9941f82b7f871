package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"jobrace/shared/condor"
	"jobrace/shared/shell"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/stage"
)

// condorArguments returns the arguments if they are condor_submit's: they follow that word, or name a submit description.
func condorArguments(args []string) ([]string, bool) {
	if len(args) > 0 && args[0] == "condor_submit" {
		return args[1:], true
	}
	text, err := smallfile.Read(condor.ParseArgs(args).File, condor.MaxDescription)
	if err != nil {
		return nil, false
	}
	return args, !bytes.HasPrefix(text, []byte("#!")) && regexp.MustCompile(`(?im)^\s*(queue\b|(executable|race|universe)\s*=)`).Match(text)
}

// explainCondor speaks of a description's first job that asks for a race.
func explainCondor(out io.Writer, args []string) error {
	call, err := intake.OpenCondor(args)
	if err == nil && call.Plain == "" && !call.Local {
		err = fmt.Errorf("only condor_submit can read a submit description, and the one for these jobs is on %s", call.Home.Name)
	}
	if err == nil && call.Plain == "" {
		err = call.ReadDescription(os.Stdin)
	}
	var rehearsal string
	if err == nil && call.Plain == "" {
		rehearsal, err = rehearse(call)
	}
	if err != nil {
		return err
	}
	command := shell.Join(append([]string{call.Submit.Path}, args...)...)
	var first condor.Ad
	jobs := 0
	for ad := range condor.DryRunJobs(rehearsal) {
		if jobs++; first == nil && condor.IsTrue(ad.Text(condor.RaceAttribute)) {
			first = ad
		}
	}
	if first == nil {
		if call.Plain == "" {
			call.Plain = "only a job that says race = true does, if it is of the vanilla, container or docker universe and is not materialized late"
		}
		fmt.Fprintf(out, "The job would not race: %s\nThe real condor_submit would get it: %s\n", call.Plain, command)
		return nil
	}
	record, err := call.Record(first, os.Environ())
	if err != nil {
		return err
	}
	if jobs > 1 {
		fmt.Fprintf(out, "Each of the %d jobs is judged by itself. This is the one with $(Process) %s.\n", jobs, first.Expression("ProcId"))
	}
	return explainRace(out, call.Store, record, func(context.Context, *stage.Sites) string {
		return call.Home.Name + " (home) would get:\n  " + command + "\n"
	})
}

// rehearse returns what a dry run writes.
func rehearse(call *intake.CondorCall) (string, error) {
	file, err := os.CreateTemp("", "jobrace-explain-")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	status, err := shim.RunCondorSubmit(call, append(call.Words(), "-dry-run", file.Name()), io.Discard)
	if err == nil && status != 0 {
		err = errors.New("condor_submit does not accept the description")
	}
	text, readErr := os.ReadFile(file.Name())
	return string(text), errors.Join(err, readErr)
}
