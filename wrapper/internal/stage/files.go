package stage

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
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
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
		var sent mirror.Sent
		if err == nil {
			err = s.checkIsSame(folder)
		}
		switch {
		case err != nil:
			return place, err
		case folder.Shared:
		case folder.Send:
			sent, err = s.all.mirrors.Send(ctx, peer, folder, limitsOf(fed))
			if err == nil {
				err = s.checkWithheld(fed, place, folder, sent.Private)
			}
		case isFolder(folder.Home):
			err = s.makePrivateFolder(ctx, folder.There)
		default:
			err = s.makePrivateFolder(ctx, path.Dir(folder.There))
		}
		place.Remarks = slices.Concat(place.Remarks, sent.Remarks)
	}
	return place, err
}

func (s *Site) makePrivateFolder(ctx context.Context, name string) error {
	_, err := remote.Output(ctx, s.Site, remote.Command{Script: "umask 077; mkdir -p -- " + shell.Quote(name)})
	return err
}

// checkIsSame returns an error if another folder has taken the name at home: since this job was placed, or since a job
// began that still has the cluster's copy. The cluster is then entered anew.
func (s *Site) checkIsSame(folder placement.Folder) error {
	if folder.ID == (placement.FolderID{}) {
		return nil
	}
	if mirror.Identify(folder.Home) != folder.ID {
		return fmt.Errorf("%s was renamed or replaced while the job waited", folder.Home)
	}
	for t := range s.tenants() {
		for _, theirs := range t.Place.Folders {
			if theirs.Prefix == folder.Prefix && theirs.ID != folder.ID && theirs.ID != (placement.FolderID{}) && !t.atGate && t.site == s {
				return fmt.Errorf("job %s still runs there in the folder that had the name %s", t.Job.ID, folder.Home)
			}
		}
	}
	return nil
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
	return s.all.mirrors.Sync(ctx, peer, folder, prefer, s.Name+"-"+time.Now().Format("20060102-150405"), progress)
}

// Fetch brings home the outputs and files of a job that has ended. It returns what the user should know about them.
func (s *Site) Fetch(ctx context.Context, run Run) (string, error) {
	peer, err := s.peer(ctx, run.Place, true)
	if err != nil {
		return "", err
	}
	peer.Slots = s.fetching
	mirrored, err := s.finishStreams(ctx, peer, run)
	if err != nil {
		return "", err
	}
	remarks, err := s.fetchFolders(ctx, peer, run, mirrored)
	// A notice that cannot be left must not keep the result from counting. The race's own record has it too.
	remarks, unsaid := s.notify(peer, run, slices.Concat(run.Place.Remarks, remarks))
	if unsaid != nil {
		fmt.Fprintf(s.all.log, "cannot leave a notice for job %s: %v\n", run.Job.ID, unsaid)
	}
	return strings.Join(remarks, "; "), err
}

func (s *Site) fetchFolders(ctx context.Context, peer mirror.Peer, run Run, mirrored map[int][]string) (remarks []string, err error) {
	// The working folder comes last, because engines wait for a marker in it.
	for i, folder := range slices.Backward(run.Place.Folders) {
		if !folder.Fetch || folder.Shared {
			continue
		}
		wanted := mirror.Run{Label: s.label(run), Began: run.Signals.StartedAt, Ended: run.ended(), Until: run.until(), Streams: mirrored[i]}
		if run.Job.Task != nil {
			wanted.Array = run.Job.Task.Array
		}
		switch now := s.all.mirrors.Locate(peer, folder); now {
		case "":
			remarks = append(remarks, fmt.Sprintf("%s was deleted or moved away, so the job's files stayed there, in %s", folder.Home, folder.There))
			continue
		case folder.Home:
		default:
			wanted.MovedTo = now
		}
		said, err := s.all.mirrors.Fetch(ctx, peer, folder, wanted)
		if remarks = append(remarks, said...); err != nil {
			return remarks, fmt.Errorf("fetching %s: %w", folder.There, err)
		}
	}
	return remarks, nil
}

// finishStreams returns the names of the output files in each mirrored folder.
func (s *Site) finishStreams(ctx context.Context, peer mirror.Peer, run Run) (map[int][]string, error) {
	release, err := site.Take(ctx, s.finishing)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := s.addSchedulerLog(ctx, run); err != nil {
		return nil, err
	}
	mirrored := map[int][]string{}
	for _, file := range run.streams() {
		if err := s.stream(peer, run, file).Finish(ctx); err != nil {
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
