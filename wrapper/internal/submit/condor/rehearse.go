package condor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"jobrace/shared/condor"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/submit"
)

var descriptionLine = regexp.MustCompile(`(?im)^\s*(queue\b|(executable|race|universe)\s*=)`)

// NamesDescription reports whether arguments are condor_submit's, by the file that they name.
func NamesDescription(args []string) bool {
	text, err := smallfile.Read(condor.ParseArgs(args).File, condor.MaxDescription)
	return err == nil && !bytes.HasPrefix(text, []byte("#!")) && descriptionLine.Match(text)
}

// Rehearse implements submit.Frontend. It speaks of a description's first job that asks for a race.
func (f *Frontend) Rehearse() (submit.Rehearsal, error) {
	r := submit.Rehearsal{Words: f.Args}
	if !f.Bypass.IsZero() {
		return r, nil
	}
	if !f.Local {
		return r, fmt.Errorf("only condor_submit can read a submit description, and the one for these jobs is on %s",
			f.Entry.Name)
	}
	ads, err := f.dryRun()
	if err != nil {
		return r, err
	}
	var first condor.Ad
	jobs := 0
	for ad := range condor.DryRunJobs(ads) {
		jobs++
		if first == nil && asksToRace(ad) {
			first = ad
		}
	}
	if first == nil {
		f.Bypass = submit.Because(submit.Chosen, "only a job that says race = true does, "+
			"if it is of the vanilla, container or docker universe and is not materialized late")
		return r, nil
	}
	if jobs > 1 {
		r.Note = fmt.Sprintf("Each of the %d jobs is judged by itself. This is the one with $(Process) %s.",
			jobs, first.Expression("ProcId"))
	}
	p := f.PrepareAd(first, os.Environ())
	r.Record = p.Record
	return r, p.Refusal
}

// dryRun returns what a dry run writes.
func (f *Frontend) dryRun() (string, error) {
	file, err := os.CreateTemp("", "jobrace-explain-")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	status, err := f.runMarked(io.Discard, "-dry-run", file.Name())
	if err == nil && status != 0 {
		err = errors.New("condor_submit does not accept the description")
	}
	text, readErr := os.ReadFile(file.Name())
	return string(text), errors.Join(err, readErr)
}
