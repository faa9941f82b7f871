package site

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// Survey asks the scheduler about itself. It fails with errors.ErrUnsupported if the backend cannot.
func (s *Site) Survey(ctx context.Context) (backend.Survey, error) {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return backend.Survey{}, err
	}
	return client.Survey(ctx, cluster)
}

// TryParking parks a held job. The spool must exist. It fails with errors.ErrUnsupported if the backend cannot.
func (s *Site) TryParking(ctx context.Context, options []string) error {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return err
	}
	return client.TryParking(ctx, cluster, options)
}

// StillQueuedError says that a probe was accepted, and had not started when its time was up.
type StillQueuedError struct{ job.Status }

func (e StillQueuedError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("job %s was accepted, and had not started yet (%s)", e.ID, e.Reason), " ()")
}

const probeScript = "#!/bin/bash\necho \"began on ${HOSTNAME%%.*}\"\n"

// Probe takes a tiny job through the cluster's queue and its gate, and says how it went. It leaves nothing behind.
// wait bounds its time in the queue.
func (s *Site) Probe(ctx context.Context, cluster federation.Cluster, gateTimeout, wait time.Duration) (outcome string, err error) {
	spool, err := s.Expand(ctx, s.Spool)
	if err != nil {
		return "", err
	}
	token := store.NewToken()
	folder, dir := placement.Placement{Spool: spool}.AttemptFolder(token+".probe"), path.Join(spool, placement.WorkFolder, "probe-"+token)
	output := path.Join(dir, "output")
	if _, err := remote.Output(ctx, s.runner, remote.Command{Script: "umask 077; mkdir -p -- " + shell.Join(dir, path.Dir(folder))}); err != nil {
		return "", err
	}
	var handle job.Handle
	defer func() { err = errors.Join(err, s.clearProbe(context.WithoutCancel(ctx), folder, dir, handle)) }()
	probe := job.Job{
		ID: "0", Name: "jobrace-probe", Dialect: job.Slurm, Script: []byte(probeScript), Umask: 0o077, Dir: dir, SubmitDir: dir,
		Stdout: job.Literal(output), Components: []job.Component{{Options: job.Options{{Name: "time", Value: "5"}}}},
	}
	id, err := s.Submit(ctx, backend.Submission{
		Attempt: gate.Attempt{Job: probe, Folder: folder, Timeout: gateTimeout, Setup: cluster.Setup},
		Options: cluster.OptionSets()[0], Drop: cluster.Drop, Partitions: cluster.Partitions,
	})
	if err != nil {
		return "", err
	}
	handle = job.Handle{ID: id, Folder: folder}
	signals, status, err := s.seeThrough(ctx, handle, cluster.Poll, wait)
	said, _ := remote.Output(context.WithoutCancel(ctx), s.runner, remote.Command{Script: "tail -n 1 -- " + shell.Quote(output)})
	switch {
	case signals.Unfit() != "":
		return "", fmt.Errorf("job %s could not begin: %s", id, signals.Unfit())
	case err != nil:
		return "", err
	case signals.Ready == "":
		return "", fmt.Errorf("job %s ended before its gate (%s)", id, strings.TrimSpace(status.Native+" "+status.Reason))
	case !strings.HasPrefix(string(said), "began on "):
		return "", fmt.Errorf("job %s reached its gate, and its script did not run: %q", id, strings.TrimSpace(signals.Verdict+" "+string(said)))
	}
	return fmt.Sprintf("job %s passed its gate, and %s", id, strings.TrimSpace(string(said))), nil
}

// seeThrough opens the job's gate, and returns when the job has ended. It asks the scheduler ever more rarely.
func (s *Site) seeThrough(ctx context.Context, handle job.Handle, poll, wait time.Duration) (signals gate.Signals, status job.Status, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, wait+probeRun, fmt.Errorf("job %s started, and did not end", handle.ID))
	defer cancel()
	status.Handle = handle
	delay, asked, deadline := time.Second, time.Now(), time.Now().Add(wait)
	for err == nil && !status.State.Ended() && signals.Unfit() == "" && pause.For(ctx, 250*time.Millisecond) {
		overdue := signals.Ready == "" && !status.Started && time.Now().After(deadline)
		if overdue || time.Since(asked) > delay {
			var statuses []job.Status
			if statuses, err = s.status(ctx, []job.Handle{handle}); err != nil {
				break
			}
			status, delay, asked = statuses[0], min(2*delay, poll), time.Now()
		}
		if overdue && !status.Started && !status.State.Ended() {
			return signals, status, StillQueuedError{status}
		}
		var seen gate.Signals
		if seen, err = s.Listener.Read(ctx, handle.Folder); err == nil && seen.Ready != "" && seen.Verdict == "" {
			seen, err = s.Grant(ctx, handle.Folder, seen.Ready)
		}
		if seen.News() > signals.News() {
			delay = firstProbeLook
		}
		signals = signals.Merge(seen)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return signals, status, err
}

const (
	firstProbeLook = 250 * time.Millisecond
	// probeRun is the probe's own time limit, and a minute for the scheduler to enforce it.
	probeRun = 6 * time.Minute
)

// clearProbe removes the folder even if the cancel fails: a job without it cannot begin.
func (s *Site) clearProbe(ctx context.Context, folder, dir string, handle job.Handle) (err error) {
	if handle.ID != "" {
		if err = s.Cancel(ctx, handle); err != nil {
			err = fmt.Errorf("job %s may still be queued: %w", handle.ID, err)
		}
	}
	_, removal := remote.Output(ctx, s.runner, remote.Command{Script: "rm -rf -- " + shell.Quote(dir)})
	return errors.Join(err, removal, s.Sweep(ctx, folder))
}
