package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// removeOnExit starts a script that leaves nothing in a folder, whether it ends, is told to, or loses its connection.
func removeOnExit(folderWord string) string {
	return "trap " + shell.Quote("rm -rf "+folderWord) + " EXIT; trap exit HUP PIPE TERM\n"
}

// A leftover is the note of a staging folder on a peer that outlasts its command, so that a cut transfer can resume.
// It is a stored format, in a file named as the staging folder is.
type leftover struct {
	Cluster  string           `json:"cluster"`
	Identity string           `json:"identity"`
	Folder   placement.Prefix `json:"folder"`
	// In is the folder there that holds the staging folder, and PID the process that fills it.
	In  string `json:"in"`
	PID int    `json:"pid"`
}

func (s *Set) leftoverNotes() string { return filepath.Join(s.Manifests, "staging") }

// noteLeftover returns the note's file.
func (u *upload) noteLeftover(staging string) (string, error) {
	file := filepath.Join(u.set.leftoverNotes(), filepath.Base(u.manifest.file)[:8]+staging)
	note, err := json.Marshal(leftover{u.peer.Name, u.peer.Identity, u.manifest.header.Folder, u.There, os.Getpid()})
	return file, errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, note, 0o600))
}

// leftovers returns the notes, by their files, of the transfers that no other process is carrying on.
func (s *Set) leftovers() map[string]leftover {
	entries, _ := os.ReadDir(s.leftoverNotes())
	notes := map[string]leftover{}
	for _, entry := range entries {
		file := filepath.Join(s.leftoverNotes(), entry.Name())
		var note leftover
		data, _ := os.ReadFile(file)
		if json.Unmarshal(data, &note) == nil && (note.PID == os.Getpid() || syscall.Kill(note.PID, 0) != nil) {
			notes[file] = note
		}
	}
	return notes
}

func (s *Set) removeLeftover(ctx context.Context, runner remote.Runner, file string, note leftover) error {
	_, name, found := strings.Cut(filepath.Base(file), tempPrefix)
	if found {
		script := "rm -rf -- " + shell.Quote(path.Join(note.In, tempPrefix+name))
		removal := remote.Command{Script: script, Patience: transferPatience}
		err := s.stir(s.mirror(Peer{Identity: note.Identity}, note.Folder), func() error {
			_, err := remote.Output(ctx, runner, removal)
			return err
		})
		if err != nil {
			return err
		}
	}
	return os.Remove(file)
}

// clearLeftovers is for the end of a send, which has no more use for any. The next one tries again after a failure.
func (e *exchange) clearLeftovers(ctx context.Context) {
	for file, note := range e.set.leftovers() {
		if e.set.manifestFile(note.Identity, note.Folder) == e.manifest.file {
			_ = e.set.removeLeftover(ctx, e.peer.Runner, file, note)
		}
	}
}

// Abandon begins to remove what unfinished sends have left on the peers.
// It waits for any send that is under way. runnerOf returns nil for a cluster that cannot be reached.
func (s *Set) Abandon(ctx context.Context, runnerOf func(cluster string) remote.Runner) {
	for file, note := range s.leftovers() {
		runner := runnerOf(note.Cluster)
		if _, isUnderWay := s.abandoning.LoadOrStore(file, true); isUnderWay {
			continue
		}
		go func() {
			defer s.abandoning.Delete(file)
			sending := s.mirror(Peer{Identity: note.Identity}, note.Folder).sending
			if runner != nil && acquire(ctx, sending) == nil {
				_ = s.removeLeftover(ctx, runner, file, note)
				sending.Release(1)
			}
		}()
	}
}
