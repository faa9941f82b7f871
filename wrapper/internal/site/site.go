package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"jobrace/shared/backend"
	"jobrace/shared/batch"
	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/remedy"
	"jobrace/shared/remote"
	"jobrace/shared/scheduler"
	"jobrace/shared/shell"
)

// A Site is one cluster. Its methods are safe for concurrent use.
type Site struct {
	Identity
	all *Sites
	remote.Runner
	// Converse opens a session of its own there.
	Converse remote.Opener

	// Queue bounds the user's pending siblings there.
	Queue Quota
	// Poller and Listener share the cluster's queries and the watch on its gates among all races.
	Poller   *Poller
	Listener *Listener

	cancels  *batch.Batcher[job.Handle, struct{}]
	searches *batch.Batcher[string, []job.Status]
	measures *batch.Batcher[job.Handle, map[job.Handle]job.Figures]
	tasks    *batch.Batcher[*queuing, struct{}]
	sweeps   *batch.Batcher[string, string]

	// submitting lets one submission through at a time, so that verdicts and cancels find a session soon.
	submitting *semaphore.Weighted

	// facts caches answers that do not change while an agent runs, and asking holds a channel for each that is awaited.
	facts, asking sync.Map
}

// NewSite returns a cluster that is reached through runner. Sites.For makes one that is reached as its entry says.
func NewSite(all *Sites, id Identity, runner remote.Runner, converse remote.Opener) *Site {
	s := &Site{Identity: id, all: all, Runner: runner, Converse: converse, submitting: semaphore.NewWeighted(1)}
	s.tasks = batch.New(all.ctx, 0, s.submitTasks)
	s.tasks.Gather = gatherTasks
	s.measures = batch.New(all.ctx, time.Second, s.measure)
	s.measures.Burst = measureBurst
	s.sweeps = batch.New(all.ctx, 0, func(ctx context.Context, names []string) (string, error) {
		return remote.Text(ctx, s.Runner, "rm -rf -- "+shell.Join(names...))
	})
	s.Poller = newPoller(all.ctx, s.Status)
	s.Listener = newListener(all.ctx, runner)
	s.cancels = batch.New(all.ctx, 0, func(ctx context.Context, jobs []job.Handle) (struct{}, error) {
		client, cluster, err := s.Backend(ctx)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, client.Cancel(ctx, cluster, jobs)
	})
	s.searches = batch.New(all.ctx, time.Second, func(ctx context.Context, folders []string) ([]job.Status, error) {
		client, cluster, err := s.Backend(ctx)
		if err != nil {
			return nil, err
		}
		return client.Find(ctx, cluster, folders)
	})
	return s
}

func missingBackend(kind string, err error) error {
	if near := federation.Suggest(kind, scheduler.Names()); near != "" && near != kind {
		return remedy.Error{Cause: err, Remedy: "did you mean `scheduler: " + near + "`?"}
	}
	return err
}

// Backend returns what a call to the backend needs. A spool that cannot be named is left empty, since
// home's own queue is reached without one; Expand reports it to those who need it.
func (s *Site) Backend(ctx context.Context) (*backend.Client, backend.Cluster, error) {
	client, err := s.all.backend(s.Scheduler)
	if err != nil {
		return nil, backend.Cluster{}, err
	}
	spool, err := s.Expand(ctx, s.Spool)
	if err != nil && !errors.Is(err, backend.ErrRefused) {
		return nil, backend.Cluster{}, backend.Later(err)
	}
	return client, backend.Cluster{Name: s.Name, Spool: spool, Slots: s.Slots, Runner: s.Runner}, nil
}

// Status asks the scheduler at once. Whoever asks again and again should use the Poller.
func (s *Site) Status(ctx context.Context, jobs []job.Handle) ([]job.Status, error) {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return nil, err
	}
	return client.Status(ctx, cluster, jobs)
}

// AsHome returns the backend's Home service, and the cluster to call it with.
func (s *Site) AsHome(ctx context.Context) (*backend.Client, backend.Cluster, error) {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return nil, cluster, err
	}
	serves, err := client.ServesHome()
	if err == nil && !serves {
		err = backend.Refused(fmt.Errorf("a cluster of kind %s cannot be home", s.Scheduler))
	}
	return client, cluster, err
}

// Cancel joins the next batch of cancels.
func (s *Site) Cancel(ctx context.Context, jobs ...job.Handle) error {
	_, err := s.cancels.Call(ctx, jobs...)
	return err
}

// Steer passes a user's order to a job.
func (s *Site) Steer(ctx context.Context, handle job.Handle, order job.Order) error {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return err
	}
	return client.Steer(ctx, cluster, handle, order)
}

// Search returns the jobs of one attempt, from a query that begins after the call.
func (s *Site) Search(ctx context.Context, folder string) ([]job.Status, error) {
	found, err := s.searches.Call(ctx, folder)
	isOther := func(status job.Status) bool { return status.Folder != folder }
	return slices.DeleteFunc(slices.Clone(found), isOther), err
}

// EventLogSuffix and a folder's name make that of a journal that had to be named before the folder was made.
const EventLogSuffix = ".journal"

// Sweep removes an attempt's folder, with those that are due at the same time.
func (s *Site) Sweep(ctx context.Context, folder string) error {
	if !strings.Contains(folder, "/attempts/") {
		return fmt.Errorf("%s is not an attempt's folder", folder)
	}
	_, err := s.sweeps.Call(ctx, folder, folder+EventLogSuffix)
	return err
}
