// Package enter runs a user's commands inside a running job, on whichever cluster has won it.
//
// A backend knows the way onto the job's node. There a command takes over the variables and the folder of the job's own
// script, as the kernel shows them, so a job needs no preparation to be entered and nothing of its set-up is run twice.
package enter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/crossover"
	"jobrace/shared/federation"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// startPatience is how long a command waits for a job that is starting. An interactive session waits for good.
const startPatience = 30 * time.Second

// A Job is where a race's script runs, or for all that is known, is about to.
type Job struct {
	// ID is home's.
	ID      string
	Record  store.Record
	Cluster federation.Cluster
	Handle  job.Handle
	// Place is nil if the job runs among this machine's own files.
	Place *placement.Placement
}

// Locate returns a race's winner, or else home's own job, whose start the agent may not have seen yet.
func Locate(st store.Store, r store.Race) (Job, error) {
	st.AwaitDecisions([]string{r.ID()})
	record, err := r.Record()
	if errors.Is(err, os.ErrNotExist) && r.IsTask() {
		return locateAtHome(r.ArrayOf())
	}
	if err != nil {
		return Job{}, err
	}
	j := Job{ID: record.Job.ID, Record: record}
	if array := record.Job.Array; array != nil {
		first, _ := array.Indices.Bounds()
		return j, fmt.Errorf("job %s is an array; name one of its tasks, as in %s", j.ID, taskID(record, first))
	}
	state, err := r.State(record)
	name := record.Home.Cluster
	j.Handle, j.Place = state.Home.Status.Handle, state.Home.Place
	if winner := state.Winner(); winner != nil {
		name, j.Place = state.Targets[winner.Target].Cluster, winner.Place
		j.Handle = job.Handle{ID: winner.Signals.Granted(), Folder: winner.Folder}
	}
	j.Cluster, _ = record.Federation.Cluster(name)
	if state.Outcome != nil {
		err = fmt.Errorf("job %s has ended", j.ID)
	}
	return j, err
}

// locateAtHome is for a task that no peer has been dealt, or has finished.
func locateAtHome(array store.Race, index int) (Job, error) {
	record, err := array.Record()
	if err != nil {
		return Job{}, err
	}
	if record.Job.Array == nil || !record.Job.Array.Indices.Has(index) {
		return Job{}, fmt.Errorf("job %s has no task %d", array.ID(), index)
	}
	j := Job{ID: taskID(record, index), Record: record, Place: record.Home.Place}
	j.Handle = job.Handle{ID: j.ID, Server: record.Home.Status.Server}
	if j.Place != nil {
		j.Handle.Folder = gate.TaskFolder(record.Home.Status.Folder, index)
	}
	j.Cluster, _ = record.Federation.Cluster(record.Home.Cluster)
	if tasks := array.Array(); tasks != nil && tasks.Over.Has(index) {
		err = fmt.Errorf("job %s has ended", j.ID)
	}
	return j, err
}

func taskID(array store.Record, index int) string {
	return fmt.Sprint(array.Job.ID, scheduler.Named(array.Job.Dialect).TaskSeparator, index)
}

// Rewrite returns a user's words with home's paths replaced by the job's, as they are in its arguments.
func (j Job) Rewrite(words []string) (rewritten []string) {
	for _, word := range words {
		if j.Place != nil {
			word, _ = j.Place.Rewrite(word)
		}
		rewritten = append(rewritten, word)
	}
	return rewritten
}

// entrance waits for a job that is starting. It also returns the cluster's spool.
func (j Job) entrance(ctx context.Context, there *site.Site, request Request) (backend.Entrance, string, error) {
	client, cluster, err := there.Backend(ctx)
	entrance := backend.Entrance{Script: backend.OnTheSpot}
	if err == nil && !request.Outside {
		entrance, err = client.Enter(ctx, cluster, j.Handle)
		pauses := pause.Backoff{First: time.Second / 2, Longest: 15 * time.Second}
		for began := time.Now(); errors.Is(err, backend.ErrLater) &&
			(request.holds || time.Since(began) < startPatience) && pauses.Wait(ctx); {
			entrance, err = client.Enter(ctx, cluster, j.Handle)
		}
		entrance.Marks = append(entrance.Marks, crossover.Marks(j.Record.Job)...)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("the backend for %s has no way into a job", j.Cluster.Scheduler)
	}
	if err != nil {
		err = fmt.Errorf("cannot enter job %s on %s: %w", j.ID, j.Cluster.Name, err)
	}
	return entrance, cluster.Spool, err
}
