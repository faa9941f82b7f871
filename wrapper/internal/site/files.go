package site

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/mirror"
	"jobrace/wrapper/internal/placement"
)

// Send brings the job's folders up to date on the cluster, in turn with other transfers.
func (s *Site) Send(ctx context.Context, place placement.Placement) error {
	release, err := take(ctx, s.copying)
	if err != nil {
		return err
	}
	defer release()
	return s.Refresh(ctx, place)
}

// Refresh is Send for a job whose allocation is waiting: it does not queue behind other folders.
func (s *Site) Refresh(ctx context.Context, place placement.Placement) error {
	peer, err := s.peer(ctx, place.Spool, true)
	if err != nil {
		return err
	}
	for _, folder := range place.Folders {
		switch info, statErr := os.Stat(folder.Home); {
		case folder.Shared:
		case folder.Send:
			err = s.all.mirrors.Send(ctx, peer, folder)
		case statErr == nil && info.IsDir():
			_, err = remote.Output(ctx, s.runner, remote.Command{Script: "mkdir -p -- " + shell.Quote(folder.There)})
		default:
			_, err = remote.Output(ctx, s.runner, remote.Command{Script: "mkdir -p -- " + shell.Quote(path.Dir(folder.There))})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Preview returns what Send would copy from one folder.
func (s *Site) Preview(ctx context.Context, place placement.Placement, folder placement.Folder) (mirror.Delta, error) {
	peer, err := s.peer(ctx, place.Spool, false)
	if err != nil {
		return mirror.Delta{}, err
	}
	return s.all.mirrors.Preview(ctx, peer, folder)
}

// Fetch brings home the outputs and files of a job that has ended in the attempt's folder.
// It returns what the user should know about them.
func (s *Site) Fetch(ctx context.Context, j job.Job, place placement.Placement, attempt string, signals gate.Signals) (string, error) {
	release, err := take(ctx, s.copying)
	if err != nil {
		return "", err
	}
	defer release()
	peer, err := s.peer(ctx, place.Spool, true)
	if err != nil {
		return "", err
	}
	label := s.name + "-" + j.ID
	outputs := place.Outputs(j, attempt)
	if err := s.addSchedulerLog(ctx, attempt, signals, outputs[len(outputs)-1].There.Expand(j.ID, signals.Node)); err != nil {
		return "", err
	}
	mirrored := map[int][]string{}
	for _, output := range outputs {
		stream := placement.Prefix{Home: output.Home.Expand(j.ID, signals.Node), There: output.There.Expand(j.ID, signals.Node)}
		switch {
		case output.Home == job.DevNull:
		case output.Folder >= 0:
			name, _ := placement.Inside(place.Folders[output.Folder].Home, stream.Home)
			mirrored[output.Folder] = append(mirrored[output.Folder], name)
		default:
			if err := s.all.mirrors.Deliver(ctx, s.runner, stream, j.Append, label); err != nil {
				return "", fmt.Errorf("delivering %s: %w", stream.Home, err)
			}
		}
	}
	var remarks []string
	// The working folder comes last, because engines wait for a marker in it.
	for i := len(place.Folders) - 1; i >= 0; i-- {
		if folder := place.Folders[i]; folder.Fetch && !folder.Shared {
			said, err := s.all.mirrors.Fetch(ctx, peer, folder, mirror.Run{Label: label, Began: signals.StartedAt, Outputs: mirrored[i]})
			if err != nil {
				return "", fmt.Errorf("fetching %s: %w", folder.There, err)
			}
			remarks = append(remarks, said...)
		}
	}
	return strings.Join(remarks, "; "), nil
}

// addSchedulerLog moves what the scheduler said to the winner, such as that its time ran out, to its error output.
func (s *Site) addSchedulerLog(ctx context.Context, attempt string, signals gate.Signals, stderr string) error {
	logs := shell.Quote(gate.LogPrefix(attempt)) + "*"
	if id := signals.Granted(); id != "" {
		logs = shell.Quote(gate.LogPrefix(attempt) + id)
	}
	script := fmt.Sprintf(`for log in %s; do [ -s "$log" ] && cat -- "$log" >>%s && rm -f -- "$log"; done; :`, logs, shell.Quote(stderr))
	_, err := remote.Output(ctx, s.runner, remote.Command{Script: script})
	return err
}
