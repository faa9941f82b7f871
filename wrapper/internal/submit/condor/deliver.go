package condor

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// mostRaces bounds what one submission costs the schedd, the state folder and the agent.
const mostRaces = 1000

// runMarked runs the real command with the marker's lines.
func (f *Frontend) runMarked(stdout io.Writer, more ...string) (status int, err error) {
	var stderr bytes.Buffer
	words := slices.Concat(f.Args, []string{"-append", f.Marker.Append()}, more)
	if status, err = f.Real.Run(words, f.Stdin(), stdout, &stderr); err != nil {
		return status, err
	}
	if status == 0 {
		f.TryUnknownCommands()
	}
	return status, f.Relay(status, stderr.Bytes())
}

// TryUnknownCommands has the real command show what it makes of the lines that jobrace does not know.
func (f *Frontend) TryUnknownCommands() {
	f.Source = f.Source.Tried(func(description string) string {
		ad, _ := f.Tool("condor_submit", condor.TrialArguments, strings.NewReader(description))
		return ad
	})
}

// Submit implements submit.Delivery.
func (f *Frontend) Submit() (queued []submit.Prepared, status int, err error) {
	if status, err = f.runMarked(os.Stdout); status != 0 || err != nil {
		return nil, status, err
	}
	ads, err := f.markedJobs()
	if err != nil {
		ui.Warn("the jobs do not race, and any that race_clusters keeps off this pool will not start: %v", err)
		ads = nil
	}
	if isArray(ads) && asksToRace(ads[0]) {
		return []submit.Prepared{f.prepareArray(ads[0], os.Environ())}, 0, nil
	}
	ads = slices.DeleteFunc(ads, func(ad condor.Ad) bool { return !asksToRace(ad) })
	for _, ad := range ads {
		queued = append(queued, f.PrepareAd(ad, os.Environ()))
	}
	f.NoteSeen(ads, queued)
	return queued, 0, nil
}

// markedJobs reads back the jobs that the real command has just queued with the marker's attributes, or their factory.
func (f *Frontend) markedJobs() ([]condor.Ad, error) {
	limit := []string{"-limit", strconv.Itoa(mostRaces + 1)}
	ads, err := f.query(limit...)
	if _, asked := f.Source.Last("race"); len(ads) == 0 && asked && f.Real.IsScript() {
		// A site's wrapper may have chosen another schedd. condor_q -global would pass over one that has not yet told
		// the collector of the jobs.
		latest := filepath.Join(f.Store.Dir, "schedd")
		likeliest, _ := os.ReadFile(latest)
		names, _ := f.Tool("condor_status", []string{"-schedd", "-af", "Name"}, nil)
		for _, name := range strings.Fields(string(likeliest) + " " + names) {
			f.schedd = []string{"-name", name}
			ads, _ = f.query(limit...)
			if len(ads) > 0 {
				err = nil
				_ = os.WriteFile(latest, []byte(name), 0o600)
				break
			}
		}
	}
	if len(ads) <= mostRaces || isArray(ads) {
		return ads, err
	}
	if slices.ContainsFunc(ads, isParked) {
		// Without a race, these would never start.
		return f.query()
	}
	ui.Warn("only %d jobs of one submission race; the others stay on this pool", mostRaces)
	return ads[:mostRaces], err
}

func (f *Frontend) query(options ...string) ([]condor.Ad, error) {
	options = slices.Concat(f.schedd, options, []string{"-long", "-constraint", f.Marker.Constraint()})
	if _, isLate := f.Source.Last("max_materialize", "max_idle", "materialize_max_idle"); isLate {
		text, _ := f.Tool("condor_q", append([]string{"-factory"}, options...), nil)
		if factories := condor.ParseAds(text); len(factories) == 1 {
			return factories, nil
		}
	}
	text, err := f.Tool("condor_q", options, nil)
	ads := condor.ParseAds(text)
	slices.SortFunc(ads, func(a, b condor.Ad) int {
		return cmp.Or(cmp.Compare(a.Int("ClusterId"), b.Int("ClusterId")),
			cmp.Compare(a.Int("ProcId"), b.Int("ProcId")))
	})
	return ads, err
}

// localTool runs a command from PATH, or else from beside the real condor_submit.
func (f *Frontend) localTool(name string, args []string, stdin io.Reader) (string, error) {
	tool := machine.FindReal(name)
	tool.Path = cmp.Or(tool.Path, filepath.Join(filepath.Dir(f.Real.Path), name))
	var stdout, stderr bytes.Buffer
	status, err := tool.Run(args, stdin, &stdout, &stderr)
	if err == nil && status != 0 {
		complaint := strings.Join(strings.Fields(stderr.String()), " ")
		err = fmt.Errorf("%s: %s", name, cmp.Or(complaint, fmt.Sprint("exit status ", status)))
	}
	return stdout.String(), err
}

// NoteSeen lets home tell whether a job is edited while it waits. A site that forbids this forbids parking too.
func (f *Frontend) NoteSeen(ads []condor.Ad, queued []submit.Prepared) {
	var options job.Options
	for _, p := range queued {
		options = append(options, p.Job.Components[0].Options...)
	}
	// Each job gets the digests of all in its batch.
	const batchSize = 50
	for batch := range slices.Chunk(ads, batchSize) {
		words := slices.Clone(f.schedd)
		for _, ad := range batch {
			words = append(words, ad.ID())
		}
		_, _ = f.Tool("condor_qedit", append(words, condor.Seen(batch, options)...), nil)
	}
}

// Withdraw implements submit.Delivery.
func (f *Frontend) Withdraw(ids []string) error {
	_, err := f.Tool("condor_rm", slices.Concat(f.schedd, ids), nil)
	return err
}
