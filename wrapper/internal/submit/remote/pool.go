package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	classad "jobrace/shared/condor"
	"jobrace/shared/federation"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/condor"
)

// submitPatience allows for a submission of many thousands of jobs.
const submitPatience = 10 * time.Minute

// pool delivers to a home that gets a copy of the working folder, in which its own condor_submit is then run.
type pool struct {
	*condor.Frontend
	sites *stage.Stager
	site  *stage.Cluster
	place placement.Placement
	// enter takes a script into the copy, with the user's own variables.
	enter string
}

func (p *pool) Submit() ([]submit.Prepared, int, error) {
	ctx := context.Background()
	p.site, p.Tool = p.sites.For(p.Entry), p.tool
	if err := p.sendFiles(ctx); err != nil {
		return nil, 1, fmt.Errorf("%s: %w", p.Entry.Name, err)
	}
	result, err := p.runSubmit(ctx, "")
	if err != nil {
		return nil, 1, fmt.Errorf("%s: %w; %w", p.Entry.Name, err, errMayBeQueued)
	}
	_, _ = os.Stdout.Write(result.Stdout)
	if err := p.Relay(result.Status, result.Stderr); result.Status != 0 {
		return nil, result.Status, err
	}
	queued, err := p.readBack(ctx)
	if err != nil {
		return nil, 1, fmt.Errorf("the jobs are queued on %s, but their files will not come back: %w",
			p.Entry.Name, err)
	}
	return queued, 0, nil
}

// stepAside is for the shims there. It would reach a job that takes all variables, to no harm.
const stepAside = "JOBRACE=off "

func (p *pool) tool(name string, args []string, stdin io.Reader) (string, error) {
	script := p.enter + stepAside + shell.Join(append([]string{name}, args...)...)
	output, err := remote.Output(context.Background(), p.site, remote.Command{Script: script, Stdin: stdin})
	return string(output), err
}

