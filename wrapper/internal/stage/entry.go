package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// An Entry is one job on its way to one cluster.
type Entry struct {
	*Site
	record  store.Record
	job     job.Job
	variant int
	asHome  bool
	variables
}

// Entry readies whole, the record's job with its script and environment, for a target or for race.AtHome.
func (s *Sites) Entry(ctx context.Context, record store.Record, whole job.Job, target int) (Entry, error) {
	homeCluster, _ := record.Federation.Cluster(record.Home.Cluster)
	e := Entry{Site: s.For(homeCluster), record: record, job: whole, asHome: target == race.AtHome}
	var err error
	if e.job, err = s.ReadBack(ctx, record, whole); err != nil {
		return e, err
	}
	if !e.asHome {
		cluster, _ := record.Federation.Cluster(record.Targets[target].Cluster)
		e.Site, e.variant = s.For(cluster), record.Targets[target].Variant
	}
	err = e.chooseVariables(ctx)
	return e, err
}

// ReadBack returns what home's scheduler has made of whole, the record's job.
func (s *Sites) ReadBack(ctx context.Context, record store.Record, whole job.Job) (job.Job, error) {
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

// Vet says whether the cluster can take the job, and where its files would go. It changes nothing there.
// command is what the scheduler would be given.
func (e Entry) Vet(ctx context.Context) (place placement.Placement, command string, err error) {
	client, cluster, err := e.Backend(ctx)
	if err != nil {
		return place, "", err
	}
	if place, err = e.Place(ctx, e.record.Federation, e.job, e.record.SubmittedAt); err != nil {
		return place, "", err
	}
	submission, err := e.Submission(place, place.AttemptFolder("ID"))
	if err != nil {
		return place, "", err
	}
	if command, err = client.Check(ctx, cluster, submission); err != nil {
		return place, "", err
	}
	if err := e.checks.refusal(requestOf(submission), e.record.SubmittedAt); err != nil {
		return place, "", err
	}
	if err := e.checkSharing(ctx, place); err != nil {
		return place, "", err
	}
	paths, err := e.preflight(ctx, place)
	if err != nil {
		return place, "", err
	}
	if place = e.withPaths(place, paths); place.RequiredPaths == nil {
		return place, command, nil
	}
	submission.Needs = place.RequiredPaths
	command, err = client.Check(ctx, cluster, submission)
	return place, command, err
}

// requestOf is the same for submissions that a scheduler cannot tell apart but by their names.
func requestOf(submission backend.Submission) string {
	var own []job.Options
	for _, component := range submission.Job.Components {
		own = append(own, slices.DeleteFunc(slices.Clone(component.Options), func(option job.Option) bool {
			return slices.Contains([]string{"job-name", "output", "error", "wrap", "export", "comment"}, option.Name)
		}))
	}
	return fmt.Sprint("request ", own, submission.Job.Dir, submission.Options, submission.Drop, submission.Partitions, submission.GPUs)
}

// Submit is the site's, and spares the scheduler the like of a job that it has just refused.
func (e Entry) Submit(ctx context.Context, submission backend.Submission) (string, error) {
	id, err := e.Site.Submit(ctx, submission)
	if errors.Is(err, backend.ErrRefused) {
		if !e.asHome && e.Scheduler != job.HTCondor && !strings.Contains(err.Error(), "`") {
			err = fmt.Errorf("%w; change the request there with `options: [--NAME=VALUE]` or `drop: [NAME]`", err)
		}
		e.checks.refuse(requestOf(submission), err)
	}
	return id, err
}

// setup returns the lines that run before the script: the cluster's own, then the loading of the modules that
// the user had loaded at submission.
func (e Entry) setup() string {
	cluster, _ := e.record.Federation.Cluster(e.Name)
	if e.SSH == "" || e.asHome {
		return cluster.Setup
	}
	whole := e.job
	whole.Env = e.wholeEnv
	lines := cluster.Setup
	for _, module := range needs.InheritedModules(whole, e.homeLogin, cluster.Modules) {
		lines += "\nmodule load " + shell.Quote(module)
	}
	return lines
}

// Submission returns what the backend gets for an attempt in the given folder.
func (e Entry) Submission(place placement.Placement, folder string) (backend.Submission, error) {
	cluster, _ := e.record.Federation.Cluster(e.Name)
	adapted := e.job
	if !e.asHome {
		adapted = engine.Adapt(adapted)
	}
	translated, err := place.Translate(adapted, cluster, folder)
	if err != nil {
		return backend.Submission{}, backend.Refused(err)
	}
	var writes []string
	if e.Scheduler == job.HTCondor {
		writes = jobcode.UsesOf(e.job).Writes()
	}
	return backend.Submission{
		Attempt: gate.Attempt{Job: translated, Folder: folder, Timeout: e.record.Rules.GateTimeout, Setup: e.setup(), AsHome: e.asHome},
		Options: cluster.OptionSets()[e.variant], Drop: cluster.Drop, Partitions: cluster.Partitions, GPUs: cluster.GPUs,
		Container: cluster.Container, Needs: place.RequiredPaths, Assume: cluster.Assume, Writes: writes,
	}, nil
}
