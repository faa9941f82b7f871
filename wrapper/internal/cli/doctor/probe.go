package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

const (
	probeScript = "#!/bin/bash\necho \"began on ${HOSTNAME%%.*}\"\n"
	// gateLook is the time between two readings of the probe's gate.
	gateLook = 250 * time.Millisecond
	// probeRun is the probe's own time limit, and a minute for the scheduler to enforce it.
	probeRun = 6 * time.Minute
)

// stillQueuedError says that a probe was accepted, and had not started when its time was up.
type stillQueuedError struct{ job.Status }

func (e stillQueuedError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("job %s was accepted, and had not started yet (%s)", e.ID, e.Reason), " ()")
}

func (v Visit) probe(ctx context.Context) Check {
	outcome, err := v.runProbe(ctx)
	if errors.As(err, &stillQueuedError{}) {
		longer := "wait longer, as with `jobrace doctor --probe --wait 1h " + v.Cluster.Name + "`"
		return warning("probe", err.Error(), longer)
	}
	remedy := "see that compute nodes can write `spool`, and that `setup` works there"
	if errors.Is(err, backend.ErrRefused) || errors.Is(err, backend.ErrLater) {
		remedy = giveOptions
	}
	return Judge("probe", outcome, err, remedy)
}

// runProbe takes a tiny job through the cluster's queue and its gate, and says how it went. It leaves nothing behind.
func (v Visit) runProbe(ctx context.Context) (outcome string, err error) {
	spool, err := v.Site.Expand(ctx, v.Site.Spool)
	if err != nil {
		return "", err
	}
	token := store.NewToken()
	handle := job.Handle{Folder: placement.Placement{Spool: spool}.AttemptFolder(token + ".probe")}
	dir := path.Join(spool, placement.WorkFolder, "probe-"+token)
	output := path.Join(dir, "output")
	if _, err := v.output(ctx, "umask 077; mkdir -p -- "+shell.Join(dir, path.Dir(handle.Folder))); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, v.clearProbe(context.WithoutCancel(ctx), dir, handle)) }()
	id, err := v.Site.Submit(ctx, v.probeSubmission(handle.Folder, output))
	if err != nil {
		return "", err
	}
	handle.ID = id
	signals, status, err := v.seeThrough(ctx, handle)
	said, _ := v.output(context.WithoutCancel(ctx), "tail -n 1 -- "+shell.Quote(output))
	switch {
	case signals.Unfit() != "":
		return "", fmt.Errorf("job %s could not begin: %s", id, signals.Unfit())
	case err != nil:
		return "", err
	case signals.Ready == "":
		state := strings.TrimSpace(status.Native + " " + status.Reason)
		return "", fmt.Errorf("job %s ended before its gate (%s)", id, state)
	case !strings.HasPrefix(said, "began on "):
		evidence := strings.TrimSpace(signals.Verdict + " " + said)
		return "", fmt.Errorf("job %s reached its gate, and its script did not run: %q", id, evidence)
	}
	return fmt.Sprintf("job %s passed its gate, and %s", id, said), nil
}

func (v Visit) probeSubmission(folder, output string) backend.Submission {
	probe := job.Job{
		ID:         "0",
		Name:       "jobrace-probe",
		Dialect:    job.Slurm,
		Components: []job.Component{{Options: job.Options{{Name: "time", Value: "5"}}}},
		Script:     []byte(probeScript),
		Umask:      0o077,
		Dir:        path.Dir(output),
		SubmitDir:  path.Dir(output),
		Stdout:     job.Literal(output),
	}
	return backend.Submission{
		Attempt:    gate.Attempt{Job: probe, Folder: folder, Timeout: v.GateTimeout, Setup: v.Cluster.Setup},
		Options:    v.Cluster.OptionSets()[0],
		Drop:       v.Cluster.Drop,
		Partitions: v.Cluster.Partitions,
	}
}

// seeThrough opens the job's gate, and returns when the job has ended. It asks the scheduler ever more rarely.
func (v Visit) seeThrough(ctx context.Context, handle job.Handle) (signals gate.Signals, status job.Status, err error) {
	endless := fmt.Errorf("job %s started, and did not end", handle.ID)
	ctx, cancel := context.WithTimeoutCause(ctx, v.ProbeFor+probeRun, endless)
	defer cancel()
	status.Handle = handle
	queries := pause.Backoff{First: time.Second, Longest: v.Cluster.Poll}
	delay, asked, deadline := queries.Next(), time.Now(), time.Now().Add(v.ProbeFor)
	for err == nil && !status.State.Ended() && signals.Unfit() == "" && pause.For(ctx, gateLook) {
		overdue := signals.Ready == "" && !status.Started && time.Now().After(deadline)
		if overdue || time.Since(asked) > delay {
			var statuses []job.Status
			if statuses, err = v.Site.Status(ctx, []job.Handle{handle}); err != nil {
				break
			}
			status, delay, asked = statuses[0], queries.Next(), time.Now()
		}
		if overdue && !status.Started && !status.State.Ended() {
			return signals, status, stillQueuedError{status}
		}
		var seen gate.Signals
		if seen, err = v.Site.Listener.Read(ctx, handle.Folder); err == nil && seen.Ready != "" && seen.Verdict == "" {
			seen, err = gate.Grant(ctx, v.Site, handle.Folder, seen.Ready)
		}
		if seen.News() > signals.News() {
			queries = pause.Backoff{First: gateLook, Longest: v.Cluster.Poll}
			delay = queries.Next()
		}
		signals = signals.Merge(seen)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return signals, status, err
}

// clearProbe removes the folder even if the cancel fails: a job without it cannot begin.
func (v Visit) clearProbe(ctx context.Context, dir string, handle job.Handle) (err error) {
	if handle.ID != "" {
		if err = v.Site.Cancel(ctx, handle); err != nil {
			err = fmt.Errorf("job %s may still be queued: %w", handle.ID, err)
		}
	}
	_, removal := v.output(ctx, "rm -rf -- "+shell.Quote(dir))
	return errors.Join(err, removal, v.Site.Sweep(ctx, handle.Folder))
}