// sendFiles copies the working folder, and then whatever else a dry run there shows the jobs to need.
func (p *pool) sendFiles(ctx context.Context) (err error) {
	here := job.Job{Dialect: job.HTCondor, Components: []job.Component{{}}, Env: os.Environ()}
	if here.Dir, err = syscall.Getwd(); err != nil {
		return err
	}
	here.SubmitDir = here.Dir
	if p.Line.File != "-" && p.Line.File != "" {
		here.Inputs = []string{classad.Absolute(here.Dir, p.Line.File)}
	}
	record := store.Record{Federation: *p.Federation, Home: race.Home{Cluster: p.Entry.Name}}
	entry, err := p.sites.Entry(ctx, record, here, race.AtHome)
	if err != nil {
		return errors.Unwrap(err) // The caller names home.
	}
	fed := *p.Federation
	if p.place, err = p.send(ctx, fed, here); err != nil {
		return err
	}
	there, err := entry.Submission(p.place, p.place.AttemptFolder("none"))
	if err != nil {
		return err
	}
	p.enter = "cd -- " + shell.Quote(there.Job.Dir) + " || exit\n"
	for _, pair := range there.Job.Env {
		p.enter += shell.Join("export", pair) + "\n"
	}
	rehearsal, err := p.runSubmit(ctx, `-disable -dry-run /dev/fd/3 3>&1 >/dev/null`)
	for ad := range classad.DryRunJobs(string(rehearsal.Stdout)) {
		r := p.PrepareAd(p.atHome(ad), nil).Record
		here.Inputs = append(here.Inputs, slices.Concat(r.Job.Inputs, r.Send, []string{r.Job.Dir})...)
		here.Outputs = append(here.Outputs, writtenBy(r)...)
		fed.Send, fed.Fetch = union(fed.Send, r.Federation.Send), union(fed.Fetch, r.Federation.Fetch)
		fed.MaxSend, fed.MaxFiles = r.Federation.MaxSend, r.Federation.MaxFiles
	}
	here.Inputs, here.Outputs = union(here.Inputs), union(here.Outputs)
	if err == nil {
		p.place, err = p.send(ctx, fed, here)
	}
	return err
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// writtenBy adds the job's streams to its outputs, since home's own job writes them under their own names.
func writtenBy(r store.Record) []string {
	outputs := slices.Concat(r.Job.Outputs, r.Fetch)
	for _, stream := range []job.Pattern{r.Job.Stdout, r.Job.Stderr} {
		if stream != "" && stream != job.DevNull {
			outputs = append(outputs, stream.Expand("", ""))
		}
	}
	return outputs
}

func (p *pool) send(ctx context.Context, fed federation.Federation, j job.Job) (placement.Placement, error) {
	// What this machine lacks is the pool's own.
	j.Inputs = slices.DeleteFunc(slices.Clone(j.Inputs), func(name string) bool {
		_, err := os.Stat(name)
		return err != nil
	})
	place, err := p.site.Place(ctx, fed, j, time.Now())
	if err != nil {
		return place, err
	}
	return p.site.Send(ctx, fed, place)
}

// atHome returns an ad with this machine's paths in place of the pool's.
func (p *pool) atHome(ad classad.Ad) classad.Ad {
	reversed, mapped := p.place.Reversed(), classad.Ad{}
	for key, attribute := range ad {
		attribute.Expression, _ = reversed.Rewrite(attribute.Expression)
		mapped[key] = attribute
	}
	return mapped
}

func (p *pool) folderOf(id string) string {
	return p.place.AttemptFolder(p.Marker.Token + "." + id + ".home")
}

// runSubmit tags every job, whether it races or not, because the files of all have to come back.
func (p *pool) runSubmit(ctx context.Context, suffix string) (remote.Result, error) {
	words := []string{"condor_submit"}
	for _, arg := range p.Args {
		there, _ := p.place.Rewrite(arg)
		words = append(words, there)
	}
	log := strings.Replace(classad.Escape(p.folderOf("\x00")), "\x00", "$(Cluster).$(Process)", 1) + site.EventLogSuffix
	words = append(words, "-append", p.Marker.Append(), "-append", p.Marker.TagAll()+"\ndagman_log = "+log)
	script := p.enter + stepAside + shell.Join(words...) + " " + suffix
	return p.site.Run(ctx, remote.Command{Script: script, Stdin: p.Stdin(), Patience: submitPatience})
}

// readBack gives each job a race. It reads the history too, for a job that has ended already.
func (p *pool) readBack(ctx context.Context) (queued []submit.Prepared, err error) {
	script := p.enter + fmt.Sprintf(`env -0; printf '\0'
condor_q -long -constraint %[1]s && echo && { condor_history -long -scanlimit 100 -constraint %[1]s; :; }`,
		shell.Quote(p.Marker.Constraint()))
	answer, err := remote.Output(ctx, p.site, remote.Command{Script: script, Patience: submitPatience})
	if err != nil {
		return nil, err
	}
	variables, listing, _ := strings.Cut(string(answer), "\x00\x00")
	variables, _ = p.place.Reversed().Rewrite(variables)
	p.TryUnknownCommands()
	var links strings.Builder
	seen := map[string]bool{}
	ads := slices.DeleteFunc(classad.ParseAds(listing), func(ad classad.Ad) bool {
		defer func() { seen[ad.ID()] = true }()
		return seen[ad.ID()]
	})
	for _, ad := range ads {
		prepared := p.PrepareAd(p.atHome(ad), strings.Split(variables, "\x00"))
		own := prepared.Job
		own.Inputs, own.Outputs = slices.Concat(own.Inputs, prepared.Send), writtenBy(prepared.Record)
		place, err := p.site.Place(ctx, prepared.Federation, own, prepared.SubmittedAt)
		if err != nil {
			return nil, err
		}
		folder := p.folderOf(ad.ID())
		fmt.Fprintf(&links, "mkdir -p -- %s && ln -sfT -- %s || exit\n", shell.Quote(folder),
			shell.Join("../"+filepath.Base(folder)+site.EventLogSuffix, gate.JournalPath(folder)))
		// The job has no gate, so all that changes there from its submission on may be its work.
		prepared.Home.Place, prepared.Home.Status.Folder = &place, folder
		prepared.Home.Signals = gate.Signals{Start: gate.Began, StartedAt: time.Unix(ad.Int("QDate"), 0).UTC()}
		queued = append(queued, prepared)
	}
	if queued == nil {
		return nil, errors.New("its usual schedd does not have them")
	}
	p.NoteSeen(ads, queued)
	_, err = remote.Text(ctx, p.site, "umask 077\n"+links.String())
	return queued, err
}
