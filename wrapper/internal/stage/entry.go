package stage

import (
	"context"
	"errors"
	"fmt"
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
	*Cluster
	record  store.Record
	job     job.Job
	variant int
	asHome  bool
	variables
}

// Entry readies whole, the record's job with its script and environment, for a target or for race.AtHome.
func (s *Stager) Entry(ctx context.Context, record store.Record, whole job.Job, target int) (Entry, error) {
	homeCluster, _ := record.Federation.Cluster(record.Home.Cluster)
	e := Entry{Cluster: s.For(homeCluster), record: record, job: whole, asHome: target == race.AtHome}
	var err error
	if e.job, err = s.ReadBack(ctx, record, whole); err != nil {
		return e, err
	}
	if !e.asHome {
		cluster, _ := record.Federation.Cluster(record.Targets[target].Cluster)
		e.Cluster, e.variant = s.For(cluster), record.Targets[target].Variant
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
