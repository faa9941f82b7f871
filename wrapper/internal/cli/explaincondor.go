package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"jobrace/shared/condor"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/site"
)

// condorArguments returns the arguments if they are condor_submit's: they follow that word, or name a submit description.
func condorArguments(args []string) ([]string, bool) {
	if len(args) > 0 && args[0] == "condor_submit" {
		return args[1:], true
	}
	name := condor.ParseArgs(args).File
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	text, _ := os.ReadFile(name)
	return args, !regexp.MustCompile(`^#!`).Match(text) && regexp.MustCompile(`(?im)^\s*(queue\b|(executable|race|universe)\s*=)`).Match(text)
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
	var ads []condor.Ad
	if err == nil && call.Plain == "" {
		ads, err = rehearse(call)
	}
	if err != nil {
		return err
	}
	command := shell.Join(append([]string{call.Submit.Path}, args...)...)
	first := slices.IndexFunc(ads, func(ad condor.Ad) bool { return condor.IsTrue(ad.Text(condor.RaceAttribute)) })
	if first < 0 {
		if call.Plain == "" {
			call.Plain = "only a job that says race = true does, if it is of the vanilla, container or docker universe and is not materialized late"
		}
		fmt.Fprintf(out, "The job would not race: %s\nThe real condor_submit would get it: %s\n", call.Plain, command)
		return nil
	}
	record, err := call.Record(ads[first], os.Environ())
	if err != nil {
		return err
	}
	if len(ads) > 1 {
		fmt.Fprintf(out, "Each of the %d jobs is judged by itself. This is the one with $(Process) %s.\n", len(ads), ads[first].Expression("ProcId"))
	}
	return explainRace(out, call.Store, record, func(context.Context, *site.Sites) string {
		return call.Home.Name + " (home) would get:\n  " + command + "\n"
	})
}

func rehearse(call *intake.CondorCall) ([]condor.Ad, error) {
	file, err := os.CreateTemp("", "jobrace-explain-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	status, err := shim.RunCondorSubmit(call, append(call.Words(), "-dry-run", file.Name()), io.Discard)
	if err == nil && status != 0 {
		err = errors.New("condor_submit does not accept the description")
	}
	text, readErr := os.ReadFile(file.Name())
	return condor.ParseDryRun(string(text)), errors.Join(err, readErr)
}
