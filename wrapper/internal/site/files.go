package site

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/mirror"
	"jobrace/wrapper/internal/placement"
)

func limitsOf(fed federation.Federation) mirror.Limits {
	return mirror.Limits{Bytes: cmp.Or(fed.MaxSend, federation.DefaultMaxSend), Files: cmp.Or(fed.MaxFiles, federation.DefaultMaxFiles)}
}

// Send brings the job's folders up to date on the cluster, in turn with other transfers.
// It returns the placement with what the user should know about them.
func (s *Site) Send(ctx context.Context, fed federation.Federation, place placement.Placement) (placement.Placement, error) {
	if place.Reads != nil {
		place.SentAt = time.Now()
	}
	return s.send(ctx, fed, place, s.sending)
}

// Refresh is Send for a job whose allocation is waiting: it does not queue behind other folders.
func (s *Site) Refresh(ctx context.Context, fed federation.Federation, place placement.Placement) error {
	_, err := s.send(ctx, fed, place, nil)
	return err
}

// Outdated returns an error if a file that the job reads has been edited at home since Send.
func Outdated(place placement.Placement) (err error) {
	for _, name := range place.Reads {
		if resolved, missing := filepath.EvalSymlinks(name); missing == nil && err == nil {
			err = filepath.Walk(resolved, func(file string, info fs.FileInfo, _ error) error {
				// A file that is dated in the future would be outdated for ever.
				if info != nil && !info.IsDir() && info.ModTime().After(place.SentAt) && time.Until(info.ModTime()) < time.Minute {
					return fmt.Errorf("%s has changed since its job took a copy", file)
				}
				return nil
			})
		}
	}
	return err
}

func (s *Site) send(ctx context.Context, fed federation.Federation, place placement.Placement, slots chan struct{}) (placement.Placement, error) {
	peer, err := s.peer(ctx, place, true)
	peer.Slots = slots
	for _, folder := range place.Folders {
		var remarks []string
		switch {
		case err != nil:
			return place, err
		case folder.Shared:
		case folder.Send:
			remarks, err = s.all.mirrors.Send(ctx, peer, folder, limitsOf(fed))
		case isFolder(folder.Home):
			_, err = remote.Output(ctx, s.runner, remote.Command{Script: "mkdir -p -- " + shell.Quote(folder.There)})
		default:
			_, err = remote.Output(ctx, s.runner, remote.Command{Script: "mkdir -p -- " + shell.Quote(path.Dir(folder.There))})
		}
		place.Remarks = slices.Concat(place.Remarks, remarks)
	}
	return place, err
}

// Preview returns what Send would copy from one folder.
func (e Entry) Preview(ctx context.Context, place placement.Placement, folder placement.Folder) (*mirror.Delta, error) {
	peer, err := e.peer(ctx, place, false)
	if err != nil {
		return nil, err
	}
	return e.all.mirrors.Preview(ctx, peer, folder, limitsOf(e.record.Federation))
}

// Sync makes one folder the same on both sides, as far as prefer allows.
func (s *Site) Sync(ctx context.Context, place placement.Placement, folder placement.Folder, prefer mirror.Side, progress mirror.Progress) (mirror.Synced, error) {
	peer, err := s.peer(ctx, place, true)
	if err != nil {
		return mirror.Synced{}, err
	}
	return s.all.mirrors.Sync(ctx, peer, folder, prefer, s.name+"-"+time.Now().Format("20060102-150405"), progress)
}

// Fetch brings home the outputs and files of a job that has ended. It returns what the user should know about them.
func (s *Site) Fetch(ctx context.Context, run Run) (string, error) {
	peer, err := s.peer(ctx, run.Place, true)
	if err != nil {
		return "", err
	}
	peer.Slots = s.fetching
	mirrored, err := s.finishStreams(ctx, run)
	if err != nil {
		return "", err
	}
	remarks := slices.Clone(run.Place.Remarks)
	// The working folder comes last, because engines wait for a marker in it.
	for i, folder := range slices.Backward(run.Place.Folders) {
		if folder.Fetch && !folder.Shared {
			wanted := mirror.Run{Label: s.label(run), Began: run.Signals.StartedAt, Ended: run.ended(), Streams: mirrored[i]}
			if run.Job.Task != nil {
				wanted.Array = run.Job.Task.Array
			}
			said, err := s.all.mirrors.Fetch(ctx, peer, folder, wanted)
			if err != nil {
				return "", fmt.Errorf("fetching %s: %w", folder.There, err)
			}
			remarks = append(remarks, said...)
		}
	}
	return strings.Join(remarks, "; "), nil
}

// finishStreams returns the names of the output files in each mirrored folder.
func (s *Site) finishStreams(ctx context.Context, run Run) (map[int][]string, error) {
	release, err := take(ctx, s.finishing)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := s.addSchedulerLog(ctx, run); err != nil {
		return nil, err
	}
	mirrored := map[int][]string{}
	for _, file := range run.streams() {
		if err := s.stream(run, file).Finish(ctx); err != nil {
			return nil, fmt.Errorf("delivering %s: %w", file.Home, err)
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
	byItself := r.Status.State == job.Completed || r.Status.State == job.Failed && r.Status.ExitCode != 0 && r.Status.ExitCode == r.Signals.ExitCode
	if !byItself || r.Signals.Runs <= r.Status.Restarts || r.Signals.ExitCode > 128 {
		return time.Time{}
	}
	return r.Signals.EndedAt
}
