package shim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/store"
)

// StagedCondorCommand is the hidden jobrace command that submits to a pool that the real condor_submit does not reach.
const StagedCondorCommand = "condor-submit-staged"

// mostRaces bounds what one submission costs the schedd, the state folder and the agent.
const mostRaces = 1000

func condorSubmit(args []string) int {
	inDAG := restoreSettings()
	call, err := intake.OpenCondor(args)
	if err == nil && call.Plain == "" && !call.Local {
		return handOver(StagedCondorCommand, args)
	}
	if err == nil && (call.Plain == "" || call.Broken != nil || call.Hint != "" && isTalking()) {
		err = call.ReadDescription(os.Stdin)
	}
	if err != nil {
		return Fail(err)
	}
	if call.Plain == "" && !inDAG && store.InsideJob() {
		if _, alive := call.Store.Agent(); !alive {
			if call.LeavesHomeOut() {
				return Fail(errors.New("no agent is running, and none starts inside a job"))
			}
			call.Plain = "no agent is running"
		}
	}
	if call.Plain == "" {
		return submitMarked(call, inDAG)
	}
	if call.Broken != nil {
		warn("%v; the job goes to this pool alone", call.Broken)
	}
	hint(call.Hint)
	if call.Input == nil {
		return execReal(call.Submit, args)
	}
	return relayReal(call.Submit, args, call.Stdin)
}

// RunCondorSubmit runs the real command, and completes the call's Source.
// If the marker's lines make it fail, the error says why in the user's terms.
func RunCondorSubmit(call *intake.CondorCall, words []string, stdout io.Writer) (status int, err error) {
	stdin := io.Reader(os.Stdin)
	if call.Input != nil {
		stdin = call.Stdin
	}
	var stderr bytes.Buffer
	child, err := startReal(call.Submit, words, stdin, stdout, &stderr)
	if err != nil {
		return 1, err
	}
	if status = child.wait(); status == 0 {
		tryUnknownCommands(call)
	}
	return Relay(call, status, stderr.Bytes())
}

// Relay passes on the real command's error output, unless it is about the marker's lines.
func Relay(call *intake.CondorCall, status int, stderr []byte) (int, error) {
	if err := call.Blame(string(stderr)); status != 0 && err != nil {
		// The real command has left its line unfinished.
		fmt.Fprintln(os.Stderr)
		return status, err
	}
	_, _ = os.Stderr.Write(stderr)
	return status, nil
}

func submitMarked(call *intake.CondorCall, inDAG bool) int {
	status, err := RunCondorSubmit(call, call.Words(), os.Stdout)
	if err != nil {
		return Fail(err)
	}
	if status != 0 {
		return status
	}
	ads, err := markedJobs(call)
	if err != nil {
		warn("the jobs do not race, and any that race_clusters keeps off this pool will not start: %v", err)
		return 0
	}
	var stranded, raced []condor.Ad
	var options job.Options
	var cause error
	var once sync.Once
	environ, makeRecord := os.Environ(), call.Record
	if intake.IsArray(ads) {
		ads, makeRecord = ads[:1], call.ArrayRecord
		// The id by which it would be removed is then the whole cluster's.
		delete(ads[0], "procid")
	}
	for _, ad := range ads {
		if !condor.IsTrue(ad.Text(condor.RaceAttribute)) {
			continue
		}
		record, err := makeRecord(ad, environ)
		if err == nil {
			_, err = call.Store.Add(record)
			if record.Job.Array == nil {
				raced, options = append(raced, ad), append(options, record.Job.Components[0].Options...)
			}
			once.Do(func() { hintAtRace(call.Store, record) })
		}
		if cause = cmp.Or(cause, err); err != nil && isParked(ad) {
			stranded = append(stranded, ad)
		}
	}
	noteSeen(call, raced, options)
	if inDAG {
		// An agent that ends with the DAG is better than none.
		_ = os.Unsetenv("_CONDOR_JOB_AD")
	}
	switch cause = cmp.Or(cause, call.Store.NotifyIfActive()); {
	case stranded != nil:
		return Fail(removeStranded(call, stranded, cause))
	case cause != nil:
		warn("the jobs stay on this pool: %v", cause)
	}
	return 0
}

