package stage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// Fetch brings home the outputs and files of a job that has ended. It returns what the user should know about them.
func (c *Cluster) Fetch(ctx context.Context, run Run) (string, error) {
	peer, err := c.peer(ctx, run.Place, true)
	if err != nil {
		return "", err
	}
	peer.Slots = c.fetching
	mirrored, err := c.finishStreams(ctx, peer, run)
	if err != nil {
		return "", err
	}
	remarks, err := c.fetchFolders(ctx, peer, run, mirrored)
	// A notice that cannot be left must not keep the result from counting. The race's own record has it too.
	remarks, unsaid := c.notify(peer, run, slices.Concat(run.Place.Remarks, remarks))
	if unsaid != nil {
		fmt.Fprintf(c.all.log, "cannot leave a notice for job %s: %v\n", run.Job.ID, unsaid)
	}
	return strings.Join(remarks, "; "), err
}

func (c *Cluster) fetchFolders(
	ctx context.Context, peer mirror.Peer, run Run, mirrored map[int][]string,
) (remarks []string, err error) {
	// The working folder comes last, because engines wait for a marker in it.
	for i, folder := range slices.Backward(run.Place.Folders) {
		if !folder.Fetch || folder.Shared {
			continue
		}
		wanted := mirror.Run{
			Label:   c.label(run),
			Began:   run.Signals.StartedAt,
			Ended:   run.ended(),
			Until:   run.until(),
			Streams: mirrored[i],
			Learn:   func(names []string) error { return c.all.learn(run, names) },
		}
		if run.Job.Task != nil {
			wanted.Array = run.Job.Task.Array
		}
		switch now := c.all.mirrors.Locate(peer, folder); now {
		case "":
			const stayed = "%s was deleted or moved away, so the job's files stayed there, in %s"
			remarks = append(remarks, fmt.Sprintf(stayed, folder.Home, folder.There))
			if err := c.all.mirrors.Disown(ctx, peer, folder); err != nil {
				return remarks, err
			}
			continue
		case folder.Home:
		default:
			wanted.MovedTo = now
		}
		said, err := c.all.mirrors.Fetch(ctx, peer, folder, wanted)
		remarks = append(remarks, said...)
		if err != nil {
			return remarks, fmt.Errorf("fetching %s: %w", folder.There, err)
		}
	}
	return remarks, nil
}

// finishStreams returns the names of the output files in each mirrored folder.
func (c *Cluster) finishStreams(ctx context.Context, peer mirror.Peer, run Run) (map[int][]string, error) {
	present, err := c.endings.Call(ctx, run)
	if err != nil {
		return nil, err
	}
	if err := c.finishing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.finishing.Release(1)
	mirrored := map[int][]string{}
	for _, file := range run.streams() {
		if present[file.There] {
			if err := c.stream(peer, run, file).Finish(ctx); err != nil {
				return nil, fmt.Errorf("delivering %s: %w", file.Home, err)
			}
		}
		if file.folder >= 0 {
			name, _ := placement.Inside(run.Place.Folders[file.folder].Home, file.Home)
			mirrored[file.folder] = append(mirrored[file.folder], name)
		}
	}
	return mirrored, nil
}

// ended returns when the script exited, if that was the job's end. The tasks of a job that was killed outlive
// its script, and a run after a requeue may have left no record.
func (r Run) ended() time.Time {
	scriptFailed := r.Status.State == job.Failed && r.Status.ExitCode != 0 && r.Status.ExitCode == r.Signals.ExitCode
	byItself := r.Status.State == job.Completed || scriptFailed
	if !byItself || r.Signals.Runs <= r.Status.Restarts || r.Signals.ExitCode > 128 {
		return time.Time{}
	}
	return r.Signals.EndedAt
}

// until returns when the job could last change a file, or zero if that is not known. The files of a job that its
// scheduler has carried elsewhere come back after its end.
func (r Run) until() time.Time {
	// A scheduler gives the processes of a job that it has ended a while to go.
	const grace = 2 * time.Minute
	switch ended := r.ended(); {
	case !ended.IsZero():
		return ended
	case r.Status.State.Ended() && r.Status.EndTime != 0 && !r.Signals.Journal:
		return time.Unix(r.Status.EndTime, 0).Add(grace)
	}
	return time.Time{}
}

// notify tells the user where they look: at the end of the job's error output, and by the next command on a terminal.
// It returns all that has been said of the run, by earlier tries too.
func (c *Cluster) notify(peer mirror.Peer, run Run, remarks []string) ([]string, error) {
	all, err := c.all.store.AddNotices(store.NoticeName(run.Job.ID, run.Attempt), remarks)
	var text string
	for _, remark := range all {
		text += fmt.Sprintf("jobrace: warning: job %s on %s: %s\n", run.Job.ID, c.Name, remark)
	}
	outputs := run.Place.Outputs(run.Job, run.Attempt)
	file := c.presentName(peer, run, outputs[len(outputs)-1].Home.Expand(run.Job.ID, run.Signals.Node))
	if text == "" || !filepath.IsAbs(file) {
		return all, err
	}
	return all, errors.Join(err, mirror.EndWith(file, text))
}

// closeOutputs moves what the scheduler said to each winner, such as that its time ran out, to its error output.
// It reports which of their streams then exist.
func (c *Cluster) closeOutputs(ctx context.Context, runs []Run) (map[string]bool, error) {
	var script strings.Builder
	for _, run := range runs {
		logs := shell.Quote(gate.LogPrefix(run.Attempt)) + "*"
		if id := run.Signals.Granted(); id != "" {
			logs = shell.Quote(gate.LogPrefix(run.Attempt) + id)
		}
		outputs := run.Place.Outputs(run.Job, run.Attempt)
		stderr := outputs[len(outputs)-1].There.Expand(run.Job.ID, run.Signals.Node)
		const move = `for log in %s; do [ -s "$log" ] && cat -- "$log" >>%s && rm -f -- "$log"; done`
		fmt.Fprintf(&script, move+"\n", logs, shell.Quote(stderr))
		for _, file := range run.streams() {
			fmt.Fprintf(&script, `[ -e %[1]s ] && printf '%%s\0' %[1]s`+"\n", shell.Quote(file.There))
		}
	}
	return c.listed(ctx, script.String()+":")
}
