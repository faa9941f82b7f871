package stage

import (
	"errors"
	"fmt"
	"path/filepath"

	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/store"
)

// notify tells the user where they look: at the end of the job's error output, and by the next command on a terminal.
// It returns all that has been said of the run, by earlier tries too.
func (s *Site) notify(peer mirror.Peer, run Run, remarks []string) ([]string, error) {
	all, err := s.all.store.AddNotices(store.NoticeName(run.Job.ID, run.Attempt), remarks)
	var text string
	for _, remark := range all {
		text += fmt.Sprintf("jobrace: warning: job %s on %s: %s\n", run.Job.ID, s.Name, remark)
	}
	outputs := run.Place.Outputs(run.Job, run.Attempt)
	file := s.presentName(peer, run, outputs[len(outputs)-1].Home.Expand(run.Job.ID, run.Signals.Node))
	if text == "" || !filepath.IsAbs(file) {
		return all, err
	}
	return all, errors.Join(err, mirror.EndWith(file, text))
}
