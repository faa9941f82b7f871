package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"jobrace/shared/condor"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// submitPatience allows for a submission of many thousands of jobs.
const submitPatience = 10 * time.Minute

// A distantPool is a home that gets a copy of the working folder, in which its own condor_submit is then run.
type distantPool struct {
	*intake.CondorCall
	site  *stage.Site
	place placement.Placement
	// enter takes a script into the copy, with the user's own variables.
	enter string
}

// submitToDistantPool is condor_submit on a machine without HTCondor.
func submitToDistantPool(args []string) int {
	call, err := intake.OpenCondor(args)
	if err == nil {
		err = call.ReadDescription(os.Stdin)
	}
	if err == nil && call.Plain != "" {
		err = errors.New(call.Plain)
	}
	if err != nil {
		return shim.Fail(err)
	}
	var status int
	err = withSites(call.Store, func(ctx context.Context, sites *stage.Sites) error {
		pool := distantPool{CondorCall: call, site: sites.For(call.Home)}
		if err := pool.sendFiles(ctx, sites); err != nil {
			return fmt.Errorf("%s: %w", call.Home.Name, err)
		}
		status, err = pool.submit(ctx)
		return err
	})
	if err != nil {
		return shim.Fail(err)
	}
	return status
}

// sendFiles copies the working folder, and then whatever else a dry run there shows the jobs to need.
func (p *distantPool) sendFiles(ctx context.Context, sites *stage.Sites) (err error) {
	here := job.Job{Dialect: job.HTCondor, Components: []job.Component{{}}, Env: os.Environ()}
	if here.Dir, err = syscall.Getwd(); err != nil {
		return err
	}
	if here.SubmitDir = here.Dir; p.Line.File != "-" && p.Line.File != "" {
		here.Inputs = []string{condor.Absolute(here.Dir, p.Line.File)}
	}
	fed := *p.Federation
	entry, err := sites.Entry(ctx, store.Record{Federation: fed, Home: race.Home{Cluster: p.Home.Name}}, here, race.AtHome)
	if err != nil {
		return errors.Unwrap(err) // The caller names home.
	}
	if p.place, err = p.send(ctx, here); err != nil {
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
	for ad := range condor.DryRunJobs(string(rehearsal.Stdout)) {
		j, _ := condor.JobOf(p.atHome(ad), p.Source)
		here.Inputs = append(here.Inputs, append(j.Inputs, j.Dir)...)
		here.Outputs = append(here.Outputs, writtenBy(j)...)
	}
	here.Inputs, here.Outputs = slices.Compact(slices.Sorted(slices.Values(here.Inputs))), slices.Compact(slices.Sorted(slices.Values(here.Outputs)))
	if err == nil {
		p.place, err = p.send(ctx, here)
	}
	return err
}

// writtenBy adds the job's streams to its outputs, since home's own job writes them under their own names.
func writtenBy(j job.Job) []string {
	outputs := slices.Clone(j.Outputs)
	for _, stream := range []job.Pattern{j.Stdout, j.Stderr} {
		if stream != "" && stream != job.DevNull {
			outputs = append(outputs, stream.Expand("", ""))
		}
	}
	return outputs
}

func (p *distantPool) send(ctx context.Context, j job.Job) (placement.Placement, error) {
	// What this machine lacks is the pool's own.
	j.Inputs = slices.DeleteFunc(slices.Clone(j.Inputs), func(name string) bool { _, err := os.Stat(name); return err != nil })
	place, err := p.site.Place(ctx, *p.Federation, j, time.Now())
	if err != nil {
		return place, err
	}
	return p.site.Send(ctx, *p.Federation, place)
}

// atHome returns an ad with this machine's paths in place of the pool's.
func (p *distantPool) atHome(ad condor.Ad) condor.Ad {
	reversed, mapped := p.place.Reversed(), condor.Ad{}
	for key, attribute := range ad {
		attribute.Expression, _ = reversed.Rewrite(attribute.Expression)
		mapped[key] = attribute
	}
	return mapped
}

func (p *distantPool) folderOf(id string) string {
	return p.place.AttemptFolder(p.Marker.Token + "." + id + ".home")
}

// runSubmit tags every job, whether it races or not, because the files of all have to come back.
func (p *distantPool) runSubmit(ctx context.Context, suffix string) (remote.Result, error) {
	words := []string{"condor_submit"}
	for _, arg := range p.Args {
		there, _ := p.place.Rewrite(arg)
		words = append(words, there)
	}
	journal := strings.Replace(condor.Escape(p.folderOf("\x00")), "\x00", "$(Cluster).$(Process)", 1) + site.EventLogSuffix
	words = append(words, "-append", p.Marker.Append(), "-append", p.Marker.TagAll()+"\ndagman_log = "+journal)
	// Only the shim there is to step aside: JOBRACE=off would reach a job that takes all variables, to no harm.
	script := p.enter + "JOBRACE=off " + shell.Join(words...) + " " + suffix
	return p.site.Run(ctx, remote.Command{Script: script, Stdin: bytes.NewReader(p.Input), Patience: submitPatience})
}

func (p *distantPool) submit(ctx context.Context) (int, error) {
	result, err := p.runSubmit(ctx, "")
	if err != nil {
		return 1, fmt.Errorf("%s: %w; the jobs may be queued all the same, so look there before you submit them again", p.Home.Name, err)
	}
	_, _ = os.Stdout.Write(result.Stdout)
	if status, err := shim.Relay(p.CondorCall, result.Status, result.Stderr); status != 0 {
		return status, err
	}
	if err := errors.Join(p.record(ctx), p.Store.NotifyIfActive()); err != nil {
		return 1, fmt.Errorf("the jobs are queued on %s, but their files will not come back: %w", p.Home.Name, err)
	}
	return 0, nil
}

// record gives each job a race. It reads the history too, for a job that has ended already.
func (p *distantPool) record(ctx context.Context) error {
	constraint := shell.Quote(p.Marker.Constraint())
	answer, err := remote.Output(ctx, p.site, remote.Command{Patience: submitPatience, Script: p.enter + fmt.Sprintf(
		`env -0; printf '\0'; condor_q -long -constraint %[1]s && echo && { condor_history -long -scanlimit 100 -constraint %[1]s; :; }`, constraint)})
	if err != nil {
		return err
	}
	variables, listing, _ := strings.Cut(string(answer), "\x00\x00")
	variables, _ = p.place.Reversed().Rewrite(variables)
	p.Source = p.Source.Tried(func(description string) string {
		script := p.enter + "JOBRACE=off condor_submit " + shell.Join(condor.TrialArguments...)
		result, _ := p.site.Run(ctx, remote.Command{Script: script, Stdin: strings.NewReader(description)})
		return string(result.Stdout)
	})
	var folders strings.Builder
	var records []store.Record
	seen := map[string]bool{}
	for _, ad := range condor.ParseAds(listing) {
		if seen[ad.ID()] {
			continue
		}
		seen[ad.ID()] = true
		record, refusal := p.Record(p.atHome(ad), strings.Split(variables, "\x00"))
		if refusal != nil {
			warn("job %s will not start: %v", ad.ID(), refusal)
		}
		own := record.Job
		own.Outputs = writtenBy(own)
		place, err := p.site.Place(ctx, record.Federation, own, record.SubmittedAt)
		if err != nil {
			return err
		}
		folder := p.folderOf(ad.ID())
		fmt.Fprintf(&folders, "mkdir -p -- %s && ln -sfT -- %s %s || exit\n",
			shell.Quote(folder), shell.Quote("../"+filepath.Base(folder)+site.EventLogSuffix), shell.Quote(gate.JournalPath(folder)))
		// The job has no gate, so all that changes there from its submission on may be its work.
		submitted, _ := strconv.ParseInt(ad.Expression("QDate"), 10, 64)
		record.Home.Place, record.Home.Status.Folder = &place, folder
		record.Home.Signals = gate.Signals{Start: gate.Began, StartedAt: time.Unix(submitted, 0).UTC()}
		records = append(records, record)
	}
	if records == nil {
		return errors.New("its usual schedd does not have them")
	}
	if _, err := remote.Output(ctx, p.site, remote.Command{Script: "umask 077\n" + folders.String()}); err != nil {
		return err
	}
	for _, record := range records {
		if _, err := p.Store.Add(record); err != nil {
			return err
		}
	}
	return nil
}
