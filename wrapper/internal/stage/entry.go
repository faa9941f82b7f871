package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remedy"
	"jobrace/shared/scheduler"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// An Entry is one job on its way to one cluster.
type Entry struct {
	*Cluster
	// config is what the race's federation file says of the cluster.
	config  federation.Cluster
	record  store.Record
	job     job.Job
	variant int
	asHome  bool
	variables
	// IsSpare says that it is a task which another peer has had first.
	IsSpare bool
}

// Entry readies whole, the record's job with its script and environment, for a target or for race.AtHome.
func (s *Stager) Entry(ctx context.Context, record store.Record, whole job.Job, target int) (Entry, error) {
	e := Entry{record: record, asHome: target == race.AtHome}
	name := record.Home.Cluster
	if !e.asHome {
		name, e.variant = record.Targets[target].Cluster, record.Targets[target].Variant
	}
	e.config, _ = record.Federation.Cluster(name)
	e.Cluster = s.For(e.config)
	var err error
	if e.job, err = s.ReadBack(ctx, record, whole); err != nil {
		return e, err
	}
	err = e.chooseVariables(ctx)
	return e, err
}

// ReadBack returns what home's scheduler has made of whole, the record's job.
func (s *Stager) ReadBack(ctx context.Context, record store.Record, whole job.Job) (job.Job, error) {
	if record.ReadBack {
		return whole, nil
	}
	homeCluster, _ := record.Federation.Cluster(record.Home.Cluster)
	home, cluster, err := s.For(homeCluster).AsHome(ctx)
	if err == nil {
		whole, err = home.Read(ctx, cluster, whole)
	}
	if err != nil {
		return whole, fmt.Errorf("%s: %w", homeCluster.Name, err)
	}
	return whole, nil
}

// Submission returns what the backend gets for an attempt in the given folder.
func (e Entry) Submission(place placement.Placement, folder string) (backend.Submission, error) {
	j, taskSetup := e.asTask(place, folder)
	j, stepSetup := e.asStep(j, place)
	translated, err := place.Translate(j, e.config, folder)
	if err != nil {
		return backend.Submission{}, backend.Refused(err)
	}
	var writes []string
	if scheduler.Named(e.Scheduler).CarriesFolders {
		writes = jobcode.UsesOf(e.job).Writes()
	}
	return backend.Submission{
		Attempt: gate.Attempt{
			Job:     translated,
			Folder:  folder,
			Timeout: e.record.Rules.GateTimeout,
			Setup:   e.setup() + place.Tree.Entry() + taskSetup + stepSetup,
			AsHome:  e.asHome,
		},
		Options:    e.config.OptionSets()[e.variant],
		Drop:       e.config.Drop,
		Partitions: e.config.Partitions,
		GPUs:       e.config.GPUs,
		Container:  e.config.Container,
		Needs:      place.RequiredPaths,
		Assume:     e.config.Assume,
		Writes:     writes,
	}, nil
}

// setup returns the lines that run before the script: the cluster's own, then the loading of the modules that
// the user had loaded at submission.
func (e Entry) setup() string {
	lines := e.config.Setup
	if e.SSH == "" || e.asHome {
		return lines
	}
	for _, module := range needs.InheritedModules(e.wholeJob(), e.homeLogin, e.config.Modules) {
		lines += "\nmodule load " + shell.Quote(module)
	}
	return lines
}

func changeRequest(kind string) string {
	return "change the request there with `options: [" + scheduler.Named(kind).OptionForm + "]` or `drop: [NAME]`"
}

// Submit is the site's, and spares the scheduler the like of a job that it has just refused.
func (e Entry) Submit(ctx context.Context, submission backend.Submission) (id string, err error) {
	if submission.Job.Task != nil {
		id, err = e.SubmitTask(ctx, submission, e.IsSpare)
	} else {
		id, err = e.Site.Submit(ctx, submission)
	}
	if !errors.Is(err, backend.ErrRefused) {
		return id, err
	}
	// The backend made its own objections in Check. This is the scheduler's, which knows no federation file.
	if !e.asHome && scheduler.Named(e.Scheduler).TakesArguments {
		err = remedy.Error{Cause: err, Remedy: changeRequest(e.Scheduler)}
	}
	e.checks.refuse(requestOf(submission), err)
	return id, err
}

// labels are the options that have no bearing on whether a scheduler takes a job.
var labels = []string{"job-name", "output", "error", "wrap", "export", "comment"}

// requestOf is the same for submissions that a scheduler cannot tell apart but by their names.
func requestOf(s backend.Submission) string {
	isLabel := func(option job.Option) bool { return slices.Contains(labels, option.Name) }
	var own []job.Options
	for _, component := range s.Job.Components {
		own = append(own, slices.DeleteFunc(slices.Clone(component.Options), isLabel))
	}
	return fmt.Sprint("request ", own, s.Job.Dir, s.Options, s.Drop, s.Partitions, s.GPUs)
}