// tryUnknownCommands has the real command show what it makes of the lines that jobrace does not know.
func tryUnknownCommands(call *intake.CondorCall) {
	call.Source = call.Source.Tried(func(description string) string {
		var ad bytes.Buffer
		if child, err := startReal(call.Submit, condor.TrialArguments, strings.NewReader(description), &ad, io.Discard); err == nil {
			child.wait()
		}
		return ad.String()
	})
}

func isParked(ad condor.Ad) bool { return ad.Expression("MaxHosts") == "0" }

// markedJobs reads back the jobs that the real command has just queued with the marker's attributes,
// or their factory.
func markedJobs(call *intake.CondorCall) ([]condor.Ad, error) {
	query := func(options ...string) ([]condor.Ad, error) {
		options = append(options, "-long", "-constraint", call.Marker.Constraint())
		if call.IsLate() {
			text, _ := condorOutput(call, "condor_q", append([]string{"-factory"}, options...)...)
			if factories := condor.ParseAds(text); len(factories) == 1 {
				return factories, nil
			}
		}
		text, err := condorOutput(call, "condor_q", options...)
		ads := condor.ParseAds(text)
		slices.SortFunc(ads, func(a, b condor.Ad) int {
			return cmp.Or(cmp.Compare(a.Int("ClusterId"), b.Int("ClusterId")), cmp.Compare(a.Int("ProcId"), b.Int("ProcId")))
		})
		return ads, err
	}
	var where []string
	ads, err := query("-limit", strconv.Itoa(mostRaces+1))
	// A site's wrapper may have chosen another schedd.
	if _, asked := call.Source.Last("race"); len(ads) == 0 && asked && call.Submit.IsScript() {
		latest := filepath.Join(call.Store.Dir, "schedd")
		likeliest, _ := os.ReadFile(latest)
		// condor_q -global would pass over a schedd that has not yet told the collector of the jobs.
		names, _ := condorOutput(call, "condor_status", "-schedd", "-af", "Name")
		for _, name := range strings.Fields(string(likeliest) + " " + names) {
			if ads, _ = query("-name", name, "-limit", strconv.Itoa(mostRaces+1)); len(ads) > 0 {
				where, err = []string{"-name", name}, nil
				_ = os.WriteFile(latest, []byte(name), 0o600)
				break
			}
		}
	}
	if len(ads) <= mostRaces || intake.IsArray(ads) {
		return ads, err
	}
	if slices.ContainsFunc(ads, isParked) {
		// Without a race, these would never start.
		return query(where...)
	}
	warn("only %d jobs of one submission race; the others stay on this pool", mostRaces)
	return ads[:mostRaces], err
}

// condorOutput runs another of HTCondor's tools, from PATH or else from beside the real condor_submit.
func condorOutput(call *intake.CondorCall, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(cmp.Or(intake.FindReal(name).Path, filepath.Join(filepath.Dir(call.Submit.Path), name)), args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %s", name, cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error()))
	}
	return string(stdout), err
}

// noteSeen lets home tell whether a job is edited while it waits. A site that forbids this forbids parking too.
func noteSeen(call *intake.CondorCall, ads []condor.Ad, options job.Options) {
	// Each job gets the digests of all in its batch.
	const batchSize = 50
	for batch := range slices.Chunk(ads, batchSize) {
		_, _ = condorOutput(call, "condor_qedit", append(naming(call, batch), condor.Seen(batch, options)...)...)
	}
}

// naming returns the arguments that name these jobs to one of HTCondor's tools.
func naming(call *intake.CondorCall, ads []condor.Ad) (words []string) {
	if call.Submit.IsScript() {
		words = []string{"-name", ads[0].Schedd()}
	}
	for _, ad := range ads {
		words = append(words, ad.ID())
	}
	return words
}

// removeStranded removes jobs that were submitted parked, and have no race.
func removeStranded(call *intake.CondorCall, ads []condor.Ad, cause error) error {
	if _, err := condorOutput(call, "condor_rm", naming(call, ads)...); err != nil {
		return fmt.Errorf("job %s cannot race, and is still queued; remove it: %w", ads[0].ID(), cause)
	}
	return fmt.Errorf("job %s cannot race, and has been removed: %w", ads[0].ID(), cause)
}
